"""`backend="auto"` for images on the host: the GPU, where it repays its start and the trip."""

import sys
import time

import numpy as np

from tilelab import gpu
from tilelab.fast import cpu
from tilelab.fast.streaming import PIPELINE, can_send_directly

CUDA_START_S = 0.6  # importing CuPy, making a context and pinning the buffers
WORTH_STARTING = 2_000_000_000  # pixels in one call, which take two cores about that long
# The pixels that the CPU finishes within a round trip to the GPU: in NumPy, and in compiled code.
QUICKER_IN_NUMPY = 1 << 13
QUICKER_COMPILED = 1 << 17
# Staging reads every pixel too, so with pageable images compiled code keeps its lead for longer.
QUICKER_THAN_STAGING = 1 << 21
SLOW_TILES = 16  # narrower ones take the CPU twice as long


class Auto:
    """A process that has no CuPy yet stays on the CPU until that has cost as much as starting."""

    def __init__(self) -> None:
        self._on_cpu_s = 0.0

    def takes_the_gpu(self, images: list[np.ndarray], tile: int) -> bool:
        pixels, in_numpy = cpu.pixels_in(images), cpu.choice.method is cpu.NUMPY
        if "cupy" not in sys.modules and self._on_cpu_s < CUDA_START_S and pixels < WORTH_STARTING:
            return False
        if pixels <= (QUICKER_IN_NUMPY if in_numpy else QUICKER_COMPILED) or not gpu.has_gpu():
            return False
        is_much = in_numpy or tile < SLOW_TILES or pixels > QUICKER_THAN_STAGING
        return is_much or can_send_directly(images[0])

    def medians(self, images: list[np.ndarray], tile: int) -> list[np.ndarray]:
        if self.takes_the_gpu(images, tile):
            return PIPELINE.medians(images, tile)
        began = time.perf_counter()
        results = cpu.batch_on_cpu(images, tile)
        self._on_cpu_s += time.perf_counter() - began
        return results


AUTO = Auto()
