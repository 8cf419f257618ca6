"""Sharing host images out into batches: large images are cut, and small ones are gathered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tilelab.fast.footprint import Footprint, footprint
from tilelab.fast.launch import row_layout
from tilelab.fast.pieces import Piece, cut, in_memory_order

# A pageable batch is small, so that the bus can start early, but no smaller than Python can queue
# while the last one crosses. A pinned one has no copy to wait for, so it can be larger.
STAGED_BYTES = 8 << 20
PINNED_BYTES = 32 << 20
MOST_TILES = 2 << 20
MOST_PIECES = 65535  # CUDA's limit on gridDim.y


@dataclass
class Batch:
    """Pieces with one footprint: one trip over the bus, and one launch."""

    footprint: Footprint
    pinned: bool
    room: int  # for how many pieces
    planes: list[np.ndarray] = field(default_factory=list)
    medians: list[np.ndarray] = field(default_factory=list)  # where each piece's results belong
    gray: bool = False  # whether the footprint is that of the pieces once they are made gray

    @property
    def nbytes(self) -> int:
        return len(self.planes) * self.footprint.nbytes


def batches(
    work: Iterable[tuple[np.ndarray, np.ndarray, bool]],
    tile: int,
    share: int = STAGED_BYTES,
    make_gray: bool = False,
) -> Iterator[Batch]:
    """Batches within the limits above, from (planes, medians, whether pinned) for each image.

    share: the most pixels in a pageable batch, so that each staging thread gets some.
    make_gray: whether staging can make colour images gray.
    """
    filling: dict[tuple[Footprint, bool, bool], Batch] = {}
    for *image, pinned in work:
        piece = in_memory_order(*image)
        gray = make_gray and not pinned and reads_in_vectors(piece[0])
        limit = (
            PINNED_BYTES if pinned else min(STAGED_BYTES, share * (1 if gray else len(piece[0])))
        )
        for (planes, medians), found in _fitting(piece, tile, limit, gray):
            key = found, pinned, gray
            if (batch := filling.get(key)) is None:
                room = min(limit // found.nbytes, MOST_TILES // medians.size, MOST_PIECES)
                batch = filling[key] = Batch(found, pinned, max(room, 1), gray=gray)
            batch.planes.append(planes)
            batch.medians.append(medians)
            if len(batch.planes) == batch.room:
                yield filling.pop(key)
    yield from filling.values()


def reads_in_vectors(planes: np.ndarray) -> bool:
    """Whether it is in colour, and in a layout that the compiled code makes gray quickly."""
    apart, _, step = planes.strides
    return row_layout(len(planes), apart, step) not in (None, "GRAY")


def _fitting(piece: Piece, tile: int, limit: int, gray: bool) -> Iterator[tuple[Piece, Footprint]]:
    planes, medians = piece
    if gray:  # a mirrored view stays mirrored, so that it is read forwards
        _, height, width = planes.shape
        found = footprint((1, height, width), (0, width, 1 if planes.strides[2] > 0 else -1))
    else:
        found = footprint(planes.shape, planes.strides)
    most_tiles = min(max(medians.size * limit // found.nbytes, 1), MOST_TILES)
    if most_tiles >= medians.size:
        yield piece, found
    else:  # that assumed tiles of average size, so a part may need cutting again
        for part in cut(planes, medians, tile, most_tiles):
            yield from _fitting(part, tile, limit, gray)
