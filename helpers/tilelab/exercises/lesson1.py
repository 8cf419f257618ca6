"""Lesson 1: coordinates in the image, and coordinates in the block."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tilelab.exercises.exercise import Exercise
from tilelab.exercises.kernel import KernelJudge, Results
from tilelab.exercises.medians import step_judge, tile_cases
from tilelab.exercises.yours import with_median_kernel


def _outlines(gray: np.ndarray, shift: int = 0) -> np.ndarray:
    """Brightest minus darkest of each pixel's 3x3 neighbourhood, its centre moved by `shift`."""
    padded = np.pad(gray, (1 - shift, 1 + shift), mode="edge")
    return np.ptp(sliding_window_view(padded, (3, 3)), axis=(2, 3))


def _diagnose_outlines(results: Results) -> str:
    case, result = results[1]
    gray, tile = case.arrays[0], case.tile
    inside = np.s_[2:-2, 2:-2]
    if any(np.array_equal(result[inside], _outlines(gray, by)[inside]) for by in (-1, 1)):
        return (
            "everything is shifted by one pixel. The patch starts one pixel above and to the "
            "left of the tile, so the tile's first pixel is `patch[1][1]`."
        )
    if all(np.array_equal(got[1:-1, 1:-1], each.expected[1:-1, 1:-1]) for each, got in results):
        return "the image's border. A neighbour outside the image is the nearest pixel inside it."
    rows, columns = np.nonzero(result != case.expected)
    on_rim = np.isin(rows % tile, (0, tile - 1)) | np.isin(columns % tile, (0, tile - 1))
    if len(on_rim) and on_rim.all():
        return "the halo. Only pixels on a tile's rim are wrong: they need the next tile's pixels."
    return ""


EXERCISES = [
    Exercise("1.1", "Fix the kernel", step_judge(), with_median_kernel),
    Exercise(
        "1.2",
        "Look over the fence",
        KernelJudge(
            "outlines",
            lambda tile: tile_cases(tile, lambda gray, _: _outlines(gray)),
            _diagnose_outlines,
            unit="pixels",
        ),
    ),
]
