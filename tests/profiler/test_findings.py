"""Findings on timelines recorded on an H100, and on made-up ones that could mislead them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tilelab.profiler.findings import findings, nothing_stands_out
from tilelab.profiler.spans import Span, Timeline
from tilelab.system.machine import Machine

RECORDED = json.loads(Path(__file__).with_name("h100_timelines.json").read_text())
UP = {"direction": "host to device", "bytes": 10**7, "memory": "pinned"}
DOWN = UP | {"direction": "device to host"}


def found(*spans, lost=0):
    timeline = Timeline(spans, Machine("made up", ""), lost=lost)
    return {finding.key: finding.ms for finding in findings(timeline)}


def call(name, start, end, kind="allocation"):
    return Span(name, "host", False, start, end, kind)


def queued(start, end, details=None, called=0.0, returned=None, lane="default stream"):
    """A kernel, or with `details` a copy, and the call that queued it."""
    number, kind = round(start * 1000) + 1, "copies" if details else "kernels"
    return (
        Span(
            "call", "host", False, called, returned or called + 1e-9, "launches", correlation=number
        ),
        Span(f"{kind} {start}", lane, True, start, end, kind, "", details or {}, number),
    )


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("step 2", ["kernel"]),
        ("step 3", ["pageable", "allocation"]),  # on that machine, pinning gained the most
        ("step 4", ["pageable"]),
        ("step 5", ["default stream"]),
        ("step 6", ["bus"]),
        ("step 6, tiny images", ["launches"]),
    ],
)
def test_real_runs_point_to_what_cost_most(name, keys):
    timeline = Timeline.from_dict(RECORDED[name])
    assert [finding.key for finding in findings(timeline)] == keys
    for finding in findings(timeline):
        assert f"({finding.ms / timeline.total_ms:.0%} of the run)" in finding.evidence


def test_an_empty_or_idle_run_has_no_findings():
    assert found() == found(call("cudaDeviceSynchronize", 0, 5, "waits")) == {}


def test_a_kernel_that_overlaps_itself_counts_once():
    twins = [Span("k", f"stream {n}", True, 0, 4, "kernels") for n in range(3)]
    assert found(*twins) == {"kernel": 4}
    assert found(*twins, call("python", 0, 10, "ranges")) == {}


def test_only_memory_that_is_freed_and_allocated_again_is_allocation_in_a_loop():
    def calls(names):
        return [call(name, n, n + 1) for n, name in enumerate(names.split())]

    assert found(*calls("cudaMalloc cudaFree " * 3)) == {"allocation": 6}
    assert found(*calls("cudaFree " + "cudaMalloc " * 5 + "cudaFree " * 5)) == {"new memory": 11}
    assert found(*calls("cudaMallocAsync cudaFreeAsync " * 3)) == {}
    assert found(*calls("cudaMalloc cudaFree " * 3), lost=1) == {}
    waiting = Span("k", "stream 0", True, 0, 6, "kernels")
    assert found(*calls("cudaMalloc cudaFree " * 3), waiting) == {"kernel": 6}


def test_a_pageable_copy_is_not_blamed_for_the_kernel_that_it_waits_for():
    copy = queued(8, 10, DOWN | {"memory": "pageable"}, returned=10)
    assert found(*queued(0, 8), *copy) == {"kernel": 8, "pageable": 2}
    assert found(*queued(0, 1, DOWN | {"memory": "pageable", "bytes": 8})) == {}


def test_streams_are_suggested_only_for_work_that_could_overlap():
    chain = [*queued(0, 2, UP), *queued(2, 4), *queued(4, 5, DOWN)]
    assert found(*chain) == {}
    assert found(*chain, *queued(5, 7, UP), *queued(7, 9)) == {"default stream": 4}
    assert found(*chain, *queued(5, 7, UP, lane="stream 0"), *queued(7, 9)) == {}


def test_gaps_are_the_hosts_fault_only_if_they_are_short_and_it_had_queued_nothing():
    def launches(period, ahead=False):
        starts = [period * n for n in range(50)]
        return [s for at in starts for s in queued(at, at + 0.01, called=0 if ahead else at)]

    assert found(*launches(0.05)) == {"launches": pytest.approx(49 * 0.04)}
    assert "launches" not in found(*launches(0.05, ahead=True))
    assert list(found(*launches(100))) == ["host"]
    assert found(*launches(0.05), lost=5) == {}


def test_a_mostly_idle_gpu_is_said_to_be_so_even_without_a_finding():
    def said(period):
        spans = [span for n in range(50) for span in queued(period * n, period * n + 0.01)]
        spans.append(call("cudaStreamSynchronize", 0, 49 * period + 0.01, kind="waits"))
        assert not found(*spans)
        return nothing_stands_out(Timeline(tuple(spans), Machine("made up", "")))

    assert said(0.011).startswith("Nothing stands out.")
    assert said(0.05).startswith("The GPU is idle for 1.96 ms (80% of the run), in 49 gaps")


def test_the_bus_is_full_only_if_copies_fill_the_run():
    assert found(*queued(0, 9, UP), *queued(9, 10)) == {"bus": 9}
    assert found(*queued(0, 9, UP), call("python", 0, 20, "ranges")) == {"host": 11}


def test_findings_quote_the_trace():
    timeline = Timeline.from_dict(RECORDED["step 4"])
    said = findings(timeline)[0].evidence
    assert "18 copies of pageable memory took 17.6 ms" in said and "96 MB at 5.43 GB/s" in said
    assert findings(replace(timeline, lost=1)) == findings(timeline)
