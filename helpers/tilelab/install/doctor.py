"""What this machine has of the things that the course uses, and how to get the rest."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import numpy as np

from tilelab import __version__, gpu
from tilelab.debug import tools
from tilelab.fast.api import tile_medians
from tilelab.install import cuda_wheels
from tilelab.install.cuda_wheels import installed_version
from tilelab.kernels import build
from tilelab.measure.machine import busy_warning

PIP = f"{shlex.quote(sys.executable)} -m pip"
OLDEST_CUPY = 14
USE_COLAB = "Colab lends one for free. `tilelab colab --out DIR` writes notebooks to upload there."


@dataclass(frozen=True)
class Finding:
    """Where something is "missing" the course goes on without it; a "problem" needs curing."""

    name: str
    status: Literal["ok", "missing", "warning", "problem"]
    detail: str
    cure: str = ""


def _install(extra: str, only: str = "") -> str:
    wanted = [str(each) for each in cuda_wheels.requirements(extra) if only in each.name]
    if wanted:
        return f"{PIP} install {shlex.join(wanted)}"
    if sys.platform != "linux":
        return "It exists for Linux and WSL only. The course runs without it."
    return f'In the checkout: {PIP} install -e "{f".[{extra}]" if extra else "."}"'


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].strip()


def _version_of(program: str | Path) -> str:
    """A tool's path, with the version that it reports."""
    try:
        done = subprocess.run([program, "--version"], capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return str(program)
    version = re.search(r"\d+\.\d+\.\d+", done.stdout)
    return f"{version[0]} ({program})" if version else str(program)


def check_driver(driver: tuple[int, int] | None) -> Finding:
    update = "Install NVIDIA's driver, 525 or later; under WSL, install it in Windows."
    if driver is None:
        cure = {
            "darwin": "There is none for macOS. For a live GPU, use Colab.",
            "win32": "Run the course inside WSL (wsl --install), with NVIDIA's Windows driver.",
        }.get(sys.platform, f"{update} In a container, start it with --gpus all.")
        return Finding("Driver", "missing", "no NVIDIA driver", cure)
    detail = f"supports CUDA {driver[0]}.{driver[1]}"
    if driver[0] < 12:
        return Finding("Driver", "problem", f"{detail}, but CuPy needs 12", update)
    return Finding("Driver", "ok", detail)


def check_gpu(found: tuple[str, tuple[int, int]] | None, has_driver: bool) -> Finding:
    if found:
        name, (major, minor) = found
        if (major, minor) < (7, 5):
            detail = f"{name} (sm_{major}{minor}) is older than the course's oldest target, sm_75"
            cure = (
                "If a kernel does not compile, use Colab, or set CUDA_VISIBLE_DEVICES= to replay."
            )
            return Finding("GPU", "warning", detail, cure)
        return Finding("GPU", "ok", f"{name} (sm_{major}{minor})")
    if not has_driver:
        return Finding("GPU", "missing", "none", USE_COLAB)
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        detail = f"none among CUDA_VISIBLE_DEVICES={visible!r}"
        return Finding("GPU", "missing", detail, "unset CUDA_VISIBLE_DEVICES")
    cure = "See what nvidia-smi says. Reboot after a driver update; on a cluster, request a GPU."
    return Finding("GPU", "missing", "the driver sees none", cure)


def check_cupy(cuda: int, has_gpu: bool) -> Finding:
    """`cuda` is the CUDA version that suits this machine."""
    packages, install = cuda_wheels.installed_cupys(), _install(f"cuda{cuda}")
    if not packages and find_spec("cupy") is None:
        if has_gpu:
            return Finding("CuPy", "problem", "not installed, so the GPU goes unused", install)
        return Finding("CuPy", "missing", "without a GPU, it only compile-checks kernels", install)
    reinstall = f"{PIP} uninstall -y {' '.join(packages)} && {install}" if packages else install
    if len(packages) > 1:
        detail = f"{' and '.join(packages)} are both installed, and overwrite each other's files"
        return Finding("CuPy", "problem", detail, reinstall)
    try:
        import cupy

        detail = " ".join([*packages, cupy.__version__])
    except Exception as error:  # a half-removed CuPy fails in all sorts of ways
        return Finding("CuPy", "problem", f"installed but broken: {_last_line(error)}", reinstall)
    if int(cupy.__version__.split(".")[0]) < OLDEST_CUPY:
        return Finding("CuPy", "problem", f"{detail} is older than {OLDEST_CUPY}", reinstall)
    if has_gpu and (packages == ["cupy-cuda13x"] and cuda < 13):
        return Finding("CuPy", "problem", f"{detail} is too new for this driver or GPU", reinstall)
    return Finding("CuPy", "ok", detail)


def check_nvrtc(cuda: int, has_gpu: bool) -> Finding:
    try:
        from cupy.cuda import nvrtc

        major, minor = nvrtc.getVersion()
        code = build.with_header(build.source("median_cub.cu"), "median_cub.cu", {"TILE": 8})
        build.compile_cubin(code, build.ARCHITECTURES[0])
    except Exception as error:
        status: Literal["problem", "missing"] = "problem" if has_gpu else "missing"
        return Finding("NVRTC", status, _last_line(error), _install(f"cuda{cuda}", "nvidia"))
    return Finding("NVRTC", "ok", f"{major}.{minor}, and it compiled the CUB kernel")


def check_kernel_runs() -> Finding:
    image = np.random.default_rng(0).integers(0, 256, (70, 100, 3), np.uint8)
    cure = "See what nvidia-smi says: another program may hold the GPU or all of its memory."
    try:
        medians = tile_medians(image, backend="gpu")
    except Exception as error:
        return Finding("Trial run", "problem", _last_line(error), cure)
    if not np.array_equal(medians, tile_medians(image, backend="cpu")):
        return Finding("Trial run", "problem", "the GPU's medians are wrong", "Update the driver.")
    return Finding("Trial run", "ok", "a kernel ran on the GPU, and its result is exact")


def check_busy() -> Finding:
    if warning := busy_warning():
        return Finding("GPU load", "warning", warning, "nvidia-smi lists the programs that use it.")
    return Finding("GPU load", "ok", "no sign of another program")


def check_cccl() -> Finding:
    if folder := build.cccl_include():
        return Finding("CCCL headers", "ok", str(folder))
    cure = f"{PIP} install {shlex.join(cuda_wheels.headers_beside())}"
    return Finding("CCCL headers", "missing", "lesson 1's mdspan kernels need new ones", cure)


def check_compiler() -> Finding:
    if compiler := tools.find_compiler():
        return Finding("C++ compiler", "ok", _version_of(compiler))
    detail = "it runs kernels on the CPU where there is no GPU"
    return Finding("C++ compiler", "missing", detail, tools.HOW_TO_GET_COMPILER)


def check_sanitizer(cuda: int) -> Finding:
    if sanitizer := tools.find_sanitizer():
        return Finding("compute-sanitizer", "ok", _version_of(sanitizer))
    cure = _install(f"cuda{cuda}", "sanitizer")
    return Finding("compute-sanitizer", "missing", "lesson 1 uses it on a GPU", cure)


def check_profiler(program: str, product: str) -> Finding:
    homes = filter(None, [os.environ.get("CUDA_HOME"), *tools.TOOLKITS])
    folders = [*os.get_exec_path(), *(str(Path(home, "bin")) for home in homes)]
    if found := shutil.which(program, path=os.pathsep.join(folders)):
        return Finding(program, "ok", _version_of(found))
    cure = f"Install {product} from NVIDIA, or put the CUDA toolkit's bin folder on PATH."
    return Finding(program, "missing", f"{product} is optional: no cell needs it", cure)


def check_package(package: str, purpose: str, extra: str) -> Finding:
    if version := installed_version(package):
        return Finding(package, "ok", version)
    return Finding(package, "missing", purpose, _install(extra, "" if extra else package))


def examine() -> Iterator[Finding]:
    """Each finding as it is made. What rests on something broken is not tried."""
    python = sys.version.split()[0]
    yield Finding("tilelab", "ok", f"{__version__} on Python {python} ({sys.executable})")
    driver, found = gpu.driver_cuda_version(), cuda_wheels.first_gpu()
    yield check_gpu(found, has_driver=driver is not None)
    yield check_driver(driver)

    cuda = cuda_wheels.suitable_cuda()
    yield (cupy := check_cupy(cuda, has_gpu=bool(found)))
    if cupy.status == "ok":
        cuda = next((n for n in (12, 13) if installed_version(f"cupy-cuda{n}x")), cuda)
        yield (nvrtc := check_nvrtc(cuda, has_gpu=bool(found)))
        if found and nvrtc.status == "ok":
            if gpu.has_gpu():
                yield check_busy()
            yield check_kernel_runs()
    else:
        yield Finding("NVRTC", "missing", "reached through CuPy", "CuPy's cure installs it too.")

    yield check_cccl()
    yield check_compiler()
    yield check_sanitizer(cuda)
    yield check_profiler("ncu", "Nsight Compute")
    yield check_profiler("nsys", "Nsight Systems")
    yield check_package("nvtx", "lesson 2 names ranges with it on a GPU", "")
    yield check_package("jupyterlab", "it opens the notebooks (extra: lab)", "lab")
    yield check_package("pillow-heif", "it reads HEIC photos (extra: heic)", "heic")
    compute = f"compute{cuda}"
    yield check_package("cuda-cccl", f"one cell of lesson 3 uses it (extra: {compute})", compute)
