"""Steps that fail partway."""

import os
import signal
import threading
from dataclasses import replace


def failing(step, fail):
    """`step`, calling `fail` once its second image is done."""

    def prepare(images, tile, workers):
        process = step.prepare(images, tile, workers)
        return lambda index: (process(index), index == 1 and fail())[0]

    return replace(step, prepare=prepare)


def explode():
    raise ZeroDivisionError


def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait(0.2)
