"""Marking a class's notebooks: `tilelab grade`, and the cell metadata that nbgrader reads."""
