"""Test images for tile kernels, and the known ways in which a tile median goes wrong."""

from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image

from tilelab import reference
from tilelab.debug import Launch
from tilelab.exercises.kernel import MIXED_UP, Case, KernelJudge, Results
from tilelab.images import make_image, photo
from tilelab.measure.workload import TILE_WIDTHS

PHOTOGRAPH, LARGE = "a photograph", "a large random image"


def gray_images(tile: int) -> Iterator[tuple[str, np.ndarray]]:
    """Named gray images, mostly of a few tiles. The first two have whole tiles only."""
    random = np.random.default_rng(tile)

    def made(pattern: str, height: int, width: int) -> np.ndarray:
        return reference.to_gray(make_image(pattern, height, width, seed=3))

    def patchy(rows: int, columns: int) -> np.ndarray:
        brightness = random.permutation(rows * columns) * 120 // (rows * columns)
        patches = np.kron(brightness.reshape(rows, columns), np.ones((tile, tile), int))
        return (patches + random.integers(0, 136, patches.shape)).astype(np.uint8)

    yield "a square image", patchy(2, 2)
    yield "a wide image", patchy(2, 3)
    yield PHOTOGRAPH, np.array(Image.fromarray(photo("coffee")).convert("L").resize((150, 101)))
    yield "a tall random image", made("random", 2 * tile + 3, tile + tile // 4)
    yield "a gradient", made("gradient", tile - 1, 2 * tile + 1)
    yield "a constant image", made("constant", 5, tile + 2)
    yield "a white image", np.full((3, tile + 1), 255, np.uint8)
    # The median occurs once, so a rank that is off by one can't hide among equal pixels.
    half = tile * tile // 2
    levels = np.repeat(np.array([40, 128, 220], np.uint8), [half, 1, half - 1])
    tiles = [random.permutation(levels).reshape(tile, tile) for _ in range(2)]
    yield "a three-level image", np.hstack(tiles)
    yield "a tiny image", made("random", 1, 1)
    # Coordinates past 255 and indices past 65,535, as on the ladder.
    yield LARGE, made("random", 301, 1100)


def tile_cases(
    tile: int, truth: Callable[[np.ndarray, int], np.ndarray], block: tuple[int, ...] | None = None
) -> list[Case]:
    """A block per tile over each test image, for a kernel of (gray, output, width, height)."""
    cases = []
    for name, gray in gray_images(tile):
        height, width = gray.shape
        rows, columns = reference.grid_shape(height, width, tile)
        expected = truth(gray, tile)
        output = expected ^ 128  # wrong everywhere, so that what is never written shows
        args = (gray, output, np.int32(width), np.int32(height))
        launch = Launch(grid=(columns, rows), block=block or (tile, tile), args=args)
        title = f"{name} of {width} x {height} pixels"
        flags = {"showpiece": name == PHOTOGRAPH, "large": name == LARGE}
        cases.append(Case(title, launch, expected, tile=tile, **flags))
    return cases


def median_cases(tile: int) -> list[Case]:
    return tile_cases(tile, reference.gray_medians)


def _whole_tiles(results: Results) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of every whole tile, a tile to a row, and the learner's answer for each."""
    pixels, answers = [], []
    for case, result in results:
        gray, tile = case.arrays[0], case.tile
        for row, column in np.ndindex(gray.shape[0] // tile, gray.shape[1] // tile):
            pixels.append(gray[row * tile :, column * tile :][:tile, :tile].ravel())
            answers.append(result[row, column])
    return np.array(pixels), np.array(answers)[:, None]


def diagnose_medians(results: Results) -> str:
    """The mistake that would give these results, or "" if it is none that we know."""
    if all(case.untouched(result).all() for case, result in results[:2]):
        return "no thread writes a result. Exactly one thread of each block should."
    tile = results[0][0].tile
    pixels, answers = _whole_tiles(results)
    middle, centre = tile * tile // 2, (tile // 2) * tile + tile // 2
    ranks = np.flatnonzero((np.sort(pixels) == answers).all(axis=0))
    if middle in ranks:
        return (
            "the edge tiles. Whole tiles are right, but those at the right and bottom have fewer "
            "pixels, and their median is element `count / 2` of their real pixels only."
        )
    if centre in ranks:
        return (
            f"you report rank {centre}, as the post does. The thread at the centre of the block "
            f"is number {tile // 2} * {tile} + {tile // 2}, but the median is rank {middle}."
        )
    if len(ranks):
        nearest = ranks[np.abs(ranks - middle).argmin()]
        return f"you report rank {nearest}, counting from 0, but the median is rank {middle}."
    if (pixels == answers).all(axis=0).any():
        return "the pixels are never sorted: you report the one at a fixed place in each tile."
    square, wide = (np.array_equal(result, case.expected) for case, result in results[:2])
    if square and not wide:
        return MIXED_UP
    return ""


def step_judge(diagnose: Callable[[Results], str] = diagnose_medians) -> KernelJudge:
    """For a median kernel that the ladder may run, and so with every width that it may use."""
    return KernelJudge("tile_median", median_cases, diagnose, tiles=TILE_WIDTHS[::-1])
