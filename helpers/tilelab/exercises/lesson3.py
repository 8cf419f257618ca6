"""Lesson 3: a library's sort, and no sort at all."""

import numpy as np

from tilelab import reference
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.kernel import Case, KernelJudge, Results
from tilelab.exercises.medians import diagnose_medians, step_judge, tile_cases
from tilelab.exercises.yours import with_median_kernel

THREADS = 256  # in exercise 3.2, whatever the tile


def _big_tile_cases(tile: int) -> list[Case]:
    return tile_cases(tile, reference.gray_medians, block=(THREADS,))


def _diagnose_counting(results: Results) -> str:
    written = [~case.untouched(result) for case, result in results]
    right = [result == case.expected for case, result in results]
    some_missing = any(each.any() for each in written) and not all(each.all() for each in written)
    if some_missing and all(map(np.array_equal, written, right)):
        return (
            "ties. Every median that is written is right, but when several pixels share the "
            "median's value, none of them need have exactly `count / 2` darker ones."
        )
    return diagnose_medians(results)


EXERCISES = [
    Exercise("3.1", "Let CUB sort", step_judge(), with_median_kernel),
    Exercise(
        "3.2",
        "A tile bigger than a block",
        KernelJudge("tile_median", _big_tile_cases, diagnose_medians, tiles=(64, 32)),
    ),
    Exercise("3.3", "A median without a sort", step_judge(_diagnose_counting), with_median_kernel),
]
