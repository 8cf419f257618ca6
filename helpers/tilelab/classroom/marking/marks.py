"""Marking a class: judge each different answer once, on every core, and give out the verdicts."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

import psutil
from tqdm import tqdm

from tilelab.classroom.marking.answers import Answer, find_answers, notebooks_in, unknown_exercises
from tilelab.classroom.marking.assignment import AssignmentError, Task
from tilelab.classroom.marking.judging import Rules, judge
from tilelab.classroom.marking.programs import Program
from tilelab.classroom.marking.store import Store
from tilelab.classroom.marking.submissions import Submission
from tilelab.exercises.verdict import Status, Verdict
from tilelab.measure.sources import digest

MOST_VERSIONS = 10  # of one answer by one student
MEMORY_FOR_A_JOB = 512 << 20  # about what a check of a right answer needs at most
# Of several versions, the one that counts. A version that was not checked may be the right one.
_BEST_FIRST = (Status.CORRECT, Status.NEEDS_GPU, Status.UNCHECKED, Status.WRONG, Status.UNSOLVED)


@dataclass(frozen=True)
class Mark:
    """How one student did in one exercise. `answer` is the version that counted, if any."""

    task: Task
    verdict: Verdict
    answer: Answer | None = None
    versions: int = 0

    @property
    def points(self) -> float | None:
        """None where the answer was not checked, which is not the same as 0."""
        if self.verdict.status in (Status.UNCHECKED, Status.NEEDS_GPU):
            return None
        return self.task.points if self.verdict.passed else 0


@dataclass(frozen=True)
class Sheet:
    """One student's marks, and what their instructor should know about their files."""

    student: str
    marks: list[Mark]
    remarks: list[str]

    @property
    def total(self) -> float:
        return sum(mark.points or 0 for mark in self.marks)

    @property
    def unchecked(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.points is None]


@dataclass(frozen=True)
class Marked:
    """A class's marks, and how many answers were found, differed, and had to be judged now."""

    tasks: list[Task]
    sheets: list[Sheet]
    rules: Rules
    found: int
    different: int
    judged: int


