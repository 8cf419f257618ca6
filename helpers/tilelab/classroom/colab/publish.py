"""Writing a repository's address into a checkout's notebooks, with "Open in Colab" badges."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

from tilelab import files
from tilelab.classroom.colab import setup_cell
from tilelab.classroom.colab.address import COLAB, Address
from tilelab.replay import notebook_files

_BADGE_IMAGE = f"[![Open in Colab]({COLAB}/assets/colab-badge.svg)]"
BADGE = re.compile(rf"(?:\n\n| )?{re.escape(_BADGE_IMAGE)}\([^)]*\)")
_TITLE = re.compile(r"^# .*", re.MULTILINE)
_LISTED_NOTEBOOK = re.compile(
    r"^(?:\||[-*] |\d+\. ).*?\]\((notebooks/[^)#]+\.ipynb)\)", re.MULTILINE
)


def find_checkout() -> Path:
    """The checkout that the working folder is in, or else the one that tilelab runs from."""
    for folder in (Path.cwd(), *Path.cwd().parents, files.ROOT):
        if (folder / "helpers" / "tilelab").is_dir() and (folder / "notebooks").is_dir():
            return folder
    raise notebook_files.CourseNotFoundError(
        "--repo edits the notebooks and README of a checkout. Run it in a clone of the course."
    )


def current_branch(checkout: Path) -> str:
    with suppress(FileNotFoundError):
        command = ["git", "branch", "--show-current"]
        done = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
        return done.stdout.strip() or "main"
    return "main"


def _under_title(markdown: str, badge: str) -> str:
    if _TITLE.search(markdown):
        return _TITLE.sub(lambda title: f"{title[0]}\n\n{badge}", markdown, count=1)
    return f"{markdown}\n\n{badge}"


def write_address(checkout: Path, address: Address, branch: str) -> list[Path]:
    """Put `address` in place of any earlier one, and give the files that changed.

    Outputs and all other cells stay as they are. Nothing is written unless all can be.
    """

    def badge(notebook: Path) -> str:
        return f"{_BADGE_IMAGE}({address.in_colab(notebook, branch)})"

    notebooks = [Path("notebooks", each) for each in notebook_files.find(checkout / "notebooks")]
    texts = {}
    for relative in notebooks:
        path = checkout / relative
        notebook = notebook_files.read(path)
        cell = setup_cell.find(notebook, path)
        cell.source = setup_cell.with_address(cell.source, f'"{address.url}"')
        if title := next((each for each in notebook.cells if each.cell_type == "markdown"), None):
            title.source = BADGE.sub("", title.source)
            if address.github_project:
                title.source = _under_title(title.source, badge(relative))
        texts[path] = notebook_files.as_text(notebook)

    if (readme := checkout / "README.md").is_file():
        text = BADGE.sub("", readme.read_text(encoding="utf-8"))
        if address.github_project:
            text = _LISTED_NOTEBOOK.sub(lambda row: f"{row[0]} {badge(Path(row[1]))}", text)
            text = _under_title(text, badge(notebooks[0]))
        texts[readme] = text

    changed = [path for path, text in texts.items() if text != path.read_text(encoding="utf-8")]
    for path in changed:
        notebook_files.write_text(path, texts[path])
    return changed
