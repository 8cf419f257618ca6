"""Step 1: the post's pipeline, with its bug fixed."""

from collections.abc import Callable

import cupy as cp
import numpy as np

from tilelab import kernels
from tilelab.reference import grid_shape


def prepare(images: list[np.ndarray], tile: int, workers: int) -> Callable[[int], np.ndarray]:
    to_gray = kernels.load("gray.cu")
    median = kernels.load("median_serial.cu", TILE=tile)

    def process(index: int) -> np.ndarray:
        _, height, width = images[index].shape
        rows, columns = grid_shape(height, width, tile)
        grid, block, size = (columns, rows), (tile, tile), (np.int32(width), np.int32(height))
        with cp.cuda.using_allocator(None):  # no pool: each array is a cudaMalloc
            red, green, blue, gray = (cp.empty((height, width), np.uint8) for _ in range(4))
            medians = cp.empty((rows, columns), np.uint8)
            red.set(images[index][0])
            green.set(images[index][1])
            blue.set(images[index][2])
            to_gray(grid, block, (red, green, blue, gray, *size))
            median(grid, block, (gray, medians, *size))
            result = medians.get()
            del red, green, blue, gray, medians  # each a cudaFree
        return result

    return process
