"""Named stages of work: NVTX ranges always, and a measured timeline on request."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from tilelab import kernels
from tilelab.measure.machine import this_machine
from tilelab.measure.spans import ALLOCATION, KERNELS, Span, Timeline, kind_of

__all__ = ["Span", "Timeline", "stage", "trace"]


class _Gates:
    """Holds a stream back while Python queues an event, a kernel and another event.

    On an idle stream the first event would fire at once, and the tens of microseconds that
    Python then takes to launch would pass for kernel time.
    """

    def __init__(self) -> None:
        import cupy as cp

        self._kernel = kernels.load("gate.cu")
        self._memory = cp.cuda.PinnedMemoryPointer(cp.cuda.PinnedMemory(4096), 0)
        self._slots = np.frombuffer(self._memory, np.int32, 1024)
        self._slots[:] = 0
        self._tickets = count(1)

    @contextmanager
    def closed(self) -> Iterator[None]:
        ticket = next(self._tickets)
        slot = ticket % len(self._slots)
        self._kernel((1,), (1,), (np.uint64(self._memory.ptr + 4 * slot), np.int32(ticket)))
        try:
            yield
        finally:
            self._slots[slot] = ticket


@cache
def _gates() -> _Gates:
    return _Gates()


class _Tracer:
    """Collects each stage's host times, and the two CUDA events around its GPU work."""

    def __init__(self) -> None:
        import cupy as cp

        self.cuda, self.gates = cp.cuda, _gates()
        self.stages: list[tuple[str, str, int, float, float, tuple[Any, Any] | None]] = []
        self.locks: dict[int, threading.RLock] = {}
        cp.cuda.runtime.deviceSynchronize()
        self.origin = cp.cuda.Event()
        self.origin.record()
        self.origin.synchronize()
        self.began = time.perf_counter()

    def now_ms(self) -> float:
        return (time.perf_counter() - self.began) * 1000

    @contextmanager
    def record(self, name: str) -> Iterator[None]:
        stream = self.cuda.get_current_stream()
        events = None if kind_of(name) == ALLOCATION else (self.cuda.Event(), self.cuda.Event())
        # Without the lock, another thread's work could land between this stage's two events.
        # Allocation takes it too: cudaMalloc holds up launches, which would pass for kernel time.
        with self.locks.setdefault(stream.ptr, threading.RLock()):
            start = self.now_ms()
            with self.gates.closed() if kind_of(name) == KERNELS else nullcontext():
                if events:
                    events[0].record(stream)
                yield
                if events:
                    events[1].record(stream)
            thread = threading.current_thread().name
            self.stages.append((name, thread, stream.ptr, start, self.now_ms(), events))

    def spans(self) -> Iterator[Span]:
        numbers: dict[int, int] = defaultdict(lambda: len(numbers))
        # Streams are numbered in their threads' order, so that worker 0 has stream 0.
        for name, thread, stream, start, end, events in sorted(self.stages, key=lambda s: s[1]):
            yield Span(name, thread.removesuffix("_0"), False, start, end)
            if events:
                lane = f"stream {numbers[stream]}" if stream else "default stream"
                start, end = (self.cuda.get_elapsed_time(self.origin, each) for each in events)
                yield Span(name, lane, True, start, end)


_tracer: _Tracer | None = None
_one_trace_at_a_time = threading.Lock()


@contextmanager
def stage(name: str) -> Iterator[None]:
    """An NVTX range that `trace` can also see.

    "allocate" and "free" count as allocation, "upload" and "download" as copies, and any other
    name as a kernel.
    """
    import nvtx

    with nvtx.annotate(name), _tracer.record(name) if _tracer else nullcontext():
        yield


def trace(run: Callable[[], object], label: str = "") -> Timeline:
    """Call `run` once and measure its stages, on every thread and stream.

    Tracing makes the threads that share a stream take turns, so never time the same run.
    """
    global _tracer
    machine = this_machine()
    with _one_trace_at_a_time:
        tracer = _tracer = _Tracer()
        try:
            run()
        finally:
            _tracer = None
    tracer.cuda.runtime.deviceSynchronize()
    if not tracer.stages:
        raise ValueError('The code ran no stage. Wrap each part in `with stage("name"):`.')
    return Timeline(tuple(sorted(tracer.spans(), key=lambda span: span.start_ms)), machine, label)
