"""The plot of a ladder."""

from matplotlib.ticker import FuncFormatter, NullFormatter

from tilelab.ladder.bars import TimeBar, bar_chart, figure_of
from tilelab.measure.results import YOURS, Ladder, Measurement
from tilelab.plots import style
from tilelab.steps import STEPS
from tilelab.system.text import time_text


def rung_label(rung: Measurement) -> str:
    """The label of `rung`, after its step's number if it has one."""
    return f"{rung.step}. {rung.label}" if rung.step else rung.label


def gain_text(ladder: Ladder, rung: Measurement) -> str:
    """How `rung` compares with the step before it on `ladder`, or nothing if there is none."""
    before = ladder.before(rung)
    if before is None:
        return ""
    ratio = style.times_text(rung.gain_over(before))
    if rung.beats(before):
        return ratio
    return f"slower ({ratio})" if before.beats(rung) else f"no gain ({ratio})"


def ladder_plot(ladder: Ladder) -> style.Figure:
    """For each rung of `ladder`, its speedup over the first, its spread, time and own gain."""
    first = ladder.rungs[0]

    def bar(rung: Measurement) -> TimeBar:
        other = style.GRAY if ladder.steps else style.BLUE
        look = {"color": STEPS[rung.step].colour if rung.step in STEPS else other}
        if rung.name.startswith(YOURS):
            look = {"facecolor": "white", "edgecolor": style.INK, "hatch": "///"}
        speedup, ends = ladder.speedup(rung), (first.ms / rung.high_ms, first.ms / rung.low_ms)
        columns = time_text(rung.ms), gain_text(ladder, rung)
        return TimeBar(rung_label(rung), speedup, ends, style.times_text(speedup), columns, look)

    rows = [bar(rung) for rung in ladder.rungs]
    left, fastest = 0.7 * min(row.ends[0] for row in rows), max(row.ends[1] for row in rows)
    has_gains = any(map(ladder.before, ladder.rungs))
    axes = bar_chart(rows, ("time", "this step's gain" if has_gains else ""), left)
    if ladder.floor_ms:
        limit = first.timing.ms / ladder.floor_ms
        fastest = max(fastest, limit)
        axes.axvline(limit, color=style.INK, linestyle="--", linewidth=1, zorder=1)
        text = f"bus floor, {time_text(ladder.floor_ms)} "
        axes.text(limit, 0, text, ha="right", va="center", fontsize=9)
    right = max(10, fastest * (fastest / left) ** 0.13)
    axes.set(xscale="log", xlim=(left, right))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:,g}x"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title("Cumulative speedup")
    axes.set_xlabel(f"speedup over “{first.label}” (log scale; whiskers: middle half of the runs)")
    style.caption(figure_of(axes), f"{ladder.note or ladder.machine} · {ladder.workload}")
    return figure_of(axes)
