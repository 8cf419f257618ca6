import csv
import json
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest

from tilelab import steps
from tilelab.measure.machine import Machine
from tilelab.measure.spans import Span, Timeline
from tilelab.measure.timeline import stage, trace
from tilelab.measure.workload import Workload

BY_HAND = Timeline(
    (
        Span("allocate", "worker 0", False, 0, 1),
        Span("upload", "stream 0", True, 1, 3),
        Span("median", "worker 0", False, 1, 1.5),
        Span("median", "stream 0", True, 3, 7),
        Span("upload", "stream 1", True, 4, 8),
        Span("free", "worker 0", False, 5, 7),
        Span("download", "worker 0", False, 8, 10),
    ),
    Machine("Test GPU", "2026-01-01"),
)


def test_each_moment_counts_once():
    expected = {"kernels": 0.4, "copies": 0.3, "allocation": 0.1, "other": 0.2}
    assert BY_HAND.shares() == pytest.approx(expected)
    assert BY_HAND.overlap_ms() == 3
    assert BY_HAND.lanes() == ["worker 0", "stream 0", "stream 1"]
    assert Timeline.from_dict(json.loads(json.dumps(BY_HAND.to_dict()))) == BY_HAND


def test_perfetto_gets_named_lanes_and_microseconds(tmp_path):
    BY_HAND.save_perfetto(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    lanes = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = [e for e in events if e["ph"] == "X"]
    found = {(e["name"], lanes[e["pid"], e["tid"]], e["ts"], e["dur"]) for e in slices}
    assert found == {(s.name, s.lane, s.start_ms * 1000, s.ms * 1000) for s in BY_HAND.spans}


@pytest.mark.gpu
@pytest.mark.parametrize("number", steps.STEPS)
def test_spans_on_a_lane_never_overlap(number):
    timeline = steps.timeline(number, Workload(tiles=16, images=9).make())
    streams = ["stream 0", "stream 1", "stream 2"] if number == 6 else ["default stream"]
    assert timeline.lanes() == ["worker 0", "worker 1", "worker 2", *streams]
    assert len(timeline.durations("median")) == len(timeline.durations("upload")) == 9
    for lane in timeline.lanes():
        spans = [span for span in timeline.spans if span.lane == lane]
        assert all(a.end_ms <= b.start_ms + 0.002 for a, b in pairwise(spans))


@pytest.mark.gpu
def test_a_stage_that_waits_or_fails_leaves_tracing_usable():
    import cupy as cp

    def waits():
        with stage("sum"):
            assert int(cp.arange(5).sum()) == 10

    def fails():
        with stage("broken"):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        trace(fails)
    assert [span.name for span in trace(waits).spans] == ["sum", "sum"]
    with pytest.raises(ValueError, match="ran no stage"):
        trace(lambda: None)


def nsight_compute_ms(workload, stage_name):
    """The times of the kernels that Nsight Compute finds inside an NVTX range of step 5."""
    code = f"""from tilelab import steps
from tilelab.measure.workload import Workload
steps.run(5, {workload!r}.make())"""
    options = "--csv --print-units base --metrics gpu__time_duration.sum --nvtx"
    options += f" --nvtx-include {stage_name}/ --clock-control none --cache-control none"
    command = ["ncu", *options.split(), sys.executable, "-c", code]
    output = subprocess.run(command, capture_output=True, text=True, timeout=300).stdout
    if "ERR_NVGPUCTRPERM" in output:
        pytest.skip("this user may not read the GPU's performance counters")
    rows = list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))
    assert len(rows) == workload.images, output
    return [float(row["Metric Value"].replace(",", "")) / 1e6 for row in rows]


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
@pytest.mark.parametrize("name", ["gray", "median"])
def test_ranges_are_real_and_kernel_times_agree_with_nsight_compute(name):
    workload = Workload(tiles=128, images=6)
    ours = min(steps.timeline(5, workload.make()).durations(name))
    theirs = min(nsight_compute_ms(workload, name))
    print(f"{name}: timeline {ours:.4f} ms, Nsight Compute {theirs:.4f} ms")
    assert ours == pytest.approx(theirs, rel=0.15, abs=0.01)
