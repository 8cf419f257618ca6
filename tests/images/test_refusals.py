"""A file that can't be shown is refused in one line that names it and the cause."""

import os
import struct
import sys
import tracemalloc
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFile

from images import makers
from images.makers import assert_looks_like, encode, noise, scene
from tilelab import load_image
from tilelab.images import ImageError
from tilelab.images.load import read_image

KINDS = ["PNG", "JPEG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "HEIC"]
DEEP = {
    "16-bit PNG": makers.png(noise(3, 65535), 16),
    "16-bit TIFF": makers.tiff(noise(3, 65535).astype(np.uint16), photometric="rgb"),
    "16-bit LZW TIFF": makers.lzw_tiff(noise(3, 65535).astype(np.uint16), photometric="rgb"),
    "10-bit PPM": makers.pnm(noise(3, 1023), 1023),
    "plain PPM": makers.pnm(noise(3), 255, plain=True),
    "palette BMP": makers.bmp(
        makers.bmp_rows(noise(1, 15, (40, 40)), 4), 40, 40, 4, noise(3)[0, :16]
    ),
    "RLE BMP": makers.bmp(b"\4\1\0\0" * 200 + b"\0\1", 4, 200, 8, noise(3)[0], compression=1),
}


def sample(kind):
    return DEEP[kind] if kind in DEEP else encode(noise(3, shape=(48, 64)).astype(np.uint8), kind)


def refusal(path, content=None, **options):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ImageError) as caught:
        load_image(path, **options)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message.removeprefix(f"{path}: ")


def test_missing_empty_and_not_an_image(tmp_path):
    path = tmp_path / "café $1.jpg"
    assert "no such file" in refusal(path)
    assert "empty" in refusal(path, b"")
    assert "not an image" in refusal(path, b"<html>404</html>")
    assert "not an image" in refusal(path, b"BMW sales, by year and by region\n")
    assert "folder" in refusal(tmp_path)


def test_a_missing_file_is_also_pythons_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError):
        load_image(tmp_path / "gone.png")


def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    assert "pipe" in refusal(tmp_path / "pipe.png")


def test_a_line_break_in_the_name_leaves_one_line(tmp_path):
    with pytest.raises(ImageError, match=r"two\\nlines.png: no such file"):
        load_image(tmp_path / "two\nlines.png")


@pytest.mark.parametrize("kept", [0.05, 0.5, 0.9])
@pytest.mark.parametrize("kind", [*KINDS, *DEEP])
def test_truncated(tmp_path, kind, kept):
    content = sample(kind)
    assert "truncated" in refusal(tmp_path / "cut", content[: int(len(content) * kept)])


@pytest.mark.parametrize("kind", [*KINDS, *DEEP])
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_a_picture_or_a_refusal(kind):
    whole = sample(kind)

    @given(st.integers(0, min(300, len(whole) - 1)), st.integers(0, 255))
    def with_one_byte_changed(at, byte):
        content = whole[:at] + bytes([byte]) + whole[at + 1 :]
        try:
            picture, _ = read_image("bad", content, max_megapixels=1)
        except ImageError as error:
            assert str(error).startswith("bad: ") and "\n" not in str(error)
        else:
            assert picture.dtype == np.uint8 and picture.shape[2] == 3 and picture.size

    with_one_byte_changed()


def test_samples_that_are_no_picture(tmp_path):
    assert "NaN" in refusal(tmp_path / "a", makers.tiff(np.full((2, 2), np.nan, np.float32)))
    assert "complex" in refusal(tmp_path / "a", makers.tiff(np.ones((2, 2), np.complex64)))


@pytest.mark.skipif(find_spec("imagecodecs") is not None, reason="imagecodecs is installed")
def test_a_rare_tiff_names_the_decoder_that_it_needs(tmp_path):
    content = makers.lzw_tiff(noise(3).astype(np.float32), photometric="rgb")
    assert "pip install imagecodecs" in refusal(tmp_path / "a.tif", content)


def test_heic_without_its_extra_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert "tilelab[heic]" in refusal(tmp_path / "a.heic", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


def claiming(kind, side):
    """A small file whose header says that it is `side` pixels each way."""
    if kind == "PNG":
        return makers.png(noise(3), 8, claims=(side, side))
    if kind == "PPM":
        return b"P6 %d %d 255\n" % (side, side)
    if kind == "BMP":
        return makers.bmp(b"", side, side, 24)
    content = bytearray(encode(scene(), kind, **({"exif": b"MM\0*"} if kind == "WEBP" else {})))
    if kind == "JPEG":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    elif kind == "GIF":
        struct.pack_into("<HH", content, 6, side, side)
    elif kind == "WEBP":
        content[24:30] = (side - 1).to_bytes(3, "little") * 2
    elif kind == "TIFF":
        for tag in (256, 257):
            struct.pack_into("<I", content, content.index(struct.pack("<HHI", tag, 4, 1)) + 8, side)
    else:
        struct.pack_into(">II", content, content.index(b"ispe") + 8, side, side)
    return content


@pytest.mark.parametrize("kind", KINDS)
def test_too_large_is_refused_from_the_header(tmp_path, kind, monkeypatch):
    content = claiming(kind, 30_000)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("it began to decode"))
    tracemalloc.start()
    try:
        message = refusal(tmp_path / "huge", content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "900.0 megapixels, over the limit of 500" in message and "--max-megapixels" in message
    assert peak < 20e6


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_is_ours_and_pillows_is_left_alone(load, tmp_path, kind, monkeypatch):
    content = sample(kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    monkeypatch.setattr("tilelab.images.raster.STRIP_PIXELS", 64)
    assert "over the limit" in refusal(tmp_path / "a", content, max_megapixels=0.003)
    assert load(content, max_megapixels=0.01).shape == (48, 64, 3)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_phone_photo(load):
    image = Image.new("L", (16320, 12240), 40)
    image.paste(200, (0, 0, 800, 800))
    exif = Image.Exif()
    exif[274] = 6
    picture = load(encode(image, "JPEG", exif=exif))
    assert picture.shape == (16320, 12240, 3)
    assert_looks_like(picture[:1, [0, -1]], [[40, 200]], 1)


@pytest.mark.parametrize(
    "options",
    [{"value_range": bad} for bad in [(5, 5), (9, 1), (0, np.nan), 4095, "ab", (1, 2, 3)]]
    + [{"max_megapixels": bad} for bad in [0, -1, np.nan, "500"]],
    ids=str,
)
def test_bad_options(load, options):
    with pytest.raises(ImageError, match="must be"):
        load(encode(scene(), "PNG"), **options)


def test_a_refusal_shows_the_excess(tmp_path):
    message = refusal(tmp_path / "a", sample("PNG"), max_megapixels=0.003)
    assert "0.0031 megapixels, over the limit of 0.003" in message


def test_a_jpeg_with_a_hole_before_its_end_marker_is_named():
    whole = sample("JPEG")
    assert read_image("whole.jpg", whole)[1] == []
    (note,) = read_image("holed.jpg", whole[: len(whole) // 2] + b"\xff\xd9")[1]
    assert note.startswith("holed.jpg: ends in flat gray")


def test_a_lab_tiff_gets_no_warning(tmp_path):
    Image.new("RGB", (8, 8), (200, 90, 30)).convert("LAB").save(tmp_path / "lab.tif")
    picture, notes = read_image(tmp_path / "lab.tif")
    assert notes == []
    assert np.abs(picture - np.array([200, 90, 30])).max() <= 3
