"""`backend="auto"` for images on the host: the GPU, where it repays its start and the trip."""

import sys
import time

import numpy as np

from tilelab import gpu
from tilelab.fast import cpu
from tilelab.fast.streaming import PIPELINE

CUDA_START_S = 0.6  # importing CuPy, making a context and pinning the buffers
WORTH_STARTING = 2_000_000_000  # pixels in one call, which take two cores about that long
# The pixels that the CPU finishes within a round trip to the GPU: in NumPy, and in compiled code.
QUICKER_IN_NUMPY = 1 << 13
QUICKER_COMPILED = 1 << 17


class Auto:
    """A process that has no CuPy yet stays on the CPU until that has cost as much as starting."""

    def __init__(self) -> None:
        self._on_cpu_s = 0.0

    def takes_the_gpu(self, images: list[np.ndarray]) -> bool:
        pixels, in_numpy = cpu.pixels_in(images), cpu.choice.method is cpu.NUMPY
        if "cupy" not in sys.modules and self._on_cpu_s < CUDA_START_S and pixels < WORTH_STARTING:
            return False
        return pixels > (QUICKER_IN_NUMPY if in_numpy else QUICKER_COMPILED) and gpu.has_gpu()

    def medians(self, images: list[np.ndarray], tile: int) -> list[np.ndarray]:
        if self.takes_the_gpu(images):
            return PIPELINE.medians(images, tile)
        began = time.perf_counter()
        results = cpu.batch_on_cpu(images, tile)
        self._on_cpu_s += time.perf_counter() - began
        return results


AUTO = Auto()
