"""Finding compute-sanitizer, a C++ compiler and the libcu++ headers."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata, util
from pathlib import Path

from tilelab.gpu import driver_cuda_version
from tilelab.kernels import cccl_include

SANITIZER_WHEELS = {12: "nvidia-cuda-sanitizer-api-cu12", 13: "nvidia-cuda-sanitizer-api"}
HOW_TO_GET_SANITIZER = (
    "It comes with the CUDA toolkit. Or run `pip install nvidia-cuda-sanitizer-api` (CUDA 13), "
    "`pip install nvidia-cuda-sanitizer-api-cu12` (CUDA 12) or "
    "`conda install -c conda-forge cuda-sanitizer-api`."
)
HOW_TO_GET_COMPILER = (
    "Run `xcode-select --install` on macOS, `sudo apt install g++` on Ubuntu, Debian and WSL, or "
    "`conda install -c conda-forge cxx-compiler`."
)
HOW_TO_GET_HEADERS = (
    "Run `pip install nvidia-cuda-cccl` on Linux, or set CCCL_INCLUDE to the folder of a copy of "
    "NVIDIA's CCCL that holds cuda/std/mdspan."
)
TOOLKITS = (Path("/usr/local/cuda"), Path("/opt/cuda"))


def find_sanitizer() -> Path | None:
    """compute-sanitizer: on PATH, in this conda environment, in a toolkit or in a wheel."""
    return next((path for path in _sanitizers() if _make_runnable(path)), None)


def _sanitizers() -> Iterator[Path]:
    if on_path := shutil.which("compute-sanitizer"):
        yield Path(on_path)
    homes = [os.environ.get(name) for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")]
    for home in (sys.prefix, *filter(None, homes), *TOOLKITS):
        yield Path(home, "bin", "compute-sanitizer")
        yield Path(home, "compute-sanitizer", "compute-sanitizer")
    driver, _ = driver_cuda_version() or (13, 0)
    for major in sorted(SANITIZER_WHEELS, key=lambda major: major != min(driver, 13)):
        try:
            files = metadata.files(SANITIZER_WHEELS[major]) or []
        except metadata.PackageNotFoundError:
            continue
        yield from (Path(str(f.locate())) for f in files if f.match("bin/compute-sanitizer"))


def _make_runnable(path: Path) -> bool:
    """The CUDA 12 wheel installs the program without its run bit."""
    try:
        if path.is_file() and not os.access(path, os.X_OK):
            path.chmod(path.stat().st_mode | 0o111)
    except OSError:
        return False
    return path.is_file() and os.access(path, os.X_OK)


def sanitizer_command(sanitizer: Path, tool: str) -> list[str]:
    """The words to put before a program to run it under one of the sanitizer's tools."""
    command = [str(sanitizer), "--tool", tool, "--target-processes", "application-only"]
    libraries = sanitizer.parents[1] / "lib"
    if (libraries / "libsanitizer-collection.so").exists():  # the CUDA 12 wheel's layout
        command += ["--injection-path", str(libraries)]
    return command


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
