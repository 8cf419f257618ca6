"""The upload button, sent the messages of upload.js. test_notebook.py runs that in a browser."""

import io
import json
import sys
import zipfile
from base64 import b64encode
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from images import makers
from images.makers import encode, noise, scene
from tilelab.course import upload
from tilelab.images import ImageError, photo
from tilelab.plots import gallery, titles

GOOD = encode(scene(), "PNG")


@pytest.fixture
def uploader():
    upload._uploader.cache_clear()
    yield upload._uploader()
    upload._uploader.cache_clear()


def post(uploader, kind, **more):
    uploader.mailbox.set_state({"value": json.dumps({"kind": kind, **more})})
    assert uploader.mailbox.value == ""


def send_all(uploader, *files):
    post(uploader, "begin")
    for name, content in files:
        for start in range(0, len(content), 1000):
            post(uploader, "piece", data=b64encode(content[start : start + 1000]).decode())
        post(uploader, "file", name=name, size=len(content))
    post(uploader, "end")


def send(uploader, name, content):
    send_all(uploader, (name, content))


def names(path=None):
    return [name for name, _ in upload.chosen_images(path)]


def test_a_path_comes_before_an_upload_and_an_upload_before_the_sample(uploader, tmp_path):
    assert np.array_equal(upload.chosen_image("")[1], photo("coffee"))
    send(uploader, "mine.jpg", encode(scene(), "PNG"))
    upload.upload_button()  # as Run All does
    name, image = upload.chosen_image("")
    assert name == "mine.jpg" and np.array_equal(image, scene())
    (tmp_path / "other.png").write_bytes(encode(scene()[::-1], "PNG"))
    name, image = upload.chosen_image(tmp_path / "other.png")
    assert name == "other.png" and np.array_equal(image, scene()[::-1])


def test_an_upload_after_the_path_was_set_is_used_and_says_so(uploader, tmp_path, capsys):
    for name in "a.png", "b.png":
        (tmp_path / name).write_bytes(GOOD)
    assert names(tmp_path / "a.png") == ["a.png"]
    send(uploader, "new.png", GOOD)
    assert "in place of" in uploader.status.value
    assert names(tmp_path / "a.png") == names(tmp_path / "a.png") == ["new.png"]
    assert "The upload is newer" in capsys.readouterr().out
    assert names(tmp_path / "b.png") + names(tmp_path / "a.png") == ["b.png", "a.png"]
    assert "not the upload" in capsys.readouterr().out


def test_a_bad_file_is_named_and_the_rest_go_on(uploader, tmp_path, capsys):
    files = ("bad.png", b"words"), ("a.png", GOOD), ("cut.png", GOOD[:99]), ("a.png", GOOD)
    send_all(uploader, *files, ("empty.jpg", b""))
    assert uploader.status.value.count("Refused") == 3
    assert names() == ["a.png", "a.png (2)"]
    for name, content in files:
        (tmp_path / name).write_bytes(content)
    assert names(tmp_path) == ["a.png"]
    said = capsys.readouterr().out
    assert [said.count(name) for name in ("bad.png: ", "cut.png: ", "empty.jpg: ")] == [2, 2, 1]
    (tmp_path / "a.png").unlink()
    with pytest.raises(ImageError, match="none of its images"):
        names(tmp_path)


@pytest.mark.parametrize(("size", "said"), [(300_000_000, "is 300 MB"), (99, "did not arrive")])
def test_a_file_that_does_not_arrive_never_leaves_the_last_in_its_place(uploader, size, said):
    send(uploader, "earlier.png", GOOD)
    post(uploader, "begin")
    with pytest.raises(ImageError, match="still arriving"):
        upload.chosen_image()
    post(uploader, "file", name="big.png", size=size)
    post(uploader, "end")
    with pytest.raises(ImageError, match=f"big.png: {said}") as caught:
        upload.chosen_image()
    assert len(caught.value._render_traceback_()) == 1
    send(uploader, "next.png", GOOD)
    assert names() == ["next.png"]


def test_a_refused_upload_is_not_replaced_by_another_image(uploader):
    send(uploader, "good.png", encode(scene(), "PNG"))
    send(uploader, "bad.png", b"words")
    assert "bad.png: not an image" in uploader.status.value
    with pytest.raises(ImageError, match="bad.png: not an image"):
        upload.chosen_image()


def test_forgetting_and_uploading_the_same_file_again(uploader):
    for _ in range(2):
        send(uploader, "mine.png", encode(scene(), "PNG"))
        assert upload.chosen_image()[0] == "mine.png"
        uploader.forget.click()
        assert upload.chosen_image()[0] == "coffee.png"


