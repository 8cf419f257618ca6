"""Finding compute-sanitizer, a C++ compiler and the libcu++ headers."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata, util
from pathlib import Path
from tempfile import TemporaryDirectory

from tilelab.gpu import driver_cuda_version
from tilelab.kernels import cccl_include

CUDA12_WHEEL, CUDA13_WHEEL = "nvidia-cuda-sanitizer-api-cu12", "nvidia-cuda-sanitizer-api"
HOW_TO_GET_SANITIZER = (
    f"It comes with the CUDA toolkit. Or run `pip install {CUDA13_WHEEL}` (with a CUDA 12 driver, "
    f"add `{CUDA12_WHEEL}`), or `conda install -c conda-forge cuda-sanitizer-api`."
)
HOW_TO_GET_COMPILER = (
    "Run `xcode-select --install` on macOS, `sudo apt install g++` on Ubuntu, Debian and WSL, or "
    "`conda install -c conda-forge cxx-compiler`."
)
HOW_TO_GET_HEADERS = (
    "Run `pip install nvidia-cuda-cccl` on Linux, or set CCCL_INCLUDE to the folder of a copy of "
    "NVIDIA's CCCL that holds cuda/std/mdspan."
)
TOOLKITS = ("/usr/local/cuda", "/opt/cuda")


def find_sanitizer() -> Path | None:
    """compute-sanitizer: on PATH, in this conda environment, in a toolkit or in a wheel."""
    return next((path for path in _sanitizers() if shutil.which(path)), None)


def _sanitizers() -> Iterator[Path]:
    if on_path := shutil.which("compute-sanitizer"):
        yield Path(on_path)
    homes = [os.environ.get(name) for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")]
    for home in filter(None, [sys.prefix, *homes, *TOOLKITS]):
        yield Path(home, "bin", "compute-sanitizer")
        yield Path(home, "compute-sanitizer", "compute-sanitizer")
    driver, _ = driver_cuda_version() or (13, 0)
    if driver >= 13:
        yield from _in_wheel(CUDA13_WHEEL, "bin/compute-sanitizer")
    if completed := _completed_cuda12_wheel():
        yield Path(completed.name, "compute-sanitizer")


def _in_wheel(package: str, pattern: str) -> list[Path]:
    try:
        files = metadata.files(package) or []
    except metadata.PackageNotFoundError:
        return []
    return [Path(str(file.locate())) for file in files if file.match(pattern)]


@cache
def _completed_cuda12_wheel() -> TemporaryDirectory[str] | None:
    """A folder in which the CUDA 12 wheel's sanitizer works.

    That wheel lacks the run bit, and the helper programs through which the sanitizer starts its
    target. The CUDA 13 wheel has those, and they don't touch the GPU.
    """
    program = _in_wheel(CUDA12_WHEEL, "bin/compute-sanitizer")
    helpers = _in_wheel(CUDA13_WHEEL, "compute-sanitizer/TreeLauncher*")
    if not (program and helpers):
        return None
    folder = TemporaryDirectory(prefix="tilelab-")
    for path in (*program, *helpers):  # copies, since the program looks beside its real self
        Path(shutil.copy(path, folder.name)).chmod(0o755)
    for path in _in_wheel(CUDA12_WHEEL, "lib/*.so"):
        Path(folder.name, path.name).symlink_to(path)
    return folder


def sanitizer_command(sanitizer: Path, tool: str) -> list[str]:
    """The words to put before a program to run it under one of the sanitizer's tools."""
    return [str(sanitizer), "--tool", tool, "--target-processes", "application-only"]


def find_compiler() -> Path | None:
    """A working g++ or clang++. The environment variable CXX chooses one."""
    names = filter(None, (os.environ.get("CXX"), "g++", "clang++", "c++"))
    folders = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.prefix, "bin"))])
    found = (shutil.which(name, path=folders) for name in names)
    return next((Path(path) for path in found if path and compiler_version(Path(path))), None)


def compiler_version(compiler: Path) -> str | None:
    """The compiler's name for itself, or None if it does not run, like macOS's placeholder."""
    try:
        return _version(compiler)
    except (OSError, IndexError, subprocess.SubprocessError):
        return None


@cache
def _version(compiler: Path) -> str:
    done = subprocess.run(
        [compiler, "--version"], capture_output=True, text=True, timeout=30, check=True
    )
    return done.stdout.splitlines()[0]


def find_libcudacxx() -> Path | None:
    """The folder that holds cuda/std/mdspan: from CCCL_INCLUDE, a wheel, CuPy or conda."""
    folders = [os.environ.get("CCCL_INCLUDE"), cccl_include()]
    if (cupy := util.find_spec("cupy")) and cupy.origin:
        folders.append(Path(cupy.origin).parent / "_core/include/cupy/_cccl/libcudacxx")
    folders += [Path(sys.prefix, "include"), Path(sys.prefix, "include", "cccl")]
    return next((Path(f) for f in folders if f and Path(f, "cuda/std/mdspan").is_file()), None)
