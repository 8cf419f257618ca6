"""Step 5: images and results in pinned host memory."""

from collections.abc import Callable

import cupy as cp
import cupyx
import numpy as np
import nvtx

from tilelab import kernels
from tilelab.reference import grid_shape

to_gray = cp.ElementwiseKernel(
    "uint8 red, uint8 green, uint8 blue",
    "uint8 gray",
    "gray = (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16",
    "to_gray",
)


def pin(array: np.ndarray) -> np.ndarray:
    pinned = cupyx.empty_pinned(array.shape, array.dtype)
    pinned[...] = array
    return pinned


def prepare(images: list[np.ndarray], tile: int, workers: int) -> Callable[[int], np.ndarray]:
    median = kernels.load("median_cub.cu", TILE=tile)
    pool = cp.cuda.MemoryPool()
    images = [pin(image) for image in images]
    shapes = [grid_shape(image.shape[1], image.shape[2], tile) for image in images]
    results = [cupyx.empty_pinned(shape, np.uint8) for shape in shapes]

    def process(index: int) -> np.ndarray:
        _, height, width = images[index].shape
        rows, columns = grid_shape(height, width, tile)
        grid, block, size = (columns, rows), (tile, tile), (np.int32(width), np.int32(height))
        with cp.cuda.using_allocator(pool.malloc):
            with nvtx.annotate("allocate"):
                red, green, blue, gray = (cp.empty((height, width), np.uint8) for _ in range(4))
                medians = cp.empty((rows, columns), np.uint8)
            with nvtx.annotate("upload"):
                red.set(images[index][0])
                green.set(images[index][1])
                blue.set(images[index][2])
            with nvtx.annotate("gray"):
                to_gray(red, green, blue, gray)
            with nvtx.annotate("median"):
                median(grid, block, (gray, medians, *size))
            with nvtx.annotate("download"):
                medians.get(out=results[index])
        return results[index]  # the five arrays go out of scope, and back to the pool

    return process
