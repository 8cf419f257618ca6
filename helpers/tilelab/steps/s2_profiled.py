"""Step 2: the same work, with a name on each stage."""

from collections.abc import Callable

import cupy as cp
import numpy as np

from tilelab import kernels
from tilelab.measure.timeline import stage
from tilelab.reference import grid_shape


def prepare(images: list[np.ndarray], tile: int, workers: int) -> Callable[[int], np.ndarray]:
    to_gray = kernels.load("gray.cu")
    median = kernels.load("median_serial.cu", TILE=tile)

    def process(index: int) -> np.ndarray:
        _, height, width = images[index].shape
        rows, columns = grid_shape(height, width, tile)
        grid, block, size = (columns, rows), (tile, tile), (np.int32(width), np.int32(height))
        with cp.cuda.using_allocator(None):  # no pool: each array is a cudaMalloc
            with stage("allocate"):
                red, green, blue, gray = (cp.empty((height, width), np.uint8) for _ in range(4))
                medians = cp.empty((rows, columns), np.uint8)
            with stage("upload"):
                red.set(images[index][0])
                green.set(images[index][1])
                blue.set(images[index][2])
            with stage("gray"):
                to_gray(grid, block, (red, green, blue, gray, *size))
            with stage("median"):
                median(grid, block, (gray, medians, *size))
            with stage("download"):
                result = medians.get()
            with stage("free"):
                del red, green, blue, gray, medians  # each a cudaFree
        return result

    return process
