"""What the probes of host code share: test images, a verdict on results, and a gate."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from tilelab import reference
from tilelab.exercises.verdict import Mistake
from tilelab.images import make_image

TILE = 8  # small, so that the serial kernel is quick both to compile and to run

GATE = r"""
__device__ unsigned long long nanoseconds() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" __global__ void hold(volatile int* opened, volatile int* passed, long long limit) {
    unsigned long long began = nanoseconds();
    while (!*opened && nanoseconds() - began < limit) {}
    *passed = 1;
}
"""


def varied_images() -> list[np.ndarray]:
    sizes = [(45, 70), (83, 37), (19, 130), (64, 96), (1, 9), (101, 58)]
    patterns = ["random", "photo", "gradient"] * 2
    return [make_image(patterns[n], *size, seed=n) for n, size in enumerate(sizes)]


def quick_stages() -> Any:
    """The stages, compiled and loaded already, so that neither disturbs a probe."""
    from tilelab.exercises.stages import Stages

    stages = Stages.with_kernel("median_serial.cu", TILE)
    for image in varied_images():
        stages.whole(image)
    return stages


def expect_medians(results: Sequence[Any], images: Sequence[np.ndarray], cause: str = "") -> None:
    """Raise a Mistake unless `results` are the medians of `images`, on the host."""
    for index, (result, image) in enumerate(zip(results, images, strict=True)):
        expected = reference.pipeline(image, TILE)
        if not isinstance(result, np.ndarray):
            raise Mistake(f"Image {index} gave {kind_of(result)}, not a NumPy array of medians.")
        if result.shape != expected.shape:
            raise Mistake(f"Image {index} gave shape {result.shape}, not {expected.shape}.", cause)
        if wrong := np.count_nonzero(result != expected):
            from tilelab.plots.differences import differences

            picture = differences(reference.to_gray(image), expected, result, TILE)
            message = f"Image {index} has {wrong} of its {expected.size} medians wrong."
            raise Mistake(message, cause, picture)


def kind_of(value: Any) -> str:
    """A value's type, for a message: "None", "a list", "a cupy.ndarray"."""
    package = type(value).__module__.partition(".")[0]
    prefix = "" if package == "builtins" else f"{package}."
    return "None" if value is None else f"a {prefix}{type(value).__name__}"


def is_pinned(array: np.ndarray) -> bool:
    """Whether the CUDA driver knows the array's memory as page-locked."""
    from cupy.cuda import runtime

    return runtime.pointerGetAttributes(array.ctypes.data).type == runtime.memoryTypeHost


@cache
def _hold() -> Any:
    import cupy as cp

    kernel = cp.RawKernel(GATE, "hold")
    flags = cp.ones(2, np.int32)
    kernel((1,), (1,), (flags, flags[1:], np.int64(0)))  # a first launch may wait for the GPU
    cp.cuda.runtime.deviceSynchronize()
    return kernel


_gates: list["Gate"] = []  # kept, or a new array could be given flags that the GPU still writes


class Gate:
    """A kernel that holds up its stream until it is opened, or for `limit_s` at most.

    What finishes while a gate is shut doesn't wait for that stream: order is seen, not timed.
    """

    def __init__(self, limit_s: float = 3.0) -> None:
        import cupyx

        self._kernel, self._limit = _hold(), np.int64(limit_s * 1e9)
        self._flags = cupyx.zeros_pinned(2, np.int32)  # the GPU reads and writes these directly
        _gates.append(self)

    def place(self) -> None:
        """Queue the gate on the current stream."""
        address = self._flags.ctypes.data
        self._kernel((1,), (1,), (np.uint64(address), np.uint64(address + 4), self._limit))

    def open(self) -> None:
        self._flags[0] = 1

    @property
    def passed(self) -> bool:
        return bool(self._flags[1])

    def is_shut_until(self, event: Any) -> bool:
        """Whether the GPU reaches `event` before this gate gives up."""
        while not (event.done or self.passed):
            time.sleep(0.002)
        return not self.passed


@contextmanager
def opening_gates() -> Iterator[None]:
    """Open every gate on leaving, so that the process need not sit out their limits."""
    try:
        yield
    finally:
        for gate in _gates:
            gate.open()
