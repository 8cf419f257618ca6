"""Self-contained notebooks: the set-up cell carries the package and the data that it needs."""

import base64
import hashlib
import json
from collections.abc import Collection
from pathlib import Path

from nbformat import NotebookNode

from tilelab.classroom.colab import setup_cell, wheel
from tilelab.classroom.colab.publish import BADGE
from tilelab.errors import FormatError
from tilelab.replay import notebook_files

# The payload has a line to itself, far from any that can fail, so that no traceback quotes it.
_CELL = """\
# @title Set-up: installs the course's package, which this cell carries. Run it and read on.
_WHEEL = "{payload}"


{set_up}


def _set_up_from_wheel():
    import base64
    import tempfile
    from pathlib import Path

    with tempfile.TemporaryDirectory() as folder:
        wheel = Path(folder, "{file_name}")
        wheel.write_bytes(base64.b64decode(_WHEEL))
        _set_up(address=str(wheel))

        from tilelab.classroom.colab.wheel import add_missing_data

        add_missing_data(wheel)


_set_up_from_wheel()"""


def _digest(notebook: NotebookNode) -> str:
    return hashlib.sha256(json.dumps(notebook.cells, sort_keys=True).encode()).hexdigest()


def _is_untouched(path: Path) -> bool:
    """Whether `path` is a notebook that was written here, and that nobody has worked in since."""
    try:
        notebook = notebook_files.read(path)
    except (FormatError, OSError):
        return False
    return notebook.metadata.get("tilelab_bundle") == _digest(notebook)


def self_contained(path: Path, other_stems: Collection[str]) -> NotebookNode:
    """The notebook at `path` with tilelab inside it, less the other notebooks' recordings."""
    notebook = notebook_files.read(path)
    cell = setup_cell.find(notebook, path)
    packed = wheel.pack(lambda data: data.stem not in other_stems)
    cell.source = _CELL.format(
        payload=base64.b64encode(packed).decode(),
        set_up=setup_cell.function(cell.source),
        file_name=wheel.file_name(),
    )
    cell.metadata.update(cellView="form", jupyter={"source_hidden": True})
    for each in notebook.cells:
        if each.cell_type == "markdown":  # a badge would lead away, to the repository's copy
            each.source = BADGE.sub("", each.source)
    notebook.metadata["tilelab_bundle"] = _digest(notebook)
    return notebook


def write_all(source: Path, destination: Path) -> list[Path]:
    """Write every notebook of `source`, replacing only untouched results of an earlier run."""
    notebook_files.check_destination(destination, source)
    relatives = notebook_files.find(source)
    for target in (destination / relative for relative in relatives):
        if target.exists() and not _is_untouched(target):
            raise notebook_files.DestinationError(
                f"{target} may hold someone's work, so nothing was written. "
                "Move it away, or name another folder."
            )
    stems = {relative.stem for relative in relatives}
    notebooks = {
        destination / relative: self_contained(source / relative, stems - {relative.stem})
        for relative in relatives
    }
    for target, notebook in notebooks.items():
        notebook_files.write_text(target, notebook_files.as_text(notebook))
    return list(notebooks)
