"""Bar charts of times: the one way to draw them, and the two charts outside the ladder."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from tilelab.measure.timing import Quartiles, Timing
from tilelab.plots import style
from tilelab.system.machine import this_machine
from tilelab.system.text import time_text


class TimeBar(NamedTuple):
    label: str
    value: float
    ends: tuple[float, float]  # of its whisker
    text: str  # beyond the whisker
    columns: Sequence[str]  # to the right of the chart
    look: Mapping[str, Any]


def bar_chart(rows: Sequence[TimeBar], headings: Sequence[str], left: float = 0) -> Axes:
    """A new figure's axes, with a bar from `left` for each row, and columns under `headings`."""
    axes = style.figure(8.5, 1.4 + 0.4 * len(rows)).subplots()

    def write(text: str, at: tuple[float, float], right: float, up: float = 0, **look: Any) -> None:
        place: dict[str, Any] = {"textcoords": "offset points", "annotation_clip": False}
        axes.annotate(text, at, (right, up), va="center", **place, **look)

    def write_columns(row: float, texts: Sequence[str], **look: Any) -> None:
        for column, text in enumerate(texts):
            write(text, (1, row), 12 + 58 * column, xycoords=("axes fraction", "data"), **look)

    for row, bar in enumerate(rows):
        axes.barh(row, bar.value - left, 0.62, left, **bar.look)
        axes.plot(bar.ends, [row, row], "|-", color=style.INK, linewidth=1.2)
        write(bar.text, (max(bar.ends), row), 5, weight="bold", bbox={"color": "white", "pad": 2})
        write_columns(row, bar.columns)
    lines = (f"{bar.label}: {', '.join(filter(None, [bar.text, *bar.columns]))}" for bar in rows)
    figure_of(axes).in_words = "\n".join(lines)
    write_columns(-0.55, headings, up=9, weight="bold")
    axes.set_yticks(range(len(rows)), [bar.label for bar in rows])
    axes.set_ylim(len(rows) - 0.45, -0.55)
    axes.grid(axis="y", visible=False)
    style.as_typed(*axes.get_yticklabels(), axes.title, axes.xaxis.label)
    return axes


def figure_of(axes: Axes) -> style.Figure:
    assert isinstance(axes.figure, style.Figure)
    return axes.figure


def bars(times: Mapping[str, Timing], title: str, workload: str) -> style.Figure:
    """Compare times that were just measured on this GPU.

    Args:
        times: for each bar's label, what `time_gpu` gave.
        title: stands above the chart.
        workload: what was timed, for the caption.
    """
    best = min(timing.ms for timing in times.values())

    def bar(label: str, timing: Timing) -> TimeBar:
        fastest = timing.ms == best
        verdict = "fastest" if fastest else f"{style.times_text(timing.ms / best)} as long"
        look = {"color": style.BLUE if fastest else style.ORANGE}
        text = f"{time_text(timing.ms)}, {verdict}"
        return TimeBar(label, timing.ms, (timing.low, timing.high), text, (), look)

    axes = bar_chart([bar(label, timing) for label, timing in times.items()], ())
    longest = max(timing.high for timing in times.values())
    axes.set(title=title, xlabel="time (ms)", xlim=(0, 1.55 * longest))
    style.caption(figure_of(axes), f"{workload}; median and quartiles; {this_machine()}")
    return figure_of(axes)


def percent_text(percent: float) -> str:
    """Whole percents, and one figure of a share below 1%: "94%", "0.05%"."""
    return f"{percent:.0f}%" if percent >= 1 else f"{percent:.1g}%"


def against_floor(timings: Mapping[str, Timing | Quartiles], floor_ms: float) -> style.Figure:
    """The speed of each of `timings`, as a share of a ceiling at which it would take `floor_ms`."""
    first, last = next(iter(timings.values())), list(timings)[-1]

    def bar(label: str, timing: Timing | Quartiles) -> TimeBar:
        share, low, high = (100 * floor_ms / ms for ms in (timing.ms, timing.high, timing.low))
        columns = time_text(timing.ms), style.times_text(first.ms / timing.ms)
        look = {"color": style.BLUE if label == last else style.SKY}
        return TimeBar(label, share, (low, high), percent_text(share), columns, look)

    rows = [bar(label, timing) for label, timing in timings.items()]
    axes = bar_chart(rows, ("time", "speedup"))
    axes.axvline(100, color=style.INK, linestyle="--", linewidth=1, zorder=1)
    axes.set_xlim(0, 1.12 * max(100, *(max(row.ends) for row in rows)))
    axes.set_title(f"Against the ceiling: 100% is {time_text(floor_ms)}")
    axes.set_xlabel("image bytes a second, as % of a device copy's bandwidth")
    return figure_of(axes)
