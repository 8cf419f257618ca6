"""What `check` does inside nbgrader, which gives full marks to any cell that raises no error."""

import os
import secrets
from contextlib import suppress
from typing import Any

from tilelab.exercises.exercise import Exercise
from tilelab.exercises.verdict import NOT_CHECKED, Verdict
from tilelab.system.errors import TilelabError


class NotRightError(TilelabError, AssertionError):
    """The answer gets no points."""


class NotCheckedError(TilelabError, RuntimeError):
    """The answer could not be judged, and needs a person's eye."""


class _Shown(Verdict):
    """Has been displayed already. nbgrader would read a cell's value as its points."""

    def _ipython_display_(self) -> None:
        pass


def stage() -> str:
    """What nbgrader is running this notebook for: "autograde", "validate", or "" if it isn't."""
    return os.environ.get("NBGRADER_EXECUTION", "")


def seed() -> int:
    """For the fresh cases: the environment's TILELAB_SEED, or else a new one for each check."""
    given = os.environ.get("TILELAB_SEED", "")
    return int(given) if given.isdecimal() else secrets.randbelow(10**9)


def report(verdict: Verdict, exercise: Exercise) -> Any:
    """Display `verdict`, and raise if it earns nothing. Part of the points is given as a number."""
    from IPython.display import display

    display(verdict)
    if verdict.status in NOT_CHECKED:
        warning = f"Exercise {verdict.number} was NOT CHECKED, and nbgrader will count it as 0."
        with suppress(OSError):  # the kernel's own stream, which nbgrader's terminal shows
            os.write(2, f"{warning} {verdict.message}\n".encode())
        raise NotCheckedError(warning)
    if verdict.passed:
        return _Shown(**vars(verdict))
    if credit := exercise.credit(verdict):
        return float(credit * exercise.points)
    raise NotRightError(verdict.headline)
