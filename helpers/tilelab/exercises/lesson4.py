"""Lesson 4: using a pool, building one, and what one can save."""

import random
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from numbers import Integral
from typing import Any

import numpy as np

from tilelab.exercises.exercise import Exercise
from tilelab.exercises.host import HostJudge
from tilelab.exercises.probing import expect_medians, kind_of, quick_stages, varied_images
from tilelab.exercises.question import Arguments, QuestionJudge, samples
from tilelab.exercises.verdict import Mistake
from tilelab.exercises.yours import cub_stages
from tilelab.images import make_image
from tilelab.measure.spans import Timeline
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


Spans = list[tuple[str, str, float]]


def _saving(spans: Spans, keep: str | None = "each", names: str = "allocate free") -> float:
    """The share of the time in `names`, less the first allocation of "each" thread, or "one"."""
    firsts = {
        thread if keep == "each" else "": ms
        for thread, name, ms in reversed(spans)
        if keep and name == "allocate"
    }
    spent = sum(ms for _, name, ms in spans if name in names.split())
    return (spent - sum(firsts.values())) / sum(ms for *_, ms in spans)


def _saving_cases() -> list[Arguments]:
    def image(thread: str, *times: float) -> Spans:
        names = ("allocate", "median", "free")
        return [(thread, name, ms) for name, ms in zip(names, times, strict=True)]

    cases = [
        image("a", 3, 5, 2),
        image("a", 4, 5, 1) + image("a", 2, 5, 3),
        image("a", 4, 5, 1) + image("b", 2, 5, 3),
        [("a", "median", 5.0)],
    ]
    draw = random.Random(4)
    for count in range(3, 11):
        images = [image(draw.choice("abc"), *draw.sample(range(1, 50), 3)) for _ in range(count)]
        cases.append([span for each in images for span in each])
    return [(spans,) for spans in cases]


def _apply_saving(saving: Callable[..., float], timeline: Timeline) -> str:
    spans = [(span.lane, span.name, span.ms) for span in timeline.spans if not span.on_gpu]
    return (
        f"By your function, a new pool can save step 3's threads at most {saving(spans):.0%} of "
        f"their time in one run, and {saving(spans * 20):.0%} over twenty such runs."
    )


SAVING_MISTAKES: dict[str, Callable[..., float]] = {
    "every allocation is counted as saved, but a new pool is empty: each thread's first one "
    "still goes to cudaMalloc.": lambda spans: _saving(spans, keep=None),
    "only one first allocation is kept. The threads work at the same time, so each needs "
    "blocks of its own.": lambda spans: _saving(spans, keep="one"),
    'the "free" spans are left out. A pool saves cudaFree as well.': (
        lambda spans: _saving(spans, names="allocate")
    ),
    "that is a percentage. Return a fraction, from 0 to 1.": lambda spans: 100 * _saving(spans),
}

EXERCISES = [
    Exercise("4.1", "Allocate from a pool", HostJudge(_probe_pooling), _pooled_step),
    Exercise("4.2", "Build a pool", HostJudge(_probe_own_pool)),
    Exercise(
        "4.3",
        "How much can a pool save?",
        QuestionJudge(
            _saving, _saving_cases, SAVING_MISTAKES, lambda: samples().timeline(3), _apply_saving
        ),
    ),
]
