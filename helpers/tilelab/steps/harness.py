"""Running a step: for its results, for its time, or for its timeline."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np

from tilelab import reference
from tilelab.gpu import require_gpu
from tilelab.images import make_image
from tilelab.measure.memory import enough_memory, pinned_size, require_host_memory
from tilelab.measure.results import Rung
from tilelab.measure.timeline import Timeline, trace
from tilelab.measure.timing import time_gpu
from tilelab.measure.workload import WorkloadError, require_count, require_tile_width
from tilelab.steps.catalog import Process, Step, find
from tilelab.steps.workers import Workers

MAX_GRID_ROWS = 65535  # CUDA's limit on gridDim.y

Images = Sequence[np.ndarray]


def _validate(images: Images, tile: int, workers: int) -> None:
    require_tile_width(tile)
    require_count("workers", workers)
    if isinstance(images, np.ndarray) or not len(images):
        raise WorkloadError("A step takes a list of one or more images. Pass [image].")
    for index, image in enumerate(images):
        is_array = isinstance(image, np.ndarray)
        if not (is_array and image.dtype == np.uint8 and image.ndim == 3 and len(image) == 3):
            found = f"{image.dtype} {image.shape}" if is_array else type(image).__name__
            raise WorkloadError(
                f"Image {index} is {found}, but a step takes uint8 NumPy planes of shape "
                "(3, height, width). tilelab.images.planar converts from (height, width, 3)."
            )
        if not image.size:
            raise WorkloadError(f"Image {index} is empty: {image.shape}. Give it a pixel or more.")
    require_gpu("Running a step")


def _bands(image: np.ndarray, tile: int) -> list[np.ndarray]:
    """`image` in contiguous pieces that each fit one launch: nearly always just itself."""
    height = MAX_GRID_ROWS * tile
    tops = range(0, image.shape[1], height)
    return [np.ascontiguousarray(image[:, top : top + height]) for top in tops]


@contextmanager
def _prepared(
    step: Step, images: Images, tile: int, workers: int
) -> Iterator[Callable[[], list[np.ndarray]]]:
    """A function that runs `step` on all the images. Its memory is given back on leaving."""
    import cupy as cp

    banded = [_bands(image, tile) for image in images]
    pieces = [band for bands in banded for band in bands]
    workers = min(workers, len(pieces))
    if step.pins:
        rounded = sum(pinned_size(piece.nbytes) for piece in pieces)
        require_host_memory(rounded, "Pinning these images")
    threads = Workers(workers, cp.cuda.Device().use)
    held: list[Process] = []

    def run_all() -> list[np.ndarray]:
        results = iter(threads.map(held[0], len(pieces)))
        return [np.concatenate(list(islice(results, len(bands)))) for bands in banded]

    try:
        with enough_memory(step.label, sum(image.nbytes for image in images)):
            held.append(step.prepare(pieces, tile, workers))
            yield run_all
    except BaseException as error:
        _let_go_of_buffers(error)
        raise
    finally:
        threads.close()
        cp.cuda.runtime.deviceSynchronize()
        held.clear()
        cp.get_default_pinned_memory_pool().free_all_blocks()


def _let_go_of_buffers(error: BaseException | None) -> None:
    """A notebook keeps its last traceback, and with it every array in those frames."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def run(step: int | Step, images: Images, tile: int = 32, workers: int = 3) -> list[np.ndarray]:
    """The medians of planar `images`, as `step` computes them."""
    step = find(step)
    _validate(images, tile, workers)
    with _prepared(step, images, tile, workers) as run_all:
        return run_all()


def _checker(
    step: Step, images: Images, tile: int, expected: Images | None
) -> Callable[[Images], None]:
    answers = expected or [reference.pipeline(image, tile) for image in images]

    def check(results: Images) -> None:
        for index, (result, answer) in enumerate(zip(results, answers, strict=True)):
            reference.check(result, answer, f"{step.label}: image {index}")

    return check


def measure(
    step: int | Step,
    images: Images,
    tile: int = 32,
    workers: int = 3,
    expected: Images | None = None,
    budget_s: float = 0.4,
) -> Rung:
    """Time `step`, checking every run against the reference (`expected`, if you have it)."""
    step = find(step)
    _validate(images, tile, workers)
    check = _checker(step, images, tile, expected)
    began = time.perf_counter()
    run(step, [make_image("random", 2, 2)], tile)
    warmed = time.perf_counter()
    with _prepared(step, images, tile, workers) as run_all:
        prepared = time.perf_counter()
        timing = time_gpu(run_all, check, budget_s=budget_s, compiled=not step.compiles_late)
    setup_ms, warmup_ms = (prepared - warmed) * 1000, (warmed - began) * 1000
    return Rung(step.name, step.label, timing, setup_ms, warmup_ms, step.number)


def timeline(
    step: int | Step,
    images: Images,
    tile: int = 32,
    workers: int = 3,
    expected: Images | None = None,
    budget_s: float = 0.4,
) -> Timeline:
    """Where `step` spends its time. Step 1 has no ranges, so step 2 stands in for it."""
    step = find(step)
    step = find(2) if step.number == 1 else step
    _validate(images, tile, workers)
    check = _checker(step, images, tile, expected)
    label = f"Step {step.number}: {step.label}" if step.number else step.label
    run(step, [make_image("random", 2, 2)], tile)
    with _prepared(step, images, tile, workers) as run_all:
        # The first run fills pools and starts threads. Of the rest, show the typical one.
        traces: list[Timeline] = []
        while len(traces) < 6 and sum(each.total_ms for each in traces) < budget_s * 1000:
            traces.append(trace(lambda: check(run_all()), label))
    steady = sorted(traces[1:] or traces, key=lambda each: each.total_ms)
    return steady[len(steady) // 2]
