"""Judging a Python answer: a probe exercises it in a child process, and watches what it does."""

import io
import linecache
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle

from tilelab import gpu
from tilelab.debug.child import run_python, start_clock
from tilelab.exercises.exercise import code_of
from tilelab.exercises.verdict import COMPARE, Mistake, Status, Verdict
from tilelab.measure.machine import this_machine

GPU_LIMIT_S = 30.0  # includes compiling the stages, on a slow machine
CPU_LIMIT_S = 5.0
PRINTED_LIMIT = 1500  # characters

Probe = Callable[[Any], str]


@dataclass(frozen=True)
class HostJudge:
    """`probe(answer)` says what it saw of a right answer, or raises a Mistake.

    It runs in the child, after `instrument`, so it may patch libraries and wreck the context.
    """

    probe: Probe
    needs_gpu: bool = True
    instrument: Callable[[], None] | None = None

    def __call__(self, answer: Any) -> Verdict:
        if not callable(answer):
            return Verdict(Status.WRONG, "Give the function itself, without calling it.")
        if self.needs_gpu and (reason := gpu.why_no_gpu()):
            message = f"This check watches what your code does on a GPU, and {reason}."
            return Verdict(Status.NEEDS_GPU, f"{message} {COMPARE}")
        if sys.platform == "win32":
            return Verdict(Status.UNCHECKED, "On Windows, run the course inside WSL.")
        try:
            packed = cloudpickle.dumps(answer), cloudpickle.dumps(self)
        except (TypeError, ValueError, pickle.PicklingError) as error:
            message = f"Your answer can't be sent to the process that checks it ({error})."
            cause = "it uses a pool, stream or lock made outside it. Make that inside the function."
            return Verdict(Status.WRONG, message, cause)
        verdict, line = _in_a_child(*packed, GPU_LIMIT_S if self.needs_gpu else CPU_LIMIT_S)
        if line:
            cell = code_of(answer)[0].co_filename  # which cloudpickle keeps from the child
            quoted = f"line {line}: {linecache.getline(cell, line).strip()}"
            verdict = replace(verdict, log=f"{quoted}\n{verdict.log}".strip())
        return replace(verdict, ran_on=this_machine().gpu if self.needs_gpu else "")


Report = tuple[Verdict, int | None]  # with the learner's line, on an error


def _in_a_child(answer: bytes, judge: bytes, limit_s: float) -> Report:
    result = run_python(_probe, answer, judge, timeout=limit_s, wait_for_clock=True)
    if result.status == "ok":
        return result.value
    if result.status == "timed out":
        message = f"It was still running after {limit_s:g} s, and was stopped."
        return Verdict(Status.WRONG, message, "a loop or a wait that never ends."), None
    if result.status == "crashed":
        message = f"It brought down the process that ran it: {result.error}."
        return Verdict(Status.WRONG, message), None
    return Verdict(Status.UNCHECKED, f"The check could not be set up. {result.error}"), None


class _Printed(io.StringIO):
    """Keeps only the start, since a loop may print for ever."""

    def write(self, text: str) -> int:
        super().write(text[: max(0, PRINTED_LIMIT - self.tell())])
        return len(text)


def _probe(packed_answer: bytes, packed_judge: bytes) -> Report:
    judge = pickle.loads(packed_judge)
    if judge.instrument:
        judge.instrument()
    if judge.needs_gpu:
        import cupy

        cupy.cuda.runtime.deviceSynchronize()  # starts CUDA, which is not the learner's time
    answer = pickle.loads(packed_answer)
    line = None
    start_clock()
    with redirect_stdout(_Printed()) as printed:
        try:
            verdict = Verdict(Status.CORRECT, judge.probe(answer))
        except Mistake as mistake:
            verdict = mistake.verdict
        except (Exception, SystemExit) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [number for frame, number in frames if frame.f_code in code_of(answer)]
            line = lines[-1] if lines else None
            message = f"Running it raised {type(error).__name__}: {error}"
            verdict = Verdict(Status.WRONG, message, " ".join(getattr(error, "__notes__", [])))
    if text := printed.getvalue().strip():
        verdict = replace(verdict, log=f"It printed:\n{text}")
    return verdict, line
