"""A few host threads that share out the images, as OpenMP's do in the post."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")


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
