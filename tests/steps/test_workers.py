import os
import signal
import threading
import time

import pytest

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
