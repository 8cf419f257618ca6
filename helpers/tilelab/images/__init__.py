"""Images: read from files, shipped with the course, or generated from a seed."""

from tilelab.images.load import load_image
from tilelab.images.problems import ImageError, ImageWarning
from tilelab.images.samples import PATTERNS, make_image, photo, photo_path, planar

__all__ = [
    "PATTERNS",
    "ImageError",
    "ImageWarning",
    "load_image",
    "make_image",
    "photo",
    "photo_path",
    "planar",
]
