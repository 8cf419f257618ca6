"""The course's exercises: `check("3.1", my_kernel)` runs an answer and says how it did."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from tilelab.errors import TilelabError
from tilelab.exercises.cells import why_outdated
from tilelab.exercises.exercise import TODO, Exercise, has_gaps
from tilelab.exercises.verdict import Status, Verdict

__all__ = ["TODO", "Exercise", "Status", "Verdict", "check", "find"]

# The part of a number before its dot names the module whose EXERCISES holds it.
MODULES = {**{str(lesson): f"lesson{lesson}" for lesson in range(1, 7)}, "P": "primer"}


class UnknownExerciseError(TilelabError, LookupError):
    """No exercise has that number."""


def find(number: str) -> Exercise:
    """The exercise with this `number`: say, "3.1" (lesson 3) or "P.2" (the primer)."""
    module = MODULES.get(str(number).partition(".")[0])
    listed = import_module(f"{__name__}.{module}").EXERCISES if module else []
    for exercise in listed:
        if exercise.number == str(number):
            return exercise
    known = ", ".join(each.number for each in listed) or "1.1"
    raise UnknownExerciseError(f"There is no exercise {number!r}. Give a number such as {known}.")


def check(number: str, answer: Any) -> Verdict:
    """Run an answer in a child process, and say whether it is right and if not, what is wrong.

    number: the exercise, such as "3.1".
    answer: what its cell defines: a kernel's source as a string, a function or a class.
    """
    exercise = find(number)
    verdict = _judge(exercise, answer)
    if exercise.as_prepare:
        from tilelab.exercises.yours import update_ladder

        verdict = update_ladder(exercise, answer, verdict)
    return replace(verdict, number=exercise.number)


def _judge(exercise: Exercise, answer: Any) -> Verdict:
    if reason := why_outdated(answer):
        return Verdict(Status.UNCHECKED, reason)
    if has_gaps(answer):
        advice = "Replace each TODO in the cell above, run that cell, then run this one."
        return Verdict(Status.UNSOLVED, advice)
    try:
        return exercise.judge(answer)
    except OSError as error:  # ours: the answer's own errors stay in the child process
        message = f"The check could not write or run its own files: {error}."
        return Verdict(Status.UNCHECKED, f"{message} This is no fault of your answer.")
