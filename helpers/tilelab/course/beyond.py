"""The bookkeeping of the notebook "Beyond the post"."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from IPython.display import display

from tilelab import kernels, reference
from tilelab.benchmarks.rotation import copies_past_cache
from tilelab.ladder.bars import against_floor
from tilelab.ladder.job import Job
from tilelab.ladder.versions import JobError
from tilelab.measure.results import Ladder, Measurement
from tilelab.measure.timing import Timing
from tilelab.plots import style
from tilelab.profiler.intervals import length
from tilelab.profiler.spans import Timeline, covered
from tilelab.system.machine import this_machine

Medians = Sequence[np.ndarray]
Run = Callable[[], Medians]
CALLS = 24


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
        self.timings[label] = self._gpu_time(function)
        figure = against_floor(self.timings, self.floor_ms)
        _, height, width = self._copies[0].shape
        style.caption(figure, f"{this_machine()} · the GPU's time for one {height}x{width} image")
        return figure

    def _gpu_time(self, function: Callable[[Any], Any]) -> Timing:
        """For how long each call keeps the GPU busy, by the profiler.

        Events would time Python too, which can take longer to make a call than the fastest
        kernels take to run.
        """

        def in_a_row(copies: list[Any]) -> list[Any]:
            return [function(copies[call % len(copies)]) for call in range(CALLS)]

        run = Job(self._copies, lambda _: [self._expected] * CALLS).timeline(in_a_row)
        work = sorted((span for span in run.spans if span.on_gpu), key=lambda span: span.start_ms)
        if len(work) < CALLS:
            raise JobError("Some calls gave the GPU no work. Compute the medians in every call.")
        ends = [len(work) * call // CALLS for call in range(CALLS + 1)]
        busy_ms = tuple(length(covered(work[start:end])) for start, end in pairwise(ends))
        return Timing(busy_ms, run.total_ms / CALLS)


def measure(label: str, run: Run, expected: Medians) -> Measurement:
    """Time `run`, which gives the medians of all the images. Each run must give `expected`."""
    return Job(None, lambda _: list(expected)).measure(lambda _: run, label)


def timeline(label: str, run: Run, expected: Medians) -> Timeline:
    """Profile several runs, and give a typical one. The arguments are those of `measure`."""
    return Job(None, lambda _: list(expected)).timeline(lambda _: run, label)


def extend(ladder: Ladder, label: str, run: Run, expected: Medians) -> Ladder:
    """`ladder` with a last rung from `measure`, which replaces one that has the same `label`."""
    others = (rung for rung in ladder.rungs if rung.label != label)
    return replace(ladder, rungs=(*others, measure(label, run, expected)), chained=True)


def excerpt(file: str, *functions: str) -> None:
    """Show the named `functions` of the kernel file `file`, each with the comment above it."""
    paragraphs = re.split(r"\n\n(?=\S)", kernels.source(file))
    chosen = [
        next(text for text in paragraphs if re.search(rf"__device__ .* {name}\(", text))
        for name in functions
    ]
    text = "\n\n".join(chosen)
    markdown = f"From `kernels/{file}`\n```cpp\n{text}\n```"
    display({"text/markdown": markdown, "text/plain": text}, raw=True)
