"""Measuring a ladder of steps on one workload, and saying what it shows."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

import numpy as np

from tilelab.ladder.harness import StepJob, require_memory, validate
from tilelab.ladder.plot import gain_text, rung_label
from tilelab.measure.ceilings import bus_floor_ms
from tilelab.measure.pools import drop_frames
from tilelab.measure.results import YOURS, Ladder, Measurement
from tilelab.measure.sources import source_digests
from tilelab.measure.workload import Workload
from tilelab.plots import show, style
from tilelab.steps import PLAIN_CUPY, PLAIN_NUMPY, STEPS, Step
from tilelab.steps.catalog import find
from tilelab.system.machine import this_machine
from tilelab.system.memory import NotEnoughMemoryError
from tilelab.system.text import time_text

HEADER = ("step", "time (middle half, runs)", "wall", "gain", "speedup", "set-up", "warm-up")
EVERYTHING: tuple[int | Step, ...] = (*STEPS, PLAIN_NUMPY, PLAIN_CUPY)

Images = Sequence[np.ndarray]
Known = Mapping[Step, Measurement]


def _takes_turns(step: Step) -> bool:
    """The serial steps take seconds a run, and a rival's memory may not fit beside the others'."""
    return bool(step.number) and not step.slow_kernel


def _groups(steps: Sequence[Step]) -> list[list[Step]]:
    """`steps`, with neighbours that are timed in turns together, and every other one alone."""
    groups: list[list[Step]] = []
    for in_turns, alike in groupby(steps, _takes_turns):
        neighbours = list(alike)
        groups += [neighbours] if in_turns else [[step] for step in neighbours]
    return groups


def _measure_all(
    steps: Sequence[Step], make_job: Callable[[], StepJob], known: Known
) -> list[Measurement]:
    found = dict(known)
    if groups := _groups([step for step in steps if step not in known]):
        with show.Progress(len(groups) + 1) as progress:
            progress.begin("Making the images")
            job = make_job()
            for group in groups:
                labels = ", ".join(f"“{step.label}”" for step in group)
                progress.begin(f"Checking and timing {labels}")
                found.update(zip(group, _measure_group(job, group), strict=False))
    return [found[step] for step in steps if step in found]


def _measure_group(job: StepJob, group: Sequence[Step]) -> list[Measurement]:
    try:
        return job.measure_steps(group)
    except Exception as error:
        # A learner's bug, or a rival too big for this GPU, shouldn't cost the other rungs.
        step = group[0]
        too_big = step.number is None and isinstance(error, NotEnoughMemoryError)
        if not (too_big or step.name.startswith(YOURS)):
            raise
        show.warning(f"{step.label} failed on this workload, and is left out. {error}")
        return []


def _ladder(
    description: str,
    nbytes: int,
    steps: Sequence[Step],
    make_job: Callable[[], StepJob],
    known: Known,
) -> Ladder:
    try:
        rungs = _measure_all(steps, make_job, known)
    except BaseException as error:
        drop_frames(error)
        raise
    # Before the copies are fast, the bus floor is too far off to matter.
    near_floor = any(step.number and step.pins for step in steps)
    floor_ms = bus_floor_ms(nbytes) if near_floor else None
    return Ladder(description, this_machine(), tuple(rungs), floor_ms, nbytes, source_digests())


def measure_ladder(
    images: Images,
    description: str,
    steps: Sequence[int | Step] = tuple(STEPS),
    tile: int = 32,
    workers: int = 3,
) -> Ladder:
    """Check and time steps on images of your own. What would not fit is refused at the start.

    Args:
        images: a list of uint8 arrays of shape (3, height, width).
        description: what the images are, for captions and the saved file.
        steps: numbers from 1 to 6, or `Step`s. Speedups are over the first.
        tile: the tile width: 8, 16 or 32.
        workers: the number of host threads that share out the images.
    """
    chosen = [find(step) for step in steps]
    validate(images, tile, workers)
    for step in filter(lambda step: step.number, chosen):
        require_memory([step], [image[0].size for image in images], tile, workers)
    nbytes = sum(image.nbytes for image in images)
    return _ladder(description, nbytes, chosen, lambda: StepJob.of(images, tile, workers), {})


def measure_workload(
    workload: Workload, steps: Sequence[int | Step] = EVERYTHING, known: Known | None = None
) -> Ladder:
    """Check and time steps on generated images. What would not fit is refused at the start.

    Args:
        workload: the number and size of the images.
        steps: numbers from 1 to 6, or `Step`s. By default all six, plain NumPy and plain CuPy.
        known: measurements to take as they are, for some of the steps.
    """
    chosen, tile, workers = [find(step) for step in steps], workload.tile, workload.workers
    this_machine()  # raises without a GPU
    for step in filter(lambda step: step.number, chosen):
        require_memory([step], [workload.side**2] * workload.images, tile, workers, workload.nbytes)

    def make_job() -> StepJob:
        return StepJob.of(workload.make(), tile, workers)

    return _ladder(str(workload), workload.nbytes, chosen, make_job, known or {})


def rows(ladder: Ladder) -> list[tuple[str, ...]]:
    """The ladder as a table under HEADER. Set-up and warm-up are paid once, outside the timer."""
    return [
        (
            rung_label(rung),
            str(rung.timing),
            time_text(rung.timing.wall_ms),
            gain_text(ladder, rung),
            style.times_text(ladder.speedup(rung)),
            time_text(rung.setup_ms),
            time_text(rung.warmup_ms),
        )
        for rung in ladder.rungs
    ]


def remarks(ladder: Ladder) -> list[str]:
    """A sentence for each step that gained nothing, with the reason.

    The profiled step is never meant to gain, so that is said only where it is the last one.
    """
    return [
        f"Step {rung.step} gains nothing in this run: {STEPS[rung.step].why_no_gain}."
        for rung in ladder.steps
        if rung.step and (before := ladder.before(rung)) and not rung.beats(before)
        if rung is ladder.steps[-1] or not STEPS[rung.step].slow_kernel
    ]
