"""A few host threads that share out the images, as OpenMP's do in the post."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_SCHED_YIELD, _MAP_HOST = 2, 8  # the driver's CU_CTX_ flags. It always reports the second


class Workers:
    """`count` threads. Item i always goes to worker i % count, so a worker can own a stream."""

    def __init__(self, count: int, start: Callable[[], object] | None = None) -> None:
        self._threads = [ThreadPoolExecutor(1, initializer=start) for _ in range(count)]
        # Start them while they have no work: `close` can't wait for one whose start is interrupted.
        for number, thread in enumerate(self._threads):
            thread.submit(threading.current_thread).result().name = f"worker {number}"

    def map(self, function: Callable[[int], T], items: int) -> list[T]:
        """[function(0), function(1), ...]. An error or interrupt stops every worker first."""
        count = len(self._threads)
        results: dict[int, T] = {}
        stop = threading.Event()

        def work(worker: int) -> None:
            try:
                for index in range(worker, items, count):
                    if not stop.is_set():
                        results[index] = function(index)
            except BaseException:
                stop.set()
                raise

        futures = []
        try:
            for worker, thread in enumerate(self._threads):
                futures.append(thread.submit(work, worker))
            for future in futures:
                future.result()
        finally:
            stop.set()
            wait(futures)
        return [results[index] for index in range(items)]

    def close(self) -> None:
        for thread in self._threads:
            thread.shutdown()


@contextmanager
def yielding_waits() -> Iterator[None]:
    """In this block, a thread that waits for the GPU lets other threads have its core.

    By default it spins. With few cores, Linux often leaves two workers on one of them, and then
    one can't queue its image while the other waits, so that nothing overlaps. Giving each worker
    a core would also mend that, but would confine any threads that a step starts.

    Flags that the program has chosen stay as they are. So does a driver older than CUDA 12.1.
    """
    import cupy as cp

    cp.cuda.runtime.free(0)  # makes the context current
    driver, flags = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint()
    driver.cuCtxGetFlags(ctypes.byref(flags))
    if flags.value & ~_MAP_HOST or not hasattr(driver, "cuCtxSetFlags"):
        yield
        return
    try:
        driver.cuCtxSetFlags(_SCHED_YIELD)
        yield
    finally:
        driver.cuCtxSetFlags(0)
