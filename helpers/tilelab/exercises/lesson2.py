"""Lesson 2: ranges, events, and what a profile promises."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import mean, median
from typing import Any

from tilelab import kernels
from tilelab.exercises.arithmetic import SPEEDUP
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.host import HostJudge
from tilelab.exercises.probing import Gate, expect_medians, quick_stages, varied_images
from tilelab.exercises.verdict import Mistake
from tilelab.exercises.yours import unpooled

STAGES = ["upload", "gray", "median", "download"]

_open_ranges: list[str] = []


def _record_ranges() -> None:
    """Stand where a profiler would: NVTX itself keeps no record of its ranges."""
    import nvtx

    def push_range(message: str = "", *details: Any, **named: Any) -> None:
        _open_ranges.append(message)

    def pop_range(*details: Any, **named: Any) -> None:
        if not _open_ranges:
            raise Mistake("`pop_range` was called with no range open.", "one pop too many.")
        _open_ranges.pop()

    @contextmanager
    def annotate(message: str = "", *details: Any, **named: Any) -> Iterator[None]:
        push_range(message)
        try:
            yield
        finally:
            pop_range()

    for module in (nvtx, nvtx.nvtx):
        vars(module).update(annotate=annotate, push_range=push_range, pop_range=pop_range)


def _probe_ranges(answer: Any) -> str:
    stages, images = quick_stages(), varied_images()
    seen: list[tuple[str, list[str]]] = []
    stages.watch = lambda stage, arrays: seen.append((stage, list(_open_ranges)))
    for image in images:
        seen.clear()
        result = answer(image, stages)
        if _open_ranges:
            message = f"It returned with {_open_ranges} still open."
            raise Mistake(message, "a `push_range` without its `pop_range`.")
        if [stage for stage, _ in seen] != STAGES:
            raise Mistake(f"It ran {[stage for stage, _ in seen]}, not {STAGES}.")
        for stage, ranges in seen:
            _expect_ranges(stage, ranges)
        expect_medians([result], [image])
    return f'On {len(images)} images, each stage ran in its own range, inside "image".'


def _expect_ranges(stage: str, ranges: list[str]) -> None:
    if ranges == ["image", stage]:
        return
    if not ranges:
        cause = "no range is open. `nvtx.annotate(...)` opens one only in a `with` statement."
    elif len(set(ranges) & set(STAGES)) > 1:
        cause = "the previous stage's range is still open. Close one before opening the next."
    elif ranges == [stage]:
        cause = 'the outer range, "image", is missing or has been closed too soon.'
    else:
        cause = "each stage needs a range of its own, with the stage's name."
    raise Mistake(f"`stages.{stage}` ran inside {ranges}, not {['image', stage]}.", cause)


def _probe_stopwatch(answer: Any) -> str:
    import cupy as cp

    elapsed = cp.cuda.get_elapsed_time
    gates = [Gate(ms / 1000) for ms in (30, 12, 40, 10, 14, 11, 13)]
    calls: list[tuple[Any, Any]] = []  # our own events, on either side of each call's kernel
    readings: list[tuple[float, list[int]]] = []  # each of the learner's, and the calls it spans

    def work() -> None:
        before, after = cp.cuda.Event(), cp.cuda.Event()
        before.record()
        gates[len(calls) % len(gates)].place()
        after.record()
        calls.append((before, after))

    def read(start: Any, end: Any) -> float:
        if not end.done:
            message = "It read the time before the GPU had reached the second event."
            raise Mistake(message, "no wait. `record` only queues an event; `synchronize` waits.")
        ms = elapsed(start, end)
        spanned = [
            number
            for number, (before, after) in enumerate(calls)
            if after.done and min(elapsed(start, after), elapsed(before, end)) > 1
        ]
        readings.append((ms, spanned))
        return ms

    cp.cuda.get_elapsed_time = cp.cuda.stream.get_elapsed_time = read
    for repeats in (5, 3):
        calls.clear()
        readings.clear()
        _expect_fair_timing(answer(work, repeats), readings, repeats)
    return "It warmed up, put each call between two events, waited, and took the median."


def _expect_fair_timing(result: Any, readings: list[tuple[float, list[int]]], repeats: int) -> None:
    if not readings:
        cause = "a host clock. Record two CUDA events, and ask `cp.cuda.get_elapsed_time`."
        raise Mistake("It never read the time between two events.", cause)
    for _, spanned in readings:
        if len(spanned) != 1:
            message = f"There were {len(spanned)} calls of `work` between two of its events."
            raise Mistake(message, "the order. Record, call `work` once, record.")
    times = [ms for ms, spanned in readings if spanned != [0]]
    if len(times) < min(repeats, len(readings)):
        cause = "no warm-up. A first call may compile the kernel, so make one that isn't timed."
        raise Mistake("It timed the very first call of `work`.", cause)
    if len(times) != repeats:
        raise Mistake(f"It timed {len(times)} calls when asked for {repeats}.")
    with suppress(TypeError):
        if math.isclose(result, median(times), rel_tol=1e-6):
            return
    is_mean = isinstance(result, float) and math.isclose(result, mean(times), rel_tol=1e-6)
    cause = "that is the mean, which one slow run drags up." if is_mean else ""
    listed = ", ".join(f"{ms:.2f}" for ms in times)
    raise Mistake(f"It returned {result!r}, which is not the median of {listed} ms.", cause)


EXERCISES = [
    Exercise(
        "2.1",
        "Name the stages",
        HostJudge(_probe_ranges, instrument=_record_ranges),
        lambda answer: unpooled(kernels.source("median_serial.cu"), answer),
    ),
    Exercise("2.2", "A stopwatch you can trust", HostJudge(_probe_stopwatch)),
    SPEEDUP,
]
