"""The bookkeeping and plots of the notebook "Beyond the post"."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from IPython.display import display

from tilelab import kernels, reference
from tilelab.bench.medians.rotation import copies_past_cache, time_each
from tilelab.measure.machine import this_machine
from tilelab.measure.results import Ladder, Rung
from tilelab.measure.timing import Timing, time_gpu, time_text
from tilelab.plots import style


class KernelLadder:
    """Ways to take the 32x32 medians of one planar image on the GPU, against the memory floor."""

    def __init__(self, image: np.ndarray, floor_ms: float) -> None:
        self.floor_ms = floor_ms
        self.timings: dict[str, Timing] = {}
        self._copies = copies_past_cache(image)
        self._expected = reference.pipeline(image)

    def add(self, label: str, function: Callable[[Any], Any]) -> style.Figure:
        """Check and time `function(planes)`, and draw it below the others."""
        self.timings.pop(label, None)  # an edit that broke it must not keep its old time
        self.timings[label] = time_each(function, self._copies, self._expected, calls=24)
        figure = against_floor(self.timings, self.floor_ms)
        _, height, width = self._copies[0].shape
        style.caption(figure, f"{this_machine()} · one {height}x{width} image, already on the GPU")
        return figure


def against_floor(timings: Mapping[str, Timing], floor_ms: float) -> style.Figure:
    figure = style.figure(8.5, 1.5 + 0.4 * len(timings))
    axes = figure.subplots()
    beside, first = axes.get_yaxis_transform(), next(iter(timings.values()))
    shares = [100 * floor_ms / timing.ms for timing in timings.values()]
    for row, (timing, share) in enumerate(zip(timings.values(), shares, strict=True)):
        axes.barh(row, share, 0.62, color=style.BLUE if row == len(timings) - 1 else style.SKY)
        low, high = (100 * floor_ms / ms for ms in (timing.high, timing.low))
        axes.plot([low, high], [row, row], "|-", color=style.INK, linewidth=1.2)
        inside = {"x": low - 1.5, "ha": "right", "c": "white" if row == len(timings) - 1 else "k"}
        place: dict[str, Any] = inside if share > 85 else {"x": high + 1.5}
        axes.text(y=row, s=f"{share:.0f}%", va="center", weight="bold", **place)
        axes.text(1.03, row, time_text(timing.ms), va="center", transform=beside)
        axes.text(1.19, row, style.times_text(first.ms / timing.ms), va="center", transform=beside)
    for x, heading in (1.03, "time"), (1.19, "speedup"):
        axes.text(x, 1.02, heading, weight="bold", transform=axes.transAxes)
    axes.axvline(100, color=style.INK, linestyle="--", linewidth=1)
    axes.set(xlim=(0, max(100, *shares) + 4), ylim=(len(timings) - 0.45, -0.55))
    axes.set_yticks(range(len(timings)), timings)
    axes.grid(axis="y", visible=False)
    axes.set_title(f"Against the ceiling: 100% is {time_text(floor_ms)}")
    axes.set_xlabel("image bytes a second, as % of a device copy's bandwidth")
    return figure


def extend(
    ladder: Ladder,
    label: str,
    run: Callable[[], Sequence[np.ndarray]],
    expected: Sequence[np.ndarray],
) -> Ladder:
    """`ladder` with a rung for `run`, which gives the medians of all the images at once."""

    def check(results: Sequence[np.ndarray]) -> None:
        for result, answer in zip(results, expected, strict=True):
            reference.check(result, answer, label)

    others = (rung for rung in ladder.rungs if rung.label != label)
    return replace(ladder, rungs=(*others, Rung(label, label, time_gpu(run, check))))


def excerpt(file: str, *functions: str) -> None:
    """Show some functions of a kernel file, each with the comment above it."""
    paragraphs = re.split(r"\n\n(?=\S)", kernels.source(file))
    chosen = [
        next(each for each in paragraphs if re.search(rf"__device__ .* {name}\(", each))
        for name in functions
    ]
    text = "\n\n".join(chosen)
    markdown = f"From `kernels/{file}`\n```cpp\n{text}\n```"
    display({"text/markdown": markdown, "text/plain": text}, raw=True)
