"""Turning the notebooks, and the documents that they link to, into linked HTML pages."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup
from markupsafe import escape
from nbconvert import HTMLExporter
from nbformat import NotebookNode

from tilelab import files
from tilelab.classroom.colab.badges import BADGE
from tilelab.classroom.editions import released, selection
from tilelab.classroom.handout.slides import deck, deck_file, slide_types
from tilelab.classroom.handout.slides.cells import is_setup
from tilelab.replay import notebook_files

TEMPLATES = Path(__file__).parent
DECKS = files.ROOT / "slides"
INDEX = Path("index.html")


def _title(notebook: NotebookNode, path: Path) -> str:
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    heading = re.search(r"^# (.+)", prose, re.MULTILINE)
    return heading[1].replace("`", "") if heading else path.stem


def _of_markdown(text: str) -> NotebookNode:
    return nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])


def _href(target: Path, page: Path) -> str:
    return quote(Path(os.path.relpath(target, page.parent)).as_posix())


def _slug(heading: str) -> str:
    """A heading's anchor as GitHub writes it, which Jupyter's anchors also reduce to."""
    return re.sub(r"[^\w-]", "", unquote(heading).lower().replace(" ", "-"))


class _Site:
    """Pages under `folder`, laid out as their sources are under `root`."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root.resolve(), folder
        self.seen: set[Path] = set()
        self.waiting: list[Path] = []
        self.exporter = HTMLExporter(
            template_file="page.html.j2",
            extra_template_paths=[str(TEMPLATES)],
            exclude_input_prompt=True,
            exclude_output_prompt=True,
            exclude_anchor_links=True,
        )

    def place(self, source: Path) -> Path:
        """Where `source` goes. Asking puts it in the queue of what is to be written."""
        if source not in self.seen:
            self.seen.add(source)
            self.waiting.append(source)
        return source.with_suffix(".html") if source.suffix in (".ipynb", ".md") else source

    def _relink(self, soup: BeautifulSoup, page: Path) -> None:
        for heading in soup.select("h1, h2, h3, h4"):
            heading["id"] = _slug(heading.get_text())
        for tag in soup.select("a[href], img[src]"):
            attribute = "href" if tag.name == "a" else "src"
            link = urlsplit(str(tag[attribute]))
            if link.scheme or link.netloc:
                continue
            anchor = f"#{_slug(link.fragment)}" if link.fragment else ""
            target = (self.root / page.parent / unquote(link.path)).resolve()
            if not link.path:
                tag[attribute] = anchor
            elif target.is_file() and target.is_relative_to(self.root):
                tag[attribute] = _href(self.place(target.relative_to(self.root)), page) + anchor
            else:  # a folder, say: there is nothing for a page to lead to
                del tag[attribute]

    def write_page(self, notebook: NotebookNode, page: Path) -> None:
        notebook.cells = [cell for cell in notebook.cells if not is_setup(cell)]
        for cell in notebook.cells:
            cell.source = BADGE.sub("", cell.source)
        notebook.metadata["title"] = _title(notebook, page)
        soup = BeautifulSoup(self.exporter.from_notebook_node(notebook)[0], "html.parser")
        self._relink(soup, page)
        for home in soup.select("nav a.home"):
            home["href"] = _href(INDEX, page)
            if page == INDEX:
                home.decompose()
        notebook_files.write_text(self.folder / page, str(soup))

    def write_deck(self, notebook: NotebookNode, page: Path, file: Path | None) -> None:
        slides = deck_file.read(file, notebook) if file else slide_types.read(notebook)
        if unrun := sum(block.kind == "missing" for slide in slides for block in slide.blocks):
            released.print_warning(f"{page.name} lacks {unrun} outputs: their cells hold none.")
        soup = BeautifulSoup(deck.sections(slides), "html.parser")
        self._relink(soup, page)
        text = deck.page(_title(notebook, page), str(soup), home=_href(INDEX, page))
        notebook_files.write_text(self.folder / page, text)

    def write_waiting(self, decks: Sequence[Path]) -> None:
        """Notebooks become pages, or slides if there are `decks`: folders of deck files."""
        while self.waiting:
            source = self.waiting.pop()
            path, page = self.root / source, self.place(source)
            if source.suffix == ".ipynb" and decks:
                places = (folder / f"{source.stem}.md" for folder in decks)
                file = next(filter(Path.is_file, places), None)
                self.write_deck(released.read(path), page, file)
            elif source.suffix == ".ipynb":
                self.write_page(released.read(path), page)
            elif source.suffix == ".md":
                self.write_page(_of_markdown(path.read_text(encoding="utf-8")), page)
            else:
                with files.replacing(self.folder / page) as temporary:
                    shutil.copyfile(path, temporary)


def build(
    root: Path, folder: Path, slides: bool, notebooks: str = "notebooks", decks: Path | None = None
) -> Path:
    """Write a page, or a deck, for each notebook, and give the page of contents.

    Args:
        root: the course's folder. Files in it that the notebooks link to are written too.
        folder: where to write.
        slides: whether to write decks.
        notebooks: the folder in `root` that holds the notebooks.
        decks: a folder of deck files, which take the place of the course's own of the same name.
    """
    notebook_files.check_destination(folder, root / notebooks)
    if decks and not decks.is_dir():
        raise deck.DeckError(f"{decks} is not a folder. Name the one that holds your deck files.")
    lines = [f"# tilelab: {'slides' if slides else 'a course on GPU optimization'}\n"]
    found = notebook_files.find(root / notebooks)
    # The course's own folder may also hold an instructor's solved copies.
    for relative in selection.of_the_course(found) if root == files.ROOT else found:
        source = notebooks / relative
        title = _title(notebook_files.read(root / source), source)
        if (part := f"\n## {relative.parent.name.capitalize() or 'Lessons'}\n") not in lines:
            lines.append(part)
        lines.append(f'<a href="{quote(source.as_posix())}">{escape(title)}</a><br>')
    lines.append("\nThe outputs are those stored in the notebooks. To change a cell and run it,")
    lines.append("or to use the sliders, open the notebook itself.")
    site = _Site(root, folder)
    site.write_page(_of_markdown("\n".join(lines)), INDEX)
    site.write_waiting([*filter(None, [decks, DECKS])] if slides else [])
    return folder / INDEX
