"""A hands-on course on GPU optimization, and the tile-median pipeline that it builds."""

__version__ = "0.1.0"
