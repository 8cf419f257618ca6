"""`tilelab doctor`, and the choice of CuPy's wheel."""

import os
import re
import sys

import pytest

from ship.environments import CHECKOUT, run
from tilelab.cli import main
from tilelab.install import cuda_wheels, doctor

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="CuPy's wheels are for Linux")


def test_it_names_everything_and_cures_whatever_is_not_there():
    findings = list(doctor.examine())
    assert {finding.name for finding in findings} >= {
        *("GPU", "Driver", "CuPy", "NVRTC", "CCCL headers", "C++ compiler"),
        *("compute-sanitizer", "ncu", "nsys", "pillow-heif", "cuda-cccl"),
    }
    for finding in findings:
        assert bool(finding.cure) == (finding.status != "ok"), finding


@pytest.mark.no_gpu
def test_no_gpu_is_no_problem(capsys):
    assert main(["doctor"]) == 0
    assert "Ready without a GPU" in capsys.readouterr().out


@pytest.mark.nvrtc
def test_nvrtc_is_tried_on_a_real_kernel():
    assert doctor.check_nvrtc(12, has_gpu=False).status == "ok"


@pytest.mark.gpu
def test_on_a_gpu_it_agrees_with_cupy_and_runs_a_kernel(capsys):
    import cupy

    name, (major, minor) = cuda_wheels.first_gpu()
    assert name == cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    assert f"{major}{minor}" == cupy.cuda.Device(0).compute_capability
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"ok +Trial run", printed)
    assert "GPU load" in printed and "will measure on this GPU" in printed


def test_a_busy_gpu_is_a_warning(monkeypatch):
    monkeypatch.setattr(doctor, "busy_warning", lambda: "90% busy")
    finding = doctor.check_busy()
    assert (finding.status, finding.detail) == ("warning", "90% busy")


def test_an_old_driver_an_old_gpu_and_a_hidden_one(monkeypatch):
    assert doctor.check_driver((11, 8)).status == "problem"
    assert doctor.check_driver((12, 0)).status == "ok"
    assert doctor.check_gpu(("V100", (7, 0)), has_driver=True).status == "warning"
    assert doctor.check_gpu(("T4", (7, 5)), has_driver=True).status == "ok"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert doctor.check_gpu(None, has_driver=True).cure == "unset CUDA_VISIBLE_DEVICES"


def test_a_profiler_is_found_on_the_path(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert "Install Profiler" in doctor.check_profiler("some-profiler", "Profiler").cure
    (tmp_path / "some-profiler").write_text("#!/bin/sh\necho 'Version 2025.3.1.0'")
    (tmp_path / "some-profiler").chmod(0o755)
    assert doctor.check_profiler("some-profiler", "Profiler").detail.startswith("2025.3.1 (")


@pytest.mark.parametrize(
    ("driver", "capability", "installed", "cuda"),
    [
        (None, None, [], 12),
        (None, None, ["cupy-cuda13x"], 13),
        ((12, 4), (7, 5), ["cupy-cuda13x"], 12),
        ((13, 0), (7, 5), ["cupy-cuda12x"], 13),
        ((13, 0), (7, 0), [], 12),
        ((14, 0), (12, 0), [], 13),
    ],
)
def test_the_wheel_suits_driver_and_gpu(driver, capability, installed, cuda):
    assert cuda_wheels.choose(driver, capability, installed) == cuda


@linux_only
@pytest.mark.slow
def test_two_cupys_are_diagnosed_and_cured(colab_cpu):
    def tilelab(*arguments):
        return run(colab_cpu.python, "-m", *arguments, check=False, CUDA_VISIBLE_DEVICES="")

    colab_cpu.install("--editable", CHECKOUT)
    colab_cpu.install("--no-compile", "cupy-cuda12x==14.0.1", "cupy-cuda13x")
    sick = tilelab("tilelab", "doctor")
    assert sick.returncode == 1
    assert "cupy-cuda12x and cupy-cuda13x are both installed" in sick.stdout

    assert tilelab("tilelab.install.cuda_wheels", "13").returncode == 0
    assert [name for name in colab_cpu.versions() if "cupy" in name] == ["cupy-cuda13x"]
    cured = tilelab("tilelab", "doctor")
    assert cured.returncode == 0
    assert re.search(r"ok +NVRTC +13\.", cured.stdout)
    assert tilelab("tilelab.install.cuda_wheels").stdout == ""
