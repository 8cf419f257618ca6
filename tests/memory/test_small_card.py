"""The whole course in one kernel, on a card with 6 GiB free."""

import ast
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from memory.held import Held, growth, take_all_but
from tilelab.files import NOTEBOOKS
from tilelab.replay import notebook_files, record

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


def probe():
    return new_code_cell("print(tuple(_held(empty_default_pools=True)))")


def test_every_notebook_twice_and_each_panel_at_the_posts_size():
    cells, pairs = [new_code_cell(START)], {}
    for path in notebook_files.find(NOTEBOOKS):
        stored = nbformat.read(NOTEBOOKS / path, 4).cells
        sources = [cell.source for cell in stored if cell.cell_type == "code"]
        pairs[path.stem] = probe(), probe()
        for each in pairs[path.stem]:
            cells += [*map(new_code_cell, sources), each]
    for lesson in range(1, 7):
        pairs[f"panel {lesson}"] = before, after = probe(), probe()
        images = 1 if lesson <= 3 else 3  # the serial sort takes seconds for each
        cells += [before, new_code_cell(PANEL.format(lesson, images)), after]
    notebook = new_notebook(cells=cells)

    taken = take_all_but(6 << 30)
    record.execute(notebook, "the whole course")
    del taken

    by_id = {cell.id: cell for cell in notebook.cells}
    outputs = [out for cell in notebook.cells for out in cell.outputs]
    said = str([out.get("text") or out["data"].get("text/plain") for out in outputs])
    grew = {}
    for name, pair in pairs.items():
        before, after = (Held(*ast.literal_eval(by_id[each.id].outputs[0].text)) for each in pair)
        grew[name] = growth(before, after)
        print(f"{name}: {grew[name]}, host {after.host:.0f} MiB in all")
    assert "is left out" not in said and "is free. Use fewer" not in said
    assert {name: each for name, each in grew.items() if each.gpu > 16} == {}
    # IPython keeps each figure that a cell returns, which is a few MiB.
    assert {name: each for name, each in grew.items() if each.host > 128} == {}
