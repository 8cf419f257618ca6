"""One style, and every figure."""

from tilelab import compat
from tilelab.plots.curves import against_size, payback
from tilelab.plots.ladder import gain_text, ladder_plot, rung_label
from tilelab.plots.timeline import draw_timeline, timeline_plot

__getattr__ = compat.earlier_names(__name__)

__all__ = [
    "against_size",
    "draw_timeline",
    "gain_text",
    "ladder_plot",
    "payback",
    "rung_label",
    "timeline_plot",
]
