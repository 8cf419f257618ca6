"""What release 0.1.0 (commit ab69383) offered and stored. These files never change.

names.txt has every name in an `__all__`, and every public name of a module that its notebooks or
documents import, with the arguments; `=` marks one with a default. notebooks.json has the
notebooks' code cells, and each exercise's printed solution with its check.
"""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).with_name("0.1.0")


def text(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes()).decode()


def names():
    """Each (module, name, arguments or None)."""
    for line in (FOLDER / "names.txt").read_text().splitlines():
        if not line.startswith(" "):
            module = line
            continue
        name, bracket, arguments = line.strip(" )").partition("(")
        yield module, name, arguments.replace(",", "").split() if bracket else None


NOTEBOOKS = json.loads(text("notebooks.json"))
