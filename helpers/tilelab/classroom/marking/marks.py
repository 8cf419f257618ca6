"""Marking a class: from each student's answers and their verdicts to a sheet of marks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tilelab.classroom.marking.answers import Answer, find_answers, notebooks_in, unknown_exercises
from tilelab.classroom.marking.assignment import AssignmentError, Task
from tilelab.classroom.marking.jobs import Job, judge_all
from tilelab.classroom.marking.judging import Rules
from tilelab.classroom.marking.programs import Program
from tilelab.classroom.marking.store import Store
from tilelab.classroom.marking.submissions import Submission
from tilelab.exercises.verdict import Status, Verdict

MOST_VERSIONS = 10  # of one answer by one student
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
    versions = [
        {task: _versions(task, each.get(task.number, [])) for task in chosen} for each in found
    ]
    wanted = [
        key for student in versions for keys in student.values() for key in [*keys][:MOST_VERSIONS]
    ]
    verdicts, judged = judge_all(different := list(dict.fromkeys(wanted)), rules, store, jobs)
    sheets = []
    for submission, answers, student in zip(submissions, found, versions, strict=True):
        marks = [
            _best(task, student[task], verdicts) or _missing(task, submission, tasks)
            for task in chosen
        ]
        remarks = _on_files(submission, tasks) + _on_answers(answers, marks)
        sheets.append(Sheet(submission.student, marks, remarks))
    return Marked(chosen, sheets, rules, len(wanted), len(different), judged)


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


def _versions(task: Task, answers: Sequence[Answer]) -> dict[Job, Answer]:
    """The answers that differ."""
    versions: dict[Job, Answer] = {}
    for answer in answers:
        program = answer.program
        if program.literal is not None:  # whatever Python stands around it
            program = Program("", (), literal=program.literal)
        versions.setdefault(Job(task.number, program), answer)
    return versions


def _best(
    task: Task, versions: Mapping[Job, Answer], verdicts: Mapping[Job, Verdict]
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
