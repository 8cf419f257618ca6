"""What a timeline says about where the time went, with the evidence."""

from collections.abc import Iterator
from dataclasses import dataclass

from tilelab.measure.intervals import length
from tilelab.measure.spans import KERNELS, Timeline, covered
from tilelab.measure.summary import summary
from tilelab.measure.timing import time_text


@dataclass(frozen=True)
class Finding:
    key: str  # "kernel", "allocation", "pageable", "default stream", "launches" or "bus"
    title: str
    evidence: str  # plain text, which may quote a user's names for kernels
    ms: float  # the time at stake
    advice: str


def findings(timeline: Timeline) -> list[Finding]:
    """What costs time in `timeline`, the largest first. There may be nothing to say."""
    return sorted(_one_kernel(timeline), key=lambda finding: -finding.ms)


def _one_kernel(timeline: Timeline) -> Iterator[Finding]:
    for row in [row for row in summary(timeline) if row.kind == KERNELS][:1]:
        ms = length(covered(s for s in timeline.spans if s.on_gpu and s.name == row.name))
        if ms > timeline.total_ms / 2:
            evidence = (
                f"{row.name} runs for {time_text(ms)}, {ms / timeline.total_ms:.0%} of the run."
            )
            yield Finding("kernel", "One kernel dominates", evidence, ms, "Make it faster first.")
