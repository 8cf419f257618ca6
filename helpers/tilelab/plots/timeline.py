"""The picture of a timeline."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from tilelab.measure.spans import Timeline
from tilelab.measure.timing import time_text
from tilelab.plots import style


def timeline_plot(timeline: Timeline) -> style.Figure:
    figure = style.figure(9, 2.1 + 0.34 * len(timeline.lanes()))
    draw_timeline(figure, timeline)
    style.caption(figure, f"{timeline.machine} · one traced run, {time_text(timeline.total_ms)}")
    return figure


def draw_timeline(figure: FigureBase, timeline: Timeline) -> None:
    """A lane for each host thread (pale) and stream (solid), above the share of each kind."""
    lanes = timeline.lanes()
    axes, bar = figure.subplots(2, 1, height_ratios=[len(lanes), 0.7])
    origin = min(span.start_ms for span in timeline.spans)
    for span in timeline.spans:
        row, start = lanes.index(span.lane), span.start_ms - origin
        colour, share = style.KIND_COLOURS[span.kind], span.ms / timeline.total_ms
        edge = "white" if share > 0.01 else colour  # an outline keeps the shortest in sight
        alpha = 1 if span.on_gpu else 0.45
        axes.barh(row, span.ms, 0.74, start, color=colour, alpha=alpha, edgecolor=edge, lw=0.6)
        if share > 0.0105 * len(span.name):
            ink = "white" if span.on_gpu and colour == style.BLUE else style.INK
            axes.text(start + span.ms / 2, row, span.name, ha="center", va="center", c=ink, size=9)
    on_gpu = {span.lane for span in timeline.spans if span.on_gpu}
    names = [f"{'GPU' if lane in on_gpu else 'host'}: {lane}" for lane in lanes]
    axes.set_yticks(range(len(lanes)), names)
    axes.axhline(len(lanes) - len(on_gpu) - 0.5, color=style.GRAY, linewidth=0.8)
    axes.set(xlim=(0, timeline.total_ms), ylim=(len(lanes) - 0.5, -0.5), xlabel="time (ms)")
    axes.set_title(timeline.label or "Timeline", parse_math=False)
    axes.grid(axis="y", visible=False)
    _draw_shares(bar, timeline.shares())


def _draw_shares(axes: Axes, shares: Mapping[str, float]) -> None:
    left = 0.0
    for kind, share in shares.items():
        axes.barh(0, share, 1, left, color=style.KIND_COLOURS[kind])
        left += share
    axes.set(xlim=(0, 1), xticks=[])
    axes.set_yticks([0], ["share of the run"])
    axes.spines[:].set_visible(False)
    axes.grid(False)
    keys = [Patch(color=style.KIND_COLOURS[k], label=f"{k} {s:.0%}") for k, s in shares.items()]
    axes.legend(handles=keys, ncols=4, loc="upper center", bbox_to_anchor=(0.5, 0), frameon=False)
