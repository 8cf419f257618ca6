"""A reveal.js deck for a notebook: from its deck file, or else from its cells' slide types."""
