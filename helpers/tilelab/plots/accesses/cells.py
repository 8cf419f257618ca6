"""What the pictures of accesses are made of: rows of labelled cells."""

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from tilelab.launch.trace import Array
from tilelab.plots import style

WIDTH_IN, DPI = 10.5, 96
PALE, PALE_BLUE, PALE_ORANGE, PALE_RED = "#f1f1f1", "#cfe6f5", "#fbe3b0", "#f6cdb0"
KIND_COLOURS = (style.BLUE, style.VERMILION, style.PURPLE)  # to read, write and update


def blank(axes: Axes, width: float, height: float) -> None:
    """Make `axes` a bare canvas, with y running down."""
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()


def cell(
    axes: Axes, x: float, y: float, width: float, height: float, colour: str, text: object = ""
) -> None:
    axes.add_patch(Rectangle((x, y), width, height, facecolor=colour, edgecolor=style.GRAY, lw=0.6))
    if text != "":
        label(axes, x + width / 2, y + height / 2, text)


def label(axes: Axes, x: float, y: float, text: object, **looks: object) -> None:
    looks = {"ha": "center", "va": "center", "size": 10, "color": style.INK, **looks}
    axes.text(x, y, str(text), parse_math=False, **looks).set_in_layout(False)  # type: ignore[arg-type]


def describe(array: Array) -> str:
    return f"shared {array.name}" if array.shared else array.name
