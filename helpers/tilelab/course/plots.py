"""Plots of measurements: the ladder, timelines and curves."""

from collections.abc import Mapping, Sequence
from math import floor

from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from tilelab.course import style
from tilelab.measure.machine import this_machine
from tilelab.measure.memory import size_text
from tilelab.measure.results import Ladder, Rung
from tilelab.measure.spans import Timeline
from tilelab.measure.timing import time_text
from tilelab.measure.transfers import Pinning

YOURS = "yours"  # starts the name of a rung that a learner wrote


def rung_label(rung: Rung) -> str:
    return f"{rung.step}. {rung.label}" if rung.step else rung.label


def gain_text(ladder: Ladder, rung: Rung) -> str:
    """How `rung` compares with the step before it, or nothing if there is none."""
    before = ladder.before(rung)
    if before is None:
        return ""
    ratio = style.times_text(before.timing.ms / rung.timing.ms)
    if rung.beats(before):
        return ratio
    return f"slower ({ratio})" if before.beats(rung) else f"no gain ({ratio})"


def _beside(axes: Axes, row: float, time: str, gain: str, weight: str = "normal") -> None:
    """A row of the two columns to the right of the bars."""
    for points, text in (12, time), (70, gain):
        axes.annotate(
            text,
            (1, row),
            (points, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            annotation_clip=False,
            va="center",
            weight=weight,
        )


def ladder_plot(ladder: Ladder) -> style.Figure:
    """Each rung's speedup over the first, with its spread, its time and its own gain."""
    figure = style.figure(8.5, 1.4 + 0.4 * len(ladder.rungs))
    axes = figure.subplots()
    first = ladder.rungs[0]
    slowest = min(first.timing.ms / rung.timing.high for rung in ladder.rungs)
    fastest = max(first.timing.ms / rung.timing.low for rung in ladder.rungs)
    left = slowest * 0.7
    for row, rung in enumerate(ladder.rungs):
        speedup = ladder.speedup(rung)
        low, high = (first.timing.ms / ms for ms in (rung.timing.high, rung.timing.low))
        colour = style.STEP_COLOURS.get(rung.step or 0, style.GRAY)
        (bar,) = axes.barh(row, speedup - left, 0.62, left, color=colour)
        if rung.name.startswith(YOURS):
            bar.set(facecolor="white", edgecolor=style.INK, hatch="///")
        axes.plot([low, high], [row, row], "|-", color=style.INK, linewidth=1.2)
        axes.annotate(
            style.times_text(speedup),
            (high, row),
            (5, 0),
            textcoords="offset points",
            va="center",
            weight="bold",
            bbox={"color": "white", "pad": 0.5},
        )
        _beside(axes, row, time_text(rung.timing.ms), gain_text(ladder, rung))
    _beside(axes, -0.85, "time", "this step's gain", weight="bold")
    if ladder.floor_ms:
        limit = first.timing.ms / ladder.floor_ms
        fastest = max(fastest, limit)
        axes.axvline(limit, color=style.INK, linestyle="--", linewidth=1, zorder=1)
        text = f"bus floor, {time_text(ladder.floor_ms)} "
        axes.text(limit, 0, text, ha="right", va="center", fontsize=9)
    right = max(10, fastest * (fastest / left) ** 0.13)
    axes.set(xscale="log", xlim=(left, right), ylim=(len(ladder.rungs) - 0.45, -0.55))
    axes.set_yticks(range(len(ladder.rungs)), [rung_label(rung) for rung in ladder.rungs])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:,g}x"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", visible=False)
    axes.set_title("Cumulative speedup")
    axes.set_xlabel(f"speedup over “{first.label}” (log scale; whiskers: middle half of the runs)")
    style.caption(figure, f"{ladder.note or ladder.machine} · {ladder.workload}")
    return figure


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


def against_size(
    title: str, sizes: Sequence[int], curves: Mapping[str, Sequence[float]], unit: str = "ms"
) -> style.Figure:
    """Curves just measured on this GPU, against a size in bytes: times in ms, or any `unit`."""
    figure = style.figure(8, 3.8)
    axes = figure.subplots()
    for (name, values), marker in zip(curves.items(), "os^Dv", strict=False):
        axes.plot(sizes, values, marker=marker, label=name)
    axes.set_xscale("log", base=2)
    axes.set_xticks(sizes, [size_text(size) for size in sizes])
    axes.set(title=title, xlabel="size (log scale)")
    if unit == "ms":
        style.time_axis(axes.yaxis)
        axes.set_ylabel("time (log scale)")
    else:
        axes.set_ylabel(unit)
        axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    style.caption(figure, str(this_machine()))
    return figure


def payback(pinning: Pinning, recorded: bool) -> style.Figure:
    """The total time for a number of uploads, with and without pinning the buffer first."""
    saving = pinning.pageable_ms - pinning.pinned_ms
    needed = floor(pinning.pin_ms / saving) + 1 if saving > 0 else None
    uses = range(max(10, 2 * (needed or 0)) + 1)
    figure = style.figure(8, 3.8)
    axes = figure.subplots()
    pinned = [pinning.pin_ms + n * pinning.pinned_ms for n in uses]
    axes.plot(uses, pinned, label="pin once, then upload")
    axes.plot(uses, [n * pinning.pageable_ms for n in uses], "--", label="pageable")
    if needed:
        axes.axvline(needed, color=style.INK, linewidth=0.8)
    verdict = f"pays from upload {needed} on" if needed else "never pays here"
    axes.set(xlabel="uploads of the same buffer", ylabel="total time (ms)", xlim=(0, uses[-1]))
    axes.set(title=f"Pinning {size_text(pinning.nbytes)} {verdict}", ylim=0)
    axes.legend(frameon=False)
    style.caption(figure, f"{'Recorded on ' if recorded else ''}{pinning.machine}")
    return figure
