"""Numbers and tables as text for people."""

from collections.abc import Iterable, Sequence


def table_text(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table for a terminal."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
