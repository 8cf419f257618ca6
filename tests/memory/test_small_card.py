"""The whole course in one kernel, on a card with 6 GiB free."""

import ast
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from memory.held import Held, growth, take_all_but
from tilelab.files import NOTEBOOKS
from tilelab.replay import notebook_files

pytestmark = [pytest.mark.gpu, pytest.mark.alone]

START = f"""import sys
sys.path.append({str(Path(__file__).parents[1])!r})
from memory.held import held as _held
from sweeps import driving as _driving
_held()"""
PANEL = """_panel = sweeps.panel({})
_driving.choose(_panel, tiles=250, images={})
_driving.press_run(_panel)
assert max(point.tiles for point in _panel.result.measured) == 250, _panel.outcome.value
assert not any("memory" in why for why in _panel.result.left_out.values()), _panel.outcome.value"""


PROBE = "print(tuple(_held(empty_default_pools=True)))"


def test_every_notebook_twice_and_each_panel_at_the_posts_size(tmp_path):
    client, grew, problems = NotebookClient(new_notebook(), allow_errors=True), {}, []

    def run(*sources):
        """Run cells, and give the memory that is held afterwards."""
        for source in *sources, PROBE:
            client.nb.cells = [cell := new_code_cell(source)]
            client.execute_cell(cell, 0)
            data = (out.get("data", out) for out in cell.outputs)
            said = str([each.get("text") or each.get("text/plain") for each in data])
            errors = [out.evalue for out in cell.outputs if out.output_type == "error"]
            if errors or re.search("is left out|is free. Use fewer|ran out of", said):
                problems.append(f"{source[:200]}\n{errors or said}")
        return Held(*ast.literal_eval(cell.outputs[0].text))

    def compare(name, before, after):
        grew[name] = growth(before, after)
        print(f"{name}: {grew[name]}, host {after.host:.0f} MiB in all, {problems=}")

    taken = take_all_but(6 << 30)
    with client.setup_kernel(cwd=tmp_path):
        run(START)
        for path in notebook_files.find(NOTEBOOKS):
            stored = nbformat.read(NOTEBOOKS / path, 4).cells
            sources = [cell.source for cell in stored if cell.cell_type == "code"]
            compare(path.stem, run(*sources), run(*sources))
        for lesson in range(1, 7):
            images = 1 if lesson <= 3 else 3  # the serial sort takes seconds for each
            compare(f"panel {lesson}", run(), run(PANEL.format(lesson, images)))
    del taken

    assert problems == []
    assert {name: each for name, each in grew.items() if each.gpu > 16} == {}
    # IPython keeps each figure that a cell returns, which is a few MiB.
    assert {name: each for name, each in grew.items() if each.host > 128} == {}
