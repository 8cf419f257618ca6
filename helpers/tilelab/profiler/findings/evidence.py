"""A finding, and the views of a timeline that several rules share."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from tilelab.profiler.intervals import Intervals, intersection, length, without
from tilelab.profiler.spans import (
    ALLOCATION,
    COMPILING,
    KERNELS,
    LAUNCHES,
    TO_DEVICE,
    TO_HOST,
    WAITS,
    SourceLine,
    Span,
    Timeline,
    covered,
)
from tilelab.system.text import time_text

LARGE_COPY_BYTES = 256 << 10  # a smaller copy costs mostly its call, pinned or not
LONG_PAUSE_MS = 0.25  # between two CUDA calls; a library's own Python takes less


@dataclass(frozen=True)
class Finding:
    key: str  # names the cause, as in docs/profiler.md
    title: str
    evidence: str  # plain text, which may quote a user's names for kernels
    ms: float  # the time at stake: a fix gains at most about this much
    advice: str
    lines: tuple[SourceLine, ...] = ()  # where most of that time goes, the costliest first

    def __str__(self) -> str:
        places = " and ".join(f"{line} (`{line.text}`)" for line in self.lines)
        where = f" See {places}." if places else ""
        return f"{self.title}. {self.evidence}{where} {self.advice}"


def main_lines(spans: Iterable[Span]) -> tuple[SourceLine, ...]:
    """Up to three lines that take most of the time of `spans`, the costliest first."""
    ms: dict[SourceLine, float] = defaultdict(float)
    for span in spans:
        if span.line:
            ms[span.line] += span.ms
    costliest = sorted(ms, key=lambda line: -ms[line])[:3]
    return tuple(line for line in costliest if ms[line] >= ms[costliest[0]] / 5)


def size_of(copy: Span) -> int:
    return copy.details.get("bytes", 0)


class Evidence:
    """The spans of `timeline`, sorted in the ways that the rules need."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.is_simulated = timeline, timeline.origin == "simulated"
        spans = sorted(timeline.spans, key=lambda span: span.start_ms)
        self.work = [span for span in spans if span.on_gpu]
        self.host = [span for span in spans if not span.on_gpu]
        self.kernels = [span for span in self.work if span.kind == KERNELS]
        self.bus_copies = self.copies(TO_DEVICE, TO_HOST)
        self.queued = timeline.queued()
        self.idle = timeline.idle_gaps()
        self.work_by_correlation = {call.correlation: work for call, work in self.queued}
        self._calls = {call.correlation: call for call, _ in self.queued}

    def copies(self, *directions: str) -> list[Span]:
        return [span for span in self.work if span.details.get("direction") in directions]

    @cached_property
    def copies_on_device(self) -> list[Span]:
        return [s for s in self.work if s.kind != KERNELS and "memory" not in s.details]

    def on_host(self, *kinds: str) -> list[Span]:
        return [span for span in self.host if span.kind in kinds]

    @cached_property
    def allocations(self) -> list[Span]:
        """The calls that go to the driver for memory. The Async ones have a pool behind them."""
        return [span for span in self.on_host(ALLOCATION) if not span.name.endswith("Async")]

    @cached_property
    def pauses(self) -> Intervals:
        """The long stretches in which no thread makes a CUDA call."""
        calls = covered(self.on_host(LAUNCHES, WAITS, ALLOCATION, COMPILING))
        between = without([(self.timeline.start_ms, self.timeline.end_ms)], calls)
        return [(start, end) for start, end in between if end - start >= LONG_PAUSE_MS]

    def call_of(self, work: Span) -> Span:
        """The host's call that queued `work`, or `work` itself if that call is unknown."""
        return self._calls.get(work.correlation, work)

    def with_calls(self, work: list[Span]) -> Intervals:
        """The moments in which some of `work`, or the host's call for it, is under way."""
        return covered([*work, *map(self.call_of, work)])

    def idle_ms(self, moments: Intervals) -> float:
        """How long the GPU has nothing to do during `moments`."""
        return length(intersection(moments, self.idle))

    def of_the_run(self, ms: float) -> str:
        return f"{time_text(ms)} ({ms / (self.timeline.total_ms or 1):.0%} of the run)"

    def if_measured(self, sentence: str) -> str:
        """`sentence` after a space, or nothing where times are only simulated."""
        return "" if self.is_simulated else f" {sentence}"
