"""Cutting an image along tile borders into pieces of bounded size."""

from collections.abc import Iterator

import numpy as np

Piece = tuple[np.ndarray, np.ndarray]  # (C, H, W) pixels, and the view where their medians go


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
