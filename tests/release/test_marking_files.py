"""The progress, seed and verdicts that release 0.2.0 stored open whole."""

import json
from dataclasses import asdict

from release import released
from tilelab import exercises
from tilelab.classroom.marking.store import Store


def test_progress_keeps_every_status(tmp_path):
    before = released.unpack("0.2.0", "progress.json", tmp_path / ".tilelab-progress.json")
    progress = exercises.progress(tmp_path)
    assert progress.statuses == before["exercises"]
    assert progress.solved == ["1.1"]


def test_a_report_keeps_its_seed_and_every_field_of_a_verdict(tmp_path):
    released.unpack("0.2.0", "marking.json", tmp_path / "marking.json")
    before = released.unpack("0.2.0", "verdict.json", tmp_path / "verdicts/key.json")["verdict"]
    (tmp_path / "index.html").write_text("perhaps edited")
    store = Store(tmp_path)
    assert (tmp_path / "earlier/index.html").read_text() == "perhaps edited"
    after = json.loads(json.dumps(asdict(store.get("key").verdict)))
    assert store.seed == 2026
    assert {field: after[field] for field in before} == before