def default_jobs() -> int:
    """One for each core that this process may use, as far as the memory goes."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, psutil.virtual_memory().available // MEMORY_FOR_A_JOB))


def mark_class(
    submissions: Sequence[Submission],
    tasks: Sequence[Task],
    chosen: Sequence[Task],
    rules: Rules,
    store: Store,
    jobs: int,
) -> Marked:
    """Mark `submissions`, and show the progress on the standard error stream.

    tasks: every exercise that there is.
    chosen: those to mark. If empty: the instructor's own, and those of each notebook handed in.
    rules: the seed, the instructor's exercises and the memory limit.
    store: has the verdicts of earlier runs, and gets each new one at once.
    jobs: how many answers to judge at a time.
    """
    found = [find_answers(submission, tasks) for submission in submissions]
    chosen = list(chosen) or _handed_in(submissions, found, tasks)
    fingerprint = rules.fingerprint()
    versions = [
        {task: _versions(task, answers.get(task.number, []), fingerprint) for task in chosen}
        for answers in found
    ]
    wanted = [
        (key, (task.number, answer.program))
        for student in versions
        for task, answers in student.items()
        for key, answer in list(answers.items())[:MOST_VERSIONS]
    ]
    different = dict(wanted)
    verdicts = {key: verdict for key in different if (verdict := store.get(key))}
    left = {key: job for key, job in different.items() if key not in verdicts}
    verdicts |= _judge_all(left, len(verdicts), rules, store, jobs)
    sheets = []
    for submission, answers, student in zip(submissions, found, versions, strict=True):
        marks = [
            _best(task, student[task], verdicts) or _missing(task, submission, tasks)
            for task in chosen
        ]
        remarks = _on_files(submission, tasks) + _on_answers(answers, marks)
        sheets.append(Sheet(submission.student, marks, remarks))
    return Marked(chosen, sheets, rules, len(wanted), len(different), len(left))


def _handed_in(
    submissions: Sequence[Submission],
    found: Sequence[Mapping[str, list[Answer]]],
    tasks: Sequence[Task],
) -> list[Task]:
    files = [file for submission in submissions for file in submission.files if file.is_work]
    notebooks = {notebook for file in files for notebook in notebooks_in(file, tasks)}
    answered = {number for answers in found for number in answers}
    if chosen := [t for t in tasks if t.is_own or t.notebook in notebooks or t.number in answered]:
        return chosen
    raise AssignmentError(
        "None of the notebooks has an exercise of the course. If the exercises are your own, "
        "give their file with --exercises."
    )


def _versions(task: Task, answers: Sequence[Answer], fingerprint: str) -> dict[str, Answer]:
    """The answers that differ, each under a key that is the same for the same verdict."""
    versions: dict[str, Answer] = {}
    for answer in answers:
        program = answer.program
        content = program if program.literal is None else program.literal
        versions.setdefault(digest(fingerprint, task.number, ascii(content)), answer)
    return versions


def _judge_all(
    left: Mapping[str, tuple[str, Program]], done: int, rules: Rules, store: Store, jobs: int
) -> dict[str, Verdict]:
    verdicts = {}
    bar = tqdm(
        desc="Judging",
        unit=" answers",
        total=done + len(left),
        initial=done,
        smoothing=0,
        mininterval=0.1 if sys.stderr.isatty() else 10,
    )
    # Unlike an executor's, this pool's threads don't hold up Ctrl-C.
    with bar, ThreadPool(jobs) as pool:
        for key, verdict in pool.imap_unordered(lambda key: (key, judge(*left[key], rules)), left):
            store.put(key, verdict)
            verdicts[key] = verdict
            bar.update()
    return verdicts


def _best(
    task: Task, versions: Mapping[str, Answer], verdicts: Mapping[str, Verdict]
) -> Mark | None:
    if not versions:
        return None
    key = min(list(versions)[:MOST_VERSIONS], key=lambda k: _BEST_FIRST.index(verdicts[k].status))
    verdict = verdicts[key]
    if len(versions) > MOST_VERSIONS and not verdict.passed:
        message = f"There are {len(versions)} versions. None of the last {MOST_VERSIONS} is right."
        verdict = Verdict(Status.UNCHECKED, message, number=task.number)
    return Mark(task, verdict, versions[key], len(versions))


def _missing(task: Task, submission: Submission, tasks: Sequence[Task]) -> Mark:
    """Say why there is no answer, from the files that might have held it."""
    work = [(file, notebooks_in(file, tasks)) for file in submission.files if file.is_work]
    holders = [file for file, notebooks in work if task.notebook in notebooks]
    faulty = [f for f in holders if f.problem] + [f for f, held in work if f.problem and not held]
    status, cause = Status.UNSOLVED, ""
    if unread := [file for file in faulty if file.unread]:
        status, message = Status.UNCHECKED, f"Its file was not opened: {unread[0].name}"
        message += f" {unread[0].problem}."
    elif holders and not holders[0].problem:
        cause = "no answer in the notebook"
        message = f"No code cell of {holders[0].name} defines `{task.variable}`."
    elif faulty:
        cause, message = "a damaged file", f"No answer: {faulty[0].name} {faulty[0].problem}."
    else:
        cause, message = "not handed in", f"The notebook {task.notebook} was not handed in."
    return Mark(task, Verdict(status, message, cause, number=task.number))


def _on_files(submission: Submission, tasks: Sequence[Task]) -> list[str]:
    remarks = [f"{file.name} {file.problem}." for file in submission.files if file.problem]
    if not any(file.is_work for file in submission.files):
        others = ", ".join(file.name for file in submission.files[:5])
        remarks.append(f"There is no notebook{others and ', only '}{others}.")
    for file in submission.files:
        if unknown := ", ".join(unknown_exercises(file, tasks)):
            remarks.append(f"{file.name} has {unknown}, for which no --exercises were given.")
    return remarks


def _on_answers(answers: Mapping[str, list[Answer]], marks: Sequence[Mark]) -> list[str]:
    remarks = []
    for mark in marks:
        if len(files := {answer.file for answer in answers.get(mark.task.number, [])}) > 1:
            remarks.append(f"The best answers in these files count: {', '.join(sorted(files))}.")
        if mark.answer and mark.verdict.passed and mark.answer.program.uses_the_course:
            remarks.append(f"The answer to {mark.task.number} uses code from tilelab itself.")
    return list(dict.fromkeys(remarks))
