"""`%%simulate` cells, and CuPy in ordinary cells."""

import re
import subprocess
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from tilelab.course import simulating
from tilelab.replay.lineage import EarlierCell
from tilelab.simulator import placeholders

pytestmark = pytest.mark.xdist_group("cells")


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell.instance()
    shared = simulating.install(shell)
    yield shell
    shared.close()
    InteractiveShell.clear_instance()


@pytest.fixture
def cell(shell, capsys):
    def run(code):
        shell.run_cell(code, store_history=True)
        return capsys.readouterr().out

    return run


def test_a_cell_reads_the_notebooks_variables_and_changes_nothing(cell):
    cupy = sys.modules.get("cupy")
    cell("%reset -f")
    cell("import numpy as np\nsize = 3\ndef twice(array):\n    return np.tile(array, 2)")
    said = cell(
        "# a comment\n%%simulate scale=10\nimport cupy as cp\nsize += 1\n"
        "cp.asarray(twice(np.arange(size)))"
    )
    assert "[simulated] The code ran to its end." in said
    assert "array([0, 1, 2, 3, 0, 1, 2, 3])" in said
    assert "Your cell, as if the arrays were 10 times as large (simulated)" in said
    assert "3 False" in cell("print(size, 'cp' in globals())")
    assert sys.modules.get("cupy") is cupy


KERNEL = "cp.RawKernel('extern \"C\" __global__ void k(int* a) { %s }', 'k')"
LAUNCH = "((1,), (4,), (cp.zeros(3, 'int32'),))"


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("cp.ones(3) + cp.ones(3).get()", "move it with `cp.asarray`"),
        ("import cupyx.scipy.ndimage", "`cupyx.scipy` needs a GPU"),
        ("from cupy.cuda import ExternalStream", "`cupy.cuda.ExternalStream` needs a GPU"),
        (KERNEL % 'asm("trap;");' + LAUNCH, "inline PTX needs a GPU"),
        ("cp.srot", "It raised AttributeError"),
        (KERNEL % "a[threadIdx.x] = 1;" + LAUNCH, "The kernel `k` at line 3 failed"),
        (KERNEL % "a[0] = b;" + LAUNCH, "Compiling `k` failed"),
        pytest.param(KERNEL % "int n[*a]; *a = *n;" + LAUNCH, "NVRTC", marks=pytest.mark.nvrtc),
        ("import threading; threading.Event().wait()", "Every thread is waiting"),
    ],
)
def test_what_stops_a_cell_is_named_with_its_line(cell, line, says):
    said = cell(f"%%simulate\nimport cupy as cp\n{line}")
    assert says in said
    assert "line 3" in said


def test_bad_cells_are_told_what_to_do(cell):
    assert "It takes scale= and timeout=" in cell("%%simulate x = 1\npass")
    assert "SyntaxError" in cell("%%simulate\nx = = 1")
    assert "a longer `timeout`" in cell("%%simulate timeout=0.5\nwhile True: pass")


@pytest.mark.nvrtc
def test_what_a_notebook_imported_from_the_real_cupy_is_simulated_too(cell):
    cell("import cupy as cp, numpy as np\nfrom cupy import fft\nfrom cupy.cuda import Stream")
    cell("def noise():\n    with Stream():\n        return cp.asarray(np.random.random(3))")
    assert "(3,)" in cell("%%simulate\nnoise().shape")
    assert "complex128" in cell("%%simulate\nfft.fft(noise()).dtype")


@pytest.mark.gpu
def test_the_real_cupy_in_a_notebook_is_replaced_only_in_the_child(cell):
    cell("import cupy as cp\nfrom cupyx import empty_pinned\nreal = cp.ones(3)")
    assert "+simulated" in cell("%%simulate\nempty_pinned(3)\nprint(cp.__version__)")
    assert "a CuPy ndarray made outside it" in cell("%%simulate\nreal.get()")
    assert "3.0" in cell("print(real.sum())")


def test_cells_share_arrays_and_the_latest_setting_of_a_variable_counts(cell):
    cell("factor = 2\ndef total():\n    return int(kept.sum()) * factor")
    cell("%%simulate\nimport cupy as cp\nkept = cp.arange(4)\ndef scaled(): return kept * factor")
    assert "\n12\n" in cell("%%simulate\ntotal()")
    cell("factor = 3")
    assert "[0, 3, 6, 9]" in cell("%%simulate\nscaled()")
    cell("%%simulate\nfactor = 5")
    assert "\n30\n" in cell("%%simulate\ntotal()")
    assert "`kept` is on the simulated GPU" in cell("kept")
    cell("import numpy as np\nkept = np.ones(2)")
    assert "\n10\n" in cell("%%simulate\ntotal()")


def test_a_copy_that_a_cell_filled_lasts_until_the_notebook_changes_it(cell):
    cell("import numpy as np\nhost = np.zeros(2)")
    cell("%%simulate\nimport cupy as cp\ncp.ones(2).get(out=host)")
    assert "[1. 1.]" in cell("%%simulate\nprint(host)")
    cell("np.copyto(host, 2)")
    assert "[2. 2.]" in cell("%%simulate\nprint(host)")


