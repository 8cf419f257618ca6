"""The grid that ships with the course, for machines without a GPU and for static figures."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tilelab import kernels
from tilelab.bench.sweeps import storage
from tilelab.bench.sweeps.probe import Probe
from tilelab.bench.sweeps.runner import Bench, run_with_progress
from tilelab.errors import FormatError
from tilelab.measure.workload import TILE_WIDTHS
from tilelab.replay import recording as replay
from tilelab.steps import STEPS
from tilelab.steps.points import Sweep, grid

PATH = replay.FOLDER / "sweep.json"
POINTS = grid(STEPS, (4, 8, 16, 32, 64), (1, 3, 12), TILE_WIDTHS, streams=(1, 2, 3, 6))
# Timelines are most of the file, and every self-contained notebook carries the file.
TRACED = {p for p in POINTS if p.step == 2 or (p.step > 2 and p.tile == 32)}
BUDGET_S = 0.02
MAX_SECONDS = 1.0


def recorded_grid() -> Sweep:
    """The shipped sweep, labelled as a recording."""
    return replace(storage.load(PATH), recorded=True)


def grid_is_stale() -> bool:
    """Whether the recording is unusable, of other points, or of code that has since changed."""
    try:
        recorded = recorded_grid()
    except FormatError:
        return True
    other_points = {*recorded.measured, *recorded.left_out} != set(POINTS)
    return other_points or bool(replay.changed(recorded.sources))


def record_grid() -> None:
    """Measure the grid on this GPU and store it. If that fails, the stored grid stays."""
    bench = Bench(Probe(BUDGET_S), MAX_SECONDS)
    with ThreadPoolExecutor() as threads:  # CUB takes seconds to compile, for each width
        list(threads.map(lambda tile: kernels.load("median_cub.cu", TILE=tile), TILE_WIDTHS))
    storage.save(replace(run_with_progress(bench, POINTS, TRACED), recorded=True), PATH)
