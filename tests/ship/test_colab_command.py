"""`tilelab colab`, and what every notebook needs for Colab."""

import base64
import io
import re
import zipfile
from pathlib import Path

import nbformat
import pytest

from ship.course_files import FIRST, NOTEBOOKS, read, setup_of
from ship.environments import CHECKOUT, unavailable
from tilelab.classroom.colab import address
from tilelab.cli import main
from tilelab.install.cuda_wheels import installed_version

GITHUB = "https://github.com/OWNER/NAME"


def snapshot(folder):
    paths = [*folder.rglob("*.ipynb"), *folder.glob("README.md")]
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=str)
def test_a_notebook_asks_for_a_gpu_and_starts_with_the_one_set_up_cell(notebook):
    path = CHECKOUT / "notebooks" / notebook
    content, setup = read(path), setup_of(path)
    assert content.metadata.accelerator == "GPU"
    assert content.metadata.colab.gpuType == "T4"
    assert next(cell for cell in content.cells if cell.cell_type == "code") == setup
    assert setup.source == setup_of(CHECKOUT / "notebooks" / FIRST).source
    assert setup.metadata.slideshow.slide_type == "skip"
    assert setup.metadata.cellView == "form" and setup.metadata.jupyter.source_hidden


def test_where_tilelab_imports_the_set_up_cell_does_nothing(capsys):
    names = {"input": pytest.fail}
    exec(setup_of(CHECKOUT / "notebooks" / FIRST).source, names)
    assert set(names) == {"input", "__builtins__", "_set_up"}
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("given", "url"),
    [
        (f"{GITHUB}/", GITHUB),
        (f"git+{GITHUB}.git", GITHUB),
        ("git@github.com:OWNER/NAME.git", GITHUB),
        ("github.com/OWNER/NAME", GITHUB),
        (f"{GITHUB}/tree/term/2", f"{GITHUB}@term/2"),
        (f"{GITHUB}.git@v1.0", f"{GITHUB}@v1.0"),
        (f"{GITHUB}/archive/main.zip", f"{GITHUB}/archive/main.zip"),
        ("file:///srv/course", "file:///srv/course"),
    ],
)
def test_addresses_are_read_as_people_copy_them(given, url):
    assert address.parse(given).url == url


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("", "not an address"),
        ("my course", "not an address"),
        ("https://[", "not an address"),
        ('https://example.org/a"b', "not an address"),
        ("ssh://example.org/course", "not an address"),
        ("https://me:secret@example.org/course", "user name or token"),
        (f"{GITHUB}/blob/main/README.md", "front page"),
    ],
)
def test_a_bad_address_changes_nothing(checkout, given, cause, capsys):
    before = snapshot(checkout)
    assert main(["colab", "--repo", given]) == 1
    complaint = capsys.readouterr().err
    assert cause in complaint
    assert "secret" not in complaint
    assert snapshot(checkout) == before


def test_repo_writes_the_address_and_badges_and_nothing_else(checkout):
    assert main(["colab", "--repo", f"{GITHUB}@spring"]) == 0
    opens = "(https://colab.research.google.com/github/OWNER/NAME/blob/spring/notebooks"
    for notebook in NOTEBOOKS:
        old, new = (read(root / "notebooks" / notebook) for root in (CHECKOUT, checkout))
        nbformat.validate(new)
        title, setup = (b for a, b in zip(old.cells, new.cells, strict=True) if a != b)
        assert f"{opens}/{notebook})" in title.source
        assert setup.source.endswith(f'_set_up(address="{GITHUB}@spring")')
        assert [c.get("outputs") for c in new.cells] == [c.get("outputs") for c in old.cells]
        assert new.metadata == old.metadata
    assert f"{opens}/{FIRST})" in (checkout / "README.md").read_text()


def test_a_new_address_replaces_the_old_one_without_a_trace(checkout):
    (checkout / "README.md").write_text(f"# Course\n\n| [Lesson 1](notebooks/{FIRST}) | A bug |\n")
    main(["colab", "--repo", GITHUB])
    once = snapshot(checkout)
    assert (checkout / "README.md").read_text().count("Open in Colab") == 2
    for url in GITHUB, f"{GITHUB}{'-long' * 20}", GITHUB:
        main(["colab", "--repo", url])
        compile(setup_of(checkout / "notebooks" / FIRST).source, "cell", "exec")
    assert snapshot(checkout) == once


def test_another_host_gets_no_badge_that_would_not_open(checkout, capsys):
    main(["colab", "--repo", GITHUB])
    main(["colab", "--repo", "https://example.org/course.git"])
    assert "No badges" in capsys.readouterr().out
    assert not any(b"colab-badge" in content for content in snapshot(checkout).values())
    assert "example.org/course.git" in setup_of(checkout / "notebooks" / FIRST).source


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "damaged"),
        ("[]", "damaged"),
        (nbformat.writes(nbformat.v4.new_notebook()), "set-up cell"),
    ],
    ids=["cut short", "other JSON", "no set-up cell"],
)
def test_one_bad_notebook_is_named_and_stops_all_writing(checkout, content, cause, capsys):
    (checkout / "notebooks" / "zz.ipynb").write_text(content)
    before = snapshot(checkout)
    assert main(["colab", "--repo", GITHUB]) == 1
    assert re.search(f"zz.ipynb: .*{cause}", capsys.readouterr().err)
    assert snapshot(checkout) == before


@pytest.fixture
def handout(tmp_path):
    if not installed_version("tilelab"):
        unavailable("needs tilelab installed, for its list of dependencies")
    assert main(["colab", "--out", str(tmp_path)]) == 0
    return tmp_path


def test_a_self_contained_notebook_is_small_and_hides_its_payload(handout):
    for notebook in NOTEBOOKS:
        assert (handout / notebook).stat().st_size < 5e6
        cell = setup_of(handout / notebook)
        assert cell.metadata.cellView == "form" and cell.metadata.jupyter.source_hidden
        payload = base64.b64decode(re.search(r'_WHEEL = "(.*)"', cell.source)[1])
        stems = {Path(name).stem for name in zipfile.ZipFile(io.BytesIO(payload)).namelist()}
        assert {"coffee", "median_cub"} <= stems
        assert stems & {each.stem for each in NOTEBOOKS} == {notebook.stem}


def test_out_replaces_its_own_files_but_not_one_that_was_worked_in(handout, capsys):
    assert main(["colab", "--out", str(handout)]) == 0
    worked = read(handout / NOTEBOOKS[-1])
    worked.cells.append(nbformat.v4.new_code_cell("my_answer = 42"))
    nbformat.write(worked, handout / NOTEBOOKS[-1])
    before = snapshot(handout)
    assert main(["colab", "--out", str(handout)]) == 1
    assert "may hold someone's work" in capsys.readouterr().err
    assert snapshot(handout) == before


def test_out_never_writes_among_the_sources(checkout, monkeypatch, capsys):
    monkeypatch.setattr("tilelab.files.NOTEBOOKS", checkout / "notebooks")
    assert main(["colab", "--out", "notebooks/colab"]) == 1
    assert "inside the course's own notebooks" in capsys.readouterr().err
