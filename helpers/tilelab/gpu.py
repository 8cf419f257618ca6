"""Whether there is a GPU to use, and if not, why not."""

import ctypes
import sys
from functools import cache

from tilelab.errors import NoGpuError


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the NVIDIA driver supports, or None without a driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    version = ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) != 0:
        return None
    return version.value // 1000, version.value % 1000 // 10


@cache
def why_no_gpu() -> str | None:
    """What stops CuPy from using a GPU here, or None when nothing does."""
    if sys.platform == "win32":
        return "on Windows, tilelab reaches the GPU through WSL"
    if driver_cuda_version() is None:
        return "this machine has no NVIDIA driver"
    try:
        import cupy
    except ImportError as error:
        return "CuPy is not installed" if error.name == "cupy" else "CuPy is installed but broken"
    try:
        count = cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        return f"CUDA reports {error}"
    return None if count else "CUDA sees no GPU"


def has_gpu() -> bool:
    return why_no_gpu() is None


def require_gpu(purpose: str) -> None:
    """Raise unless there is a GPU; `purpose` is what needs it, such as "Timing a step"."""
    if reason := why_no_gpu():
        raise NoGpuError(f"{purpose} needs a GPU, but {reason}. `tilelab doctor` gives the cure.")
