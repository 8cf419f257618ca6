"""Titled pictures side by side."""

from base64 import b64encode
from io import BytesIO

import numpy as np
from IPython.display import display
from PIL import Image

from tilelab.plots import style

WIDTH_INCHES, MAX_ROW_INCHES, TITLE_INCHES = 9, 4, 0.35
MAX_SIDE = 1600  # matplotlib needs gigabytes to shrink a large photograph by itself


def show_pictures(pictures: dict[str, np.ndarray], white: float = 255) -> None:
    """Show gray or RGB arrays of about one shape. Gray ones run from black at 0 to `white`."""
    height, width = next(iter(pictures.values())).shape[:2]
    aspect = height / width
    row_inches = min(MAX_ROW_INCHES, WIDTH_INCHES / len(pictures) * aspect) + TITLE_INCHES
    figure = style.figure(WIDTH_INCHES, row_inches)
    for place, (title, pixels) in enumerate(pictures.items(), 1):
        axes = figure.add_subplot(1, len(pictures), place)
        axes.imshow(_shrunk(pixels), "gray", vmin=0, vmax=white, extent=(0, 1, 0, aspect))
        axes.set_title(title, parse_math=False, fontsize=11)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color=style.GRAY)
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
