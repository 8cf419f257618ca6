"""One look for every plot. The colours are Okabe and Ito's, which colour-blind eyes tell apart."""

from io import BytesIO
from math import prod
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure as PlainFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from PIL import Image

from tilelab.files import replacing
from tilelab.system.text import time_text

BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, YELLOW, GRAY, INK = "#cc79a7", "#56b4e9", "#f0e442", "#8c8c8c", "#222222"
PALETTE_COLOURS = 256


def _with_palette(picture: Image.Image) -> Image.Image:
    """Each entry is the commonest colour that it stands for. An average would tint flat areas."""
    small = picture.quantize(PALETTE_COLOURS, Image.Quantize.MAXCOVERAGE)
    pixels, entries = np.asarray(picture).reshape(-1, 3), np.asarray(small).ravel()
    packed = np.asarray(picture.convert("RGBX")).view(np.uint32)
    _, places, counts = np.unique(packed, return_index=True, return_counts=True)
    rarest_first = places[counts.argsort()]
    palette = np.zeros((PALETTE_COLOURS, 3), np.uint8)
    palette[entries[rarest_first]] = pixels[rarest_first]
    small.putpalette(palette.tobytes())
    return small


class Figure(PlainFigure):
    """A figure that shows itself in a notebook. Pyplot never sees it, so it is freed as usual."""

    in_words = ""  # its values, for those who can't see the picture

    def png(self) -> bytes:
        file = BytesIO()
        self.savefig(file, format="png", facecolor="white", metadata={"Software": None})
        return file.getvalue()

    def palette_png(self, colours: int) -> bytes:
        """A PNG of at most so many `colours`, for a drawing that has few."""
        file, picture = BytesIO(), Image.open(BytesIO(self.png())).convert("RGB")
        picture.quantize(colours, Image.Quantize.MAXCOVERAGE).save(file, "png", optimize=True)
        return file.getvalue()

    def small_png(self) -> bytes:
        """A PNG to store in a notebook. A palette makes a chart's a third of the size.

        A figure that shows an image keeps all its colours, since they are its data.
        """
        images = (image for axes in self.axes for image in axes.images)
        if any(prod(image.get_size()) > PALETTE_COLOURS for image in images):
            return self.png()
        file = BytesIO()
        _with_palette(Image.open(BytesIO(self.png())).convert("RGB")).save(file, "png")
        return file.getvalue()

    def save(self, path: str | Path) -> None:
        """Save the figure as a PNG file. A failure leaves any earlier file at `path` as it was."""
        with replacing(path) as temporary:
            temporary.write_bytes(self.png())

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        titles = [self.get_suptitle(), *(axes.get_title() for axes in self.axes)]
        text = f"Figure: {'; '.join(filter(None, titles))}\n{self.in_words}"
        return {"image/png": self.small_png(), "text/plain": text.strip()}


def figure(width: float = 8, height: float = 4, dpi: float = 110) -> Figure:
    """An empty figure, in inches, whose axes take the course's look as they are added.

    For a slide, ask for few inches and a high `dpi`: labels are then large beside the picture.
    """
    made = Figure((width, height), dpi=dpi, layout=ConstrainedLayoutEngine(h_pad=0.06, w_pad=0.08))
    made.add_axobserver(_style_new_axes)
    return made


def _style_new_axes(figure: PlainFigure) -> None:
    for axes in figure.axes:
        if axes.get_gid() is None:
            axes.set_gid("styled")
            axes.set_prop_cycle(color=[BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, GRAY])
            axes.spines[["top", "right"]].set_visible(False)
            axes.set_axisbelow(True)
            axes.grid(color="#e6e6e6")


def caption(figure: PlainFigure, text: str) -> None:
    """Small print under the figure: the hardware and the workload."""
    text = fill(text, int(14 * figure.get_figwidth()))  # letters to an inch
    figure.supxlabel(text, x=0.99, ha="right", fontsize=9, color="#555555", parse_math=False)


def as_typed(*texts: Text) -> None:
    """Keep matplotlib from reading what stands between two $ in `texts` as mathematics."""
    for text in texts:
        text.set_parse_math(False)


def times_text(ratio: float) -> str:
    """Format a speedup to two or three figures: "1.08x", "2.5x", "12x"."""
    return f"{ratio:,.0f}x" if ratio >= 9.95 else f"{ratio:.{2 if ratio < 2 else 1}f}x"


def time_axis(axis: Axis) -> None:
    """Make `axis`, whose data is in milliseconds, logarithmic and labelled with units."""
    axes = axis.axes
    (axes.set_xscale if axis is axes.xaxis else axes.set_yscale)("log")
    axis.set_major_locator(_Decades())
    axis.set_major_formatter(FuncFormatter(lambda ms, _: time_text(ms)))
    axis.set_minor_formatter(NullFormatter())


class _Decades(LogLocator):
    """Powers of ten, with more ticks between them when the range is narrow."""

    def tick_values(self, vmin: float, vmax: float) -> Any:
        span = max(vmin, vmax) / max(min(vmin, vmax), 1e-12)
        self.set_params(subs=(1,) if span > 200 else (1, 2, 5) if span > 6 else range(1, 10))
        return super().tick_values(vmin, vmax)
