"""Lesson 6: a stream for each worker, order between streams, and measured overlap."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np

from tilelab.exercises.arithmetic import OVERLAP
from tilelab.exercises.exercise import Exercise
from tilelab.exercises.host import HostJudge
from tilelab.exercises.probing import (
    Gate,
    expect_medians,
    opening_gates,
    quick_stages,
    varied_images,
)
from tilelab.exercises.verdict import Mistake
from tilelab.exercises.yours import cub_stages
from tilelab.steps.catalog import Prepare, Process
from tilelab.steps.workers import Workers

WORKERS = 3
GRACE_S = 0.15  # for work that wrongly isn't waiting to show itself; a right answer never needs it


def _pinned(images: list[np.ndarray]) -> list[np.ndarray]:
    from tilelab.steps.s5_pinned import pin

    return [pin(image) for image in images]


def _probe_streams(answer: Any) -> str:
    import cupy as cp

    stages, images = quick_stages(), varied_images()
    process = answer(_pinned(images), stages, WORKERS)
    used: dict[str, dict[int, Any]] = defaultdict(dict)  # keeps streams alive, and so distinct

    def note_stream(stage: str, arrays: list[Any]) -> None:
        stream = cp.cuda.get_current_stream()
        used[threading.current_thread().name][stream.ptr] = stream

    stages.watch = note_stream
    with closing(Workers(WORKERS)) as workers:
        for _ in range(3):
            results = workers.map(lambda index: _kept(process(index)), len(images))
    cp.cuda.runtime.deviceSynchronize()
    _expect_a_stream_each([set(streams) for streams in used.values()])
    first, second, *_ = (stream for name in sorted(used) for stream in used[name].values())
    _expect_independence(process, first, second)
    expect_medians(results, images, "the medians were read before they had arrived.")
    return (
        f"{WORKERS} workers kept to {WORKERS} streams. Each waited for its own results, and "
        "went on while another stream, or the default one, was held up."
    )


def _kept(result: Any) -> Any:
    return result.copy() if isinstance(result, np.ndarray) else result


def _expect_a_stream_each(used: list[set[int]]) -> None:
    streams = set().union(*used)
    if not streams or 0 in streams:
        cause = "no stream was made current. `with stream:` does that, for this thread."
        raise Mistake("The kernels didn't run on a stream of the worker's own.", cause)
    if len(streams) < sum(map(len, used)):
        cause = "workers share a stream, so they queue. Image i goes to worker `i % workers`."
        raise Mistake("Different workers took turns on the same stream.", cause)
    if len(streams) > WORKERS:
        cause = "a stream for each image. A pool keeps its blocks by stream, so reuse streams."
        raise Mistake(f"{WORKERS} workers used {len(streams)} streams.", cause)


def _expect_independence(process: Process, stream: Any, other: Any) -> None:
    """`stream` is the one on which `process(0)` works, and `other` is another worker's."""
    import cupy as cp

    if not _waits_for(stream, process, Gate(GRACE_S)):
        cause = "no wait. The download is only queued, so synchronize the stream before returning."
        raise Mistake("`process` returned while its kernels had yet to run.", cause)
    if _waits_for(other, process, Gate()):
        cause = "a wait for the whole device. Wait for this worker's stream alone."
        raise Mistake("While one worker's stream was held up, another worker stood still.", cause)
    if _waits_for(cp.cuda.Stream.null, process, Gate()):
        cause = "a plain `Stream()` takes turns with the default stream. Pass `non_blocking=True`."
        raise Mistake("While the default stream was held up, a worker stood still.", cause)


def _waits_for(stream: Any, process: Process, gate: Gate) -> bool:
    with stream:
        gate.place()
    process(0)
    waited = gate.passed
    gate.open()
    stream.synchronize()
    return waited


def _streamed_step(answer: Any) -> Prepare:
    return lambda images, tile, workers: answer(_pinned(images), cub_stages(tile), workers)


class _Conveyor:
    """Real uploads and kernels for `answer` to schedule, with a gate before each of one kind."""

    def __init__(self, answer: Any, held: str) -> None:
        import cupy as cp

        self.images, self.stages, self.held = _pinned(varied_images()[:4]), quick_stages(), held
        self.streams = {kind: cp.cuda.Stream(non_blocking=True) for kind in ("upload", "compute")}
        self.on_gpu = [cp.zeros(image.shape, np.uint8) for image in self.images]
        self.gates = [Gate() for _ in self.images]
        self.ends: dict[tuple[str, int], Any] = {}
        with self.streams["compute"]:  # fills the pool, so that nothing is allocated later
            self.medians = [self._medians(each) for each in self.on_gpu * 2][: len(self.images)]
        cp.cuda.runtime.deviceSynchronize()
        answer(len(self.images), self.upload, self.compute, *self.streams.values())
        self._expect_a_free_host()
        if missing := set(product(self.streams, range(len(self.images)))) - set(self.ends):
            raise Mistake("It never called `{}({})`.".format(*min(missing)))

    def _medians(self, planes: Any) -> Any:
        return self.stages.median(self.stages.gray(planes))

    def _expect_a_free_host(self) -> None:
        if self.gates[0].passed:
            cause = "`synchronize` stops the host. `stream.wait_event` makes only a stream wait."
            raise Mistake("The host stood waiting for the GPU.", cause)

    def _queue(self, kind: str, index: int, work: Callable[[], None]) -> None:
        import cupy as cp

        self._expect_a_free_host()
        stream = cp.cuda.get_current_stream()
        if stream.ptr != self.streams[kind].ptr:
            name = "copies" if kind == "upload" else "kernels"
            message = f"`{kind}({index})` was not queued on the stream `{name}`."
            raise Mistake(message, f"it uses the current stream, so call it in `with {name}:`.")
        if kind == self.held:
            self.gates[index].place()
        work()
        self.ends[kind, index] = stream.record()

    def upload(self, index: int) -> None:
        self._queue("upload", index, lambda: self.on_gpu[index].set(self.images[index]))

    def compute(self, index: int) -> None:
        def work() -> None:
            self.medians[index] = self._medians(self.on_gpu[index])

        self._queue("compute", index, work)


@opening_gates()
def _probe_events(answer: Any) -> str:
    line = _Conveyor(answer, held="upload")
    for index, gate in enumerate(line.gates):
        computed = line.ends["compute", index]
        time.sleep(GRACE_S)
        if computed.done and not gate.passed:
            cause = "no event between them. Record one after the upload; make `kernels` wait on it."
            raise Mistake(f"The kernels of image {index} ran before its upload.", cause)
        gate.open()
        if gate is not line.gates[-1] and not line.gates[index + 1].is_shut_until(computed):
            cause = "one event for all the uploads. Give each image its own."
            raise Mistake(f"The kernels of image {index} waited for a later upload.", cause)
    line.streams["compute"].synchronize()
    expect_medians([medians.get() for medians in line.medians], line.images)

    line = _Conveyor(answer, held="compute")
    if not line.gates[0].is_shut_until(line.streams["upload"].record()):
        cause = "`copies` waits for `kernels` as well, so nothing can overlap."
        raise Mistake("Uploads stood still while the first image's kernels were held up.", cause)
    return "Kernels waited for their own upload and no other. Uploads, and the host, never waited."


EXERCISES = [
    Exercise("6.1", "A stream for each worker", HostJudge(_probe_streams), _streamed_step),
    Exercise("6.2", "One thread, two streams", HostJudge(_probe_events)),
    OVERLAP,
]
