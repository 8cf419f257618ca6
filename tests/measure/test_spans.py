import json

import pytest

from tilelab.measure.machine import Machine
from tilelab.measure.spans import Span, Timeline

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
