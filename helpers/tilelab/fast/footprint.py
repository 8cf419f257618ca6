"""Where a view's pixels lie in host memory, and where they will lie in a packed copy.

The copy keeps the view's own order, whether flipped, transposed, planar or interleaved. Making it
is then a plain `memcpy` of a few long runs, and the kernel, which takes any strides, does the rest.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

SMALL_GAP = 3  # bytes that are cheaper to copy than to skip, such as an alpha channel
ALIGNMENT = 16  # of each image in a stack, for the tuned kernel's widest load


class Footprint(NamedTuple):
    shape: tuple[int, ...]  # (C, H, W)
    runs: tuple[int, ...]  # the view as an array of unbroken runs: the last axis is one run
    run_strides: tuple[int, ...]
    lowest: int  # from the view's first pixel to its lowest address
    strides: tuple[int, ...]  # of the packed copy
    first: int  # from the packed copy's lowest address to its first pixel
    nbytes: int  # of the packed copy, with padding

    def run_offsets(self) -> list[int]:
        """From the view's first pixel to the start of each run, in the packed copy's order."""
        offsets = [self.lowest]
        for count, stride in zip(self.runs[:-1], self.run_strides, strict=False):
            offsets = [offset + i * stride for offset in offsets for i in range(count)]
        return offsets

    def pack(self, views: Sequence[np.ndarray], buffer: np.ndarray) -> None:
        """Copy `views`, which all have this footprint, into `buffer`, `nbytes` apart."""
        shape, strides, first = self.shape, self.strides, self.first
        if prod(self.runs) != prod(shape):  # NumPy would step around each gap, a pixel at a time
            shape, first = self.runs, 0
            strides = tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))
            forward = tuple(slice(None, None, -1 if step < 0 else 1) for step in self.strides)
            views = [as_strided(view[forward], shape, self.run_strides) for view in views]
        stack = np.ndarray((len(views), *shape), np.uint8, buffer, first, (self.nbytes, *strides))
        for index, view in enumerate(views):
            stack[index] = view


@lru_cache(maxsize=1024)
def footprint(shape: tuple[int, ...], strides: tuple[int, ...]) -> Footprint:
    runs, run_strides, packed = [1], [1], [0] * len(shape)
    lowest = first = 0
    for axis in sorted(range(len(shape)), key=lambda axis: abs(strides[axis])):
        count, step = shape[axis], abs(strides[axis])
        if count == 1:
            continue
        if len(runs) == 1 and step <= runs[0] + SMALL_GAP:
            packed[axis] = step
            runs[0] += (count - 1) * step
        else:
            packed[axis] = prod(runs)
            runs.insert(0, count)
            run_strides.insert(0, step)
        if strides[axis] < 0:
            lowest -= (count - 1) * step
            first += (count - 1) * packed[axis]
            packed[axis] *= -1
    nbytes = -(-prod(runs) // ALIGNMENT) * ALIGNMENT
    return Footprint(shape, tuple(runs), tuple(run_strides), lowest, tuple(packed), first, nbytes)
