"""Counts, tables and spreadsheet cells as text."""

from collections.abc import Iterable, Sequence


def table_text(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table for a terminal."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 image", "3 images"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spreadsheet_text(text: str) -> str:
    """`text` for a CSV cell, behind a quote if a spreadsheet would take it for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
