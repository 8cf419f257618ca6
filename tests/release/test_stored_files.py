"""What release 0.1.0 stored opens whole."""

import json

import pytest

from release import released
from tilelab.course import plots, sweeps
from tilelab.measure.results import Ladder
from tilelab.measure.timing import Timing
from tilelab.replay.measurements import Samples
from tilelab.replay.recording import Recording
from tilelab.sweeps.points import AXES
from tilelab.system.machine import Machine


def test_a_ladder_is_saved_again_as_it_was(tmp_path):
    before = released.unpack("0.1.0", "ladder.json", path := tmp_path / "ladder.json")
    ladder = Ladder.load(path)
    ladder.save(path)
    rungs = [rung | {"pairs": None} for rung in before["rungs"]]
    assert json.loads(path.read_text()) == before | {"version": 2, "rungs": rungs}
    assert plots.ladder_plot(ladder).png()


def test_samples_keep_every_span(tmp_path):
    before = released.unpack("0.1.0", "samples.json", path := tmp_path / "samples.json")
    Samples.load(path).save(path)
    samples = Samples.load(path)
    assert samples.pinning.pin_ms == before["pinning"]["pin_ms"]
    for step, timeline in before["timelines"].items():
        for span, then in zip(samples.timelines[int(step)].spans, timeline["spans"], strict=True):
            assert {key: getattr(span, key) for key in then} == pytest.approx(then, abs=1e-4)


def test_a_sweep_keeps_every_point_and_span(tmp_path):
    before = released.unpack("0.1.0", "sweep.json", path := tmp_path / "sweep.json")
    sweeps.save(sweeps.load(path), path)
    sweep = sweeps.load(path)
    assert (len(sweep.measured), sweep.sources) == (len(before["measured"]), before["sources"])
    for row in before["measured"]:
        found = sweep.measured[sweeps.Point(*map(row.get, AXES))]
        for key in "ms", "low_ms", "high_ms", "wall_ms", "setup_ms", "runs":
            assert getattr(found, key) == row[key]
        if "spans" in row:
            lengths = [int(span.split()[3]) for span in row["spans"].split(",")]
            assert [round(span.ms * 1000) for span in found.timeline.spans] == lengths
    assert sweeps.plot(sweep).png()


def test_a_recording_is_saved_again_as_it_was(tmp_path):
    released.unpack("0.1.0", "recording.json", path := tmp_path / "recording.json")
    Recording.load(path).save(tmp_path / "again.json")
    before, after = (json.loads(each.read_bytes()) for each in (path, tmp_path / "again.json"))
    assert {key: after[key] for key in before} == before


def test_the_benchmark_writes_the_same_format(tmp_path):
    from tilelab import benchmarks as benchmark

    timing = Timing((1.0, 2.0, 3.0), 2.0)
    row = benchmark.Comparison("section", "work", timing, 90, "%", "of a copy", ("at least", 80))
    benchmark.save(tmp_path / "b.json", benchmark.Ceilings(Machine("GPU", "date"), 2, 1), [row])
    saved = json.loads((tmp_path / "b.json").read_text())
    assert (saved["format"], saved["version"]) == ("tilelab.bench", 1)
    assert {"machine", "copy_gbps", "upload_gbps"} < saved.keys()
    keys = ["meaning", "met", "ms", "section", "target", "timing", "unit", "value", "work"]
    assert sorted(saved["rows"][0]) == keys
