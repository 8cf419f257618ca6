"""The seed of the judges' random cases: 0 for a learner's check, and another for marking."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_VARIABLE = "TILELAB_CASE_SEED"  # in the environment, because judges run in child processes


def seeded(own: int) -> int:
    """The seed for one set of cases, which in a learner's check is its `own`."""
    return own + 1000 * int(os.environ.get(_VARIABLE, 0))


def fresh(seed: int) -> int:
    """A positive number for any whole `seed`, so that no seed gives the cases of a check."""
    return 1 + int(seed) % 2**63


@contextmanager
def fresh_cases(seed: int) -> Iterator[None]:
    """Within this block, the course's judges draw their cases from `seed`."""
    os.environ[_VARIABLE] = str(fresh(seed))
    try:
        yield
    finally:
        del os.environ[_VARIABLE]
