"""An exercise, and the gaps that the learner fills."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from types import CodeType, FunctionType
from typing import Any

from tilelab.exercises.verdict import NOT_CHECKED, Verdict
from tilelab.launch.source import without_comments

# The course's first prefixes. An instructor may choose any other, so this list never grows.
RESERVED_PREFIXES = ("1", "2", "3", "4", "5", "6", "P", "G")


class _Gap:
    def __repr__(self) -> str:
        return "TODO"


TODO: Any = _Gap()
"""Stands where the learner's code goes. In CUDA C++ the bare word does the same."""


@dataclass(frozen=True)
class Exercise:
    """One exercise, of the course or of an instructor.

    number: a prefix, a dot and a number, such as "3.1".
    variable: the name that the answer's cell defines.
    judge: runs an answer that has no gaps left.
    as_prepare: turns a right answer into a pipeline step, for the lesson's ladder.
    points: what a right answer is worth.
    budget_points: how many of those are for meeting the budget. By default all of them are.
    notebook: the name of its notebook, without ".ipynb". The catalog fills it in for a lesson.
    marker: judges an answer on an instructor's hidden cases, and on cases drawn from a seed.
    is_own: whether it is an instructor's, and not the course's.
    solution: an instructor's own answer, if there is one. The course's are in its notebooks.
    """

    number: str
    title: str
    variable: str
    judge: Callable[[Any], Verdict]
    as_prepare: Callable[[Any], Callable[..., Any]] | None = None
    _: KW_ONLY
    points: float = 1
    budget_points: float | None = None
    notebook: str = ""
    marker: Callable[[Any, int], Verdict] | None = None
    is_own: bool = False
    solution: Any = None

    def credit(self, verdict: Verdict) -> float | None:
        """The share of its points that `verdict` earns, from 0 to 1, or None if unchecked."""
        if verdict.status in NOT_CHECKED:
            return None
        if verdict.over_budget and self.budget_points is not None and self.points:
            return 1 - self.budget_points / self.points
        return float(verdict.passed)


def code_of(answer: Any) -> list[CodeType]:
    """The compiled code of a function or of a class's methods, nested functions included."""
    members = vars(answer).values() if isinstance(answer, type) else [answer]
    found = [member.__code__ for member in members if hasattr(member, "__code__")]
    for code in found:  # grows as it goes
        found.extend(const for const in code.co_consts if isinstance(const, CodeType))
    return found


def has_gaps(answer: Any) -> bool:
    """Whether a TODO is left in the code, or in a helper or a kernel that it uses.

    One in a comment doesn't count.
    """
    if isinstance(answer, str):
        return re.search(r"\bTODO\b", without_comments(answer)) is not None
    if isinstance(answer, tuple):
        return any(map(has_gaps, answer))
    scope, parts = getattr(answer, "__globals__", {}), [answer]
    for part in parts:  # grows as it goes
        for code in code_of(part):
            if "TODO" in code.co_names:
                return True
            for value in [*code.co_consts, *map(scope.get, code.co_names)]:
                if isinstance(value, str) and "__global__" in value and has_gaps(value):
                    return True
                is_helper = isinstance(value, FunctionType) and value.__globals__ is scope
                if is_helper and value not in parts:
                    parts.append(value)
    return answer is TODO
