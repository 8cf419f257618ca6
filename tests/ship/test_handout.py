"""`make html` and `make slides`."""

import shutil
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from ship.course_files import NOTEBOOKS, read
from ship.environments import CHECKOUT, unavailable

site = pytest.importorskip("tilelab.classroom.handout.site", reason="needs nbconvert")


def parse(path):
    return site.BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


@pytest.mark.slow
@pytest.mark.parametrize("slides", [False, True], ids=["html", "slides"])
def test_the_course_is_whole_linked_and_offline(tmp_path, slides):
    index = site.build(CHECKOUT, tmp_path, slides)
    assert len(parse(index).select("main a[href]")) == len(NOTEBOOKS)
    pages = {path.resolve(): parse(path) for path in tmp_path.rglob("*.html")}
    for path, page in pages.items():
        assert not page.select("script[src], link[href], img[src^=http]"), path
        for tag in page.select("a[href], img[src]"):
            link = urlsplit(tag.get("href") or tag["src"])
            if not link.scheme:
                target = (path.parent / unquote(link.path or path.name)).resolve()
                assert target.is_file(), (path, link)
                assert not link.fragment or pages[target].find(id=link.fragment), (path, link)
    for notebook in NOTEBOOKS:
        page = pages[(tmp_path / "notebooks" / notebook).with_suffix(".html").resolve()]
        assert "_set_up" not in page.get_text()
        if not slides:
            cells = read(CHECKOUT / "notebooks" / notebook).cells
            outputs = [output for cell in cells for output in cell.get("outputs", [])]
            pictures = sum("image/png" in output.get("data", {}) for output in outputs)
            assert len(page.select("img[src^='data:image/png']")) >= pictures


@pytest.fixture
def small_course(tmp_path):
    def on(kind, cell):
        cell.metadata.slideshow = {"slide_type": kind}
        return cell

    stored = [
        new_output("stream", text="stored output"),
        new_output("display_data", {"text/html": '<pre id="listing">x = 1</pre>'}),
    ]
    cells = [
        on("slide", new_markdown_cell("# One\n[on](extras/two.ipynb#Far-down)")),
        on("skip", new_markdown_cell("an aside")),
        on("fragment", new_code_cell("raise SystemExit", outputs=stored)),
        on("notes", new_markdown_cell("ask the class")),
        on("subslide", new_markdown_cell("a tall slide" + "\n\nline" * 30 + "\n\nits end")),
        on("slide", new_markdown_cell("## Last")),
    ]
    second = [on("slide", new_markdown_cell(text)) for text in ("# Two", "## Far down")]
    (tmp_path / "notebooks" / "extras").mkdir(parents=True)
    nbformat.write(new_notebook(cells=cells), tmp_path / "notebooks" / "one.ipynb")
    nbformat.write(new_notebook(cells=second), tmp_path / "notebooks" / "extras" / "two.ipynb")
    return tmp_path


def test_a_skipped_cell_is_on_the_page_but_not_in_the_deck(small_course):
    for slides in False, True:
        site.build(small_course, small_course / "out", slides)
        text = parse(small_course / "out" / "notebooks" / "one.html").get_text()
        assert "stored output" in text
        assert ("an aside" in text) != slides


@pytest.mark.slow
def test_a_deck_is_driven_by_the_keyboard_in_a_browser(small_course):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        unavailable("needs Chromium on PATH")
    index = site.build(small_course, small_course / "out", slides=True)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(offline=True)

        def after(key):
            page.keyboard.press(key)
            return page.inner_text("main")

        page.goto(index.as_uri())
        page.click("text=One")
        page.wait_for_selector("#count:has-text('1 / 3')")
        assert "stored output" not in page.inner_text("main")
        shown = after("Space")
        assert "One" in shown and "stored output" in shown and "ask the class" not in shown
        assert "ask the class" in after("n")
        assert "One" not in after("ArrowRight")

        assert "a tall slide" in after("Space"), "the rest of a tall slide comes before the next"
        assert page.evaluate("scrollY") > 0
        assert any("Last" in after("Space") for _ in range(6))

        after("Home")
        font = page.eval_on_selector("#listing", "each => getComputedStyle(each).fontFamily")
        assert "monospace" in font
        page.click("main a")
        page.wait_for_selector("#count:has-text('2 / 2')")
        assert page.inner_text("main").strip() == "Far down"
