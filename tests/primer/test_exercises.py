"""The primer's exercises as printed: solutions pass, and blanks and wrong answers don't."""

import pytest

from exercises.printed import all_printed, printed
from tilelab import exercises, gpu
from tilelab.exercises import Status

MIRRORED = "y * width + (width - 1 - x)"
TURNED = "tile[rows - 1 - threadIdx.y][columns - 1 - threadIdx.x]"
STRIDE = "gridDim.x * blockDim.x"

# What the check must say, and the change to the printed solution that earns it.
MISTAKES = {
    "P.1": [
        ("the edge tiles", "x < width && y < height", "true"),
        ("the mirror of column 0 is `width - 1`", "width - 1 - x", "width - x"),
        ("upside down", MIRRORED, "(height - 1 - y) * width + x"),
        ("stays where it was", MIRRORED, "y * width + x"),
        ("`y` needs `blockIdx.y`", "blockIdx.y * blockDim.y + threadIdx.y", "threadIdx.y"),
        ("width and height are mixed up", MIRRORED, "y * height + (width - 1 - x)"),
        ("doesn't compile at line 5", "blockIdx.y", "blockidx.y"),
    ],
    "P.2": [
        ("missing barrier", "__syncthreads();", ""),
        ("not every thread reaches", "__syncthreads();", "if (!inside) return; __syncthreads();"),
        ("not inside the image", "tile[threadIdx.y][threadIdx.x]", "tile[y][x]"),
        ("not from `TILE`", TURNED, "tile[TILE - 1 - threadIdx.y][TILE - 1 - threadIdx.x]"),
        ("left to right only", "rows - 1 - threadIdx.y", "threadIdx.y"),
        ("x and y are swapped", "tile[threadIdx.y][threadIdx.x]", "tile[threadIdx.x][threadIdx.y]"),
    ],
    "P.3": [
        ("`atomicAdd` reads and writes", "atomicAdd(&counts[pixels[i]], 1)", "counts[pixels[i]]++"),
        ("counted more than once", STRIDE, "blockDim.x"),
        ("counts one pixel and stops", STRIDE, "n"),
        ("a pixel's value, not its place", "counts[pixels[i]]", "counts[i]"),
    ],
}


def test_every_printed_exercise_is_tested():
    assert {number for number in all_printed() if number[0] == "P"} == set(MISTAKES)


@pytest.mark.parametrize("number", MISTAKES)
def test_the_blank_is_not_solved_yet(number):
    exercise = printed(number)
    assert exercise.task.startswith(f"### Exercise {number}: {exercises.find(number).title}\n")
    assert exercise.folds.count("<details><summary>Hint") >= 2
    assert exercise.run(exercise.blank).status is Status.UNSOLVED


@pytest.mark.parametrize("number", MISTAKES)
def test_the_printed_solution_is_correct(number):
    verdict = printed(number).run(printed(number).solution)
    assert verdict.passed, verdict
    assert ("emulat" in verdict.ran_on) != gpu.has_gpu()


@pytest.mark.parametrize(
    ("number", "says", "old", "new"),
    [
        pytest.param(number, *mistake, id=f"{number} {mistake[0]}")
        for number, mistakes in MISTAKES.items()
        for mistake in mistakes
    ],
)
def test_a_wrong_answer_is_told_why(number, says, old, new):
    verdict = printed(number).run(printed(number).altered((old, new)))
    assert verdict.status is Status.WRONG, verdict
    assert says in f"{verdict.message} {verdict.cause}", verdict
