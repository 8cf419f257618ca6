"""What a sweep is made of: points, their measurements, and the machine that made them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import product

from tilelab.measure.machine import Machine
from tilelab.measure.results import Measurement
from tilelab.measure.sources import label
from tilelab.measure.timing import time_text
from tilelab.measure.workload import Workload, WorkloadError, require_count, require_tile_width
from tilelab.steps.catalog import STEPS, find
from tilelab.text import counted, table_text

AXES = ("tile", "tiles", "images", "step", "streams")
THREADS = 3  # of the steps that share the default stream

Values = int | Iterable[int]


@dataclass(frozen=True, order=True)
class Point:
    """One step on one workload. Points sort so that each workload follows the smaller ones."""

    tile: int
    tiles: int
    images: int
    step: int
    streams: int = 1

    def __post_init__(self) -> None:
        for name in AXES:
            require_count(name, getattr(self, name))
            object.__setattr__(self, name, int(getattr(self, name)))  # JSON refuses NumPy's
        require_tile_width(self.tile)
        find(self.step)
        # Streams that no image would use change nothing, so those points are the same point.
        used = min(self.streams, self.images) if STEPS[self.step].streams else 1
        object.__setattr__(self, "streams", used)

    @property
    def workers(self) -> int:
        return self.streams if STEPS[self.step].streams else min(THREADS, self.images)

    @property
    def workload(self) -> Workload:
        return Workload(self.tiles, self.images, self.tile, self.workers)

    def __str__(self) -> str:
        size = f"{counted(self.images, 'image')} of {self.tiles}x{self.tiles} tiles"
        streams = f", {counted(self.streams, 'stream')}" if STEPS[self.step].streams else ""
        return f"step {self.step}, {size}, tile {self.tile}{streams}"


def _listed(values: Values) -> list:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def grid(
    steps: Values, tiles: Values, images: Values, tile: Values, streams: Values = 1
) -> list[Point]:
    """Every combination, in the order in which to measure them."""
    given = {"tile": tile, "tiles": tiles, "images": images, "steps": steps, "streams": streams}
    axes = {name: _listed(values) for name, values in given.items()}
    for name, values in axes.items():
        if not values:
            raise WorkloadError(f"{name} is empty. Give one value or more.")
    return sorted({Point(*values) for values in product(*axes.values())})


@dataclass(repr=False)
class Sweep:
    """Points measured on one machine, and the reason for each point or timeline that was not."""

    machine: Machine
    measured: dict[Point, Measurement] = field(default_factory=dict)
    left_out: dict[Point, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)  # digests of the code measured
    recorded: bool = False  # whether it comes from the course's recording

    @property
    def origin(self) -> str:
        """Where the numbers come from. Whatever shows them also shows this."""
        if self.recorded:
            return label(self.machine, self.sources)
        return f"Measured on {self.machine}"

    def gbps(self, point: Point) -> float:
        """Gigabytes of image a second."""
        return point.workload.nbytes / self.measured[point].ms / 1e6

    def only(self, points: Iterable[Point], otherwise: str) -> "Sweep":
        """Just `points`. Any that this sweep lacks is left out, for the reason `otherwise`."""
        wanted = sorted(set(points))
        lacking = [p for p in wanted if p in self.left_out or p not in self.measured]
        return replace(
            self,
            measured={p: self.measured[p] for p in wanted if p in self.measured},
            left_out={p: self.left_out.get(p, otherwise) for p in lacking},
        )

    def __repr__(self) -> str:
        rows = []
        for point in sorted({*self.measured, *self.left_out}):
            where = point.tile, point.tiles, point.images, STEPS[point.step].title, point.streams
            if found := self.measured.get(point):
                spread = f"{time_text(found.low_ms)} to {time_text(found.high_ms)}"
                spread = f"{spread}, {found.runs} runs" if found.runs > 1 else "one run"
                rows.append((*where, time_text(found.ms), f"{self.gbps(point):.3g}", spread))
            else:
                rows.append((*where, "left out", "", self.left_out[point]))
        return f"{self.origin}\n\n{table_text((*AXES, 'time', 'GB/s', 'middle half'), rows)}"
