"""Streaming host images through the GPU, in buffers whose size does not depend on theirs.

    batches -> Stager (threads copy into pinned memory) -> Lanes (upload, kernel, download)

The calling thread makes every CUDA call. The other threads only copy or make gray, outside the GIL.
"""

import threading
from itertools import cycle

import numpy as np

from tilelab.fast import cpu
from tilelab.fast.batches import batches
from tilelab.fast.footprint import footprint
from tilelab.fast.lane import Lane
from tilelab.fast.staging import WORTH_THREADS, Stager
from tilelab.reference import grid_shape

LANES = 4  # so that the next uploads are queued while this thread collects a result
LONG_RUN = 1 << 15  # bytes; shorter runs of pinned memory are quicker to pack than to send singly
_HOST_MEMORY = 1  # cudaMemoryTypeHost


class Pipeline:
    """Calls from several threads take turns, as they would have to on the bus."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stager: Stager | None = None
        self._lanes: dict[int, list[Lane]] = {}  # for each GPU

    def medians(self, images: list[np.ndarray], tile: int) -> list[np.ndarray]:
        """The tile medians of (1 or 3, H, W) images."""
        results = [np.empty(grid_shape(i.shape[1], i.shape[2], tile), np.uint8) for i in images]
        with self._lock:
            try:
                self._stream(images, results, tile)
            except BaseException:
                self._release()  # work may be in flight, so the next call must not share with it
                raise
        return results

    def release(self) -> None:
        with self._lock:
            self._release()

    def _stream(self, images: list[np.ndarray], results: list[np.ndarray], tile: int) -> None:
        import cupy

        stager = self._stager = self._stager or Stager()
        lanes = self._lanes.setdefault(cupy.cuda.runtime.getDevice(), [])
        while len(lanes) < LANES:
            lanes.append(Lane())

        def finish(lane: Lane) -> None:
            if (buffer := lane.finish()) is not None:
                stager.recycle(buffer)

        pinned = [can_send_directly(image) for image in images]
        pageable = cpu.pixels_in(
            [each for each, skip in zip(images, pinned, strict=True) if not skip]
        )
        to_gray = cpu.choice.for_staging(pageable).to_gray
        work = zip(images, results, pinned, strict=True)
        todo = batches(
            work, tile, stager.share(pageable, pinned.count(False)), make_gray=bool(to_gray)
        )
        turns = cycle(lanes)
        for batch, staged in stager.stage(todo, to_gray, pageable > WORTH_THREADS):
            lane = next(turns)
            finish(lane)
            lane.start(batch, staged, tile)
        for _ in lanes:
            finish(next(turns))

    def _release(self) -> None:
        stager, self._stager = self._stager, None
        lanes, self._lanes = self._lanes, {}
        for each_gpu in lanes.values():
            for lane in each_gpu:
                lane.close()
        if stager:
            stager.close()


def can_send_directly(image: np.ndarray) -> bool:
    """Whether the image lies in pinned memory, in long runs."""
    import cupy

    if footprint(image.shape, image.strides).runs[-1] < LONG_RUN:
        return False
    return cupy.cuda.runtime.pointerGetAttributes(image.ctypes.data).type == _HOST_MEMORY


PIPELINE = Pipeline()
