"""Pictures of the primer's results."""

from collections.abc import Mapping

import numpy as np

from tilelab.measure.machine import this_machine
from tilelab.measure.timing import Timing, time_text
from tilelab.plots import style


def before_and_after(before: np.ndarray, after: np.ndarray) -> style.Figure:
    figure = style.figure(5.4, 2.05)
    for axes, pixels, title in zip(
        figure.subplots(1, 2), (before, after), ("in", "out"), strict=True
    ):
        axes.imshow(pixels, "gray", vmin=0, vmax=255)
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def bars(times: Mapping[str, Timing], title: str, workload: str) -> style.Figure:
    """A bar for each of the times just measured, and how it compares with the shortest."""
    timings = list(times.values())
    best = min(timing.ms for timing in timings)
    figure = style.figure(8, 1.25 + 0.34 * len(times))
    axes = figure.subplots()
    axes.barh(
        list(times),
        [timing.ms for timing in timings],
        xerr=np.transpose(
            [(timing.ms - timing.low, timing.high - timing.ms) for timing in timings]
        ),
        color=[style.BLUE if timing.ms == best else style.ORANGE for timing in timings],
        height=0.65,
    )
    for row, timing in enumerate(timings):
        verdict = (
            "fastest" if timing.ms == best else f"{style.times_text(timing.ms / best)} as long"
        )
        axes.text(timing.high, row, f"  {time_text(timing.ms)}, {verdict}", va="center")
    longest = max(timing.high for timing in timings)
    axes.set(title=title, xlabel="kernel time (ms)", xlim=(0, 1.45 * longest))
    axes.invert_yaxis()
    axes.grid(False)
    style.caption(figure, f"{workload}; median and quartiles; {this_machine()}")
    return figure
