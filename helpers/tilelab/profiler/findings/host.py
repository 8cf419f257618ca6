"""Findings about what the host does while the GPU is idle."""

from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median

from tilelab.profiler.findings import copies
from tilelab.profiler.findings.evidence import (
    LARGE_COPY_BYTES,
    LONG_PAUSE_MS,
    Evidence,
    Finding,
    main_lines,
    size_of,
)
from tilelab.profiler.intervals import Intervals, intersection, length, union, without
from tilelab.profiler.spans import (
    ALLOCATION,
    COMPILING,
    HOST_WORK,
    PINNED,
    TO_DEVICE,
    TO_HOST,
    WAITS,
    Span,
    covered,
)
from tilelab.system.text import counted, time_text

SHORTEST_DELAY_MS = 1.0  # of all pauses together; the system's scheduler can cause less
FEWEST_WAITS = 5
FEWEST_NEW_STREAMS = 4
LAUNCHES_PER_WAIT = 20  # with no more between two waits, the host never gets ahead of the GPU


def _compilations(run: Evidence) -> Intervals:
    """The loading of each module, and the work before it on the same line, which compiled it."""
    loads, pauses = run.on_host(COMPILING), run.pauses
    lines = {load.line for load in loads}
    before = [span for span in run.on_host(HOST_WORK) if span.line in lines]
    starts = [load.start_ms for load in loads]

    def ends_in_a_load(end_ms: float) -> bool:
        following = bisect_left(starts, end_ms - 1e-3)
        return following < len(starts) and starts[following] - end_ms < LONG_PAUSE_MS

    if any(lines):
        pauses = [(span.start_ms, span.end_ms) for span in before]
    return union(covered(loads) + [(start, end) for start, end in pauses if ends_in_a_load(end)])


def compiling(run: Evidence) -> Finding | None:
    if not (loads := run.on_host(COMPILING)):
        return None
    ms = run.idle_ms(_compilations(run))
    return Finding(
        "compiling",
        "Kernels are compiled during the run",
        f"The host compiled or loaded {counted(len(loads), 'module')} of kernels, and meanwhile "
        f"the GPU was idle for {run.of_the_run(ms)}.",
        ms,
        "Run the code once before you measure it. If this comes back, a kernel's source changes "
        "from call to call: make the kernel once, and pass what changes as an argument.",
        main_lines(loads),
    )


def _mallocs_for_new_streams(run: Evidence) -> dict[str, list[Span]]:
    """For each stream, the allocations that its thread made just before queueing work on it."""
    pending = defaultdict(list)
    found: dict[str, list[Span]] = defaultdict(list)
    for span in run.host:
        if span.kind == ALLOCATION and span.name == "cudaMalloc":
            pending[span.lane].append(span)
        elif span.lane in pending and (work := run.work_by_correlation.get(span.correlation)):
            found[work.lane] += pending.pop(span.lane)
    return found


def _allocates_after_freeing(calls: list[Span]) -> bool:
    """A loop allocates, frees and allocates again. A growing pool doesn't."""
    last: dict[str, str] = {}
    again = 0
    for call in calls:
        if not call.frees:
            again += last.get(call.lane) == "freed"
            last[call.lane] = "allocated"
        elif call.lane in last:
            last[call.lane] = "freed"
    return again >= 2


def _gaps_around(run: Evidence, calls: list[Span]) -> Intervals:
    """The GPU's idle gaps that hold one of `calls`, less the host's long pauses in them."""
    starts = [call.start_ms for call in calls]
    gaps = [gap for gap in run.idle if bisect_left(starts, gap[0]) < bisect_left(starts, gap[1])]
    return union(without(gaps, run.pauses) + covered(calls))


