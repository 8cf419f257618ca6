"""Copies of the course for a class: to work in, for Colab, as pages and as slides."""
