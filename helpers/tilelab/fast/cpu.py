"""The CPU backend: NumPy on strips that fit the cache, shared among a few threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tilelab.fast.pieces import Piece, cut, in_memory_order
from tilelab.reference import grid_shape

STRIP_PIXELS = 1 << 18  # a strip's temporaries take about 8 bytes a pixel
STRIPS_PER_THREAD = 8  # or more, so that all the temporaries together stay below the image's size
MAX_THREADS = 16


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def medians_on_cpu(planes: np.ndarray, tile: int) -> np.ndarray:
    """The tile medians of a (1 or 3, H, W) image."""
    _, height, width = planes.shape
    medians = np.empty(grid_shape(height, width, tile), np.uint8)
    tile_pixels = min(tile, height) * min(tile, width)
    strips = list(cut(*in_memory_order(planes, medians), tile, STRIP_PIXELS // tile_pixels))
    threads = min(usable_cores(), MAX_THREADS, len(strips) // STRIPS_PER_THREAD)
    if threads <= 1:
        for strip in strips:
            _fill(strip, tile)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda strip: _fill(strip, tile), strips))
    return medians


def _fill(strip: Piece, tile: int) -> None:
    planes, medians = strip
    gray = _gray(planes)
    for ys, rows, height in _runs(gray.shape[0], tile):
        for xs, columns, width in _runs(gray.shape[1], tile):
            medians[rows, columns] = _equal_tiles(gray[ys, xs], height, width)


def _gray(planes: np.ndarray) -> np.ndarray:
    if len(planes) == 1:
        return planes[0]
    total = np.multiply(planes[0], 19595, dtype=np.uint32)
    total += np.multiply(planes[1], 38470, dtype=np.uint32)
    total += np.multiply(planes[2], 7471, dtype=np.uint32)
    total += 32768
    total >>= 16
    return total.astype(np.uint8)


def _runs(length: int, tile: int) -> list[tuple[slice, slice, int]]:
    """Along one axis, the whole tiles and then the partial one: (pixels, tiles, tile length)."""
    whole, rest = divmod(length, tile)
    runs = [(slice(whole * tile), slice(whole), tile)] if whole else []
    if rest:
        runs.append((slice(whole * tile, None), slice(whole, None), rest))
    return runs


def _equal_tiles(gray: np.ndarray, height: int, width: int) -> np.ndarray:
    rows, columns = gray.shape[0] // height, gray.shape[1] // width
    blocks = gray.reshape(rows, height, columns, width)
    if 1 < height * width < 256:  # a sort has a fixed cost for each tile, which these can't repay
        return _bisect(blocks.transpose(1, 3, 0, 2).reshape(-1, rows, columns))
    tiles = blocks.swapaxes(1, 2).reshape(rows, columns, -1)
    # For bytes NumPy's stable sort is a counting sort, with no comparisons to mispredict.
    return np.sort(tiles, kind="stable")[..., height * width // 2]


def _bisect(pixels: np.ndarray) -> np.ndarray:
    """Along axis 0, of under 256 pixels: the highest level with at most half of them below it."""
    medians = np.zeros(pixels.shape[1:], np.uint8)
    for bit in reversed(range(8)):
        below = (pixels < (medians | 1 << bit)).view(np.uint8).sum(0, dtype=np.uint8)
        medians |= (below <= len(pixels) // 2) * np.uint8(1 << bit)
    return medians
