"""Each part of the package imports only the parts before it."""

import ast
import subprocess
import sys

import pytest

from tilelab.files import PACKAGE

ORDER = """errors text files compat gpu reference images kernels measure steps fast debug plots
    bench replay exercises install classroom course cli"""
PARTS = ORDER.split()


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith("tilelab."))


def test_every_part_has_a_place():
    found = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith(("_", "."))}
    assert found == set(PARTS)


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_one_way(part):
    allowed = {*PARTS[: PARTS.index(part) + 1], "__version__"}
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        assert set(imported_parts(path)) <= allowed, path


def test_importing_tilelab_loads_nothing_heavy_and_changes_nothing():
    code = """
import os, sys, threading, warnings
import numpy, PIL.Image
state = lambda: (dict(os.environ), list(warnings.filters), PIL.Image.MAX_IMAGE_PIXELS,
                 numpy.geterr(), threading.active_count())
before = state()
import tilelab
assert state() == before
assert not {"cupy", "nvtx", "numba", "matplotlib", "IPython"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
