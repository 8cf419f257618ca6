"""From stored samples to what a viewer shows: scaled, in sRGB, on white and upright."""

import numpy as np

from tilelab.images.colour import converter, to_bytes
from tilelab.images.levels import Levels, choose_levels
from tilelab.images.raster import Raster


def render(raster: Raster, value_range: tuple[float, float] | None) -> tuple[np.ndarray, list[str]]:
    """The (H, W, 3) picture, and notes on any decisions that it took."""
    levels = choose_levels(raster, value_range)
    to_srgb, colour_notes = converter(raster.space, raster.profile)
    picture, as_stored = _canvas(raster.height, raster.width, raster.orientation)
    for top, strip in raster.strips():
        values = strip[..., : raster.colours]
        opacity = _opacity(raster, strip)
        if raster.premultiplied and opacity is not None:
            values = values / np.where(opacity > 0, opacity, 1)
        if values.dtype != np.uint8 or (levels.black, levels.white) != (0, 255):
            values = levels.scale(values)
        if raster.white_is_zero:
            values = 255 - values
        values = to_srgb(values)
        if opacity is not None:
            values = 255 - (255 - values) * opacity
        as_stored[top : top + len(strip)] = to_bytes(values)
    return picture, [*raster.notes, *levels.notes, *colour_notes]


def _opacity(raster: Raster, strip: np.ndarray) -> np.ndarray | None:
    """Each pixel's opacity from 0 to 1, or None for an opaque image."""
    if raster.transparent:
        return (strip != raster.transparent).any(axis=-1, keepdims=True).astype(np.float32)
    if not raster.alpha:
        return None
    opaque = raster.maximum or (1 if strip.dtype.kind == "f" else np.iinfo(strip.dtype).max)
    return Levels(0, opaque).scale(strip[..., raster.colours, None]) / 255


def _canvas(height: int, width: int, orientation: int) -> tuple[np.ndarray, np.ndarray]:
    """An upright picture, and a view of it in the file's order, so turning it costs no copy."""
    sideways = orientation in (5, 6, 7, 8)
    picture = np.empty((width, height, 3) if sideways else (height, width, 3), np.uint8)
    view = picture.swapaxes(0, 1) if sideways else picture
    if orientation in (3, 4, 6, 7):
        view = view[::-1]
    if orientation in (2, 3, 7, 8):
        view = view[:, ::-1]
    return picture, view