def allocation(run: Evidence) -> Finding | None:
    calls = run.allocations
    ms = run.idle_ms(covered(calls))
    counts = Counter(call.name for call in calls).most_common(2)
    made = " and ".join(f"{counted(count, 'call')} of {name}" for name, count in counts)
    if _allocates_after_freeing(calls):
        key, title = "allocation", "Memory is allocated in the loop"
        evidence = f"Memory was freed and allocated again, in {made}."
        advice = "Take memory from a pool and leave it there, or allocate it once, before the loop."
    elif len(streams := _mallocs_for_new_streams(run)) >= FEWEST_NEW_STREAMS:
        key, title = "new streams", "Each new stream allocates its own memory"
        evidence = (
            f"The pool keeps memory apart for each stream, so none of {len(streams):,} streams "
            f"could use what another had freed. That took {made}."
        )
        ms = run.idle_ms(_gaps_around(run, calls))  # making the stream and its arena counts too
        advice = "Make two or three streams once, before the loop, and let the items take turns."
    # A simulation always starts with an empty pool.
    elif not (run.is_simulated or all(call.frees for call in calls)):
        key, title = "new memory", "The pool had no memory to reuse"
        evidence = f"New memory came from the driver, in {made}."
        advice = (
            "A first run fills the pool, so profile a second one. If this stays, let go of arrays "
            "that you are done with, or allocate the result once and fill it in place."
        )
    else:
        return None
    cost = f"While the host was allocating or freeing, the GPU was idle for {run.of_the_run(ms)}."
    return Finding(key, title, evidence + run.if_measured(cost), ms, advice, main_lines(calls))


def _is_a_pipeline(run: Evidence) -> bool:
    """Whether items go up and their results come down, on workers or into pinned arrays.

    Such a program waits for each item's result on purpose.
    """
    downloads = run.copies(TO_HOST)
    has_workers = len({call.lane for call, _ in run.queued}) > 1
    are_pinned_arrays = all(
        copy.details.get("memory") == PINNED and size_of(copy) > 8 for copy in downloads
    )
    return 0 < len(downloads) <= len(run.copies(TO_DEVICE)) and (has_workers or are_pinned_arrays)


def _needless_waits(run: Evidence) -> list[tuple[Span, Span]]:
    """Each wait that brings the host at most a little data, with the next call that queues work."""
    if _is_a_pipeline(run):
        return []
    on_a_trip = {down for down, _ in copies.down_and_up(run)}
    last_work: dict[str, Span] = {}
    waiting: dict[str, Span] = {}
    found = []
    for call in run.host:
        if work := run.work_by_correlation.get(call.correlation):
            if call.lane in waiting:
                found.append((waiting.pop(call.lane), call))
            last_work[call.lane] = work
        if call.kind == WAITS and (awaited := last_work.pop(call.lane, None)):
            is_download = awaited.details.get("direction") == TO_HOST
            is_small = size_of(awaited) <= LARGE_COPY_BYTES and awaited not in on_a_trip
            if is_small if is_download else "memory" not in awaited.details:
                waiting[call.lane] = call
    return found


def _explained_elsewhere(run: Evidence) -> Intervals:
    moving = copies.copying_pageable(run) + copies.away_from_the_gpu(run)
    return union(covered(run.allocations) + _compilations(run) + moving)


def _held_up_by_waits(run: Evidence) -> Intervals:
    """The moments without a kernel that the waits are to blame for."""
    if len(waits := _needless_waits(run)) < FEWEST_WAITS:
        return []
    moments = [
        (wait.start_ms, run.work_by_correlation[call.correlation].start_ms) for wait, call in waits
    ]
    starts = [call.start_ms for call, _ in run.queued]
    for (wait, _), (following, _) in pairwise(waits):
        between = bisect_left(starts, following.start_ms) - bisect_left(starts, wait.end_ms)
        if between <= LAUNCHES_PER_WAIT:
            moments.append((wait.start_ms, following.end_ms))
    large = [copy for copy in run.work if size_of(copy) > LARGE_COPY_BYTES]
    others = covered(run.kernels + large) + _explained_elsewhere(run) + run.pauses
    return without(union(moments), union(others))


