"""Sharing host images out into batches: large images are cut, and small ones are gathered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from tilelab.fast.footprint import Footprint, footprint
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

    @property
    def nbytes(self) -> int:
        return len(self.planes) * self.footprint.nbytes


def batches(work: Iterable[tuple[np.ndarray, np.ndarray, bool]], tile: int) -> Iterator[Batch]:
    """Batches within the limits above, from (planes, medians, whether pinned) for each image."""
    filling: dict[tuple[Footprint, bool], Batch] = {}
    for *image, pinned in work:
        limit = PINNED_BYTES if pinned else STAGED_BYTES
        for (planes, medians), found in _fitting(in_memory_order(*image), tile, limit):
            batch = filling.get((found, pinned))
            if batch is None:
                room = min(limit // found.nbytes, MOST_TILES // medians.size, MOST_PIECES)
                batch = filling[found, pinned] = Batch(found, pinned, room)
            batch.planes.append(planes)
            batch.medians.append(medians)
            if len(batch.planes) == batch.room:
                yield filling.pop((found, pinned))
    yield from filling.values()


def _fitting(piece: Piece, tile: int, limit: int) -> Iterator[tuple[Piece, Footprint]]:
    planes, medians = piece
    found = footprint(planes.shape, planes.strides)
    most_tiles = min(medians.size * limit // found.nbytes, MOST_TILES)
    if most_tiles >= medians.size:
        yield piece, found
    else:  # that assumed tiles of average size, so a part may need cutting again
        for part in cut(planes, medians, tile, most_tiles):
            yield from _fitting(part, tile, limit)
