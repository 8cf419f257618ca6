"""Judging many notebooks: on every core, each answer once, and none that an earlier run judged."""

import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool

import psutil
from tqdm import tqdm

from tilelab.classroom.marking.answers import Answer, cells_for, exercises_in
from tilelab.classroom.marking.handed_in import File
from tilelab.classroom.marking.judging import Rules, judge
from tilelab.classroom.marking.proving import exercise_to_prove, prove
from tilelab.classroom.marking.rebuilding import helpers_of, rebuild
from tilelab.classroom.marking.shell import Plan
from tilelab.classroom.marking.store import Judged, Source, Store, state_of
from tilelab.exercises import Exercise, Status, Verdict
from tilelab.exercises.verdict import NOT_CHECKED
from tilelab.fast.cpu import usable_cores
from tilelab.measure.sources import digest

MEMORY_FOR_A_JOB = 512 << 20
MOST_VERSIONS = 10  # of one answer in one notebook
NO_ANSWER = "no answer in the notebook"


def default_jobs() -> int:
    """One for each core that this process may use, as far as the memory goes."""
    return max(1, min(usable_cores(), psutil.virtual_memory().available // MEMORY_FOR_A_JOB))


def no_answer(exercise: Exercise) -> Verdict:
    """The verdict on a notebook from which the answer to `exercise` is missing."""
    message = f"No code cell sets `{exercise.variable}`."
    return Verdict(Status.UNSOLVED, message, NO_ANSWER, number=exercise.number)


def rank(verdict: Verdict) -> int:
    """Of several versions, the lowest counts. One that was not checked may be the right one."""
    outcomes = [
        verdict.passed,
        verdict.status in NOT_CHECKED,
        verdict.over_budget,
        verdict.status is Status.WRONG,
        verdict.cause != NO_ANSWER,
    ]
    return [*outcomes, True].index(True)


class Batch:
    """Judges the `chosen` exercises, of all those that are `known`, under `rules`.

    store: has the verdicts of earlier runs, and gets each new one at once.
    """

    def __init__(
        self, known: Sequence[Exercise], chosen: Sequence[Exercise], rules: Rules, store: Store
    ) -> None:
        self.known, self.rules, self.store = known, rules, store
        self.chosen = {exercise.number for exercise in chosen}
        self.fingerprint = rules.fingerprint()
        self.fresh: dict[str, Judged] = {}  # what this run has judged, by its key
        self._proofs: dict[str, Verdict] = {}
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def judge_all(
        self, notebooks: Sequence[tuple[File, Sequence[File]]], jobs: int
    ) -> list[dict[str, Judged]]:
        """For each notebook, given with its student's files: the best verdict on each exercise.

        jobs: how many notebooks to work on at a time.
        """
        seconds = 0.1 if sys.stderr.isatty() else 10
        bar = tqdm(desc="Marking", unit="notebook", total=len(notebooks), mininterval=seconds)

        def work(pair: tuple[File, Sequence[File]]) -> dict[str, Judged]:
            judged = self._notebook(*pair)
            bar.update()
            return judged

        # Unlike an executor's, this pool's threads don't hold up Ctrl-C.
        with bar, ThreadPool(jobs) as pool:
            return list(pool.imap(work, notebooks))

    def _notebook(self, notebook: File, files: Sequence[File]) -> dict[str, Judged]:
        held, helpers = exercises_in(notebook, self.known), helpers_of(notebook, files)
        beside = {name: state_of(f.path) if f.path else f.cells for name, f in helpers.items()}
        content = digest(
            self.fingerprint, ascii((notebook.cells, beside, [e.number for e in held]))
        )
        keys = {e.number: digest(content, e.number, e.variable) for e in held}
        with self._locks[content]:  # a group's notebook is in each member's submission
            wanted = [exercise for exercise in held if exercise.number in self.chosen]
            found = {e.number: judged for e in wanted if (judged := self.store.get(keys[e.number]))}
            if missing := [exercise for exercise in wanted if exercise.number not in found]:
                variables = {exercise.number: exercise.variable for exercise in missing}
                places = {e.number: cells_for(e, notebook.cells, held) for e in missing}
                plan = Plan(notebook.cells, variables, places)
                answers = rebuild(plan, helpers, self.rules.memory)
            for exercise in missing:
                versions = [answer for answer in answers if answer.number == exercise.number]
                found[exercise.number] = self._best(exercise, versions)
                self.store.put(keys[exercise.number], found[exercise.number])
        return found

    def _best(self, exercise: Exercise, answers: Sequence[Answer]) -> Judged:
        different: dict[str, Answer] = {}
        for answer in answers:
            different.setdefault(answer.content, answer)
        if not (versions := list(different.values())):
            return Judged(no_answer(exercise))
        tried = []
        for answer in versions[:MOST_VERSIONS]:
            judged = self._judge(exercise, answer)
            source = Source(answer.code, answer.cell, len(versions), answer.uses_the_course)
            verdict = _with_doubts(judged.verdict, answer)
            tried.append(Judged(verdict, judged.inputs, source if answer.code else None))
            if verdict.passed:
                break
        best = min(tried, key=lambda judged: rank(judged.verdict))
        if len(versions) > MOST_VERSIONS and not best.verdict.passed:
            message = f"It has {len(versions)} versions. None of the last {MOST_VERSIONS} is right."
            return replace(best, verdict=_withheld(best.verdict, message))
        return replace(best, inputs={k: v for judged in tried for k, v in judged.inputs.items()})

    def _judge(self, exercise: Exercise, answer: Answer) -> Judged:
        """A right answer stands for all that are alike. A wrong one's verdict quotes its lines."""
        if answer.verdict:
            return judge(answer, self.rules)
        exact, alike = (digest(self.fingerprint, text) for text in (answer.content, answer.essence))
        with self._locks[alike]:
            if judged := self.store.get(alike) or self.store.get(exact) or self.fresh.get(exact):
                return judged
            judged = judge(answer, self.rules)
            if judged.verdict.status is Status.WRONG:
                judged = replace(judged, verdict=self._proven(judged.verdict, exercise, answer))
            self.store.put(alike if judged.verdict.passed else exact, judged)
            self.fresh[exact] = judged
        return judged

    def _proven(self, verdict: Verdict, exercise: Exercise, answer: Answer) -> Verdict:
        """`verdict`, which takes points away, unless a right answer fails on this machine too."""
        model = exercise_to_prove(exercise, answer, self.known)
        with self._locks[model.number]:
            if model.number not in self._proofs:
                self._proofs[model.number] = prove(model, self.rules)
        if (proof := self._proofs[model.number]).passed:
            return verdict
        message = (
            f"The known right answer to {model.number} does not pass on this machine, so no answer "
            f"is marked as wrong. {proof.message}"
        )
        return _withheld(verdict, message)


def _with_doubts(verdict: Verdict, answer: Answer) -> Verdict:
    if answer.doubt and not verdict.passed:
        return _withheld(verdict, f"The answer depends on code that did not run. {answer.doubt}")
    if answer.is_borrowed and (verdict.passed or verdict.over_budget):
        message = "What passed the check was made with tilelab's own code, and may be only a trial."
        return _withheld(verdict, message)
    return verdict


def _withheld(verdict: Verdict, message: str) -> Verdict:
    return Verdict(Status.UNCHECKED, message, number=verdict.number)