def test_a_mended_cell_is_not_blamed_for_its_last_run(cell):
    racy = """%%simulate
import cupy as cp, cupyx
result = None
result = cupyx.zeros_pinned(4)
cp.ones(4).get(out=result, blocking=False)
print(result)"""
    assert "Race:" in cell(racy)
    assert "No race" in cell(racy.replace("False", "True"))


@pytest.mark.parametrize(
    "crash", ["import os; os.abort()", KERNEL % "a[threadIdx.x] = 1;" + LAUNCH]
)
def test_a_crash_costs_the_simulated_variables_and_no_others(cell, crash):
    cell("mine = 7")
    cell("%%simulate\nimport cupy as cp\na_lost = cp.ones(2)")
    assert "starts afresh, without `a_lost`" in cell(f"%%simulate\n{crash}")
    assert "NameError" in cell("%%simulate\nprint(mine)\na_lost")
    assert "\n7\n" in cell("%%simulate\nmine")


@pytest.mark.slow
def test_a_cell_shows_its_plots(cell):
    assert "<Figure size" in cell("%%simulate\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]);")


@pytest.mark.no_gpu
def test_cupy_in_an_ordinary_cell_gets_one_line(cell):
    [line] = cell("import cupy as cp\ncp.ones(3)").splitlines()
    assert "%%simulate" in line


DEFINITIONS = """import cupy as cp, numpy as np
from tilelab.course import Job, review
raw = cp.RawKernel('extern "C" __global__ void k(float* a) { a[threadIdx.x] *= 2; }', "k")
twice = cp.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")
largest = cp.ReductionKernel("T x", "T y", "x", "max(a, b)", "y = 2 * a", "0", "largest")
@cp.fuse()
def fused(x):
    return x + x
def with_raw(x):
    raw((1,), (4,), (a := cp.asarray(x, cp.float32),))
    return a
lock = __import__("threading").Lock()
versions = {
    "locked": lambda x: lock and x,
    "raising": lambda x: 1 / 0,
    "raw": with_raw,
    "elementwise": lambda x: twice(cp.asarray(x)),
    "reduction": lambda x: largest(cp.asarray(x)[:, None], axis=1),
    "fused": lambda x: fused(cp.asarray(x)),
}
review(Job(np.arange(4, dtype="f"), lambda x: 2 * x), versions, simulated=True)
"""


@pytest.mark.slow
@pytest.mark.parametrize("installed", [pytest.param(True, marks=pytest.mark.nvrtc), False])
def test_review_takes_kernels_from_the_top_level(shell, cell, monkeypatch, installed):
    if not installed:  # as on a Mac
        monkeypatch.setattr(shell, "ast_transformers", [placeholders.ImportsOfCuPy()])
        monkeypatch.setattr(sys, "meta_path", [placeholders._Importer(), *sys.meta_path])
        for name in [name for name in sys.modules if name.partition(".")[0] == "cupy"]:
            monkeypatch.delitem(sys.modules, name)
    said = cell(DEFINITIONS)
    assert "“locked”, simulated" in said and "ZeroDivisionError" in said
    assert "free of races: “raw”, “elementwise”, “reduction”, “fused”." in said
    assert re.search(r"^downloaded( +0 \w+){4}", said, re.MULTILINE), said
    assert ("cupy" in sys.modules) == installed


def test_a_script_may_end_with_sys_exit(cell):
    assert "The code ran to its end" in cell("%%simulate\nimport sys\nsys.exit(0)\n1 / 0")
    assert "It raised SystemExit: 3" in cell("%%simulate\nimport sys\nsys.exit(3)")


REPLACED = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for number in 1, 2:
    for name in [name for name in sys.modules if name.partition(".")[0] == "tilelab"]:
        del sys.modules[name]
    from tilelab.course import simulating
    simulating.install(shell)
    shell.run_cell(f"%%simulate\\nprint({number} * 111)")
"""


@pytest.mark.slow
def test_cells_run_after_tilelab_is_replaced_in_the_kernel():
    ran = subprocess.run([sys.executable, "-c", REPLACED], capture_output=True, text=True)
    assert "\n111\n" in ran.stdout and "\n222\n" in ran.stdout, ran.stdout + ran.stderr


def test_an_earlier_cell_is_still_run_after_a_cell_that_was_refused(shell, cell, capsys):
    cell("%%simulate\n1")
    cell("unsendable = (n for n in ())")
    earlier = [EarlierCell(9001, "import cupy as cp\nbase = cp.arange(4)", frozenset())]
    shared = simulating.install(shell)
    shared.run_gpu_cell(9002, "print(base.sum(), unsendable)", earlier, "it is new.")
    assert "Not run" in capsys.readouterr().out
    shared.run_gpu_cell(9003, "print(base.sum() * 7)", earlier, "it is new.")
    assert "\n42\n" in capsys.readouterr().out
