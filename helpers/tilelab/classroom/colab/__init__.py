"""Getting the course to Colab, which receives nothing but the notebook file."""
