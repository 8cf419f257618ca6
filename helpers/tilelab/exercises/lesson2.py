"""Lesson 2: ranges, events, and what a profile promises."""

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from statistics import mean, median
from typing import Any

from tilelab import kernels
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.host import HostJudge
from tilelab.exercises.probing import Gate, expect_medians, quick_stages, varied_images
from tilelab.exercises.question import Arguments, QuestionJudge, samples
from tilelab.exercises.verdict import Mistake
from tilelab.exercises.yours import unpooled
from tilelab.measure.spans import Timeline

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


Spans = list[tuple[str, float, float]]


def _speedup(
    spans: Spans, name: str, factor: float, total: float | None = None, most: int | None = None
) -> float:
    total = total or spans[-1][2] - spans[0][1]
    spent = sum([end - start for each, start, end in spans if each == name][:most])
    return total / (total - spent + spent / factor)


def _speedup_cases() -> list[Arguments]:
    cases: list[Arguments] = [
        ([("gray", 0, 2), ("median", 2, 10)], "median", 4),
        ([("gray", 0, 1), ("median", 4, 10)], "median", 2),
        ([("gray", 5, 6), ("median", 6, 9)], "gray", 2),
        ([("gray", 0, 2), ("median", 2, 6), ("gray", 6, 8)], "gray", 4),
        ([("gray", 0, 2)], "upload", 10),
    ]
    draw = random.Random(2)
    for count in range(1, 9):
        times = sorted(draw.sample(range(400), 8 * count))
        spans = list(zip(STAGES * count, times[::2], times[1::2], strict=True))
        cases.append((spans, draw.choice(STAGES), draw.choice([1, 1.5, 10, 1000])))
    return cases


def _apply_speedup(speedup: Callable[..., float], timeline: Timeline) -> str:
    spans = sorted(
        ((span.name, span.start_ms, span.end_ms) for span in timeline.spans if span.on_gpu),
        key=lambda span: span[1],
    )
    gains = (f"{name} {speedup(spans, name, 100):.2f}x" for name in STAGES)
    return (
        "By your function, making one stage of a short run of step 2 100x faster would gain: "
        f"{', '.join(gains)}."
    )


SPEEDUP_MISTAKES: dict[str, Callable[[Spans, str, float], float]] = {
    "the gaps between spans are left out. They are part of the run, and don't shrink.": (
        lambda spans, name, factor: _speedup(spans, name, factor, sum(b - a for _, a, b in spans))
    ),
    "the run is taken to start at 0. It starts when its first span does.": (
        lambda spans, name, factor: _speedup(spans, name, factor, total=spans[-1][2])
    ),
    "only the first span of that name is counted. There is one for each image.": (
        lambda spans, name, factor: _speedup(spans, name, factor, most=1)
    ),
    "the ratio is upside down. A speedup is the old time over the new.": (
        lambda spans, name, factor: 1 / _speedup(spans, name, factor)
    ),
}

EXERCISES = [
    Exercise(
        "2.1",
        "Name the stages",
        HostJudge(_probe_ranges, instrument=_record_ranges),
        lambda answer: unpooled(kernels.source("median_serial.cu"), answer),
    ),
    Exercise("2.2", "A stopwatch you can trust", HostJudge(_probe_stopwatch)),
    Exercise(
        "2.3",
        "What is worth speeding up?",
        QuestionJudge(
            _speedup,
            _speedup_cases,
            SPEEDUP_MISTAKES,
            lambda: samples().timeline(2),
            _apply_speedup,
        ),
    ),
]
