"""Sizing the lessons' workload to a machine: its bus, its GPU, its cores and its free memory."""

import os
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from tilelab import kernels
from tilelab.images import make_image
from tilelab.measure.ceilings import pinned_upload_gbps
from tilelab.measure.timing import time_gpu
from tilelab.system.memory import free_gpu_bytes, free_host_bytes, pinned_size
from tilelab.system.text import counted, time_text

TILE = 32
# Few sizes, far apart, so that a machine's noise seldom changes the choice from one notebook to
# the next. Larger images hide the pool's gain behind their copies.
USUAL_TILES = (72, 96, 128, 176)
SMALLER_TILES = (56, 40, 28, 20, 14, 8)
USUAL_IMAGES = (12, 6)  # with more, the first upload and the last kernel count for less
QUEUE_MS = 0.47  # a little more than Python needs to queue one image's work
QUICK_S, LONGEST_S = 5, 14  # for a serial step. A T4 needs an estimated 12 s for 72 tiles x 6
PINNED_COPIES = 2  # steps 5 and 6 take turns
GPU_BYTES_PER_PIXEL = 24  # for each thread: plain CuPy's need, or that of four steps in turns
SHARE = 0.7  # of the free memory


@dataclass(frozen=True)
class Limits:
    upload_gbps: float
    serial_ms_per_tile: float
    cores: int
    host_bytes: int
    gpu_bytes: int


class Size(NamedTuple):
    tiles: int
    images: int
    workers: int
    why: str


def _serial_ms_per_tile() -> float:
    """Measured on several times as many tiles as the GPU holds at once, in 0.1 to 0.5 s."""
    import cupy as cp

    tiles = 16 * cp.cuda.Device().attributes["MultiProcessorCount"]
    median = kernels.load("median_serial.cu", TILE=TILE)
    with cp.cuda.using_allocator(None):
        gray, medians = cp.empty((TILE, tiles * TILE), np.uint8), cp.empty(tiles, np.uint8)
    gray.set(make_image("random", *gray.shape)[0])
    arguments = gray, medians, np.int32(tiles * TILE), np.int32(TILE)
    return time_gpu(lambda: median((tiles, 1), (TILE, TILE), arguments), repeats=1).ms / tiles


@cache
def this_machines_limits() -> Limits:
    """Measured once, so that running the cell again gives the same workload."""
    speeds = pinned_upload_gbps(), _serial_ms_per_tile()
    return Limits(*speeds, len(os.sched_getaffinity(0)), free_host_bytes(), free_gpu_bytes())


def size_for(limits: Limits) -> Size:
    """The smallest usual image that keeps the GPU busy, as often as time and memory allow."""
    workers = 3 if limits.cores > 2 else 2

    def upload_ms(tiles: int) -> float:
        return 3 * (tiles * TILE) ** 2 / limits.upload_gbps / 1e6

    def serial_s(tiles: int, images: int) -> float:
        return tiles**2 * images * limits.serial_ms_per_tile / 1000

    def fits(tiles: int, images: int) -> bool:
        pixels = (tiles * TILE) ** 2
        on_host = images * (3 * pixels + PINNED_COPIES * pinned_size(3 * pixels))
        on_gpu = workers * pixels * GPU_BYTES_PER_PIXEL
        return on_host <= SHARE * limits.host_bytes and on_gpu <= SHARE * limits.gpu_bytes

    wanted = next((n for n in USUAL_TILES if upload_ms(n) >= QUEUE_MS), USUAL_TILES[-1])
    many, few = USUAL_IMAGES
    shrinking = sorted((n for n in USUAL_TILES + SMALLER_TILES if n <= wanted), reverse=True)
    choices = [(wanted, many, QUICK_S), *((tiles, few, LONGEST_S) for tiles in shrinking)]
    possible = (
        (tiles, images)
        for tiles, images, seconds in choices
        if serial_s(tiles, images) <= seconds and fits(tiles, images)
    )
    tiles, images = next(possible, (shrinking[-1], few))

    if upload_ms(tiles) >= QUEUE_MS:
        why = "That is enough to keep this GPU busy even in lesson 6"
    else:
        why = "That may leave this GPU waiting for Python in lesson 6"
    why += (
        f", where an image reaches it in {time_text(upload_ms(tiles))}, at "
        f"{limits.upload_gbps:.0f} GB/s. The slowest version should take about "
        f"{serial_s(tiles, images):.1f} s."
    )
    if tiles < wanted:
        reason = "would take too long" if fits(wanted, few) else "would not fit the free memory"
        why += f" Larger images {reason}."
    if workers < 3:
        why += f" A third thread would only compete for the {counted(limits.cores, 'core')}."
    return Size(tiles, images, workers, why)
