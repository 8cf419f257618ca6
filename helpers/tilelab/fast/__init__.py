"""The tuned path behind `tilelab.tile_medians`. Importing it needs no CuPy."""

from tilelab.fast.api import choose_backend, release_buffers, tile_medians

__all__ = ["choose_backend", "release_buffers", "tile_medians"]
