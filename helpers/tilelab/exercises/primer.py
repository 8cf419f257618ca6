"""The primer: finding a thread's pixel, sharing a tile, and a grid-stride loop with atomics."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from tilelab.debug import Launch
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.kernel import FAULTS, MIXED_UP, Case, KernelJudge, Results
from tilelab.exercises.medians import tile_cases
from tilelab.exercises.verdict import Verdict
from tilelab.images import make_image


def _explaining(judge: KernelJudge, causes: Mapping[str, str]) -> Callable[[Any], Verdict]:
    """`judge`, with this exercise's likely cause of a fault in place of the general one."""
    better = {FAULTS[fault]: cause for fault, cause in causes.items()}

    def explained(code: Any) -> Verdict:
        verdict = judge(code)
        return replace(verdict, cause=better.get(verdict.cause, verdict.cause))

    return explained


def _always(results: Results, mistake: Callable[[Case], np.ndarray]) -> bool:
    return all(np.array_equal(result, mistake(case)) for case, result in results)


def _diagnose_mirror(results: Results) -> str:
    if _always(results, lambda case: case.arrays[0]):
        return "each pixel stays where it was. Column `x` should come from the opposite side."
    if _always(results, lambda case: case.arrays[0][::-1]):
        return "the image is upside down. Keep the row `y`, and mirror the column `x`."
    square, result = results[0]
    if np.array_equal(result, square.expected) and not np.array_equal(
        results[1][1], results[1][0].expected
    ):
        return MIXED_UP
    if square.untouched(result)[square.tile :].all():
        return "only the top row of blocks is written. `y` needs `blockIdx.y`, as `x` does."
    if any(case.untouched(result).any() for case, result in results):
        return "some pixels are never written. `x` may be 0 to `width - 1`, and `y` likewise."
    return ""


def _in_each_tile(
    gray: np.ndarray, tile: int, change: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    result = np.empty_like(gray)
    for top in range(0, gray.shape[0], tile):
        for left in range(0, gray.shape[1], tile):
            place = np.s_[top : top + tile, left : left + tile]
            result[place] = change(gray[place])
    return result


def _diagnose_turn(results: Results) -> str:
    whole = [(case, result) for case, result in results if case.has_whole_tiles]
    if _always(whole, lambda case: case.expected):
        return (
            "the edge tiles. Whole tiles are right, but those at the right and bottom are only "
            "`columns` by `rows`, so count back from there and not from `TILE`."
        )
    mistakes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "each thread takes back its own pixel. Take the one in the opposite corner.": np.copy,
        "the tiles are mirrored left to right only. Reverse the rows too.": np.fliplr,
        "the tiles are mirrored top to bottom only. Reverse the columns too.": np.flipud,
        "x and y are swapped in `tile`. Its first index is the row.": lambda t: np.flip(t).T,
    }
    for cause, change in mistakes.items():
        if all(np.array_equal(got, _in_each_tile(c.arrays[0], c.tile, change)) for c, got in whole):
            return cause
    return ""


def _histogram(pixels: np.ndarray) -> np.ndarray:
    return np.bincount(pixels.ravel(), minlength=256).astype(np.int32)


def _histogram_cases(tile: int) -> list[Case]:
    cases = []
    for pattern, height, width, blocks, threads in [
        ("photo", 61, 83, 3, 64),
        ("random", 37, 29, 1, 32),
        ("constant", 45, 70, 5, 96),
        ("gradient", 9, 11, 2, 128),  # more threads than pixels
        ("random", 1, 1, 1, 1),
    ]:
        gray = make_image(pattern, height, width)[0]
        launch = Launch((blocks,), (threads,), (gray, np.zeros(256, np.int32), np.int32(gray.size)))
        name = f"an image of {gray.size:,} pixels, with a grid of {blocks} x {threads} threads"
        cases.append(Case(name, launch, _histogram(gray), tile=tile))
    return cases


def _diagnose_histogram(results: Results) -> str:
    def one_each(case: Case) -> np.ndarray:
        return _histogram(case.arrays[0].ravel()[: prod(case.launch.grid + case.launch.block)])

    if _always(results, one_each):
        return "each thread counts one pixel and stops. The grid is smaller than the image."
    case, result = results[0]
    counted, pixels = int(result.sum()), case.arrays[0].size
    if counted > pixels:
        return (
            f"pixels are counted more than once: {counted:,} counts for {pixels:,} pixels. Start "
            "at the thread's index in the grid, and jump by the size of the whole grid."
        )
    if 0 < counted < pixels:
        return f"pixels are skipped: {counted:,} counts for {pixels:,} pixels."
    return ""


EXERCISES = [
    Exercise(
        "P.1",
        "Mirror a photograph",
        _explaining(
            KernelJudge(
                "mirror",
                lambda tile: tile_cases(tile, lambda gray, _: gray[:, ::-1]),
                _diagnose_mirror,
                tiles=(16,),
                unit="pixels",
            ),
            {
                "global overflow": "an index that goes too far. Columns run from 0 to `width - 1` "
                "and rows from 0 to `height - 1`, so the mirror of column 0 is `width - 1`.",
                "race": "several threads take the same pixel. `y` needs `blockIdx.y`, as `x` does.",
            },
        ),
    ),
    Exercise(
        "P.2",
        "Turn every tile",
        _explaining(
            KernelJudge(
                "turn_tiles",
                lambda tile: tile_cases(tile, lambda gray, _: _in_each_tile(gray, tile, np.flip)),
                _diagnose_turn,
                unit="pixels",
            ),
            {
                "shared overflow": "an index outside `tile`. It takes coordinates inside the block "
                "(`threadIdx`), not inside the image, and its last row is `rows - 1`."
            },
        ),
    ),
    Exercise(
        "P.3",
        "Count the gray levels",
        _explaining(
            KernelJudge(
                "histogram", _histogram_cases, _diagnose_histogram, tiles=(32,), unit="counts"
            ),
            {
                "global overflow": "the loop goes too far. The last pixel is `n - 1`, and the "
                "index into `counts` is a pixel's value, not its place.",
                "race": "two threads read the same count, and each writes back one more, so one "
                "pixel is lost. `atomicAdd` reads and writes in one step.",
            },
        ),
    ),
]
