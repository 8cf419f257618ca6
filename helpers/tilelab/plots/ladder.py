"""The plot of a ladder."""

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

from tilelab.measure.results import YOURS, Ladder, Rung
from tilelab.measure.timing import time_text
from tilelab.plots import style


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
