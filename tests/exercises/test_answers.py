"""Every exercise, as printed: its solution passes, and its blank and wrong answers don't."""

from pathlib import Path

import pytest

from exercises.printed import all_printed, printed
from exercises.wrong_answers import CUB_KERNELS, KERNELS, QUESTIONS
from exercises.wrong_host_answers import HOST_CODE
from tilelab import exercises, gpu
from tilelab.course.ladder import climb
from tilelab.exercises import Status
from tilelab.measure.workload import Workload

ANYWHERE, ON_A_GPU = KERNELS | QUESTIONS, CUB_KERNELS | HOST_CODE
MISTAKES = dict(sorted((ANYWHERE | ON_A_GPU).items()))
STEPS = {"1.1", "2.1", "3.1", "3.3", "4.1", "5.1", "6.1"}


def case(number, *values, name=""):
    marks = [pytest.mark.gpu] if number in ON_A_GPU else []
    return pytest.param(number, *values, marks=marks, id=f"{number} {name}".strip())


def rungs(number):
    """The labels on the ladder of that exercise's lesson, every one of them checked and timed."""
    ladder = climb(Workload(tiles=3, images=4, tile=8), upto=int(number[0]))
    return [rung.label for rung in ladder.rungs]


@pytest.fixture(autouse=True)
def no_answers_left_on_the_ladder(monkeypatch):
    monkeypatch.setattr("tilelab.exercises.yours._right_answers", {})


def test_every_lesson_has_enough_and_all_are_tested():
    assert {number for number in all_printed() if number[0] != "P"} == set(MISTAKES)
    assert min(map(len, MISTAKES.values())) >= 3
    for lesson in "123456":
        assert sum(number[0] == lesson for number in MISTAKES) >= 2
        assert any(number[0] == lesson for number in ANYWHERE)


def test_the_instructors_table_is_current():
    page = (Path(__file__).parents[2] / "docs" / "exercises.md").read_text(encoding="utf-8")
    needs = {"emulated": KERNELS, "compiled only": CUB_KERNELS}
    needs |= {"checked": QUESTIONS, "needs a GPU": HOST_CODE}
    for need, numbers in needs.items():
        for number in numbers:
            star = " ★" if number in STEPS else ""
            assert f"| {number}{star} | {exercises.find(number).title} | {need} |" in page


@pytest.mark.parametrize("number", MISTAKES)
def test_it_keeps_the_rhythm(number):
    exercise = printed(number)
    assert exercise.notebook.startswith(f"0{number[0]}_")
    assert exercise.task.startswith(f"### Exercise {number}: {exercises.find(number).title}\n")
    assert f'exercises.check("{number}", ' in exercise.check
    assert exercise.folds.count("<details><summary>Hint") >= 2
    assert ("with or without a GPU" in exercise.task) == (number in ANYWHERE)
    solved = exercise.solution.splitlines()
    given = [line for line in exercise.blank.splitlines() if line and "TODO" not in line]
    assert [line for line in given if line not in solved] == []


@pytest.mark.parametrize("number", MISTAKES)
def test_the_blank_is_not_solved_yet_and_starts_no_process(number, monkeypatch):
    monkeypatch.delattr("subprocess.Popen.__init__")
    verdict = printed(number).run(printed(number).blank)
    assert repr(verdict).startswith(f"Exercise {number}: not solved yet.")


@pytest.mark.parametrize("number", [case(number) for number in MISTAKES])
def test_the_printed_solution_is_correct(number):
    verdict = printed(number).run(printed(number).solution)
    assert verdict.passed, verdict
    if number in KERNELS:
        assert ("emulat" in verdict.ran_on) != gpu.has_gpu()
    if number in QUESTIONS:
        assert "By your function" in verdict.notes[0]
        assert ("From a recording" in verdict.notes[1]) != gpu.has_gpu()
    assert ("ladder" in repr(verdict)) == (number in STEPS and gpu.has_gpu())
    if number in STEPS and gpu.has_gpu():
        assert f"Yours ({number})" in rungs(number)
        printed(number).run(printed(number).blank)
        assert f"Yours ({number})" not in rungs(number)


@pytest.mark.parametrize(
    ("number", "says", "changes"),
    [
        case(number, says, changes, name=says)
        for number, mistakes in MISTAKES.items()
        for says, *changes in mistakes
    ],
)
def test_a_wrong_answer_is_told_why(number, says, changes):
    verdict = printed(number).run(printed(number).altered(*changes))
    assert verdict.status is Status.WRONG, verdict
    assert says in f"{verdict.message} {verdict.cause}", verdict


@pytest.mark.parametrize("number", ON_A_GPU)
def test_wrong_answers_for_the_gpu_still_fit_the_printed_solution(number):
    for _, *changes in MISTAKES[number]:
        compile(printed(number).altered(*changes), "cell", "exec")


@pytest.mark.no_gpu
@pytest.mark.parametrize("number", HOST_CODE)
def test_host_code_needs_a_gpu_and_is_never_called_correct(number):
    verdict = printed(number).run(printed(number).solution)
    assert repr(verdict).startswith(f"Exercise {number}: needs a GPU.")


@pytest.mark.no_gpu
@pytest.mark.nvrtc
@pytest.mark.parametrize("number", CUB_KERNELS)
def test_without_a_gpu_cub_is_only_compiled(number):
    exercise = printed(number)
    verdict = exercise.run(exercise.solution)
    assert verdict.status is Status.NEEDS_GPU
    assert "compiles; needs a GPU to run" in verdict.message
    cell = exercise.altered((": 255;", ": white;"))
    line = cell[: cell.index("white")].count("\n") + 1
    verdict = exercise.run(cell)
    assert f"doesn't compile at line {line}" in verdict.message
    assert "white" in verdict.log


EVERY_TIED_THREAD_WRITES = [
    ("int rank = 0;", "int rank = 0, equal = 0;"),
    ("|| (tile[i] == tile[me] && i < me)) rank++;", ") rank++; else equal += tile[i] == tile[me];"),
    ("rank == count / 2", "rank <= count / 2 && count / 2 < rank + equal"),
]


@pytest.mark.parametrize(
    ("number", "changes"),
    [
        case("3.3", EVERY_TIED_THREAD_WRITES),
        case("4.1", [("MemoryPool()", "MemoryAsyncPool()")]),
        case("5.3", [("int(pin_ms // saving)", "pin_ms // saving")]),
        case("6.1", [(", blocking=False", ""), ("stream.synchronize()", "")]),
    ],
)
def test_another_right_answer_is_correct_too(number, changes):
    verdict = printed(number).run(printed(number).altered(*changes))
    assert verdict.passed, verdict


@pytest.mark.nvrtc
@pytest.mark.no_gpu
def test_an_emulated_answer_must_compile_as_cupy_would_compile_it():
    exercise = printed("1.1")
    variable_length = ("__syncthreads();", "int spare[count]; spare[0] = 0; __syncthreads();")
    assert "doesn't compile" in exercise.run(exercise.altered(variable_length)).message
    helper = ('extern "C"', 'int at(int x, int y, int w) { return y * w + x; }\nextern "C"')
    verdict = exercise.run(exercise.altered(helper, ("y * width + x", "at(x, y, width)")))
    assert "Exactly right" in verdict.message