def test_warnings_show_and_names_stay_text(uploader):
    send(uploader, "<b>é & $1.png", makers.png(noise(1, 4095), 16))
    assert "Warning: &lt;b&gt;é &amp; $1.png" in uploader.status.value
    assert "<b>" not in uploader.status.value


def test_on_colab_its_own_chooser_is_used(uploader, monkeypatch, capsys):
    """`google.colab.files.upload` gives names and bytes, and an empty dict when cancelled."""

    def choose(answer):
        colab = SimpleNamespace(files=SimpleNamespace(upload=answer))
        monkeypatch.setitem(sys.modules, "google.colab", colab)
        upload.upload_button()
        printed = capsys.readouterr().out
        assert "10 MB" not in printed and "FileUpload" not in printed
        return printed

    def blocked():
        raise RuntimeError("google.colab._files is undefined")

    choose(dict)
    assert upload.chosen_image()[0] == "coffee.png"
    choose(lambda: {"mine.png": encode(scene(), "PNG")})
    assert "go on with mine.png" in choose(dict)
    assert "Drag the file" in choose(blocked)
    name, image = upload.chosen_image()
    assert name == "mine.png" and np.array_equal(image, scene())
    choose(lambda: {"a.png": GOOD, "bad.png": b"words", "b.png": GOOD})
    assert names() == ["a.png", "b.png"]
    choose(lambda: {"bad.png": b"words"})
    with pytest.raises(ImageError, match="bad.png"):
        upload.chosen_image()


def test_every_picture_has_its_own_file_in_the_download(tmp_path):
    given = "a.jpg", "A.png", "scans/../x:y.tif", "写真.heic", "長" * 200 + ".png"
    pictures = {"medians": scene()[..., 0], "even": np.array([[-5, 7.6, 300, np.nan]])}
    upload.write_pictures(dict.fromkeys(given, pictures), tmp_path / "out.zip")
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        stems = "a", "A (2)", "scans_.._x_y", "写真", "長" * 40
        assert archive.namelist() == [f"{stem}.{kind}.png" for stem in stems for kind in pictures]
        medians, even = (Image.open(io.BytesIO(archive.read(f"a.{k}.png"))) for k in pictures)
    assert np.array_equal(medians, pictures["medians"])
    assert np.asarray(even).tolist() == [[0, 8, 255, 0]]


def shown(monkeypatch, pictures, **more):
    figures, row = [], gallery.picture_row
    monkeypatch.setattr(
        gallery, "picture_row", lambda *a, **k: figures.append(row(*a, **k)) or figures[0]
    )
    gallery.show_pictures(pictures, **more)
    return figures[0]


@pytest.mark.parametrize(("grid", "more"), [((2, 2), {}), ((3, 4), {"tile": 16})])
def test_medians_of_partial_tiles_line_up_with_the_photo(monkeypatch, grid, more):
    axes = shown(monkeypatch, {"photo": scene(), "medians": np.zeros(grid)}, **more).axes[1]
    assert list(axes.images[0].get_extent()) == [0, 64, grid[0] * more.get("tile", 32), 0]
    assert (axes.get_xlim(), axes.get_ylim()) == ((0, 56), (40, 0))


@pytest.mark.filterwarnings("error")  # a missing glyph, a collapsed layout
@pytest.mark.parametrize("name", ["IMG_" + "0123456789" * 20, "W" * 60, "夏休みの写真" * 9, "🌅"])
def test_any_name_gives_a_title_that_fits_and_can_be_read(monkeypatch, capsys, name):
    title = f"{name}.jpg: 56 x 40"
    figure = shown(monkeypatch, {title: scene(), "medians": scene()})
    drawn = figure.axes[0].title
    assert drawn.get_window_extent().width < figure.bbox.width / 2
    assert drawn.get_text().endswith(".jpg: 56 x 40")
    assert drawn.get_text() == title or title in capsys.readouterr().out


def test_another_font_gives_the_letters_that_the_usual_one_lacks():
    text, families = titles.fitted("e\u0301 \u23b2", 4, 11)  # Matplotlib's STIX fonts have this one
    assert (text, len(families)) == ("é \u23b2", 2)


def test_the_fingerprint_follows_pixels_and_shape_not_strides():
    image, changed = scene(), scene()
    changed[20, 20, 2] ^= 1
    others = [image, changed, image.reshape(56, 40, 3)]
    assert len({upload.fingerprint(each) for each in others}) == 3
    assert upload.fingerprint(np.asfortranarray(image)) == upload.fingerprint(image)
