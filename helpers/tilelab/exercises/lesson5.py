"""Lesson 5: pinning an image, pinning only a little, and when it pays."""

from typing import Any

import numpy as np

from tilelab.exercises.arithmetic import BREAK_EVEN
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.host import HostJudge
from tilelab.exercises.probing import Gate, is_pinned, kind_of, varied_images
from tilelab.exercises.verdict import Mistake
from tilelab.exercises.yours import cub_stages
from tilelab.images import make_image
from tilelab.steps.catalog import Prepare, Process


def _probe_pin(answer: Any) -> str:
    images = varied_images()
    arrays = [*images, images[0].T, images[1][:, ::2, 3:], images[2][0] / 2]
    originals = [array.copy() for array in arrays]
    results = [answer(array) for array in arrays]
    for array, result in zip(originals, results, strict=True):
        _expect_pinned_copy(result, array)
    return f"The driver knows all {len(arrays)} copies as pinned, and each equals its original."


def _expect_pinned_copy(result: Any, array: np.ndarray) -> None:
    if not isinstance(result, np.ndarray):
        raise Mistake(f"It returned {kind_of(result)}. Pinned memory is a NumPy array on the host.")
    if not is_pinned(result):
        cause = (
            "an ordinary array. `pinned = array` only rebinds the name, and `.copy()` or "
            "`.astype()` of a pinned array is pageable again."
        )
        raise Mistake("The CUDA driver says that the result is not pinned.", cause)
    if (result.dtype, result.shape) != (array.dtype, array.shape):
        message = f"For {array.dtype} {array.shape} it returned {result.dtype} {result.shape}."
        raise Mistake(message, "the buffer needs the array's own shape and dtype.")
    if not np.array_equal(result, array):
        cause = "the pixels were never copied into it, or the same buffer serves every call."
        raise Mistake("The result is pinned, but doesn't hold the array's values.", cause)
    if not result.flags.c_contiguous:
        cause = "`empty_like_pinned` keeps the view's layout. Allocate by shape and dtype."
        message = "A transposed view came back not C-contiguous: `set` would make a pageable copy."
        raise Mistake(message, cause)


def _pinned_step(pin: Any) -> Prepare:
    def prepare(images: list[np.ndarray], tile: int, workers: int) -> Process:
        import cupy as cp

        stages, pool = cub_stages(tile), cp.cuda.MemoryPool()
        pinned = [pin(image) for image in images]
        results = [pin(np.zeros(stages.medians_shape(image), np.uint8)) for image in images]

        def process(index: int) -> np.ndarray:
            with cp.cuda.using_allocator(pool.malloc):
                return stages.whole(pinned[index], results[index])

        return process

    return prepare


def _probe_staging(answer: Any) -> str:
    shapes = [(400, 300), (301, 457), (9, 14)]  # whole buffers, a part left over, less than one
    pieces = sum(_stage(answer, make_image("random", *shape).ravel()) for shape in shapes)
    return f"{len(shapes)} images arrived intact, in {pieces} copies from one small pinned buffer."


def _stage(answer: Any, data: np.ndarray) -> int:
    """Have `answer` upload `data`, with every copy made to wait, as on a busy GPU."""
    import cupy as cp
    import cupyx

    stream = cp.cuda.Stream(non_blocking=True)
    buffer = cupyx.zeros_pinned(120_000, np.uint8)
    device, as_sent = cp.asarray(~data), ~data
    gates = [Gate(0.05) for _ in range(-(-data.size // buffer.size) + 1)]
    cp.cuda.runtime.deviceSynchronize()
    offsets: list[int] = []

    def send(piece: np.ndarray, offset: int) -> None:
        if not (piece.size == 0 or np.shares_memory(piece, buffer)):
            kind = "another pinned array" if is_pinned(piece) else "pageable memory"
            cause = "copy each piece into the buffer, `buffer[:n] = ...`, and send `buffer[:n]`."
            raise Mistake(f"It sent {kind}, not the buffer.", cause)
        if offset + piece.size > data.size:
            message = f"It sent {piece.size:,} bytes to offset {offset:,} of {data.size:,}."
            raise Mistake(message, "the last piece is shorter than the buffer.")
        as_sent[offset : offset + piece.size] = piece
        with stream:
            gates[len(offsets) % len(gates)].place()
            device[offset : offset + piece.size].set(piece)
        offsets.append(offset)

    answer(data.copy(), buffer, send, stream)
    finished = stream.done
    stream.synchronize()
    if missing := np.count_nonzero(as_sent != data):
        cause = "a piece is skipped or misplaced. Is the last, shorter one sent?"
        raise Mistake(f"{missing:,} of {data.size:,} bytes were never sent to their place.", cause)
    if spoiled := np.count_nonzero(device.get() != data):
        cause = "the buffer was refilled while its last copy was still queued. Wait for the stream."
        raise Mistake(f"The right bytes were sent, but {spoiled:,} arrived wrong.", cause)
    if not finished:
        cause = "no wait after the last piece, so the caller might overwrite the buffer."
        raise Mistake("It returned while a copy was still under way.", cause)
    return len(offsets)


EXERCISES = [
    Exercise("5.1", "Pin an image", HostJudge(_probe_pin), _pinned_step),
    Exercise("5.2", "A big image through a small buffer", HostJudge(_probe_staging)),
    BREAK_EVEN,
]
