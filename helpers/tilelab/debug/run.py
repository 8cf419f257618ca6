"""`run_kernel`: choose a backend, run, and label the outcome."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

from tilelab.debug import emulator, on_gpu
from tilelab.debug.launch import Job, Launch, LaunchError
from tilelab.debug.outcome import Outcome
from tilelab.debug.scratch import DiskError
from tilelab.gpu import has_gpu

BACKENDS = ("auto", "gpu", "emulator")
SANITIZERS = (None, "memcheck", "racecheck", "synccheck")


def run_kernel(
    code: str,
    name: str,
    launches: Sequence[Launch] | Launch,
    *,
    file: str = "kernel.cu",
    defines: Mapping[str, int] | None = None,
    backend: str = "auto",
    sanitizer: str | None = None,
    assertions: bool = False,
    newest_cccl: bool = False,
    timeout: float = 30,
) -> Outcome:
    """Compile `code` and launch its kernel `name` in a child process, stopping at the first fault.

    Whatever the kernel does, this returns an `Outcome` and leaves the launches' arrays as they are.

    file: what reports call the source.
    backend: "auto" takes the GPU where there is one, and otherwise the CPU emulator.
    sanitizer: a tool of compute-sanitizer. The emulator always makes its own checks instead.
    assertions: turn on libcu++'s assertions, such as mdspan's bounds check.
    newest_cccl: build with the headers of the `nvidia-cuda-cccl` package, not CuPy's.
    timeout: seconds of CPU time for all the launches. Starting and compiling don't count.
    """
    if backend not in BACKENDS:
        raise LaunchError(f"There is no backend {backend!r}. Choose from {BACKENDS}.")
    if sanitizer not in SANITIZERS:
        raise LaunchError(f"There is no sanitizer {sanitizer!r}. Choose from {SANITIZERS}.")
    if not timeout > 0:
        raise LaunchError(f"timeout is {timeout!r}. Give a positive number of seconds.")
    if not re.fullmatch(r"[\w.+-]+", file):
        raise LaunchError(f"file is {file!r}. Give a plain name, such as 'kernel.cu'.")
    todo = (launches,) if isinstance(launches, Launch) else tuple(launches)
    job = Job(code, name, todo, file, defines or {}, sanitizer, assertions, newest_cccl, timeout)
    if backend == "auto":
        backend = "gpu" if has_gpu() else "emulator"
    if sys.platform == "win32":
        outcome = Outcome("unavailable", "On Windows, run kernels inside WSL.", label="not run")
    else:
        try:
            outcome = on_gpu.run(job) if backend == "gpu" else emulator.run(job)
        except DiskError as error:
            outcome = Outcome("unavailable", str(error), label="not run")
    return replace(outcome, backend=backend, file=file, code=code)


def compile_kernel(code: str, name: str, file: str, defines: Mapping[str, int]) -> Outcome | None:
    """What NVRTC makes of a kernel: "compile error" or "needs gpu".

    None where NVRTC is not installed, and "unavailable" where it is but could not be run.
    """
    return emulator.compile_only(Job(code, name, (), file, defines, None, False, False, timeout=0))
