"""For comparison: the job in array operations, with CuPy's defaults and no kernel of our own."""

from collections.abc import Callable

import cupy as cp
import numpy as np

from tilelab.reference import grid_shape


def prepare(images: list[np.ndarray], tile: int, workers: int) -> Callable[[int], np.ndarray]:
    pool = cp.cuda.MemoryPool()  # as CuPy's default pool, but given back when the step ends

    def process(index: int) -> np.ndarray:
        _, height, width = images[index].shape
        rows, columns = grid_shape(height, width, tile)
        tall = np.minimum(tile, height - tile * np.arange(rows))
        wide = np.minimum(tile, width - tile * np.arange(columns))
        with cp.cuda.using_allocator(pool.malloc):
            red, green, blue = cp.asarray(images[index]).astype(np.uint32)
            gray = cp.full((rows * tile, columns * tile), 255, np.uint8)  # padding sorts last
            gray[:height, :width] = (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16
            tiles = gray.reshape(rows, tile, columns, tile).swapaxes(1, 2)
            ordered = cp.sort(tiles.reshape(rows, columns, -1))
            ranks = cp.asarray(np.outer(tall, wide)[..., None] // 2)
            return cp.take_along_axis(ordered, ranks, axis=2)[..., 0].get()

    return process
