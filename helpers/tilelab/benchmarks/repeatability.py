"""Whether the lessons' ladder repeats: each step's gain every time, and no false gain."""

from collections.abc import Iterator
from statistics import median

from tilelab.benchmarks.report import Comparison
from tilelab.ladder.harness import StepJob
from tilelab.measure.ceilings import bus_floor_ms
from tilelab.measure.workload import Workload
from tilelab.profiler.intervals import length
from tilelab.steps import STEPS

TIMELINES = 3


def rows(workload: Workload, ladders: int) -> Iterator[Comparison]:
    """Measure `ladders` ladders, each set up anew, and as many of a step against itself.

    As in a notebook, the serial step that step 3 is compared with is timed once, and each ladder
    measures its own bus floor.
    """
    job = StepJob.of(workload.make(), workload.tile, workload.workers)
    *_, last_serial = (step for step in STEPS.values() if step.slow_kernel)
    fast = [step for step in STEPS.values() if not step.slow_kernel]
    serial = job.measure_steps([last_serial])
    measured, over_floor = [], []
    for _ in range(ladders):
        measured.append(rungs := serial + job.measure_steps(fast))
        over_floor.append(rungs[-1].ms / bus_floor_ms(workload.nbytes))

    section = f"{ladders} ladders of {workload.describe()}".rstrip(".")
    for place, step in enumerate(fast, 1):
        gains = sorted(rungs[place].gain_over(rungs[place - 1]) for rungs in measured)
        shown = sum(rungs[place].beats(rungs[place - 1]) for rungs in measured)
        middle = sorted((rungs[place] for rungs in measured), key=lambda rung: rung.ms)[
            ladders // 2
        ]
        work = f"{step.title}, {gains[0]:.2f} to {gains[-1]:.2f}x"
        yield Comparison(
            section, work, middle.timing, shown, "ladders", "show a gain", ("at least", ladders)
        )

    twins = (job.measure_steps([fast[n % len(fast)]] * 2) for n in range(ladders))
    none = sum(not second.beats(first) for first, second in twins)
    target = "at least", ladders - ladders // 20
    yield Comparison(section, "A step against itself", None, none, "ladders", "show none", target)

    over = median(over_floor)
    yield Comparison(section, fast[-1].title, None, over, "x", "the bus floor", ("at most", 1.2))
    timelines = (job.timeline(fast[-1]) for _ in range(TIMELINES))
    idle = median(100 * length(run.idle_gaps()) / run.total_ms for run in timelines)
    yield Comparison(
        section, f"{fast[-1].title}, profiled", None, idle, "%", "idle", ("at most", 10)
    )
