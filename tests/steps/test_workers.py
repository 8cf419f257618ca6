import ctypes
import os
import signal
import threading
import time

import pytest

from tilelab.images import make_image
from tilelab.ladder import harness
from tilelab.steps import Step
from tilelab.steps.workers import Workers


@pytest.fixture
def workers():
    workers = Workers(3)
    yield workers
    workers.close()


def test_an_item_always_goes_to_the_same_worker(workers):
    def name(_):
        return threading.current_thread().name

    names = workers.map(name, 7)
    assert len(set(names)) == 3
    assert names == (names[:3] * 3)[:7] == workers.map(name, 7)


def test_workers_run_at_once(workers):
    everyone = threading.Barrier(3, timeout=10)
    assert sorted(workers.map(lambda _: everyone.wait(), 3)) == [0, 1, 2]


def test_no_work_outlives_an_early_interrupt():
    def interrupt(index):
        busy.append(index)
        if index == 0:
            os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.02)
        busy.remove(index)

    for _ in range(20):
        busy, workers = [], Workers(3)
        with pytest.raises(KeyboardInterrupt):
            workers.map(interrupt, 3)
        workers.close()
        assert busy == []


def test_an_error_arrives_and_the_workers_can_go_on(workers):
    with pytest.raises(ZeroDivisionError):
        workers.map(lambda index: 1 / (index - 4), 100)
    assert workers.map(str, 2) == ["0", "1"]


def scheduling():
    flags = ctypes.c_uint()
    assert ctypes.CDLL("libcuda.so.1").cuCtxGetFlags(ctypes.byref(flags)) == 0
    return {0: "auto", 1: "spin", 2: "yield", 4: "block"}[flags.value & 7]


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("flags", "during", "after"), [(0, "yield", "auto"), (4, "block", "block")]
)
def test_a_steps_threads_yield_as_they_wait_unless_the_program_chose(flags, during, after):
    import cupy as cp

    def process(index):
        cp.zeros(1).get()
        raise LookupError(scheduling())

    cp.zeros(1).get()
    ctypes.CDLL("libcuda.so.1").cuCtxSetFlags(flags)
    try:
        with pytest.raises(LookupError, match=during):
            harness.run(
                Step(None, "mine", "Mine", lambda *_: process), [make_image("random", 8, 8)]
            )
        assert scheduling() == after
    finally:
        ctypes.CDLL("libcuda.so.1").cuCtxSetFlags(0)
