"""The real compute-sanitizer on the real kernels."""

import numpy as np
import pytest

from debug.snippets import line_of, planes, run_body, run_median
from tilelab import kernels
from tilelab.debug import run_kernel
from tilelab.debug.checks import KERNELS, median_case

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("sanitizer")]
FIXED = {**KERNELS, "median_hierarchy.cu": ("tile_median", median_case)}


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "synccheck"])
@pytest.mark.parametrize("file", FIXED)
def test_fixed_kernels_are_clean_and_right(file, tool):
    newest = file == "median_hierarchy.cu"
    if newest and not kernels.cccl_include():
        pytest.skip("needs nvidia-cuda-cccl")
    name, make_case = FIXED[file]
    tile = 8 if tool == "racecheck" and ("serial" in file or newest) else 32  # it slows a sort most
    launch, index, expected = make_case(planes(tile + 3, tile + 5), tile)
    outcome = run_kernel(
        kernels.source(file),
        name,
        launch,
        file=file,
        defines={"TILE": tile},
        sanitizer=tool,
        newest_cccl=newest,
        timeout=120,
    )
    assert outcome.ok, outcome
    assert "SUMMARY: 0 " in outcome.log
    np.testing.assert_array_equal(outcome.arrays[0][index], expected)


def test_memcheck_names_the_line_of_the_posts_bug():
    outcome = run_median("median_buggy.cu", sanitizer="memcheck")
    assert outcome.fault == "shared overflow", outcome
    assert outcome.line == line_of(outcome.code, "tile[y * width + x]")
    assert outcome.log.count("Invalid __shared__ write") == 1
    assert "memcheck" in outcome.label


def test_memcheck_sees_one_element_past_an_array():
    outcome = run_body("out[t] = 1;  // here", size=63, sanitizer="memcheck", backend="gpu")
    assert (outcome.fault, outcome.line) == ("global overflow", line_of(outcome.code, "// here"))


def test_racecheck_finds_a_missing_barrier():
    body = "__shared__ int s[64];\ns[t] = t;  // here\nout[t] = s[63 - t];"
    outcome = run_body(body, sanitizer="racecheck", backend="gpu")
    assert outcome.fault == "missing barrier", outcome
    assert outcome.line - line_of(outcome.code, "// here") in (0, 1)


def test_shared_memory_mdspan_asserts_on_a_global_index():
    if not kernels.cccl_include():
        pytest.skip("needs nvidia-cuda-cccl")
    file, wrong = "median_hierarchy.cu", "tile(in_image.y, in_image.x)"
    code = kernels.source(file).replace("tile(in_tile.y, in_tile.x)", wrong)
    outcome = run_median(file, code, assertions=True, newest_cccl=True)
    assert outcome.fault == "assertion", outcome
    assert "out of bounds" in outcome.message
