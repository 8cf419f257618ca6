"""From NumPy to CuPy: a loop without hidden waits, and a formula as one kernel in float32."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from tilelab.exercises.budget import Budget
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.own.calls import Call, Calls
from tilelab.exercises.seeds import seeded
from tilelab.exercises.verdict import Mistake, Verdict
from tilelab.measure.matching import Tolerance
from tilelab.system import gpu
from tilelab.system.errors import ToolUnavailableError

if TYPE_CHECKING:  # every lookup of an exercise imports this module
    from tilelab.ladder.job import Job

NOTEBOOK = "from_numpy_to_cupy"


def show_profile(job: "Job", version: Callable[[Any], Any]) -> None:
    """Check `version` of `job`, and show a warm run's timeline, findings and cost by line.

    Without a GPU or its profiler the run is simulated, and has counts but no times.
    """
    from IPython.display import display

    from tilelab.plots import show
    from tilelab.profiler.viewer import timeline_plot

    if gpu.has_gpu():
        try:
            display(timeline_plot(job.timeline(version)))
            return
        except ToolUnavailableError as error:
            show.warning(f"{error} This run is simulated instead.")
    simulation = job.simulate(version)
    if simulation.ok and simulation.timeline:
        display(timeline_plot(simulation.timeline))
    else:
        show.warning(str(simulation))


def _judge_peaks(answer: Any) -> Verdict:
    random, cases = np.random.default_rng(seeded(1)), []
    for days, hours, limit in (60, 24, 90), (7, 7, 80), (1, 5, 0), (30, 3, 200), (40, 1, 50):
        readings = random.integers(0, 100, (days, hours)).astype(np.float32)
        readings[1::4] = readings[1::4].clip(max=limit)  # days whose peak is just at the limit
        peaks = readings.max(axis=1)
        cases.append(Call((readings, limit), np.where(peaks > limit, peaks, 0), Tolerance()))
    budget = Budget(
        "all the days be done at once, with no wait before the last download",
        at_most={"kernels": 8, "host_waits": 2},
    )
    return Calls(cases, uses_cupy=True, budget=budget)(answer)


class _Float32Calls(Calls):
    def _expect(self, answer: Any, case: Call, result: Any) -> None:
        super()._expect(answer, case, result)
        if (dtype := np.asarray(result).dtype) != np.float32:
            raise Mistake(f"Its values are right, but they are {dtype}, and not float32.")


def _judge_haze(answer: Any) -> Verdict:
    random, cases = np.random.default_rng(seeded(2)), []
    for shape in (1000,), (1,), (13, 7):
        smoke, damp = random.uniform(0, 100, shape), random.uniform(0, 1, shape)
        haze = 1 - np.exp(-0.02 * smoke * (1 + damp * damp))
        cases.append(Call((smoke, damp), haze.astype(np.float32), Tolerance(absolute=1e-5)))
    budget = Budget(
        "one kernel do all the arithmetic, on arrays that are float32 before they are uploaded",
        at_most={"kernels": 1},
    )
    return _Float32Calls(cases, uses_cupy=True, budget=budget)(answer)


EXERCISES = [
    Exercise("N.1", "Stop waiting", "my_peaks", _judge_peaks),
    Exercise("N.2", "One kernel, in float32", "my_haze", _judge_haze),
]
