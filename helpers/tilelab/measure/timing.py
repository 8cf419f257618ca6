"""Timing GPU work with CUDA events."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any, TypeVar

from tilelab.gpu import require_gpu

T = TypeVar("T")
LONG_RUN_S = 0.4  # beside a run this long, filling pools and caches is lost in the noise


def time_text(ms: float) -> str:
    """A time to three figures, in a unit that suits it."""
    if ms >= 999.5:
        return f"{ms / 1000:.3g} s" if ms < 999_500 else f"{ms / 1000:,.0f} s"
    return f"{ms:.3g} ms" if ms >= 0.9995 else f"{ms * 1000:.3g} µs"


@dataclass(frozen=True)
class Timing:
    """Repeated runs of one piece of work: by CUDA events, and by the host's clock."""

    samples_ms: tuple[float, ...]
    wall_ms: float

    def __post_init__(self) -> None:
        if not self.samples_ms or not all(0 < ms < float("inf") for ms in self.samples_ms):
            raise ValueError(f"times must be positive, not {list(self.samples_ms)}")

    @property
    def ms(self) -> float:
        return median(self.samples_ms)

    @property
    def low(self) -> float:
        """The lower quartile: with `high`, a spread that one stray run cannot stretch."""
        return sorted(self.samples_ms)[len(self.samples_ms) // 4]

    @property
    def high(self) -> float:
        return sorted(self.samples_ms)[-1 - len(self.samples_ms) // 4]

    def __str__(self) -> str:
        if len(self.samples_ms) == 1:
            return f"{time_text(self.ms)} (one run)"
        spread = f"{time_text(self.low)} to {time_text(self.high)}"
        return f"{time_text(self.ms)} ({spread}, {len(self.samples_ms)} runs)"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Timing":
        return cls(tuple(map(float, stored["samples_ms"])), float(stored["wall_ms"]))


def _time_once(run: Callable[[], T], streams: Sequence[Any]) -> tuple[T, float, float]:
    import cupy as cp

    start, stop = cp.cuda.Event(), cp.cuda.Event()
    cp.cuda.runtime.deviceSynchronize()
    began = time.perf_counter()
    start.record()
    for stream in streams:
        stream.wait_event(start)
    result = run()
    for stream in streams:
        cp.cuda.get_current_stream().wait_event(stream.record())
    stop.record()
    stop.synchronize()
    wall_ms = (time.perf_counter() - began) * 1000
    return result, cp.cuda.get_elapsed_time(start, stop), wall_ms


def time_gpu(
    run: Callable[[], T],
    check: Callable[[T], object] | None = None,
    streams: Sequence[Any] = (),
    budget_s: float = 0.4,
    repeats: int = 21,
    compiled: bool = False,
    calls: int = 1,
) -> Timing:
    """Time `run` up to `repeats` times, stopping once `budget_s` is spent.

    `check` sees every run's result, outside the timer, and raises if it is wrong. `streams` are
    the non-blocking streams on which `run` leaves work unfinished. The first run is a warm-up
    and is dropped, unless the caller has `compiled` everything and that run was a long one.
    For very short work, queue several `calls` in each run: launching one then hides behind the
    last one's work. Times are for one call, and `check` sees the last.
    """
    require_gpu("Timing")

    def queue() -> T:
        for _ in range(calls - 1):
            run()
        return run()

    def sample() -> tuple[float, float]:
        result, event_ms, wall_ms = _time_once(queue, streams)
        if check:
            check(result)
        return event_ms, wall_ms

    samples = [sample()]
    if not (compiled and samples[0][1] > max(budget_s, LONG_RUN_S) * 1000):
        samples = [sample()]
        while len(samples) < repeats and sum(wall for _, wall in samples) < budget_s * 1000:
            samples.append(sample())
    events, walls = zip(*samples, strict=True)
    return Timing(tuple(ms / calls for ms in events), median(walls) / calls)
