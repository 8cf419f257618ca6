"""A measured timeline as plain data, and what can be read from it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from tilelab.files import replacing
from tilelab.measure.machine import Machine

KERNELS, COPIES, ALLOCATION, OTHER = "kernels", "copies", "allocation", "other"
_KINDS = {"allocate": ALLOCATION, "free": ALLOCATION, "upload": COPIES, "download": COPIES}


def kind_of(name: str) -> str:
    return _KINDS.get(name, KERNELS)


@dataclass(frozen=True)
class Span:
    name: str
    lane: str  # a host thread or a stream
    on_gpu: bool
    start_ms: float
    end_ms: float

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def ms(self) -> float:
        return self.end_ms - self.start_ms


@dataclass(frozen=True)
class Timeline:
    spans: tuple[Span, ...]
    machine: Machine
    label: str = ""

    @property
    def total_ms(self) -> float:
        return max(s.end_ms for s in self.spans) - min(s.start_ms for s in self.spans)

    def lanes(self) -> list[str]:
        """The host threads, then the streams."""
        order = {(span.on_gpu, len(span.lane), span.lane) for span in self.spans}
        return [lane for *_, lane in sorted(order)]

    def durations(self, name: str, on_gpu: bool = True) -> list[float]:
        """The milliseconds of each span called `name`, on the GPU or on the host."""
        return [span.ms for span in self.spans if span.name == name and span.on_gpu == on_gpu]

    def _moments(self) -> Iterator[tuple[float, set[str]]]:
        """Each stretch in which nothing starts or ends: its length, and the work under way."""
        work = [span for span in self.spans if span.on_gpu or span.kind == ALLOCATION]
        edges = [(s.start_ms, 1, s.kind) for s in work] + [(s.end_ms, -1, s.kind) for s in work]
        active = dict.fromkeys((KERNELS, COPIES, ALLOCATION), 0)
        for (now, change, kind), (then, *_) in pairwise(sorted(edges)):
            active[kind] += change
            yield then - now, {kind for kind, count in active.items() if count > 0}

    def shares(self) -> dict[str, float]:
        """Fractions of the run, adding up to 1.

        Each moment counts once: for kernels if one is running, else for copies, else for
        allocation. So a cudaFree that is only waiting for a kernel is not blamed for it.
        """
        spent = dict.fromkeys((KERNELS, COPIES, ALLOCATION), 0.0)
        for ms, kinds in self._moments():
            if kinds:
                spent[next(kind for kind in spent if kind in kinds)] += ms
        spent[OTHER] = max(0.0, self.total_ms - sum(spent.values()))
        return {kind: ms / self.total_ms for kind, ms in spent.items()}

    def overlap_ms(self) -> float:
        """How long a kernel and a copy were under way at once."""
        return sum(ms for ms, kinds in self._moments() if {KERNELS, COPIES} <= kinds)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Timeline":
        spans = tuple(Span(**span) for span in stored["spans"])
        return cls(spans, Machine(**stored["machine"]), stored["label"])

    def save_perfetto(self, path: str | Path) -> None:
        """Write the Trace Event JSON that Perfetto opens. Its times are in microseconds."""
        lanes = {lane: number for number, lane in enumerate(self.lanes(), start=1)}
        process = {span.lane: 2 if span.on_gpu else 1 for span in self.spans}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": name}}
            for pid, name in ((1, "Host"), (2, self.machine.gpu))
        ]
        for lane, number in lanes.items():
            where = {"pid": process[lane], "tid": number}
            events.append({"ph": "M", "name": "thread_name", "args": {"name": lane}, **where})
            events += [
                {"ph": "X", "name": span.name, "cat": span.kind, **where}
                | {"ts": span.start_ms * 1000, "dur": span.ms * 1000}
                for span in self.spans
                if span.lane == lane
            ]
        with replacing(path) as temporary:
            temporary.write_text(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}))
