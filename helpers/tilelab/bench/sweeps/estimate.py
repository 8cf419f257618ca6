"""What a point would cost in time and memory. Estimates decide what runs, and are never drawn."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from math import ceil

from tilelab.measure.memory import pinned_size, size_text
from tilelab.measure.timing import time_text
from tilelab.steps import STEPS
from tilelab.steps.points import Measurement, Point, counted

MAX_SECONDS = 10.0  # for one run of one point
BUDGET_S = 0.15  # for the repeats of one point
HOST_SHARE = 0.5  # of the free memory: running out of it kills the notebook without a message
GPU_SHARE = 0.8

# Rough rates, on the slow side. Once a step has been measured, its own times correct them.
SERIAL_STEPS = (1, 2)
SERIAL_MS_PER_COMPARISON = 2e-5
CUB_MS_PER_PIXEL_PER_SM = 4e-6
PAGEABLE_MS_PER_BYTE = 4e-7
PINNED_MS_PER_BYTE = 1e-7
LAUNCH_MS_PER_IMAGE = 0.3
ALLOCATION_MS_PER_IMAGE = 1.0
PINNING_S_PER_BYTE = 1.5e-9
REFERENCE_S_PER_BYTE = 6e-9  # making an image, and its medians in NumPy
BLOCKS_PER_SM = 16


@dataclass(frozen=True)
class Room:
    """What a machine offers to a sweep: a share of its free memory, and its GPU's size."""

    host_bytes: int
    gpu_bytes: int
    sms: int
    threads_per_sm: int
    max_seconds: float = MAX_SECONDS

    @classmethod
    def of(cls, free_host: int, free_gpu: int, sms: int, threads_per_sm: int) -> "Room":
        return cls(int(free_host * HOST_SHARE), int(free_gpu * GPU_SHARE), sms, threads_per_sm)


@dataclass(frozen=True)
class Memory:
    """Bytes needed. Pinned memory is host memory too, on top of `host`."""

    host: int = 0
    pinned: int = 0
    gpu: int = 0

    def __str__(self) -> str:
        host, pinned, gpu = map(size_text, (self.host, self.pinned, self.gpu))
        return f"{host} host + {pinned} pinned, {gpu} GPU"


def memory(point: Point) -> Memory:
    pixels, medians = point.workload.side**2, point.tiles**2
    # Beside each image: its expected medians, and the results of two runs.
    host = point.images * (3 * pixels + 4 * medians)
    pinned = point.images * (pinned_size(3 * pixels) + pinned_size(medians))
    gpu = point.workers * (4 * pixels + medians)  # three planes and gray, for each worker
    return Memory(host, pinned if STEPS[point.step].pins else 0, gpu)


def _model_ms(point: Point, room: Room) -> float:
    workload, threads = point.workload, point.tile**2
    if point.step in SERIAL_STEPS:
        # Blocks run in waves, and a wave lasts as long as one thread takes to sort its tile.
        at_once = room.sms * max(1, min(BLOCKS_PER_SM, room.threads_per_sm // threads))
        kernel = ceil(point.tiles**2 / at_once) * threads**2 / 2 * SERIAL_MS_PER_COMPARISON
    else:
        kernel = workload.side**2 * CUB_MS_PER_PIXEL_PER_SM / room.sms
    overhead = LAUNCH_MS_PER_IMAGE + (ALLOCATION_MS_PER_IMAGE if point.step < 4 else 0)
    per_byte = PINNED_MS_PER_BYTE if STEPS[point.step].pins else PAGEABLE_MS_PER_BYTE
    return point.images * (kernel + overhead) + workload.nbytes * per_byte


def run_ms(point: Point, room: Room, known: Mapping[Point, Measurement]) -> float:
    """One run of `point`: the model, scaled by its error on the largest like point measured."""
    kin = SERIAL_STEPS if point.step in SERIAL_STEPS else (point.step,)
    alike = [p for p in known if p.step in kin and p.tile == point.tile]
    if not alike:
        return _model_ms(point, room)
    largest = max(alike, key=lambda p: p.tiles**2 * p.images)
    return _model_ms(point, room) * known[largest].ms / _model_ms(largest, room)


def needs_work(point: Point, known: Mapping[Point, Measurement], traced: Collection[Point]) -> bool:
    return point not in known or (point in traced and not known[point].timeline)


def why_not(point: Point, room: Room, known: Mapping[Point, Measurement]) -> str | None:
    """The reason to leave `point` out, or None when it fits."""
    need = memory(point)
    if need.host + need.pinned > room.host_bytes:
        pinned = f" ({size_text(need.pinned)} of it pinned)" if need.pinned else ""
        return (
            f"needs {size_text(need.host + need.pinned)} of host memory{pinned}; "
            f"a sweep may use {size_text(room.host_bytes)} here"
        )
    if need.gpu > room.gpu_bytes:
        return (
            f"needs {size_text(need.gpu)} of GPU memory; "
            f"a sweep may use {size_text(room.gpu_bytes)} here"
        )
    if (ms := run_ms(point, room, known)) > room.max_seconds * 1000:
        return f"one run would take about {time_text(ms)}; the limit is {room.max_seconds:g} s"
    return None


@dataclass
class Plan:
    """What running some points would do."""

    todo: list[Point] = field(default_factory=list)
    reused: list[Point] = field(default_factory=list)
    left_out: dict[Point, str] = field(default_factory=dict)
    seconds: float = 0.0
    peak: Memory = Memory()

    def __str__(self) -> str:
        parts = ["Nothing new to measure"]
        if self.todo:
            parts = [
                f"{counted(len(self.todo), 'point')} to measure, in roughly "
                f"{ceil(self.seconds)} s (memory: at most {self.peak})"
            ]
        if self.reused:
            parts.append(f"{len(self.reused)} reused")
        if self.left_out:
            parts.append(f"{len(self.left_out)} left out")
        return "; ".join(parts) + "."


def plan(
    points: Iterable[Point],
    room: Room,
    known: Mapping[Point, Measurement],
    traced: Collection[Point] = (),
) -> Plan:
    """Sort `points` into known, possible and impossible. Those in `traced` need a timeline."""
    result = Plan()
    made: dict[tuple[int, int], int] = {}  # images of one size serve every count and step
    for point in sorted(set(points)):
        if not needs_work(point, known, traced):
            result.reused.append(point)
        elif reason := why_not(point, room, known):
            result.left_out[point] = reason
        else:
            result.todo.append(point)
            need, seconds = memory(point), run_ms(point, room, known) / 1000
            repeating = seconds if point.step in SERIAL_STEPS else 4 * seconds
            repeating = max(repeating, min(22 * seconds, seconds + BUDGET_S))
            jobs = (point not in known) + (point in traced)
            result.seconds += jobs * (0.01 + repeating + need.pinned * PINNING_S_PER_BYTE)
            made[point.tile, point.tiles] = point.workload.nbytes
            result.peak = Memory(
                max(result.peak.host, need.host),
                max(result.peak.pinned, need.pinned),
                max(result.peak.gpu, need.gpu),
            )
    result.seconds += sum(made.values()) * REFERENCE_S_PER_BYTE
    return result
