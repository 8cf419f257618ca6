"""The course's pipeline as a `Job` whose versions are steps: their results, times and timelines."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from time import perf_counter

import numpy as np

from tilelab import reference
from tilelab.images import make_image
from tilelab.ladder.job import Job, Labelled
from tilelab.ladder.prepared import Prepared, in_turns
from tilelab.ladder.stale import StaleGuard
from tilelab.measure.pools import Pools, PoolWatch
from tilelab.measure.results import Measurement
from tilelab.measure.timeline import Timeline
from tilelab.measure.workload import WorkloadError, require_count, require_tile_width
from tilelab.steps import launches
from tilelab.steps.catalog import Process, Step, find
from tilelab.steps.workers import Workers, yielding_waits
from tilelab.system.gpu import require_gpu
from tilelab.system.memory import NotEnoughMemoryError, require_gpu_memory, require_host_memory
from tilelab.system.text import size_text

Images = Sequence[np.ndarray]


def validate(images: Images, tile: int, workers: int) -> None:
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


def require_memory(
    steps: Sequence[Step], pixels: list[int], tile: int, workers: int, host: int = 0
) -> None:
    """Refuse unless all `steps` fit, on images of so many `pixels`, beside `host` bytes."""
    pinned, on_gpu = map(
        sum, zip(*(step.memory(pixels, tile, workers) for step in steps), strict=True)
    )
    labels = " and ".join(f"“{step.label}”" for step in steps)
    purpose = f"{labels} on {size_text(3 * sum(pixels))} of images"
    require_host_memory(
        host + pinned, f"{purpose}, with their pinned copies," if pinned else purpose
    )
    require_gpu_memory(on_gpu, purpose)


def right_medians(images: Images, tile: int) -> list[np.ndarray]:
    """The reference's medians of each image. NumPy frees the GIL, so threads share the work."""
    with ThreadPoolExecutor() as threads:
        return list(threads.map(partial(reference.pipeline, tile=tile), images))


def _run_all(
    threads: Workers, process: Process, cuts: Sequence[launches.Pieces]
) -> list[np.ndarray]:
    results = iter(threads.map(process, sum(len(row) for rows in cuts for row in rows)))
    return [launches.join(rows, results) for rows in cuts]


@dataclass(frozen=True, eq=False, repr=False)
class StepJob(Job):
    """The medians of the images in `inputs`, on `workers` threads. Its versions are `Step`s."""

    tile: int = 32
    workers: int = 3
    timed: bool = True  # if so, a tiny run compiles each step first

    @classmethod
    def of(
        cls, images: Images, tile: int, workers: int, expected: Images | None = None
    ) -> "StepJob":
        validate(images, tile, workers)

        def medians(images: Images) -> list[np.ndarray]:
            return list(expected) if expected else right_medians(images, tile)

        return cls(list(images), medians, tile=tile, workers=workers)

    def _check_step(self, step: Step, results: Images) -> None:
        for index, (result, answer) in enumerate(zip(results, self.expected, strict=True)):
            reference.check(result, answer, f"{step.label}: image {index}")

    def _prepare(self, versions: Labelled, pools: Pools, cleanup: ExitStack) -> list[Prepared]:
        import cupy as cp

        cleanup.enter_context(yielding_waits())

        @cache  # steps that take turns share their threads, so that neither has the better cores
        def threads(count: int) -> Workers:
            return cleanup.enter_context(closing(Workers(count, cp.cuda.Device().use)))

        def set_up(step: Step, images: Images, watch: PoolWatch) -> Callable[[], list[np.ndarray]]:
            most = launches.most_tiles(step, self.tile)
            cuts = [launches.cut(image, self.tile, most) for image in images]
            pieces = [piece for rows in cuts for row in rows for piece in row]
            count = min(self.workers, len(pieces))
            require_memory([step], [piece[0].size for piece in pieces], self.tile, count)
            process = watch.call(step.prepare, pieces, self.tile, count)
            return partial(_run_all, threads(count), partial(watch.call, process), cuts)

        def prepare(step: Step) -> Prepared:
            began, watch = perf_counter(), PoolWatch(pools)
            if self.timed:
                set_up(step, [make_image("random", 2, 2)], watch)()  # compiles
            compiled = perf_counter()
            run = set_up(step, self.inputs, watch)
            setup_ms, warmup_ms = (perf_counter() - compiled) * 1000, (compiled - began) * 1000
            check, guard = partial(self._check_step, step), StaleGuard(self.inputs)
            times = setup_ms, None if step.compiles_late else warmup_ms
            return Prepared(step.name, step.label, run, check, guard, watch, *times, step.number)

        return [prepare(step) for _, step in versions]

    def run(self, step: Step) -> list[np.ndarray]:
        """The medians that `step` gives, unchecked, in arrays that pin no memory."""
        return replace(self, timed=False)._with_prepared(
            [(step.label, step)], lambda ready: [*map(np.array, ready.run())]
        )

    def measure_steps(self, steps: Sequence[Step], budget_s: float = 0.6) -> list[Measurement]:
        """Time `steps` in turns, or one after the other if they don't fit in memory at once."""
        if len(steps) > 1 and self._fit_at_once(steps):
            labelled = [(step.label, step) for step in steps]
            return self._with_prepared(labelled, lambda *ready: in_turns(ready, budget_s))
        return [self.measure(step, step.label, budget_s) for step in steps]

    def _fit_at_once(self, steps: Sequence[Step]) -> bool:
        try:
            require_memory(steps, [image[0].size for image in self.inputs], self.tile, self.workers)
        except NotEnoughMemoryError:
            return False
        return True


