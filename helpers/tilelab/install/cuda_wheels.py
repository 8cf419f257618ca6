"""Keeping exactly one CuPy in an environment: the one that suits the machine's driver.

`python -m tilelab.install.cuda_wheels [12|13]` installs it, and does nothing once it is there.
"""

import argparse
import ctypes
import subprocess
import sys
from collections.abc import Collection, Iterable
from importlib import metadata

from packaging.requirements import Requirement

from tilelab import gpu
from tilelab.kernels import build

CUPY_PACKAGES = ("cupy-cuda11x", "cupy-cuda12x", "cupy-cuda13x", "cupy")
OLDEST_FOR_CUDA_13 = (7, 5)
_CAPABILITY_ATTRIBUTES = (75, 76)  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def installed_cupys() -> list[str]:
    return [package for package in CUPY_PACKAGES if installed_version(package)]


def first_gpu() -> tuple[str, tuple[int, int]] | None:
    """The name and compute capability of GPU 0, asked of the driver so that no CuPy is needed."""
    if gpu.driver_cuda_version() is None:
        return None
    driver = ctypes.CDLL("libcuda.so.1")
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return None
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device)
    for value, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    return name.value.decode(), (major.value, minor.value)


def choose(
    driver: tuple[int, int] | None, capability: tuple[int, int] | None, installed: Collection[str]
) -> int:
    """12 or 13. Without a GPU, whatever is there stays: it may serve a cluster's other nodes."""
    if driver is None or capability is None:
        return 13 if set(installed) == {"cupy-cuda13x"} else 12
    return 13 if driver[0] >= 13 and capability >= OLDEST_FOR_CUDA_13 else 12


def suitable_cuda() -> int:
    found = first_gpu()
    return choose(gpu.driver_cuda_version(), found[1] if found else None, installed_cupys())


def requirements(extra: str = "") -> list[Requirement]:
    """What tilelab's `extra` adds on this platform, or without one, what tilelab itself needs."""

    def applies(requirement: Requirement, extra: str) -> bool:
        return requirement.marker is None or requirement.marker.evaluate({"extra": extra})

    declared = metadata.requires("tilelab") if installed_version("tilelab") else None
    found = [
        each
        for each in map(Requirement, declared or [])
        if applies(each, extra) and not (extra and applies(each, ""))
    ]
    for each in found:
        each.marker = None
    return found


def unmet(wanted: Iterable[Requirement]) -> list[Requirement]:
    return [
        each
        for each in wanted
        if not (version := installed_version(each.name))
        or not each.specifier.contains(version, prereleases=True)
    ]


def headers_beside() -> list[str]:
    """Arguments for `pip install` that put the newest CCCL headers where only tilelab looks.

    Their wheel is labelled for Linux, but holds nothing but headers, so it serves macOS as well.
    """
    anywhere = ["--no-deps", "--upgrade", "--platform", "manylinux2014_x86_64"]
    return [*anywhere, "--target", str(build.FOLDER / "_cccl"), "nvidia-cuda-cccl"]


def _pip(*arguments: str) -> None:
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments]
    if subprocess.run(command).returncode:
        raise SystemExit(f"tilelab: pip could not {' '.join(arguments)}. Its reason is above.")


def install(cuda: int) -> None:
    """Install the extra for CUDA `cuda`, after removing any other CuPy and its libraries."""
    cupys = installed_cupys()
    if set(cupys) - {f"cupy-cuda{cuda}x"}:
        # The wheels share their files, so removing one ruins the other: all of them must go.
        others = [each.name for each in requirements(f"cuda{12 if cuda == 13 else 13}")]
        _pip("uninstall", "--yes", *sorted({*cupys, *filter(installed_version, others)}))
    if missing := unmet(requirements(f"cuda{cuda}")):
        _pip("install", *map(str, missing))
    if not build.cccl_include():
        _pip("install", *headers_beside())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("CUDA", nargs="?", type=int, choices=(12, 13))
    install(parser.parse_args().CUDA or suitable_cuda())