def waits(run: Evidence) -> Finding | None:
    if len(found := _needless_waits(run)) < FEWEST_WAITS:
        return None
    ms, calls = length(_held_up_by_waits(run)), [wait for wait, _ in found]
    small = [copy for copy in run.copies(TO_HOST) if size_of(copy) <= LARGE_COPY_BYTES]
    if len(small) >= len(calls) / 2:
        title = "The host waits for each value"
        usual_bytes = Counter(map(size_of, small)).most_common(1)[0][0]
        what = f"a small download, typically of {counted(usual_bytes, 'byte')}"
        advice = (
            "`if`, `float()`, `.item()`, `.get()` and indexing by a mask each wait for the GPU. "
            "Work on the whole array at once, choose with `where`, and download once, at the end."
        )
    else:
        title, what = "The host waits after each step", "the GPU to finish"
        advice = "A stream keeps its work in order by itself. Synchronize once, after the loop."
    return Finding(
        "waits",
        title,
        f"The host stopped {len(calls):,} times to wait for {what}, and only then queued more work."
        + run.if_measured(f"That left the GPU without a kernel for {run.of_the_run(ms)}."),
        ms,
        advice,
        main_lines(calls),
    )


def busy(run: Evidence) -> Finding | None:
    if not run.queued:  # as in the oldest stored timelines, which have no calls
        return None
    pauses = without(intersection(run.pauses, run.idle), _explained_elsewhere(run))
    if (ms := length(pauses)) <= max(0.25 * run.timeline.total_ms, SHORTEST_DELAY_MS):
        return None
    # A thread that only waits for its workers is outside CUDA too, but is not the cause.
    threads = {call.lane for call, _ in run.queued}
    ends = [end for _, end in pauses]

    def is_in_a_pause(span: Span) -> bool:
        following = bisect_left(ends, span.start_ms + 1e-3)
        return following < len(ends) and pauses[following][0] < span.end_ms

    stretches = [span for span in run.on_host(HOST_WORK) if is_in_a_pause(span)]
    lines = main_lines(span for span in stretches if span.lane in threads) or main_lines(stretches)
    evidence = (
        f"For {run.of_the_run(ms)} the GPU had nothing to do, and the host made no CUDA call. The "
        f"longest such pause took {time_text(max(end - start for start, end in pauses))}."
    )
    if length(intersection(covered(stretches), pauses)) < ms / 2:  # no single line is slow
        starts = [call.start_ms for call, _ in run.queued]
        after = {bisect_left(starts, end - LONG_PAUSE_MS) for end in ends} - {len(starts)}
        if lines := main_lines(run.queued[index][0] for index in after)[:1]:
            evidence += " The pauses come just before this line's call."
    return Finding(
        "host",
        "The host is busy elsewhere",
        evidence,
        ms,
        "A faster GPU wouldn't help. Move that work out of the loop, do it on whole arrays or on "
        "the GPU, or prepare the next input in another thread or process.",
        lines,
    )


def slow_launches(run: Evidence) -> Finding | None:
    called = {work.start_ms: call.end_ms for call, work in run.queued}
    # The GPU's idle time until its next work had been queued.
    late = [(start, min(end, called[end])) for start, end in run.idle if end in called]
    others = _explained_elsewhere(run) + run.pauses + _held_up_by_waits(run)
    others += _gaps_around(run, run.allocations)
    ms = length(without(union(late), union(others)))
    if len(late) < 20 or ms < 0.4 * run.timeline.total_ms:
        return None
    # A graph can't hold a wait for the host.
    has_waits = len(_needless_waits(run)) >= FEWEST_WAITS
    return Finding(
        "launches",
        "The host can't launch fast enough",
        f"The GPU waited {run.of_the_run(ms)} for the host to queue more work. The median "
        f"of its {len(run.queued):,} kernels and copies took only "
        f"{time_text(median(work.ms for _, work in run.queued))}.",
        ms,
        "Do more in each call: batch small inputs"
        + (", or fuse kernels." if has_waits else ", fuse kernels, or replay a CUDA graph."),
        main_lines(call for call, _ in run.queued),
    )
