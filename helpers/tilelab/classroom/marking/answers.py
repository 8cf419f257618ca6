"""Finding a student's answers to each exercise, wherever their cells have got to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tilelab.classroom.marking import names
from tilelab.classroom.marking.assignment import Task
from tilelab.classroom.marking.programs import Program, Statements
from tilelab.classroom.marking.submissions import File, Submission
from tilelab.classroom.marking.tags import ANSWER_TAG, CHECK

_HEADING = re.compile(r"(?m)^#+ *Exercise ([\w.-]*\w)")
_START = re.compile(r"""(?m)^start\(["']([^"'\n]+)["']\)""")


@dataclass(frozen=True)
class Answer:
    """One version of an answer, and where it is."""

    program: Program
    file: str
    cell: int  # counting from 1, text cells included


def notebooks_in(file: File, tasks: Sequence[Task]) -> set[str]:
    """Which of the course's notebooks `file` is, by its cells, or failing that by its name."""
    text = "\n".join(cell.source for cell in file.cells)
    started, headings = _START.findall(text), _HEADING.findall(text)
    checked = {number for number, _ in CHECK.findall(text)}
    return (
        {task.notebook for task in tasks if task.notebook in started or task.number in headings}
        or {task.notebook for task in tasks if task.number in checked}
        or {t.notebook for t in tasks if names.title_pattern(t.notebook).search(file.parts[-1])}
    )


def unknown_exercises(file: File, tasks: Sequence[Task]) -> list[str]:
    """The exercises that `file` sets and checks, and that are not among `tasks`."""
    text = "\n".join(cell.source for cell in file.cells)
    checked = {number for number, _ in CHECK.findall(text)} - {task.number for task in tasks}
    return [number for number in _HEADING.findall(text) if number in checked]


def find_answers(submission: Submission, tasks: Sequence[Task]) -> dict[str, list[Answer]]:
    """Every version of each answer in a `submission`, by exercise, with the last one first.

    tasks: all the exercises that there are, so that none is taken for another.
    """
    found: dict[str, list[Answer]] = defaultdict(list)
    for file in (file for file in submission.files if file.cells):
        # A helper file beside the notebook wins over one of the same name elsewhere.
        others = sorted(submission.files, key=lambda each: each.parts[:-1] == file.parts[:-1])
        helpers = {_own_name(each): each.text for each in others if each.text is not None}
        for number, answer in _in_notebook(file, Statements(file.cells, helpers), tasks):
            found[number].insert(0, answer)
    return found


def _own_name(file: File) -> str:
    """A file's name, without what a course site put before it."""
    return re.sub(r".*(_\d{3,}_\d{3,}|_assignsubmission_file|(-\d\d){5})_", "", file.parts[-1])


def _in_notebook(
    file: File, statements: Statements, tasks: Sequence[Task]
) -> Iterator[tuple[str, Answer]]:
    checks = [
        (index, number, variable)
        for index, cell in enumerate(file.cells)
        for number, variable in (CHECK.findall(cell.source) if cell.is_code else [])
    ]
    usual, notebooks = {task.variable for task in tasks}, notebooks_in(file, tasks)
    for task in tasks:
        checked_in = [index for index, number, _ in checks if number == task.number]
        renamed = {name for _, number, name in checks if number == task.number} - usual
        rivals = [each for each in tasks if each.variable == task.variable]
        for variable in [*sorted(renamed), task.variable]:
            for cell in statements.cells_that_set(variable):
                if variable in usual and task not in _meant(file, cell, rivals, notebooks):
                    continue
                check = min((index for index in checked_in if index >= cell), default=None)
                program = statements.program(variable, cell, check)
                # Trying the check on one of the course's own kernels is no answer.
                if variable in usual or not program.uses_the_course:
                    yield task.number, Answer(program, file.name, cell + 1)


def _meant(file: File, cell: int, rivals: list[Task], notebooks: set[str]) -> list[Task]:
    """Which of the exercises that share a variable, as 1.1 and 3.1 do, a cell answers."""
    rivals = [task for task in rivals if task.notebook in notebooks] or rivals
    if len(rivals) == 1:
        return rivals
    if tagged := [task for task in rivals if ANSWER_TAG + task.number in file.cells[cell].tags]:
        return tagged
    for index in sorted(range(len(file.cells)), key=lambda index: abs(index - cell)):
        source = file.cells[index].source
        numbers = _HEADING.findall(source) if index <= cell else []
        numbers += [number for number, _ in CHECK.findall(source) if index >= cell]
        if nearest := [task for task in rivals if task.number in numbers]:
            return nearest
    return rivals
