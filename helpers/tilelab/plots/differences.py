"""Pictures of a result: what it looks like, and where it is wrong."""

import numpy as np
from matplotlib.colors import ListedColormap

from tilelab.plots import style

RIGHT = "#e6e6e6"


def differences(image: np.ndarray, expected: np.ndarray, result: np.ndarray, tile: int) -> bytes:
    """A PNG of the input, the expected result, the learner's, and where those two differ."""
    image, expected, result = map(_as_picture, (image, expected, result))
    height, width = image.shape
    # One value per tile is drawn over the pixels of its tile, so that edge tiles look partial.
    per_tile = expected.shape == (-(-height // tile), -(-width // tile)) != image.shape
    if per_tile:
        rows, columns = np.indices(image.shape) // tile
        expected, result = expected[rows, columns], result[rows, columns]
    low, high = (0, 255) if expected.dtype == np.uint8 else (expected.min(), expected.max())
    figure = style.figure(9, float(np.clip(2.2 * height / width, 0.8, 2.6)) + 0.6)
    panels = figure.subplots(1, 4)
    aspect = "equal" if 0.2 < height / width < 5 else "auto"
    plain = {"aspect": aspect, "interpolation": "nearest"}
    panels[0].imshow(image, "gray", vmin=0, vmax=255 if image.dtype == np.uint8 else None, **plain)
    panels[1].imshow(expected, "gray", vmin=low, vmax=high, **plain)
    panels[2].imshow(result, "gray", vmin=low, vmax=high, **plain)
    panels[3].imshow(
        result != expected, ListedColormap([RIGHT, style.VERMILION]), vmin=0, vmax=1, **plain
    )
    for panel, title in zip(panels, ("input", "expected", "yours", "wrong (orange)"), strict=True):
        panel.set(title=title, xticks=[], yticks=[])
        panel.grid(False)
        panel.spines[:].set_visible(True)
    if expected.shape == image.shape:
        for x in range(tile, width, tile):
            panels[3].axvline(x - 0.5, color="black", linewidth=0.5)
        for y in range(tile, height, tile):
            panels[3].axhline(y - 0.5, color="black", linewidth=0.5)
    return figure.png()


def side_by_side(image: np.ndarray, result: np.ndarray) -> bytes:
    """A PNG of the input and what the learner's kernel made of it."""
    figure = style.figure(6, 2.3)
    for panel, array, title in zip(
        figure.subplots(1, 2), (image, result), ("input", "yours"), strict=True
    ):
        panel.imshow(_as_picture(array), "gray", vmin=0, vmax=255, interpolation="nearest")
        panel.set_title(title)
        panel.set_axis_off()
    return figure.png()


def _as_picture(array: np.ndarray) -> np.ndarray:
    return np.atleast_2d(array).reshape(-1, array.shape[-1])
