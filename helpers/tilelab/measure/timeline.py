"""The profiler: a timeline of all the CUDA work in this process, from the driver's own records."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar, overload

from tilelab.errors import NoGpuError
from tilelab.gpu import require_gpu
from tilelab.measure.assemble import assemble
from tilelab.measure.cupti import ProfilerError, cupti
from tilelab.measure.cupti_records import Records
from tilelab.measure.machine import this_machine
from tilelab.measure.ranges import recording, watch_ranges
from tilelab.measure.spans import Span, Timeline

__all__ = [
    "ProfilerError",
    "Span",
    "Timeline",
    "profile",
    "stage",
    "trace",
    "watch_ranges",
    "why_no_profiler",
]

T = TypeVar("T")
_one_at_a_time = threading.Lock()


class Profile:
    """What `with profile()` gives. It has a `timeline` once the block has ended."""

    timeline: Timeline

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"No {name!r} here. Read `.timeline` after the `with` block ends.")


def _warm_up() -> None:
    """CUPTI sets itself up during the first kernel and copy. Keep that out of the profile."""
    import cupy as cp

    with cp.cuda.Stream.null, cp.cuda.using_allocator(None):
        cp.arange(1).get()
    cp.cuda.runtime.deviceSynchronize()


@contextmanager
def _collect() -> Iterator[Records]:
    import cupy as cp

    records, library = Records(), cupti()
    cp.cuda.runtime.deviceSynchronize()
    with library.collecting(records, cp.cuda.driver.ctxGetCurrent()):
        _warm_up()
        began = library.now()
        try:
            with recording(records, library.now):
                yield records
        except BaseException:
            with suppress(RuntimeError):  # after a kernel's fault, waiting raises it again
                cp.cuda.runtime.deviceSynchronize()
            raise
        ended = library.now()
        cp.cuda.runtime.deviceSynchronize()
    ours = {call.correlation for call in records.calls if call.start < began}
    records.work = [each for each in records.work if each.correlation not in ours]
    records.calls = [call for call in records.calls if began <= call.start <= ended]


@contextmanager
def _profiling(label: str) -> Iterator[Profile]:
    require_gpu("Profiling")
    machine, result = this_machine(), Profile()
    if not _one_at_a_time.acquire(blocking=False):
        raise RuntimeError(
            "A profile is already running, and it sees all threads. Let it end first."
        )
    try:
        with _collect() as records:
            yield result
    finally:
        _one_at_a_time.release()
    result.timeline = assemble(records, machine, label)


@overload
def profile(run: Callable[[], object], label: str = "") -> Timeline: ...
@overload
def profile(*, label: str = "") -> AbstractContextManager[Profile]: ...
def profile(run: Any = ..., label: str = "") -> Timeline | AbstractContextManager[Profile]:
    """Record the kernels, copies, CUDA calls and NVTX ranges of every thread in this process.

        timeline = profile(lambda: cp.sort(pixels))

        with profile(label="sorting") as result:
            cp.sort(pixels)
        result.timeline

    `run` is a function without arguments, which is called once; leave it out to profile a `with`
    block. `label` is the timeline's title. Work that is still queued at the end is waited for.
    Where profiling is not possible, this raises `ProfilerError` before your code runs.
    """
    if run is ...:
        return _profiling(label)
    if not callable(run):
        raise TypeError(
            f"profile takes a function, not {type(run).__name__}. Write profile(lambda: work()), "
            'or `with profile(label="...") as result:`.'
        )
    with _profiling(label) as result:
        run()
    return result.timeline


def typical_profile(
    run: Callable[[], T], check: Callable[[T], object], label: str, budget_s: float = 0.4
) -> Timeline:
    """Profile up to six runs, `check` each result, and give the middle one by its length.

    The first run fills pools and starts threads, so it counts only if it spends all `budget_s`.
    """
    traces: list[Timeline] = []
    results: list[T] = []
    while len(traces) < 6 and sum(each.total_ms for each in traces) < budget_s * 1000:
        traces.append(profile(lambda: results.append(run()), label))
        check(results.pop())
    steady = sorted(traces[1:] or traces, key=lambda each: each.total_ms)
    return steady[len(steady) // 2]


def why_no_profiler() -> str | None:
    """What stops `profile` from working here and what to do about it, or None if it works."""
    try:
        timeline = profile(_warm_up)
    except (ProfilerError, NoGpuError) as error:
        return str(error)
    if not any(span.on_gpu for span in timeline.spans):
        return "CUPTI records nothing on this GPU. Upgrade it, or the NVIDIA driver."
    return None


@contextmanager
def stage(name: str) -> Iterator[None]:
    """An NVTX range called `name`: the same as `nvtx.annotate(name)`."""
    import nvtx

    with nvtx.annotate(name):
        yield


def trace(run: Callable[[], object], label: str = "") -> Timeline:
    """`profile(run, label)`, but a ValueError if there was nothing to record."""
    timeline = profile(run, label)
    if not timeline.spans:
        raise ValueError("The code ran no stage and made no CUDA call, so its timeline is empty.")
    return timeline
