"""Judging a function of measured data: first on made-up cases, then on a real measurement."""

import math
import reprlib
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from numbers import Real
from types import ModuleType
from typing import Any

from tilelab.errors import TilelabError
from tilelab.exercises.host import HostJudge
from tilelab.exercises.verdict import Mistake, Verdict
from tilelab.gpu import has_gpu

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class QuestionJudge:
    """Compares an answer with `truth` on `cases`, simplest first.

    `mistakes` maps a likely cause to the function that makes that mistake. A right answer is
    then given `measure()`, and `apply(answer, measurement)` puts the result into words.
    """

    truth: Callable[..., float | None]
    cases: Callable[[], Sequence[Arguments]]
    mistakes: Mapping[str, Callable[..., float | None]]
    measure: Callable[[], Any]
    apply: Callable[[Any, Any], str]

    def __call__(self, answer: Any) -> Verdict:
        verdict = HostJudge(self._compare, needs_gpu=False)(answer)
        if not verdict.passed:
            return verdict
        try:
            measurement = self.measure()
        except TilelabError as error:
            return replace(verdict, notes=(f"There is no measurement to try it on. {error}",))
        applied = HostJudge(partial(self._apply, measurement), needs_gpu=False)(answer)
        if not applied.passed:
            return replace(applied, message=f"On measured data: {applied.message}")
        return replace(verdict, notes=(applied.message, _origin(measurement)))

    def _apply(self, measurement: Any, answer: Any) -> str:
        def checked(*arguments: Any) -> Any:
            result = answer(*deepcopy(arguments))
            if not _same(result, self.truth(*arguments)):
                raise Mistake(self._difference(answer, arguments, result))
            return result

        return self.apply(checked, measurement)

    def _compare(self, answer: Any) -> str:
        cases = self.cases()
        results = []
        for arguments in cases:
            try:
                results.append(answer(*deepcopy(arguments)))
            except Exception as error:
                error.add_note(f"a case it doesn't handle: `{_call(answer, arguments)}`.")
                raise
        for arguments, result in zip(cases, results, strict=True):
            if not _same(result, self.truth(*arguments)):
                raise Mistake(self._difference(answer, arguments, result), self._cause(results))
        return f"Right in all {len(cases)} cases."

    def _difference(self, answer: Any, arguments: Arguments, result: Any) -> str:
        expected = self.truth(*arguments)
        return f"`{_call(answer, arguments)}` gave {_shown(result)}, not {_shown(expected)}."

    def _cause(self, results: Sequence[Any]) -> str:
        if all(result is None for result in results):
            return "a missing `return`."
        for cause, mistake in self.mistakes.items():
            if all(map(_same, results, (mistake(*arguments) for arguments in self.cases()))):
                return cause
        return ""


def samples() -> ModuleType:
    """`course.samples`, imported late: it brings in plotting, which no child process needs."""
    return import_module("tilelab.replay.measurements")


def _same(result: Any, expected: float | None) -> bool:
    if result is None or expected is None:
        return result is expected
    return isinstance(result, Real) and math.isclose(result, expected, rel_tol=1e-6, abs_tol=1e-9)


def _shown(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else reprlib.repr(value)


def _call(answer: Any, arguments: Arguments) -> str:
    return f"{getattr(answer, '__name__', 'answer')}({', '.join(map(reprlib.repr, arguments))})"


def _origin(measurement: Any) -> str:
    machine = measurement.machine
    if has_gpu():
        return f"Measured just now on {machine.gpu}."
    return f"From a recording: {machine.gpu}, {machine.date}."
