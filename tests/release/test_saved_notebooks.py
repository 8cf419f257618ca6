"""A student's saved copy of a notebook of release 0.1.0 keeps working."""

import linecache

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from names import problems_in
from release.released import NOTEBOOKS
from tilelab import gpu
from tilelab.replay import record
from tilelab.replay.lineage import needs_gpu

SOLVED = {number: cells for each in NOTEBOOKS.values() for number, cells in each["solved"].items()}


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_its_names_resolve(name):
    assert problems_in(NOTEBOOKS[name]["code"]) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_runs_or_replays(name):
    notebook = new_notebook(cells=[*map(new_code_cell, NOTEBOOKS[name]["code"])])
    record.execute(notebook, name)
    for cell in notebook.cells:
        if needs_gpu(cell.source) and not gpu.has_gpu():
            assert cell.outputs[0].data["text/plain"].startswith("Recorded on NVIDIA"), cell.source


@pytest.mark.slow
@pytest.mark.parametrize("number", SOLVED)
def test_a_right_answer_is_still_correct(number):
    answer, check = SOLVED[number]
    file, names = f"<answer {number}>", {"__name__": "__main__"}
    linecache.cache[file] = (len(answer), None, answer.splitlines(keepends=True), file)
    exec(compile(answer, file, "exec"), names)
    *imports, call = check.splitlines()
    exec("\n".join(imports), names)
    verdict = eval(call, names)
    assert verdict.passed, verdict
