"""Replaying what a program asked of the GPU, to find accesses that nothing puts in order."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tilelab.emulator.exchange import read_ranges
from tilelab.launch.counts import Counts
from tilelab.launch.order import Clock, Operation, Streams, merged
from tilelab.launch.program import Usage

NOTHING = np.empty((0, 2), np.int64)


class Entry(NamedTuple):
    """A line of the log, which state.h begins. `frames` is a call stack."""

    kind: str
    step: int
    frames: str
    fields: list[str]


class Hazard(NamedTuple):
    """A missing order. Its message has {here} and {there} for the lines of two call stacks."""

    step: int
    fault: str
    message: str
    here: str
    there: str


@dataclass(eq=False, kw_only=True)
class Work(Operation):
    name: str = ""
    frames: str = ""
    step: int = 0


class Access(NamedTuple):
    """The bytes of one allocation that were touched, as sorted rows of (start, stop)."""

    work: Work
    read: np.ndarray = NOTHING
    written: np.ndarray = NOTHING
    only_atomic: np.ndarray = NOTHING

    def conflict(self, earlier: "Access") -> tuple[str, str] | None:
        """What this one and `earlier` do to some bytes, if the order of the two matters."""
        harmless = _common_bytes(self.only_atomic, earlier.only_atomic)
        for mine, theirs, verbs in (
            (self.read, earlier.written, ("reads", "writes")),
            (self.written, earlier.written, ("writes", "also writes")),
            (self.written, earlier.read, ("changes", "reads")),
        ):
            if _common_bytes(mine, theirs) > harmless:
                return verbs
        return None


def _common_bytes(first: np.ndarray, second: np.ndarray) -> int:
    if not (len(first) and len(second)):
        return 0
    sizes = second[:, 1] - second[:, 0]
    totals = np.cumsum(sizes)
    bytes_below = np.interp(first, second.ravel(), np.stack([totals - sizes, totals], 1).ravel())
    return round((bytes_below[:, 1] - bytes_below[:, 0]).sum())


@dataclass
class Log:
    """All that the log tells. `ended` says that the program returned from main or called exit."""

    usage: Usage = field(default_factory=Usage)
    hazards: list[Hazard] = field(default_factory=list)
    failures: list[Entry] = field(default_factory=list)
    seen_failures: set[int] = field(default_factory=set)  # the steps that cudaGetLastError told of
    leaks: list[Entry] = field(default_factory=list)
    has_times: bool = False
    ended: bool = False


def read(path: Path) -> Log:
    replay = _Replay()
    with suppress(FileNotFoundError, EOFError), path.open("rb") as file:
        for entry in _entries(file):
            replay.take(entry, file)
    return replay.log


def _entries(file: BinaryIO) -> Iterator[Entry]:
    while (line := file.readline()).endswith(b"\n"):
        kind, step, frames, *fields = line[:-1].decode(errors="replace").split("\t")
        yield Entry(kind, int(step), frames, fields)


class _Replay:
    def __init__(self) -> None:
        self.log, self.streams, self.work = Log(), Streams(), Work()
        self.streams.new(blocking=True)  # cudaStreamPerThread
        self.known: Clock = {}  # what the host has waited for
        self.events: dict[str, Work] = {}
        self.accesses: dict[str, dict[int, list[Access]]] = defaultdict(lambda: defaultdict(list))
        self.reported: set[tuple[str, str]] = set()

    def take(self, entry: Entry, file: BinaryIO) -> None:
        log, usage = self.log, self.log.usage
        match entry.kind, *entry.fields:
            case "stream", blocking:
                self.streams.new(blocking == "1")
            case "work", stream, kind, name, size:
                self.work = self.add(entry, stream, f"kernel `{name}`" if name else kind)
                usage.copies += kind in ("upload", "download")
                usage.uploaded_bytes += int(size) if kind == "upload" else 0
                usage.downloaded_bytes += int(size) if kind == "download" else 0
            case "counts", blocks, threads, numbers:
                counts = Counts(int(blocks), int(blocks) * int(threads), **json.loads(numbers))
                usage.launches.append((self.work.name.split("`")[1], counts))
            case "touched", memory:
                touched = read_ranges(file)
                access = Access(self.work, touched.read, touched.written, touched.only_atomic)
                self.on_gpu(memory, access)
            case "range", memory, writes, start, stop:
                self.on_gpu(memory, _one_range(self.work, writes, start, stop))
            case "host", memory, writes, start, stop:
                host = Work(frames=entry.frames, step=entry.step, clock=self.known)
                self.on_host(memory, _one_range(host, writes, start, stop))
            case "wait", stream:
                self.wait(*self.streams.to_synchronize(None if stream == "-1" else int(stream)))
            case "record", event, stream:
                self.events[event] = self.add(entry, stream, "event")
            case "follow", event, stream:
                self.add(entry, stream, "wait", self.events[event])
            case "wait for event", event, _:
                self.wait(self.events[event])
            case "time", event, _:
                self.time(entry, self.events[event])
            case "failed", *_:
                log.failures.append(entry)
            case "looked", *_ if log.failures:
                log.seen_failures.add(log.failures[-1].step)
            case "leak", size:
                log.leaks.append(entry)
                usage.leaked_bytes += int(size)
            case "exit", *_:
                log.ended = True

    def add(self, entry: Entry, stream: str, name: str, *after: Work) -> Work:
        work = Work(name=name, frames=entry.frames, step=entry.step)
        self.streams.add(int(stream), work, self.known, after)
        return work

    def wait(self, *operations: Operation) -> None:
        self.known = merged(self.known, *(operation.clock for operation in operations))

    def time(self, entry: Entry, event: Work) -> None:
        self.log.has_times = True
        if not event.precedes(self.known):
            message = (
                "At {here}, the host asks for the time of the event recorded at {there} without "
                "having waited for it, which may fail with cudaErrorNotReady. Call "
                "cudaEventSynchronize first."
            )
            self.report(Hazard(entry.step, "missing wait", message, entry.frames, event.frames))

    def conflicts(self, memory: str, access: Access) -> Iterator[tuple[Work, str, str]]:
        """The earlier work on `memory` that may run at the same time as `access`, and matters."""
        for earlier in self.accesses[memory].values():
            clock = access.work.clock
            for other in takewhile(lambda a: not a.work.precedes(clock), reversed(earlier)):  # noqa: B023
                if (access.work.frames, other.work.frames) in self.reported:
                    break
                if verbs := access.conflict(other):
                    yield other.work, *verbs

    def on_gpu(self, memory: str, access: Access) -> None:
        work = access.work
        for other, does, did in self.conflicts(memory, access):
            message = (
                f"The {work.name} at {{here}} {does} memory that the {other.name} at {{there}} "
                f"{did}, on another stream, and nothing orders the two. Put both on one stream, "
                "or record an event after the first and call cudaStreamWaitEvent."
            )
            self.report(Hazard(work.step, "unordered streams", message, work.frames, other.frames))
        earlier = self.accesses[memory][work.stream]
        if earlier and earlier[-1].work.precedes(self.known):
            earlier.clear()
        earlier.append(access)

    def on_host(self, memory: str, access: Access) -> None:
        host = access.work
        for other, does, did in self.conflicts(memory, access):
            message = (
                f"At {{here}}, the host {does} memory that the {other.name} at {{there}} {did}, "
                "without having waited for it. That call returns before the GPU has done the work. "
                "Wait first, with cudaDeviceSynchronize or cudaStreamSynchronize."
            )
            self.report(Hazard(host.step, "missing wait", message, host.frames, other.frames))

    def report(self, hazard: Hazard) -> None:
        if (hazard.here, hazard.there) not in self.reported:
            self.reported.add((hazard.here, hazard.there))
            self.log.hazards.append(hazard)


def _one_range(work: Work, writes: str, start: str, stop: str) -> Access:
    ranges = np.array([[int(start), int(stop)]])
    return Access(work, written=ranges) if writes == "1" else Access(work, read=ranges)
