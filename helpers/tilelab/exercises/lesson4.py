"""Lesson 4: using a pool, building one, and what one can save."""

from collections import Counter
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np

from tilelab.exercises.arithmetic import POOL_SAVING
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.host import HostJudge
from tilelab.exercises.probing import expect_medians, kind_of, quick_stages, varied_images
from tilelab.exercises.verdict import Mistake
from tilelab.exercises.yours import cub_stages
from tilelab.images import make_image
from tilelab.steps.catalog import Prepare
from tilelab.steps.workers import Workers


def _probe_pooling(answer: Any) -> str:
    import cupy as cp

    counts: Counter[str] = Counter()

    class CountCudaMallocs(cp.cuda.MemoryHook):
        def alloc_preprocess(self, **details: int) -> None:
            counts["cudaMalloc"] += 1

    def watch(stage: str, arrays: list[Any]) -> None:
        pooled = cp.cuda.memory.PooledMemory, cp.cuda.memory.MemoryAsync
        counts["unpooled"] += sum(not isinstance(each.data.mem, pooled) for each in arrays)

    def as_in_step_3(index: int) -> np.ndarray:
        with cp.cuda.using_allocator(None), CountCudaMallocs():
            return process(index)

    stages, images = quick_stages(), varied_images()
    stages.watch = watch
    allocator = cp.cuda.get_allocator()
    process = answer(images, stages)
    with closing(Workers(1)) as worker:
        for _ in range(3):
            first_rounds = counts["cudaMalloc"]
            results = worker.map(as_in_step_3, len(images))
    if cp.cuda.get_allocator() != allocator:
        cause = "`set_allocator`, which is for the whole process. Use `using_allocator`."
        raise Mistake("It changed the allocator for everyone else too.", cause)
    if counts["unpooled"]:
        cause = (
            "no pool is in use there. The allocator belongs to a thread, so enter "
            "`using_allocator(pool.malloc)` inside `process`, around the kernels too."
        )
        raise Mistake("On the worker thread, arrays still come straight from cudaMalloc.", cause)
    if late := counts["cudaMalloc"] - first_rounds:
        message = f"On its third round of the same images it still made {late} cudaMalloc calls."
        cause = (
            "nothing is reused. A pool must outlive the images, keep its free blocks, and get "
            "each image's arrays back when `process` returns."
        )
        raise Mistake(message, cause)
    expect_medians(results, images)
    return (
        f"Every array came from a pool: {first_rounds} cudaMalloc calls while it filled, and "
        "none in the last round of images."
    )


def _pooled_step(answer: Any) -> Prepare:
    return lambda images, tile, workers: answer(images, cub_stages(tile))


class _Audit:
    """Stands between CuPy and the learner's pool, and stops at the first block that is unsafe."""

    def __init__(self, make_pool: Any) -> None:
        self.blocks: dict[int, int] = {}  # address to size, from cudaMalloc
        self.in_use: set[int] = set()
        self.returned: list[int] = []
        self.pool = make_pool(self.cuda_malloc)

    def cuda_malloc(self, size: int) -> int:
        from cupy.cuda import runtime

        address = runtime.malloc(size)
        self.blocks[address] = size
        return address

    def malloc(self, size: int, device: int) -> int:
        while self.returned:
            self.in_use.remove(self.returned[-1])
            self.pool.free(self.returned.pop())
        address = self.pool.malloc(size)
        asked = f"`malloc({size})` returned"
        if not isinstance(address, Integral) or address not in self.blocks:
            raise Mistake(f"{asked} {kind_of(address)} that is no address from `cuda_malloc`.")
        address = int(address)
        if address in self.in_use:
            cause = "a block stays on the free list after it is handed out."
            raise Mistake(f"{asked} a block that another array is still using.", cause)
        if self.blocks[address] < size:
            cause = "sizes are rounded down, or blocks are filed under the wrong size."
            raise Mistake(f"{asked} a block of only {self.blocks[address]} bytes.", cause)
        if self.blocks[address] > _rounded(size):
            message = f"{asked} a block of {self.blocks[address]} bytes, which wastes memory."
            raise Mistake(message, f"the next power of two is {_rounded(size)}.")
        self.in_use.add(address)
        return address

    def free(self, address: int, device: int) -> None:
        self.returned.append(address)  # CuPy calls this from a destructor, which hides errors


def _rounded(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _probe_own_pool(answer: Any) -> str:
    import cupy as cp

    stages, audit = quick_stages(), _Audit(answer)
    sizes = [(33 + n, 65 + 3 * n) for n in range(12)] + [(70 + n, 130 - n) for n in range(11)]
    images = [make_image("random", *size, seed=1) for size in [*sizes, (32, 128)]]
    allocator = cp.cuda.PythonFunctionAllocator(audit.malloc, audit.free)
    with cp.cuda.using_allocator(allocator.malloc):
        results = [stages.whole(image) for image in images]
    needed: Counter[int] = Counter()  # the most blocks of each size that are in use at once
    for image, result in zip(images, results, strict=True):
        needed |= Counter(map(_rounded, [image[0].size] * 4 + [result.size]))
    made = f"{len(audit.blocks)} cudaMalloc calls for {5 * len(images)} arrays"
    if len(audit.blocks) > needed.total():
        exact = any(size != _rounded(size) for size in audit.blocks.values())
        cause = (
            "sizes aren't rounded up, and no two of these images are the same size."
            if exact
            else "freed blocks are not used again."
        )
        raise Mistake(f"It made {made}, where {needed.total()} would do.", cause)
    expect_medians(results, images)
    return f"CuPy ran {len(images)} images of different sizes on your pool: {made}."


EXERCISES = [
    Exercise("4.1", "Allocate from a pool", HostJudge(_probe_pooling), _pooled_step),
    Exercise("4.2", "Build a pool", HostJudge(_probe_own_pool)),
    POOL_SAVING,
]
