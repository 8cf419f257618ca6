"""The sweeps that release 0.2.0 stored open whole."""

import csv

import pytest

from release import released
from tilelab.course import JobSweep, sweeps
from tilelab.sweeps.points import AXES


def assert_same_columns(path, name):
    """Every column of the released CSV file `name` is in the file `path`, with the same values."""
    before = csv.DictReader(released.text("0.2.0", name).splitlines())
    after = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    for old, new in zip(before, after, strict=True):
        assert list(new)[: len(old)] == list(old)
        for column, value in old.items():
            assert new[column] == value or float(new[column]) == pytest.approx(float(value), 1e-4)


def test_a_sweep_keeps_every_point_timeline_and_reason(tmp_path):
    before = released.unpack("0.2.0", "sweep.json", path := tmp_path / "sweep.json")
    sweeps.save(sweeps.load(path), path)
    sweep = sweeps.load(path)
    assert (sweep.sources, sweep.recorded) == (before["sources"], True)
    assert (len(sweep.measured), len(sweep.left_out)) == (13, 2)
    for row in before["measured"]:
        found = sweep.measured[sweeps.Point(*map(row.get, AXES), row["threads"])]
        for key in "ms", "low_ms", "high_ms", "wall_ms", "setup_ms", "runs":
            assert getattr(found, key) == row[key]
        assert bool(found.timeline and found.timeline.spans) == ("timeline" in row)
    assert {*sweep.left_out.values()} == {row["reason"] for row in before["left_out"]}
    sweeps.save_csv(sweep, tmp_path / "sweep.csv")
    assert_same_columns(tmp_path / "sweep.csv", "sweep.csv")
    assert sweeps.plot(sweep).png()


def test_a_job_sweep_keeps_every_run_and_reason(tmp_path):
    before = released.unpack("0.2.0", "job_sweep.json", path := tmp_path / "job_sweep.json")
    JobSweep.load(path).save(path)
    sweep = JobSweep.load(path)
    assert sweep.parameters == before["parameters"]
    assert sweep.left_out == {tuple(setting): why for setting, why in before["left_out"]}
    for setting, ladder in before["ladders"]:
        runs = [list(rung.timing.samples_ms) for rung in sweep.ladders[tuple(setting)].rungs]
        assert runs == [rung["timing"]["samples_ms"] for rung in ladder["rungs"]]
    sweep.save_csv(tmp_path / "job_sweep.csv")
    assert_same_columns(tmp_path / "job_sweep.csv", "job_sweep.csv")
