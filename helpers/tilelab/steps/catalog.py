"""The list of steps. It can be read without CuPy: a step's module is imported on first use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from tilelab.measure.workload import WorkloadError

Process = Callable[[int], np.ndarray]
Prepare = Callable[[list[np.ndarray], int, int], Process]


@dataclass(frozen=True)
class Step:
    number: int | None  # None for anything that is not one of the six
    name: str
    label: str
    prepare: Prepare
    pins: bool = False  # whether it keeps a pinned copy of the images
    module: str = ""
    why_no_gain: str = ""
    compiles_late: bool = False  # large images need kernels that a tiny warm-up doesn't build


def _step(
    number: int | None, name: str, label: str, module: str, why: str = "", pins: bool = False
) -> Step:
    def prepare(images: list[np.ndarray], tile: int, workers: int) -> Process:
        return import_module(f"tilelab.steps.{module}").prepare(images, tile, workers)

    return Step(number, name, label, prepare, pins, module, why)


_WHY_NO_GAIN = {
    2: "ranges only put names on the work; they were never meant to speed it up",
    3: "with so few or such small tiles, the sort was not what took the time",
    4: "allocating took too little of the time to show beside the copies, which vary from run to "
    "run; smaller images give it a larger share",
    5: "the copies were too small, or too little of the time, for a faster copy to show",
    6: "overlap needs several images that each keep the GPU busy for longer than Python takes "
    "to queue the next, and room below the bus floor; this run lacked one of those",
}

STEPS = {
    number: _step(number, name, label, module, _WHY_NO_GAIN.get(number, ""), pins=number >= 5)
    for number, name, label, module in [
        (1, "serial", "Serial sort", "s1_fixed"),
        (2, "profiled", "NVTX ranges", "s2_profiled"),
        (3, "cub", "CUB", "s3_cub"),
        (4, "pool", "Memory pool", "s4_pool"),
        (5, "pinned", "Pinned memory", "s5_pinned"),
        (6, "streams", "Streams", "s6_streams"),
    ]
}
PLAIN_NUMPY = _step(None, "numpy", "Plain NumPy", "plain_numpy")
PLAIN_CUPY = replace(_step(None, "cupy", "Plain CuPy", "plain_cupy"), compiles_late=True)


def find(step: int | Step) -> Step:
    if isinstance(step, Step):
        return step
    if step not in STEPS:
        raise WorkloadError(f"There is no step {step!r}. Choose a number from 1 to {len(STEPS)}.")
    return STEPS[step]
