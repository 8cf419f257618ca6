"""Titled pictures side by side."""

import numpy as np
from IPython.display import display
from PIL import Image

from tilelab.course import style

WIDTH_INCHES, MAX_ROW_INCHES, TITLE_INCHES = 9, 4, 0.35
MAX_SIDE = 1600  # matplotlib needs gigabytes to shrink a large photograph by itself


def show_pictures(
    pictures: dict[str, np.ndarray], columns: int | None = None, white: float = 255
) -> None:
    """Show gray or RGB arrays of about one shape. Gray ones run from black at 0 to `white`."""
    columns = columns or len(pictures)
    rows = -(-len(pictures) // columns)
    height, width = next(iter(pictures.values())).shape[:2]
    aspect = height / width
    row_inches = min(MAX_ROW_INCHES, WIDTH_INCHES / columns * aspect) + TITLE_INCHES
    figure = style.figure(WIDTH_INCHES, rows * row_inches)
    for place, (title, pixels) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.imshow(_shrunk(pixels), "gray", vmin=0, vmax=white, extent=(0, 1, 0, aspect))
        axes.set_title(title, parse_math=False, fontsize=11)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=style.GRAY)
    display(figure)


def _shrunk(pixels: np.ndarray) -> np.ndarray:
    factor = -(-max(pixels.shape[:2]) // MAX_SIDE)
    if factor == 1:
        return pixels
    return np.asarray(Image.fromarray(pixels).reduce(factor))
