"""What to run: a kernel's source, and the launches to make with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from tilelab.errors import TilelabError
from tilelab.kernels import with_header

MAX_THREADS = 1024
MAX_SHARED_BYTES = 48 * 1024
MAX_GRID = (2**31 - 1, 65535, 65535)
MAX_BLOCK = (1024, 1024, 64)


class LaunchError(TilelabError, ValueError):
    """A request that no GPU would accept."""


@dataclass(frozen=True, eq=False)
class Launch:
    """One launch, as for `cupy.RawKernel`, but `args` holds NumPy arrays and NumPy scalars."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: tuple[np.ndarray | np.generic, ...]
    shared_bytes: int = 0

    def __post_init__(self) -> None:
        _check_shape("grid", self.grid, MAX_GRID)
        _check_shape("block", self.block, MAX_BLOCK)
        if prod(self.block) > MAX_THREADS:
            raise LaunchError(
                f"A block of {self.block} has {prod(self.block):,} threads, and CUDA allows "
                f"{MAX_THREADS:,}. Use smaller blocks, and more of them."
            )
        if not 0 <= self.shared_bytes <= MAX_SHARED_BYTES:
            raise LaunchError(
                f"shared_bytes is {self.shared_bytes:,}. Ask for 0 to {MAX_SHARED_BYTES:,}."
            )
        if not isinstance(self.args, tuple | list):
            raise LaunchError("args must be a tuple. With one argument, write (array,).")
        for number, arg in enumerate(self.args, 1):
            if not isinstance(arg, np.ndarray | np.generic) or arg.dtype.kind not in "biufc":
                raise LaunchError(
                    f"Argument {number} ({type(arg).__name__}) has no C type. Pass a NumPy array "
                    "of numbers, or a scalar with a size, such as np.int32(5) for an int."
                )

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(arg for arg in self.args if isinstance(arg, np.ndarray))


def _check_shape(what: str, shape: tuple[int, ...], limits: tuple[int, ...]) -> None:
    if not (
        isinstance(shape, tuple | list)
        and 1 <= len(shape) <= 3
        and all(isinstance(size, int | np.integer) for size in shape)
        and all(1 <= size <= limit for size, limit in zip(shape, limits, strict=False))
    ):
        raise LaunchError(
            f"{what} is {shape!r}. Give a tuple of one to three whole numbers, each at least 1 "
            f"and at most {limits}."
        )


@dataclass(frozen=True, eq=False)
class Job:
    """Everything that `run_kernel` was asked for, in a form that can go to a child process."""

    code: str
    name: str
    launches: tuple[Launch, ...]
    file: str
    defines: Mapping[str, int]
    sanitizer: str | None
    assertions: bool
    newest_cccl: bool
    timeout: float

    @property
    def source(self) -> str:
        return with_header(self.code, self.file, self.defines)

    @property
    def options(self) -> tuple[str, ...]:
        return ("-DCCCL_ENABLE_ASSERTIONS",) if self.assertions else ()
