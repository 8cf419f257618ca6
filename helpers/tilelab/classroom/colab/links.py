"""A notebook's links to the course's other files, which lead nowhere once it is uploaded."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from nbformat import NotebookNode

# Code comes first, so that `kernels[0](grid)` is not taken for a link.
_CODE_OR_LINK = re.compile(
    r"```.*?```|`[^`]*`|(?P<image>!?)\[(?P<text>[^\[\]]*)\]"
    r"\((?![a-z]+:|/)(?P<target>[^\s()#]+)(?P<anchor>#[^\s()]*)?\)",
    re.DOTALL,
)
_ORIGINALS = "tilelab_links"


def restore(notebook: NotebookNode) -> None:
    """Undo `rewrite`, also where the text around a link has been edited since."""
    for cell in notebook.cells:
        for new, original in cell.metadata.pop(_ORIGINALS, {}).items():
            cell.source = cell.source.replace(new, original)


def rewrite(notebook: NotebookNode, path: Path, url_of: Callable[[Path], str] | None) -> None:
    """Make each relative link a full address, or else plain text that names the file.

    path: where the notebook is in the repository.
    url_of: gives the address of a file in the repository, if it has one.
    """
    restore(notebook)
    for cell in notebook.cells:
        if cell.cell_type != "markdown":
            continue
        for link in reversed(list(_CODE_OR_LINK.finditer(cell.source))):
            if link["target"]:
                new = _rewritten(link, path, url_of)
                cell.source = cell.source[: link.start()] + new + cell.source[link.end() :]
                cell.metadata.setdefault(_ORIGINALS, {})[new] = link[0]


def _rewritten(link: re.Match[str], path: Path, url_of: Callable[[Path], str] | None) -> str:
    target = Path(posixpath.normpath((path.parent / unquote(link["target"])).as_posix()))
    if url_of is None:
        name = target.name if target.suffix == ".ipynb" else target.as_posix()
        return f"{link['text']} (`{name}`)"
    suffix = "?raw=true" if link["image"] else link["anchor"] or ""
    return f"{link['image']}[{link['text']}]({url_of(target)}{suffix})"
