"""The upload button, sent the messages that the installed ipywidgets gets from a browser."""

import sys
from types import SimpleNamespace

import ipywidgets
import numpy as np
import pytest

from images import makers
from images.makers import encode, noise, scene
from tilelab.course import upload
from tilelab.images import ImageError, photo


@pytest.fixture
def uploader():
    upload._uploader.cache_clear()
    yield upload._uploader()
    upload._uploader.cache_clear()


def send(uploader, name, content):
    button, about = uploader.button, {"name": name, "type": "", "size": len(content)}
    if ipywidgets.__version__.startswith("7."):
        state = {
            "metadata": [about],
            "data": [memoryview(content)],
            "_counter": button._counter + 1,
        }
    else:
        state = {"value": [{**about, "content": memoryview(content), "last_modified": 0}]}
    button.set_state(state)


def test_a_path_comes_before_an_upload_and_an_upload_before_the_sample(uploader, tmp_path):
    assert np.array_equal(upload.chosen_image("")[1], photo("coffee"))
    send(uploader, "mine.jpg", encode(scene(), "PNG"))
    upload.upload_button()  # as Run All does
    name, image = upload.chosen_image("")
    assert name == "mine.jpg" and np.array_equal(image, scene())
    (tmp_path / "other.png").write_bytes(encode(scene()[::-1], "PNG"))
    name, image = upload.chosen_image(tmp_path / "other.png")
    assert name == "other.png" and np.array_equal(image, scene()[::-1])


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
    choose(lambda: {"bad.png": b"words"})
    with pytest.raises(ImageError, match="bad.png"):
        upload.chosen_image()


def test_the_fingerprint_follows_pixels_and_shape_not_strides():
    image, changed = scene(), scene()
    changed[20, 20, 2] ^= 1
    others = [image, changed, image.reshape(56, 40, 3)]
    assert len({upload.fingerprint(each) for each in others}) == 3
    assert upload.fingerprint(np.asfortranarray(image)) == upload.fingerprint(image)
