"""Rules for notebooks that ruff can't apply by itself, since it skips %%gpu cells."""

import re
import subprocess
import sys

import nbformat
import pytest

from tilelab.files import NOTEBOOKS, ROOT
from tilelab.replay import notebook_files
from tilelab.replay.lineage import Lineage, body_of, names_in, needs_gpu


@pytest.fixture(params=notebook_files.find(NOTEBOOKS), ids=lambda path: path.stem)
def path(request):
    return NOTEBOOKS / request.param


def code_of(path):
    return [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("command", ["check", "check --isolated --select F401", "format --diff"])
def test_ruff_passes_the_gpu_cells_too(path, command):
    pytest.importorskip("ruff")
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        # An exercise imports what its answer will need.
        is_gap = "TODO" in cell.source and "--isolated" in command
        cell.source = "" if is_gap else body_of(cell.source)
    ruff = [sys.executable, "-m", "ruff", *command.split(), "--stdin-filename", path.name, "-"]
    done = subprocess.run(
        ruff, input=nbformat.writes(notebook), cwd=ROOT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_ordinary_cells_read_nothing_from_gpu_cells(path):
    from_gpu = set()
    for cell in code_of(path):
        reads, writes, imports = names_in(body_of(cell))
        if needs_gpu(cell):
            from_gpu |= writes | imports
        else:
            assert not reads & from_gpu, cell
            from_gpu -= writes | imports


def keys(cells):
    lineage = Lineage()
    visited = [(cell, lineage.visit(cell, body_of(cell), {})) for cell in cells]
    return {key for cell, key in visited if needs_gpu(cell)}


def test_running_cells_again_keeps_every_recording(path):
    cells = code_of(path)
    assert keys(cell for cell in cells for _ in range(2)) == keys(cells * 2) == keys(cells)


def test_solving_an_exercise_keeps_every_recording(path):
    cells = code_of(path)
    assert keys(cell + "\nsolved = True" * ("TODO" in cell) for cell in cells) == keys(cells)


def test_links_lead_somewhere(path):
    for cell in nbformat.read(path, 4).cells:
        if cell.cell_type == "markdown":
            prose = re.sub(r"```.*?```|`[^`]*`", "", cell.source, flags=re.DOTALL)
            for target in re.findall(r"\]\((?!https:)([^)#]+)", prose):
                assert (path.parent / target).exists(), target
