"""Finding a notebook's cells, and their lines, by a few words of their text."""

import re
from collections.abc import Sequence
from math import inf

from nbformat import NotebookNode

from tilelab.classroom.handout.slides.deck import DeckError

GAP = "..."


def _has(text: str, marker: str) -> bool:
    return " ".join(marker.split()) in " ".join(text.split())


def is_setup(cell: NotebookNode) -> bool:
    return "setup" in cell.metadata.get("tags", [])


def find(cells: Sequence[NotebookNode], marker: str, *kinds: str) -> int:
    """The place of the one cell whose id is `marker`, or whose text holds it.

    Args:
        cells: a notebook's cells.
        marker: an id, or some of the cell's text. Line breaks and spacing don't count.
        kinds: "code" or "markdown". The second is searched only if the first has no such cell.
    """
    for kind in kinds:
        found = [
            place
            for place, cell in enumerate(cells)
            if cell.cell_type == kind and not is_setup(cell)
            if cell.get("id") == marker or _has(cell.source, marker)
        ]
        if len(found) == 1:
            return found[0]
        if found:
            ids = ", ".join(cells[place].get("id", "?") for place in found)
            raise DeckError(
                f"{len(found)} {kind} cells hold {marker!r}. "
                f"Quote more of the one that you mean, or give its id: {ids}."
            )
    raise DeckError(f"no {' or '.join(kinds)} cell holds {marker!r}. Quote the cell as it is now.")


def pages(lines: Sequence[str], most: int) -> list[Sequence[str]]:
    """`lines` in runs of at most `most`, each starting at a line that is little indented."""

    def depth(number: int) -> tuple[float, int]:
        line = lines[number].lstrip("+")
        indent = len(line) - len(line.lstrip()) + lines[number].startswith("+")
        return indent if line.strip() else inf, -number

    if len(lines) <= most:
        return [lines] if lines else []
    cut = min(range(most // 2, most + 1), key=depth)
    return [lines[:cut], *pages(lines[cut:], most)]


def excerpt(lines: Sequence[str], parts: Sequence[str]) -> list[str]:
    """The `parts` of `lines`, with "..." for what is left out between them. No parts means all.

    A part is some text of one line, or "FIRST .. LAST" for a run of lines, where a missing end is
    the start or the end of `lines`. Each part is looked for below the one before it.
    """

    def line_with(marker: str, start: int) -> int:
        for number in range(start, len(lines)):
            if _has(lines[number], marker):
                return number
        raise DeckError(
            f"no line{' further down' * bool(start)} holds {marker.strip()!r}. "
            "Quote the lines as they are now, from top to bottom."
        )

    chosen: list[str] = []
    end = 0
    for part in parts or [".."]:
        first, *last = re.split(r"(?:^| )\.\.(?: |$)", part, maxsplit=1)
        start = line_with(first, end) if first else end
        if chosen and any(line.strip() for line in lines[end:start]):
            chosen.append(GAP)
        end = start + 1 if not last else line_with(last[0], start) + 1 if last[0] else len(lines)
        chosen += lines[start:end]
    return chosen
