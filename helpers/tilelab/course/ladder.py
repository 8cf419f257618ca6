"""Measuring the ladder of steps, and saying what it shows."""

from collections.abc import Sequence

import numpy as np
from IPython.display import display

from tilelab import plots, reference
from tilelab.exercises.yours import yours
from tilelab.measure.ceilings import pinned_upload_gbps
from tilelab.measure.machine import this_machine
from tilelab.measure.memory import NotEnoughMemoryError
from tilelab.measure.results import YOURS, Ladder, Rung
from tilelab.measure.timing import time_text
from tilelab.measure.workload import Workload
from tilelab.plots import show, style
from tilelab.replay import recording as replay
from tilelab.steps import PLAIN_CUPY, PLAIN_NUMPY, STEPS, Step, measure
from tilelab.steps.catalog import find

HEADER = ("step", "time (middle half, runs)", "wall", "gain", "speedup", "set-up", "warm-up")
EVERYTHING: tuple[int | Step, ...] = (*STEPS, PLAIN_NUMPY, PLAIN_CUPY)
FIRST_WITH_FLOOR = 5  # before the copies are fast, the bus floor is too far off to matter

_serial_rungs: dict[tuple[Workload, Step], Rung] = {}


def _assemble(description: str, nbytes: int, rungs: Sequence[Rung]) -> Ladder:
    near_floor = any((rung.step or 0) >= FIRST_WITH_FLOOR for rung in rungs)
    floor_ms = nbytes / pinned_upload_gbps() / 1e6 if near_floor else None
    sources = replay.source_digests()
    return Ladder(description, this_machine(), tuple(rungs), floor_ms, nbytes, sources)


def _measure_each(
    steps: Sequence[Step], images: Sequence[np.ndarray], tile: int, workers: int
) -> dict[Step, Rung]:
    rungs = {}
    with show.Progress(len(steps) + 1) as progress:
        progress.begin("Computing the reference")
        expected = [reference.pipeline(image, tile) for image in images]
        for step in steps:
            progress.begin(f"Checking and timing “{step.label}”")
            try:
                rungs[step] = measure(step, images, tile, workers, expected)
            except Exception as error:
                # A learner's bug, or a rival too big for this GPU, shouldn't cost the other rungs.
                too_big = step.number is None and isinstance(error, NotEnoughMemoryError)
                if not (too_big or step.name.startswith(YOURS)):
                    raise
                show.warning(f"{step.label} failed on this workload, and is left out. {error}")
    return rungs


def measure_ladder(
    images: Sequence[np.ndarray],
    description: str,
    steps: Sequence[int | Step] = tuple(STEPS),
    tile: int = 32,
    workers: int = 3,
) -> Ladder:
    """Check and time `steps` on planar `images`."""
    this_machine()  # raises without a GPU, before any work
    rungs = _measure_each([find(step) for step in steps], images, tile, workers)
    return _assemble(description, sum(image.nbytes for image in images), [*rungs.values()])


def measure_workload(workload: Workload, steps: Sequence[int | Step] = EVERYTHING) -> Ladder:
    this_machine()  # raises without a GPU, before the images are made
    return measure_ladder(workload.make(), str(workload), steps, workload.tile, workload.workers)


def climb(workload: Workload, upto: int = len(STEPS), also: Sequence[Step] = ()) -> Ladder:
    """Check, time and show steps 1 to `upto`, the learner's own answers, and the `also` steps.

    The serial steps take seconds and hardly vary, so they are measured once for each workload.
    """
    find(upto)
    this_machine()
    steps = [STEPS[number] for number in range(1, upto + 1)]
    steps += yours(upto)
    steps += also
    known = {step: rung for (work, step), rung in _serial_rungs.items() if work == workload}
    todo = [step for step in steps if step not in known]
    if todo:
        known |= _measure_each(todo, workload.make(), workload.tile, workload.workers)
    _serial_rungs.update({(workload, s): known[s] for s in steps if s.number in (1, 2)})
    rungs = [known[step] for step in steps if step in known]
    ladder = _assemble(str(workload), workload.nbytes, rungs)
    show_ladder(ladder)
    return ladder


def rows(ladder: Ladder) -> list[tuple[str, ...]]:
    """The ladder as a table under HEADER. Set-up and warm-up are paid once, outside the timer."""
    return [
        (
            plots.rung_label(rung),
            str(rung.timing),
            time_text(rung.timing.wall_ms),
            plots.gain_text(ladder, rung),
            style.times_text(ladder.speedup(rung)),
            time_text(rung.setup_ms),
            time_text(rung.warmup_ms),
        )
        for rung in ladder.rungs
    ]


def remarks(ladder: Ladder) -> list[str]:
    """A sentence for each step that gained nothing, with the reason."""
    return [
        f"Step {rung.step} gains nothing in this run: {STEPS[rung.step].why_no_gain}."
        for rung in ladder.steps
        if rung.step and (before := ladder.before(rung)) and not rung.beats(before)
    ]


def show_ladder(ladder: Ladder) -> None:
    if ladder.note:
        show.warning(f"{ladder.note}. Not measured on this machine.")
    display(plots.ladder_plot(ladder))
    show.table(HEADER, rows(ladder))
    show.note("\n".join(["Every timed run equalled the reference exactly.", *remarks(ladder)]))