def run(step: int | Step, images: Images, tile: int = 32, workers: int = 3) -> list[np.ndarray]:
    """The medians of each image, as a step computes them.

    Args:
        step: a number from 1 to 6, or a `Step` of your own.
        images: a list of uint8 arrays of shape (3, height, width).
        tile: the tile width: 8, 16 or 32.
        workers: the number of host threads that share out the images.
    """
    step = find(step)
    return StepJob.of(images, tile, workers).run(step)


def measure(
    step: int | Step,
    images: Images,
    tile: int = 32,
    workers: int = 3,
    expected: Images | None = None,
    budget_s: float = 0.4,
) -> Measurement:
    """Time a step, and check every run against the reference.

    Args:
        step, images, tile, workers: as for `run`.
        expected: the right medians of each image, if you have them already.
        budget_s: no run starts once the runs have taken this many seconds together.
    """
    return measure_in_turns([step], images, tile, workers, expected, budget_s)[0]


def measure_in_turns(
    steps: Sequence[int | Step],
    images: Images,
    tile: int = 32,
    workers: int = 3,
    expected: Images | None = None,
    budget_s: float = 0.4,
) -> list[Measurement]:
    """Time steps in turns, so that `after.beats(before)` is judged from pairs of runs.

    Args:
        steps: numbers from 1 to 6, or `Step`s. Each is paired with the one before it, and gets
            seven runs or more, so leave the serial steps to `measure`.
        images, tile, workers, expected: as for `measure`.
        budget_s: the seconds of runs for each step. A gain in doubt gets up to three times as long.

    Example:
        raw, pooled = steps.measure_in_turns([3, 4], workload.make())
    """
    chosen = [find(step) for step in steps]
    return StepJob.of(images, tile, workers, expected).measure_steps(chosen, budget_s)


def timeline(
    step: int | Step,
    images: Images,
    tile: int = 32,
    workers: int = 3,
    expected: Images | None = None,
    budget_s: float = 0.4,
) -> Timeline:
    """Profile a typical checked run of a step.

    Step 1 has no ranges, so step 2, which does the same work, stands in for it.

    Args:
        step, images, tile, workers, expected, budget_s: as for `measure`.
    """
    step = find(step)
    step = find(2) if step.number == 1 else step
    title = f"Step {step.number}: {step.label}" if step.number else step.label
    return StepJob.of(images, tile, workers, expected).timeline(step, title, budget_s)
