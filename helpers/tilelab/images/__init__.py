"""Images: read from files, shipped with the course, or generated from a seed."""

from tilelab.images.samples import PATTERNS, make_image, photo, photo_path, planar

__all__ = ["PATTERNS", "make_image", "photo", "photo_path", "planar"]
