"""The lessons' pictures of images, tiles and threads."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Rectangle

from tilelab.plots import style
from tilelab.plots.gallery import picture_row, tile_lines

PALE_BLUE, PALE_RED = "#cfe6f5", "#f6cdb0"


def pipeline(planes: np.ndarray, gray: np.ndarray, medians: np.ndarray, tile: int) -> style.Figure:
    """An image's colour `planes`, its `gray` in tiles of width `tile`, and their `medians`."""
    height, width = gray.shape
    stages = {
        f"RGB: 3 planes of {height} x {width}": planes.transpose(1, 2, 0),
        f"gray, in tiles of {tile} x {tile}": gray,
        f"medians: {len(medians)} x {medians.shape[1]}": medians,
    }
    figure = picture_row(stages, tile=tile)
    tile_lines(figure.axes[1], height, width, tile, style.YELLOW, 0.5)
    return figure


def coordinates(tile: int = 4, columns: int = 3, rows: int = 2) -> style.Figure:
    """Each thread's two indexes, in `columns` by `rows` blocks of `tile` x `tile` threads."""
    height, width = rows * tile, columns * tile
    y, x = np.indices((height, width))
    figure = style.figure(9, 3.7)
    indexes = {
        "In the image:  y * width + x": y * width + x,
        "In the block:  threadIdx.y * TILE + threadIdx.x": y % tile * tile + x % tile,
    }
    for axes, (title, index) in zip(figure.subplots(1, 2), indexes.items(), strict=True):
        outside = index >= tile * tile
        colours = ListedColormap([PALE_BLUE, PALE_RED])
        axes.imshow(outside, colours, vmin=0, vmax=1, extent=(0, width, height, 0))
        for (row, column), value in np.ndenumerate(index):
            axes.text(column + 0.5, row + 0.5, str(value), ha="center", va="center", size=9)
        tile_lines(axes, height, width, tile, style.INK, 2)
        axes.spines[:].set_visible(True)
        axes.set(xticks=[], yticks=[], title=title)
        axes.set_xlabel(f"{outside.sum()} of {outside.size} threads are past the end of the array")
    figure.suptitle(
        f"{columns * rows} blocks of {tile} x {tile} threads. "
        f"Each has an array with places 0 to {tile * tile - 1}."
    )
    return figure


def edge_tiles(gray: np.ndarray, tile: int) -> style.Figure:
    """The blocks of width `tile` that cover the image `gray`, and their real pixels."""
    height, width = gray.shape
    title = f"Real pixels in each block, on an image of {height} x {width}"
    figure = picture_row({title: gray}, width=5.5)
    (axes,) = figure.axes
    tops, lefts = range(0, height, tile), range(0, width, tile)
    for top in tops:
        for left in lefts:
            count = gray[top : top + tile, left : left + tile].size
            whole = count == tile * tile
            axes.add_patch(Rectangle((left, top), tile, tile, fill=False, edgecolor=style.ORANGE))
            box = {"color": PALE_BLUE if whole else PALE_RED, "pad": 2}
            middle = left + tile / 2, top + tile / 2
            axes.text(*middle, str(count), ha="center", va="center", bbox=box)
    axes.set(xlim=(-1, len(lefts) * tile + 1), ylim=(len(tops) * tile + 1, -1))
    axes.set_box_aspect(len(tops) / len(lefts))
    axes.set_axis_off()
    return figure


def middle_thread(result: np.ndarray, expected: np.ndarray, tile: int) -> style.Figure:
    """The block's central thread beside the one with the middle rank, and the error it makes.

    `result` holds the central thread's medians, and `expected` the right ones, for width `tile`.
    """
    figure = style.figure(9, 3.4)
    block, errors = figure.subplots(1, 2, width_ratios=[1, 1.5])
    half = tile // 2
    block.imshow(np.arange(tile * tile).reshape(tile, tile), "gray", vmin=-tile * tile)
    for x, shift, colour in (0, -6, style.BLUE), (half, 7, style.VERMILION):
        block.add_patch(Rectangle((x - 0.5, half - 0.5), 1, 1, color=colour))
        block.annotate(
            f"thread ({x}, {half}): rank {half * tile + x}",
            (x, half),
            (3, half + shift),
            arrowprops={"arrowstyle": "->", "color": colour, "linewidth": 2},
            bbox={"facecolor": "white", "edgecolor": colour},
        )
    block.set(title="A block after its sort", xlabel="threadIdx.x", ylabel="threadIdx.y")
    block.grid(False)
    error = result.astype(int) - expected
    shown = errors.imshow(error, "Oranges", vmin=0, vmax=max(1, np.percentile(error, 98)))
    errors.set(
        title=f"{np.count_nonzero(error)} of {error.size} tiles are wrong", xticks=[], yticks=[]
    )
    figure.colorbar(shown, label="gray levels too bright", extend="max", shrink=0.85)
    return figure
