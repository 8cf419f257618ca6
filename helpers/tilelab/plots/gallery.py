"""Titled pictures side by side."""

from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
from IPython.display import display
from matplotlib.axes import Axes
from PIL import Image

from tilelab.plots import style
from tilelab.plots.titles import fitted
from tilelab.reference import grid_shape

WIDTH_INCHES, MAX_ROW_INCHES, TITLE_INCHES = 9, 4, 0.35
TITLE_SIZE = 11
MAX_SIDE = 1600  # matplotlib needs gigabytes to shrink a large photograph by itself


def picture_row(
    pictures: Mapping[str, np.ndarray], width: float = WIDTH_INCHES, tile: int = 1, **look: Any
) -> style.Figure:
    """Gray or RGB arrays under their titles, each drawn over the pixels of the first.

    One that has a value for each `tile` of the first is drawn tile by tile, so that edge tiles
    look partial. `look` is for `imshow`.
    """
    rows, columns = next(iter(pictures.values())).shape[:2]
    aspect = float(np.clip(rows / columns, 0.1, 10))
    height = min(MAX_ROW_INCHES, width / len(pictures) * aspect) + TITLE_INCHES
    figure = style.figure(width, height)
    for place, (title, pixels) in enumerate(pictures.items(), 1):
        per_tile = pixels.shape == grid_shape(rows, columns, tile)
        bottom, right = np.multiply(pixels.shape, tile) if per_tile else (rows, columns)
        how: dict[str, Any] = {"cmap": "gray", "vmin": 0, "vmax": 255, "aspect": "auto"} | look
        axes = figure.add_subplot(1, len(pictures), place)
        axes.imshow(_shrunk(pixels), extent=(0, right, bottom, 0), **how)
        axes.set_title(title, parse_math=False, fontsize=TITLE_SIZE)
        axes.set(xticks=[], yticks=[], xlim=(0, columns), ylim=(rows, 0), box_aspect=aspect)
        axes.spines[:].set(visible=True, color=style.GRAY)
    return figure


def tile_lines(axes: Axes, height: int, width: int, tile: int, colour: str, weight: float) -> None:
    axes.vlines(range(0, width, tile), 0, height, colour, linewidth=weight)
    axes.hlines(range(0, height, tile), 0, width, colour, linewidth=weight)
    axes.set(xlim=(0, width), ylim=(height, 0))


def before_and_after(before: np.ndarray, after: np.ndarray) -> style.Figure:
    """A kernel's gray input, `before`, beside its output, `after`."""
    return picture_row({"in": before, "out": after}, width=5.4)


def show_pictures(pictures: dict[str, np.ndarray], white: float = 255, tile: int = 32) -> None:
    """Show pictures side by side.

    Args:
        pictures: for each title, a gray or RGB array. All are drawn at the size of the first.
        white: the value at which a gray picture is white. It is black at 0.
        tile: a picture with a value for each tile of this width lines up with the first.
    """
    figure = picture_row(pictures, tile=tile, vmax=white)
    for axes, title in zip(figure.axes, pictures, strict=True):
        shown, families = fitted(title, 0.94 * WIDTH_INCHES / len(pictures), TITLE_SIZE)
        axes.title.set(text=shown, family=families)
        if "…" in shown and shown != title:  # the browser has the fonts, and the room
            print(title)
    jpeg = BytesIO()  # as PNGs, photographs would make the notebook several times larger
    figure.savefig(jpeg, format="jpeg", pil_kwargs={"quality": 85})
    text = f"Figure: {'; '.join(pictures)}"
    display({"image/jpeg": b64encode(jpeg.getvalue()).decode(), "text/plain": text}, raw=True)


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    factor = -(-max(pixels.shape[:2]) // MAX_SIDE)
    if factor == 1:
        return pixels
    if pixels.dtype != np.uint8:
        pixels = pixels.astype(np.float32, copy=False)
    return np.asarray(Image.fromarray(pixels).reduce(factor))
