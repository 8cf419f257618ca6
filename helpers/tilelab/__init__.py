"""A hands-on course on GPU optimization, and the tile-median pipeline that it builds."""

from tilelab.fast import release_buffers, tile_medians
from tilelab.images import load_image

__all__ = ["load_image", "release_buffers", "tile_medians"]
__version__ = "0.2.0"
