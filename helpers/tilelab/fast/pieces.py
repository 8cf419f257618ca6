"""Cutting an image along tile borders into pieces of bounded size."""

from collections.abc import Iterator

import numpy as np

Piece = tuple[np.ndarray, np.ndarray]  # (C, H, W) pixels, and the view where their medians go


def is_transposed(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    """Whether a (C, H, W) view lies in memory column by column."""
    return shape[1] > 1 and 0 < abs(strides[1]) < abs(strides[2])


def in_memory_order(planes: np.ndarray, medians: np.ndarray) -> Piece:
    """The same work, turned so that strips are long runs of memory. Tiles are square."""
    if is_transposed(planes.shape, planes.strides):
        return planes.swapaxes(1, 2), medians.T
    return planes, medians


def cut(planes: np.ndarray, medians: np.ndarray, tile: int, most_tiles: int) -> Iterator[Piece]:
    """Strips of at most `most_tiles` tiles: whole rows of tiles, unless even one is too long."""
    rows, columns = medians.shape
    across = min(columns, most_tiles)
    down = most_tiles // across
    for row in range(0, rows, down):
        strip = planes[:, row * tile : (row + down) * tile]
        for column in range(0, columns, across):
            yield (
                strip[:, :, column * tile : (column + across) * tile],
                medians[row : row + down, column : column + across],
            )


def equal_tiles(planes: np.ndarray, medians: np.ndarray, tile: int) -> Iterator[Piece]:
    """Up to four pieces with tiles of one size each: the whole tiles, two edges and the corner."""
    for ys, rows in _runs(planes.shape[1], tile):
        for xs, columns in _runs(planes.shape[2], tile):
            yield planes[:, ys, xs], medians[rows, columns]


def _runs(length: int, tile: int) -> Iterator[tuple[slice, slice]]:
    """Along one axis, the whole tiles and then the partial one: their pixels, and their places."""
    whole, rest = divmod(length, tile)
    if whole:
        yield slice(whole * tile), slice(whole)
    if rest:
        yield slice(whole * tile, None), slice(whole, None)
