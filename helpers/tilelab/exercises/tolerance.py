"""How far a result may be from the right one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Tolerance:
    """A value is right within `absolute + relative * abs(expected)`. NaN matches only NaN."""

    absolute: float = 0.0
    relative: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.absolute or self.relative)

    def __str__(self) -> str:
        parts = [f"{self.absolute:g}"] * bool(self.absolute)
        parts += [f"{self.relative:g} times the right value"] * bool(self.relative)
        return " plus ".join(parts) or "0"

    def exceeded(self, result: ArrayLike, expected: ArrayLike) -> np.ndarray:
        """Where `result` is too far from `expected`."""
        result, expected = np.asarray(result), np.asarray(expected)
        if self:
            return ~np.isclose(result, expected, self.relative, self.absolute, equal_nan=True)
        return (result != expected) & ((result == result) | (expected == expected))


EXACT = Tolerance()
