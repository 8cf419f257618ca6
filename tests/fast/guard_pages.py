"""Run the compiled code on images that touch unreadable pages, so that a stray load crashes."""

import ctypes
import mmap
from itertools import product

import numpy as np

from fast.cases import View
from tilelab import reference
from tilelab.fast import cpu

ROOM = 32 * mmap.PAGESIZE
HEIGHT = 35

memory = np.frombuffer(mmap.mmap(-1, ROOM + 2 * mmap.PAGESIZE), np.uint8)
for guard in memory, memory[-mmap.PAGESIZE :]:
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), mmap.PAGESIZE, 0) == 0
room = memory[mmap.PAGESIZE : -mmap.PAGESIZE]

for width, channels, step, flips, tile in product(
    (1, 31, 32, 33, 64, 65, 100), (1, 3), (1, 2, 3, 4), product((1, -1), repeat=3), (1, 5, 32, 50)
):
    strides = 1 if step >= 3 else HEIGHT * width * step, width * step, step
    view = View((channels, HEIGHT, width), tuple(np.multiply(strides, flips).tolist()), seed=width)
    pixels, expected = view.buffer(), view.answer(tile)
    for place in room[: len(pixels)], room[-len(pixels) :]:
        place[:] = pixels
        planes = np.ndarray(view.shape, np.uint8, place, view.first, view.strides)
        reference.check(cpu.batch_on_cpu([planes], tile, cpu.compiled())[0], expected, str(view))
        if channels == 3 and planes.strides[2] > 0:  # as staging calls it
            gray = np.empty((HEIGHT, width), np.uint8)
            cpu.compiled().to_gray(planes, gray.ravel(), 0)
            reference.check(gray, reference.to_gray(planes), str(view))
