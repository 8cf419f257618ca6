"""What only the compiled code can get wrong. test_results.py holds it to the reference too."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fast.cases import answer, use_on_cpu
from tilelab import reference, tile_medians


def test_the_gray_of_every_colour_in_every_layout(monkeypatch):
    use_on_cpu("compiled", monkeypatch)
    rgba = np.arange(1 << 24, dtype="<u4").view(np.uint8).reshape(4096, 4096, 4)[..., :3]
    rgb = rgba.copy()
    planar = rgb.transpose(2, 0, 1).copy().transpose(1, 2, 0)
    for order in slice(None), slice(None, None, -1):
        expected = reference.to_gray(rgb[..., order].transpose(2, 0, 1))
        for image in rgba, rgb, planar:
            reference.check(tile_medians(image[..., order], 1, "cpu"), expected)


@pytest.mark.parametrize("tile", [15, 16, 127, 128, 181, 256])
def test_counts_hold_when_one_pixel_decides_the_median(tile, monkeypatch):
    use_on_cpu("compiled", monkeypatch)
    ranks = np.arange(tile**2).reshape(tile, tile)
    darks = 0, tile**2 // 2, tile**2 // 2 + 1, tile**2
    for dark, light in (0, 255), (127, 128), (254, 255):
        image = np.hstack([np.where(ranks < n, dark, light) for n in darks]).astype(np.uint8)
        assert answer(image, tile).tolist() == [[light, light, dark, dark]]
        reference.check(tile_medians(image, tile, "cpu"), answer(image, tile))


def run_between_guard_pages(**environment):
    tests = Path(__file__).parents[1]
    command = [sys.executable, "-X", "faulthandler", "-m", "fast.guard_pages"]
    done = subprocess.run(command, cwd=tests, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_no_byte_outside_an_image_is_read():
    run_between_guard_pages()


@pytest.mark.slow
def test_the_same_on_the_plainest_cpu_with_indices_checked(tmp_path):
    run_between_guard_pages(
        NUMBA_CPU_NAME="generic", NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path)
    )
