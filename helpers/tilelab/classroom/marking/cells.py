"""The cells of a submitted notebook, without their outputs, and from a damaged file too."""

import json
import re
from dataclasses import dataclass
from typing import Any

# Inside a JSON string every quote has a backslash, so these can only be real keys.
_KEY = re.compile(r'"(cell_type|source)"\s*:\s*')


@dataclass(frozen=True)
class Cell:
    """One cell of a notebook."""

    is_code: bool
    source: str
    tags: tuple[str, ...] = ()


def read_cells(data: bytes) -> tuple[list[Cell], str]:
    """The cells in a notebook's `data`, and what is wrong with the file, if anything.

    It asks less than `nbformat` does: Colab and other editors save files that fail its schema.
    """
    try:
        return [_cell(cell) for cell in json.loads(data)["cells"]], ""
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        text = data.decode(errors="replace")
    if cells := _salvage(text):
        return cells, f"is damaged, and {len(cells)} of its cells could be read"
    if text.lstrip()[:15].lower().startswith(("<!doctype", "<html")):
        return [], "is a web page, not a notebook"
    return [], "is damaged, or not a notebook" if text.strip() else "is empty"


def _cell(cell: dict[str, Any]) -> Cell:
    source = re.sub(r"\r\n?", "\n", "".join(cell["source"]))
    tags = (cell.get("metadata") or {}).get("tags") or ()
    source = source.encode(errors="replace").decode()  # JSON can hold half a character
    return Cell(cell["cell_type"] == "code", source, tuple(map(str, tags)))


def _salvage(text: str) -> list[Cell]:
    """The whole cells of a file that was cut short, or that has a merge conflict."""
    cells, fields, decoder = [], {}, json.JSONDecoder(strict=False)
    for key in _KEY.finditer(text):
        try:
            fields[key[1]] = decoder.raw_decode(text, key.end())[0]
            if len(fields) == 2:
                cells.append(_cell(fields))
                fields = {}
        except (ValueError, TypeError, RecursionError):
            fields = {}
    return cells
