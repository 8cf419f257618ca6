"""For comparison: the NumPy reference, on the same worker threads and with no GPU."""

from collections.abc import Callable

import numpy as np

from tilelab import reference


def prepare(images: list[np.ndarray], tile: int, workers: int) -> Callable[[int], np.ndarray]:
    return lambda index: reference.pipeline(images[index], tile)
