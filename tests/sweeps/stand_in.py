"""Made-up measurements, to test a sweep's decisions, files and drawing without a GPU.

Nothing here stands for the GPU path: test_on_gpu.py runs the real probe.
"""

import time

from tilelab.bench.sweeps.estimate import Room
from tilelab.bench.sweeps.runner import Bench
from tilelab.measure.machine import Machine
from tilelab.measure.spans import Span, Timeline
from tilelab.steps.points import Measurement

GIB = 1 << 30
COLAB = Room.of(free_host=11 * GIB, free_gpu=14 * GIB, sms=40, threads_per_sm=1024)
MS_PER_MEGABYTE = {1: 30, 2: 30, 3: 0.4, 4: 0.2, 5: 0.1, 6: 0.08}


class StandIn:
    """Answers for a probe, and keeps a list of what it was asked."""

    def __init__(self, gpu="Made-up GPU", room=COLAB, slowness=1.0, pause_s=0.0):
        self.gpu, self.offered, self.slowness, self.pause_s = gpu, room, slowness, pause_s
        self.calls = []
        self.failures = {}  # the number of a measurement, counting from 1, and what it raises

    def asked(self, what):
        return [point for name, point in self.calls if name == what]

    def machine(self):
        self.calls.append(("machine", None))
        return Machine(self.gpu, "2026-01-01")

    def room(self):
        self.calls.append(("room", None))
        return self.offered

    def ms(self, point):
        return self.slowness * (0.25 + MS_PER_MEGABYTE[point.step] * point.workload.nbytes / 1e6)

    def measure(self, point, estimate_ms):
        self.calls.append(("measure", point))
        if failure := self.failures.pop(len(self.asked("measure")), None):
            raise failure
        time.sleep(self.pause_s)
        ms, setup_ms = self.ms(point), point.workload.nbytes / 1e6 * (point.step >= 5)
        return Measurement(ms, 0.99 * ms, 1.01 * ms, 1.02 * ms, setup_ms, runs=5)

    def trace(self, point):
        self.calls.append(("trace", point))
        spans = (
            Span("allocate", "worker 0", False, 0.0, 0.25),
            Span("upload", "default stream", True, 0.25, 1.0),
            Span("median", "default stream", True, 1.0, 2.5),
        )
        return Timeline(spans, Machine(self.gpu, "2026-01-01"), f"Step {point.step}")

    def release(self):
        self.calls.append(("release", None))


def swept(points, traced=(), **machine):
    return Bench(StandIn(**machine)).run(points, traced)
