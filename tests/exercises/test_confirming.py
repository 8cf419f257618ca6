"""What becomes of the emulator's "correct" after each outcome on a GPU."""

import pytest

from tilelab import exercises
from tilelab.debug import Outcome
from tilelab.exercises import Status, Verdict
from tilelab.exercises.kernel import KernelJudge

EMULATED = Verdict(Status.CORRECT, "Exactly right.", label="emulated")


@pytest.mark.parametrize(
    ("status", "fault", "stands"),
    [("timed out", None, True), ("unavailable", None, True), ("crashed", "illegal address", False)],
)
def test_it_stands_unless_the_gpu_finds_a_fault(status, fault, stands, monkeypatch):
    outcome = Outcome(status, "What happened.", "gpu", "A GPU", fault=fault)
    monkeypatch.setattr(KernelJudge, "_run", lambda *_: outcome)
    verdict = exercises.find("P.1").judge._confirm_on_gpu("", EMULATED)
    assert (verdict.passed, verdict.label) == (stands, "emulated" if stands else "live")
    assert ("The GPU could not confirm this" in repr(verdict)) == stands
