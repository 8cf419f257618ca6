"""What stops a simulation."""

from functools import cache
from pathlib import Path
from typing import Any

from tilelab.errors import TilelabError


class SimulationError(TilelabError, ValueError):
    """A request that can't be simulated as it stands."""


class NotSimulatedError(TilelabError):
    """The code uses a part of CuPy that the simulated runtime leaves out."""

    def __str__(self) -> str:
        return f"{self.args[0]} needs a GPU: the simulated runtime doesn't have it."


class UnavailableError(TilelabError):
    """This machine can't run the emulator."""


class KernelError(TilelabError):
    """A kernel didn't compile, or the emulator found a fault in it."""


class DeadlockError(TilelabError):
    """Every thread is waiting, and nothing is left that could wake one."""


class CUDARuntimeError(RuntimeError):
    """As in CuPy: a call of CUDA's runtime API failed."""


class CUDADriverError(RuntimeError):
    """As in CuPy: a call of CUDA's driver API failed."""


class OutOfMemoryError(MemoryError):
    """As in CuPy: a pool has reached its limit."""


@cache
def real_names() -> dict[str, set[str]]:
    """The public names in the real modules and classes, which tell a gap from a typing mistake."""
    rows = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").split("\n\n")
    return {owner: set(names) for owner, *names in map(str.split, rows)}


def missing(owner: str, name: str) -> Exception:
    """The error for asking `owner`, such as "cupy.cuda", for a name that it doesn't have here."""
    if name in real_names().get(owner, ()):
        return NotSimulatedError(f"`{owner}.{name}`")
    return AttributeError(f"'{owner}' has no attribute '{name}'")


class PartOfCuPy:
    """A class that passes for CuPy's of the same name, and says so when it lacks an attribute."""

    def __init_subclass__(cls, module: str = "") -> None:
        if module:
            cls.__module__ = module

    def __getattr__(self, name: str) -> Any:
        raise missing(f"{type(self).__module__}.{type(self).__name__}", name)
