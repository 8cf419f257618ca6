"""Judges that hold only data, the inputs and right results, and so can go to students."""

import reprlib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilelab.exercises.budget import Budget
from tilelab.exercises.cases import Case
from tilelab.exercises.host import HostJudge
from tilelab.exercises.kernel import KernelJudge
from tilelab.exercises.tolerance import Tolerance
from tilelab.exercises.verdict import Mistake, Verdict


@dataclass(frozen=True)
class Launches:
    """Judges the kernel `name` on `cases`. If `tiled`, each is of an image and a tile width."""

    name: str
    cases: Sequence[Case]
    budget: Budget | None
    tiled: bool

    def __call__(self, answer: Any) -> Verdict:
        return KernelJudge(
            self.name,
            lambda tile: [case for case in self.cases if case.tile == tile],
            tiles=tuple(dict.fromkeys(case.tile for case in self.cases)),
            unit="values",
            budget=self.budget,
            tiled=self.tiled,
        )(answer)


@dataclass(frozen=True)
class Call:
    arguments: tuple[Any, ...]
    expected: Any
    tolerance: Tolerance


@dataclass(frozen=True)
class Calls:
    """Judges a Python function. One that `uses_cupy` runs on the GPU or the simulated runtime."""

    cases: Sequence[Call]
    uses_cupy: bool

    def __call__(self, answer: Any) -> Verdict:
        return HostJudge(self._test, needs_gpu=self.uses_cupy, may_race=self.uses_cupy)(answer)

    def _test(self, answer: Any) -> str:
        for case in self.cases:
            given = ", ".join(map(_shown, case.arguments))
            call = f"`{getattr(answer, '__name__', 'answer')}({given})`"
            try:
                result = answer(*deepcopy(case.arguments))
            except Exception as error:
                error.add_note(f"The call was {call}.")
                raise
            if difference := _difference(result, case.expected, case.tolerance, ""):
                raise Mistake(f"{call} {difference}")
        return f"Right in all {len(self.cases)} cases."


def _difference(result: Any, expected: Any, tolerance: Tolerance, place: str) -> str:
    """The first thing wrong with `result`, to follow the call in a sentence, or ""."""
    if hasattr(result, "get") and hasattr(result, "shape"):  # CuPy's array
        result = result.get()
    at = place and f" at `{place}`"
    wrong = f"gave {_shown(result)}{at}. It should be {_shown(expected)}"
    if isinstance(expected, dict):
        if not isinstance(result, dict) or result.keys() != expected.keys():
            return f"{wrong}."
        keys = list(expected)
    elif isinstance(expected, list | tuple):
        is_sequence = isinstance(result, list | tuple) or getattr(result, "ndim", 0) > 0
        if not is_sequence or len(result) != len(expected):
            return f"{wrong}."
        keys = list(range(len(expected)))
    elif isinstance(expected, np.ndarray | np.generic | int | float | complex):
        numbers = _as_numbers(result)
        if numbers is None or numbers.shape != np.shape(expected):
            return f"{wrong}."
        if not (far := np.argwhere(tolerance.exceeded(numbers, expected))).shape[0]:
            return ""
        if not numbers.ndim:
            return wrong + (f", within {tolerance}." if tolerance else ".")
        first, index = tuple(far[0]), str(far[0].tolist())
        one = _difference(numbers[first], np.asarray(expected)[first], tolerance, place + index)
        return f"{one} {len(far):,} of {numbers.size:,} values are wrong."
    else:
        return "" if type(result) is type(expected) and result == expected else f"{wrong}."
    parts = (_difference(result[k], expected[k], tolerance, f"{place}[{k!r}]") for k in keys)
    return next(filter(None, parts), "")


def _as_numbers(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "biufc" or isinstance(value, int) else None


def _shown(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size > 12:
        return f"<{value.dtype} array of shape {value.shape}>"
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    short = reprlib.Repr()
    short.maxlist = short.maxtuple = 12
    return f"{value:.9g}" if isinstance(value, float) else short.repr(value)
