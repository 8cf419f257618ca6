"""Sorting the answers that missed their points into groups with one cause."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from tilelab.classroom.marking.marks import Mark
from tilelab.exercises.verdict import NOT_CHECKED, Status, Verdict

# For a verdict that names no likely cause: what happened, by the words of its message.
_SYMPTOMS = {
    r"^It (ran out|took \S+ \S+) of memory": "takes too much memory",
    r"^It doesn't compile": "doesn't compile",
    r"is not valid Python": "is not valid Python",
    r"stopped at its limit|had not finished": "never ends, or is far too slow",
    r"crashed|ended by a signal": "crashes its process",
    r"(?:it|cell) raised (\w+)": r"raises \1",
    r"the kernel was stopped\. ([^.:]*)": r"is stopped by the emulator: \1",
    r"launched no kernel|never used the GPU": "doesn't use the GPU",
    r"the right value is|It should be|the reference has": "gives wrong results",
}
_NUMBER = re.compile(r"(?<![A-Za-z_])\d+(?:[.,]\d+)*")


@dataclass(frozen=True)
class Group:
    """The students whose answers to an exercise have the same `cause`, each with their mark."""

    cause: str
    members: list[tuple[str, Mark]]


def cause_of(verdict: Verdict) -> str:
    """In a few words, why an answer lost points."""
    if verdict.status in NOT_CHECKED:
        return str(Status.UNCHECKED)
    if verdict.over_budget:
        return "gives the right results, but misses the budget"
    if verdict.cause:
        return verdict.cause
    if verdict.status is Status.UNSOLVED:
        return "a TODO is left"
    for pattern, symptom in _SYMPTOMS.items():
        if found := re.search(pattern, verdict.message):
            return found.expand(symptom)
    return verdict.message.partition(". ")[0]


def by_cause(marks: Iterable[tuple[str, Mark]]) -> list[Group]:
    """The `marks` that are neither correct nor set by hand, with the commonest cause first.

    Causes that differ only in a number, such as a line's, are one.
    """
    grouped = defaultdict(list)
    for student, mark in marks:
        if not mark.verdict.passed and not mark.by_hand:
            grouped[_NUMBER.sub("N", cause_of(mark.verdict))].append((student, mark))
    groups = []
    for general, members in grouped.items():
        exact = {cause_of(mark.verdict) for _, mark in members}
        groups.append(Group(exact.pop() if len(exact) == 1 else general, members))
    return sorted(groups, key=lambda group: -len(group.members))
