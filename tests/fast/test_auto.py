"""Which backend "auto" takes."""

import subprocess
import sys
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from fast.cases import answer, noise, use_on_cpu
from tilelab import reference, tile_medians
from tilelab.fast import auto, cpu


def test_one_photograph_in_a_script_does_not_start_cuda():
    code = """
import sys, numpy, tilelab
assert (tilelab.tile_medians(numpy.full((3000, 4000, 3), 9, "uint8")) == 9).all()
assert not {"cupy", "numba"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.gpu
def test_cuda_is_started_once_the_cpu_has_taken_as_long(monkeypatch):
    monkeypatch.setattr(auto, "sys", SimpleNamespace(modules={}))
    monkeypatch.setattr(auto, "CUDA_START_S", 1e-9)
    choice, large = auto.Auto(), [noise(3, 2000, 2000)]
    assert not choice.takes_the_gpu(large, 32)
    assert choice.takes_the_gpu(large * 500, 32)
    choice.medians([noise(3, 8, 8)], 8)
    assert choice.takes_the_gpu(large, 32)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("method", "side", "count", "on_cpu"),
    [
        ("numpy", 32, 1, True),
        ("numpy", 256, 1, False),
        ("numpy", 32, 100, False),
        ("compiled", 256, 1, True),
        ("compiled", 256, 3, False),
        ("compiled", 1024, 1, False),
    ],
)
def test_only_small_work_stays_on_the_cpu(method, side, count, on_cpu, monkeypatch):
    use_on_cpu(method, monkeypatch)
    image = noise(side, side, 3)
    with patch.object(cpu, "batch_on_cpu", wraps=cpu.batch_on_cpu) as on_host:
        reference.check(tile_medians([image] * count)[-1], answer(image, 32))
    assert on_host.called == on_cpu


@pytest.mark.gpu
@pytest.mark.parametrize(
    "but", [None, "few cores", "numpy", "small tiles", "a small image", "a step", "pinned"]
)
def test_many_cores_keep_large_pageable_images(but, monkeypatch):
    from tilelab.steps.s5_pinned import pin

    use_on_cpu("numpy" if but == "numpy" else "compiled", monkeypatch)
    monkeypatch.setattr(cpu, "usable_cores", lambda: 2 if but == "few cores" else 16)
    image = noise(3000, 6000, 3)
    other = {"a small image": image[:900], "a step": image[:, ::2], "pinned": pin(image)}
    images, tile = [image, other.get(but, image)], 8 if but == "small tiles" else 32
    with patch.object(cpu, "batch_on_cpu", wraps=cpu.batch_on_cpu) as on_host:
        reference.check(tile_medians(images, tile)[1], answer(images[1], tile))
    assert on_host.called == (but is None)
