"""Images on the host to medians on the host, against the bus and against step 6."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import numpy as np

from tilelab import reference, steps
from tilelab.bench.medians.report import Ceilings, Comparison
from tilelab.fast.api import release_buffers, tile_medians
from tilelab.fast.buffers import pinned_buffer
from tilelab.images import make_image
from tilelab.measure.timing import Timing, time_gpu

Arrays = list[np.ndarray]


def rows(ceilings: Ceilings, side: int) -> Iterator[Comparison]:
    yield from _large(ceilings, side)
    yield from _small(ceilings)


def _make(count: int, side: int) -> tuple[Arrays, Arrays]:
    with ThreadPoolExecutor(3) as threads:
        images = list(
            threads.map(lambda seed: make_image("random", side, side, seed), range(count))
        )
        return images, list(threads.map(reference.pipeline, images))


def _pin(image: np.ndarray) -> np.ndarray:
    pinned = pinned_buffer(image.nbytes).reshape(image.shape)
    pinned[...] = image
    return pinned


def _time(images: Arrays, expected: Arrays, backend: str = "gpu") -> Timing:
    def check(results: Arrays) -> None:
        for result, answer in zip(results, expected, strict=True):
            reference.check(result, answer)
            np.invert(result, result)  # NumPy hands this memory out again: leave no answer in it

    return time_gpu(lambda: tile_medians(images, 32, backend, layout="planar"), check, budget_s=0.8)


def _floor_ms(ceilings: Ceilings, images: Arrays) -> float:
    return sum(image.nbytes for image in images) / ceilings.upload_gbps / 1e6


def _large(ceilings: Ceilings, side: int) -> Iterator[Comparison]:
    section = f"From the host: three images of {side}x{side}"
    images, expected = _make(3, side)
    floor_ms = _floor_ms(ceilings, images)
    step_6 = steps.measure(6, images, expected=expected).timing
    times = {}
    for kind, inputs, most in ("pinned", list(map(_pin, images)), 1.06), ("pageable", images, 1.5):
        release_buffers()
        three = times[kind] = _time(inputs, expected)
        yield Comparison(
            section, kind, three, three.ms / floor_ms, "x", "the bus floor", ("at most", most)
        )

        free = cp.cuda.runtime.memGetInfo()[0]
        thirty = _time(inputs * 10, expected * 10)
        growth = (free - cp.cuda.runtime.memGetInfo()[0]) / 2**20
        work = f"{kind}, ten times the images"
        yield Comparison(
            section, work, thirty, thirty.ms / three.ms, "x", "the time", ("at most", 11)
        )
        yield Comparison(section, work, None, growth, "MiB", "more GPU memory", ("at most", 0))
    yield Comparison(
        section, "step 6", step_6, step_6.ms / times["pinned"].ms, "x", "pinned", ("over", 1)
    )
    cpu = _time(images, expected, "cpu")
    yield Comparison(
        section, "the CPU backend", cpu, cpu.ms / times["pageable"].ms, "x", "pageable"
    )


def _small(ceilings: Ceilings) -> Iterator[Comparison]:
    section = "From the host: 64 images of 256x256"
    images, expected = _make(64, 256)
    floor_ms = _floor_ms(ceilings, images)
    times = {
        "pinned": _time(list(map(_pin, images)), expected),
        "pageable": _time(images, expected),
    }
    for kind, timing in times.items():
        yield Comparison(section, kind, timing, timing.ms / floor_ms, "x", "the bus floor")
    # Here step 6's threads only fight over the GIL, so it also gets a chance with one.
    for work, workers in ("step 6", 3), ("step 6 on one thread", 1):
        step = steps.measure(6, images, workers=workers, expected=expected)
        for kind, ours in times.items():
            # Step 6 pins its images outside the timer, so pageable input starts with a handicap.
            target = ("at least", 3) if workers == 3 or kind == "pinned" else None
            yield Comparison(section, work, step.timing, step.ms / ours.ms, "x", kind, target)
