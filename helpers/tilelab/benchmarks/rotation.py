"""Timing work on an image that is already on the GPU, without timing the cache."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tilelab.ladder.job import Job
from tilelab.measure.timing import Timing


def copies_past_cache(image: np.ndarray) -> list[Any]:
    """Enough copies of `image` on the GPU that each has left the L2 cache before its next turn."""
    import cupy as cp

    first = cp.empty(image.shape, image.dtype)
    first.set(np.ascontiguousarray(image))
    cache = cp.cuda.Device().attributes["L2CacheSize"]
    return [first, *(first.copy() for _ in range(2 + 2 * cache // image.nbytes))]


def time_each(
    function: Callable[[Any], Any], inputs: Sequence[Any], expected: np.ndarray, calls: int = 12
) -> Timing:
    """The time of one call of `function`, from `calls` in a row that take turns with `inputs`.

    Python queues a call while the GPU works on the last one, so the slower of the two sets the
    time. Every result is checked.
    """

    def in_a_row(inputs: Sequence[Any]) -> list[Any]:
        return [function(inputs[call % len(inputs)]) for call in range(calls)]

    job = Job(list(inputs), lambda _: [expected] * calls)
    total = job.measure(in_a_row, budget_s=0.15, repeats=7).timing
    assert isinstance(total, Timing)
    return total.per_call(calls)
