"""Words, listings, tables and figures, as the blocks of a slide."""

import io
import re
from base64 import b64decode
from collections.abc import Sequence
from textwrap import dedent

from bs4 import BeautifulSoup, Tag
from markupsafe import escape
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from tilelab.classroom.colab.badges import BADGE
from tilelab.classroom.handout.slides.cells import GAP
from tilelab.classroom.handout.slides.deck import Block, DeckError

WIDTH = 1192  # of a slide, inside its margins
LETTER = 0.61  # the width of a monospaced letter, in font sizes
COLUMNS = 74
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_CPP_LINE = re.compile(r"[;{}]\s*(//.*)?$|^\s*(//|#include|(if|for) \()")
_COMMENTED = re.compile(r"( *)(\S.*?) {2,}((?:#|//) [^\"]*)")
_CHANGES = {"+": " added", "-": " removed"}


def markdown(text: str, attachments: NotebookNode | None = None) -> str:
    """The HTML of `text`, as Jupyter would show it in a cell with those `attachments`."""
    renderer = IPythonRenderer(escape=False, exclude_anchor_links=True, attachments=attachments)
    return MarkdownWithMath(renderer=renderer).render(BADGE.sub("", text))


def heading(text: str) -> str:
    """The HTML of a title, which is one line of Markdown."""
    return re.sub(r"</?h2[^>]*>", "", markdown(f"## {text}")).strip()


def words(text: str) -> Block:
    return Block("words", markdown(text))


def language_of(lines: Sequence[str]) -> str:
    """The language of these `lines` of a Python cell, which may be a kernel in a string."""
    in_cpp = sum(bool(_CPP_LINE.search(line)) for line in lines)
    return "cpp" if 2 * in_cpp >= sum(line.strip() not in ("", GAP) for line in lines) else "python"


def _coloured(text: str, language: str) -> list[str]:
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return str(escape(text)).split("\n")
    return highlight(text + "\n", lexer, HtmlFormatter(nowrap=True)).split("\n")


def _narrowed(line: str) -> list[str]:
    """`line`, with its comment above it if both together would need small type."""
    if len(line) > COLUMNS and (parts := _COMMENTED.fullmatch(line)):
        return [parts[1] + parts[3], parts[1] + parts[2]]
    return [line]


def listing(lines: Sequence[str], language: str = "", diff: bool = False) -> Block:
    """`lines` in type as large as their width allows.

    Args:
        lines: code, or what a cell printed.
        language: as Pygments names it. Without one, the lines are shown as printed text.
        diff: whether each line starts with "+ ", "- " or two spaces.
    """
    sign_width = 2 if diff else 0
    signs = ["" if line.strip() == GAP else line[:sign_width].ljust(sign_width) for line in lines]
    bare = ["" if line.strip() == GAP else line[sign_width:] for line in lines]
    bare = dedent("\n".join(bare)).split("\n") if language else bare
    rows = []
    for given, sign, line in zip(lines, signs, bare, strict=True):
        look = _CHANGES.get(sign[:1], " todo" if "TODO" in line else "")
        if given.strip() != GAP:
            rows += [(look, sign, part) for part in (_narrowed(line) if language else [line])]
        elif language:
            rows.append((" gap", "", ""))
    html = ""
    coloured = _coloured("\n".join(line for _, _, line in rows), language)
    for (look, sign, line), marked_up in zip(rows, coloured, strict=False):
        hang = len(sign) + len(line) - len(line.lstrip()) + 4  # where a wrapped line goes on
        html += f'<span class="line{look}" style="--hang:{hang}ch">{sign}{marked_up}</span>'
    widest = 2 + max((len(sign + line) for _, sign, line in rows), default=0)
    if not language and widest > 84 and len(rows) <= 4:  # a message, which wraps in any case
        widest = 64
    style = f"--widest:{WIDTH / LETTER / widest:.1f}px"
    return Block("code" if language else "printed", f"<pre>{html}</pre>", style)


def _headings(table: Tag) -> list[str]:
    return [cell.get_text() for row in table.select("tr")[:1] for cell in row.select("th, td")]


def table(html: str, columns: Sequence[str] = ()) -> Block:
    """The last table in `html` whose headings start with `columns`, with only those columns."""
    if not (tables := BeautifulSoup(html, "html.parser").select("table")):
        raise DeckError("that cell has no table. Name another, or use @output.")

    def lacking(table: Tag) -> list[str]:
        headings = _headings(table)
        return [name for name in columns if not any(text.startswith(name) for text in headings)]

    chosen = min(reversed(tables), key=lambda table: len(lacking(table)))
    headings = _headings(chosen)
    if absent := lacking(chosen):
        raise DeckError(f"the table has no column {absent[0]!r}. It has: {', '.join(headings)}.")
    for row in chosen.select("tr") if columns else []:
        for cell, above in zip(row.select("th, td"), headings, strict=False):
            if not above.startswith(tuple(columns)):
                cell.decompose()
    for styled in chosen.select("[style]"):
        del styled["style"]
    return Block("table", str(chosen))


def rows_of(html: str) -> list[dict[str, str]]:
    """The rows of the last table in `html`, each as its text by heading. No table has no rows."""
    if not (tables := BeautifulSoup(html, "html.parser").select("table")):
        return []
    headings, *rows = (
        [cell.get_text().strip() for cell in row.select("th, td")]
        for row in tables[-1].select("tr")
    )
    return [dict(zip(headings, row, strict=False)) for row in rows]


def picture(kind: str, data: str, alt: str) -> Block:
    """A stored picture. `kind` is its MIME type, and `data` is in base64."""
    width, height = Image.open(io.BytesIO(b64decode(data))).size
    tallest = height * min(WIDTH / width, 1.8)
    style = f"--tallest:{tallest:.0f}px;--shortest:{min(tallest, 0.9 * height, 400):.0f}px"
    source = f"data:{kind};base64,{''.join(data.split())}"
    return Block("figure", f'<img src="{source}" alt="{escape(alt)}">', style)


def timeline(html: str) -> tuple[Block, str]:
    """A stored timeline with its viewer, and apart from that the HTML of its findings."""
    soup = BeautifulSoup(html, "html.parser")
    viewer: list[Tag] = [tag.extract() for tag in soup.select(".tilelab-timeline, script")]
    findings = "".join(f"<p>Findings:</p>{listed}" for listed in soup.select("ol")[-1:])
    return Block("timeline", "".join(map(str, viewer))), findings
