"""Other ways to the medians of planar images on the GPU whose sides are multiples of 32.

The CuPy and PyTorch ones use array operations alone. Which is best depends on the GPU, so the
benchmark times them all.
"""

from collections.abc import Callable
from typing import Any

import cupy as cp
import numpy as np

from tilelab import kernels
from tilelab.steps.s3_cub import to_gray

TILE = 32
RANK = TILE * TILE // 2

Method = Callable[[Any], Any]


def step_3(planes: Any) -> Any:
    """Step 3's two kernels, with nothing else that the step does."""
    _, height, width = planes.shape
    medians = cp.empty((height // TILE, width // TILE), np.uint8)
    arguments = to_gray(*planes), medians, np.int32(width), np.int32(height)
    kernels.load("median_cub.cu", TILE=TILE)(medians.shape[::-1], (TILE, TILE), arguments)
    return medians


def _tiles(xp: Any, gray: Any) -> Any:
    """(rows, columns, pixels). Moving eight pixels as one element makes the copy much faster."""
    rows, columns = gray.shape[0] // TILE, gray.shape[1] // TILE
    words = gray.view(xp.int64).reshape(rows, TILE, columns, -1).swapaxes(1, 2)
    return words.reshape(rows, columns, -1).view(xp.uint8)


def _bisect(xp: Any, tiles: Any) -> Any:
    """The highest level with at most RANK pixels below it."""
    median = xp.zeros_like(tiles[..., 0])
    for bit in reversed(range(8)):
        trial = median | 1 << bit
        # Summing the flags eight to a word is faster, and 128 of them can't overflow a byte.
        counts = (tiles < trial[..., None]).view(xp.int64).sum(-1, keepdims=True)
        median = xp.where(counts.view(xp.uint8).sum(-1) <= RANK, trial, median)
    return median


@cp.fuse()
def _cupy_gray(red: Any, green: Any, blue: Any) -> Any:
    red, green, blue = (plane.astype(np.int32) for plane in (red, green, blue))
    return ((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16).astype(np.uint8)


def _cupy_histogram(tiles: Any) -> Any:
    rows, columns, _ = tiles.shape
    bins = rows * columns * 256
    keys = tiles + cp.arange(0, bins, 256, np.int32).reshape(rows, columns, 1)
    counts = cp.zeros(bins, np.int32)
    cp.add.at(counts, keys, 1)
    running = counts.cumsum(dtype=np.int32).reshape(rows, columns, 256)  # through all the tiles
    return (running <= running[..., -1:] - RANK).sum(-1, dtype=np.uint8)


def cupy_methods() -> dict[str, Method]:
    def tiles(planes: Any) -> Any:
        return _tiles(cp, _cupy_gray(*planes))

    return {
        "CuPy, sort": lambda planes: cp.sort(tiles(planes))[..., RANK].copy(),
        "CuPy, histogram": lambda planes: _cupy_histogram(tiles(planes)),
        "CuPy, bisection": lambda planes: _bisect(cp, tiles(planes)),
    }


def torch_methods() -> dict[str, Method]:
    """Nothing, unless PyTorch is installed and can use the GPU."""
    try:
        import torch
    except ImportError:
        return {}
    if not torch.cuda.is_available():
        return {}
    half = torch.tensor([32768], dtype=torch.int32, device="cuda")

    def tiles(planes: Any) -> Any:
        red, green, blue = torch.from_dlpack(planes)
        total = half.add(red, alpha=19595).add_(green, alpha=38470).add_(blue, alpha=7471)
        return _tiles(torch, total.view(torch.uint8)[:, 2::4].contiguous())  # byte 2 is >> 16

    return {
        "PyTorch, kthvalue": lambda planes: tiles(planes).kthvalue(RANK + 1).values,
        "PyTorch, bisection": lambda planes: _bisect(torch, tiles(planes)),
    }
