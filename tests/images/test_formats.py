"""Every format and layout gives the picture that was put into it."""

import struct

import numpy as np
import pytest
from PIL import Image

from images import makers
from images.makers import assert_looks_like, encode, noise, scene

TOLERANCE = {"PNG": 0, "TIFF": 0, "BMP": 0, "PPM": 0, "JPEG": 9, "WEBP": 12, "AVIF": 9, "HEIC": 9}


def on_white(colour, opacity):
    return 255 * (colour * opacity + 1 - opacity)


@pytest.mark.parametrize("name", ["a.PNG", "a.jpg", "no extension", "été $5 et $6.txt"])
@pytest.mark.parametrize("kind", TOLERANCE)
def test_formats_are_read_by_content(load, kind, name):
    picture = load(
        encode(scene(), kind, quality=95) if TOLERANCE[kind] else encode(scene(), kind), name
    )
    assert_looks_like(picture, scene(), TOLERANCE[kind])
    assert picture.flags.c_contiguous and picture.flags.writeable


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "GIF"])
@pytest.mark.parametrize("mode", ["1", "L", "P"])
def test_gray_palette_and_one_bit(load, kind, mode):
    image = Image.fromarray(scene()).convert(mode)
    assert_looks_like(load(encode(image, kind)), np.array(image.convert("RGB")))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk(load, kind):
    inks = np.dstack([255 - scene(), np.full((40, 56), 51, np.uint8)])
    image = Image.frombytes("CMYK", (56, 40), inks.tobytes())
    assert_looks_like(load(encode(image, kind)), 0.8 * scene(), 5)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(
    ("channels", "bits"),
    [(1, 1), (1, 2), (1, 4), *((channels, bits) for channels in (1, 2, 3, 4) for bits in (8, 16))],
)
def test_every_png_depth_with_and_without_alpha(load, channels, bits, interlaced):
    samples = noise(channels, 2**bits - 1)
    unit = samples / (2**bits - 1)
    expected = 255 * unit if channels % 2 else on_white(unit[..., :-1], unit[..., -1:])
    assert_looks_like(load(makers.png(samples, bits, interlaced)), expected)


@pytest.mark.parametrize(
    ("channels", "bits"), [(1, 1), (1, 2), (1, 4), (1, 8), (1, 16), (3, 8), (3, 16)]
)
@pytest.mark.parametrize("key", [0, 1])
def test_a_transparent_colour_is_white(load, channels, bits, key):
    samples = noise(channels, 2**bits - 1)
    samples[2:5], samples[5, :, 0] = key, key
    content = makers.png(samples, bits, tRNS=struct.pack(">H", key) * channels)
    clear = (samples == key).all(axis=-1, keepdims=True)
    assert_looks_like(load(content), np.where(clear, 255, samples * 255 / (2**bits - 1)))


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("side", [1, 33])
def test_png_palette_with_opacities(load, bits, side):
    table = np.random.default_rng(bits).integers(0, 256, (2**bits, 4), np.uint8)
    indices = noise(1, 2**bits - 1, (33, 33))[:side, :side]
    content = makers.png(
        indices, bits, True, PLTE=table[:, :3].tobytes(), tRNS=table[:, 3].tobytes()
    )
    unit = table[indices[..., 0]] / 255
    assert_looks_like(load(content), on_white(unit[..., :3], unit[..., 3:]))


@pytest.mark.parametrize("kind", ["TIFF", "WEBP", "AVIF", "HEIC", "GIF"])
def test_alpha_in_other_formats(load, kind):
    samples = np.full((64, 64, 4), (200, 40, 40, 255), np.uint8)
    samples[:, 32:, 3] = 0
    picture = load(encode(samples, kind))
    assert_looks_like(picture[:, :24], samples[:, :24, :3], 5)
    assert_looks_like(picture[:, 40:], np.full((64, 24), 255), 5)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("alpha", ["assocalpha", "unassalpha"])
def test_tiff_alpha_premultiplied_or_not(load, dtype, alpha):
    unit = noise(4) / 255
    stored = unit.copy()
    if alpha == "assocalpha":
        stored[..., :3] *= unit[..., 3:]
    if dtype != np.float32:
        stored = (stored * np.iinfo(dtype).max).round()
    content = makers.tiff(stored.astype(dtype), photometric="rgb", extrasamples=[alpha])
    assert_looks_like(load(content), on_white(unit[..., :3], unit[..., 3:]), 2)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32])
@pytest.mark.parametrize(
    "options",
    [{}, {"byteorder": ">"}, {"bigtiff": True}, {"bigtiff": True, "byteorder": ">"}]
    + [
        {"tile": (16, 16)},
        {"compression": "zlib", "predictor": True},
        {"planarconfig": "separate"},
    ],
    ids=str,
)
def test_tiff_layouts(load, dtype, options):
    samples = noise(3).astype(dtype) * dtype(np.iinfo(dtype).max // 255)
    samples = samples.transpose(2, 0, 1) if "planarconfig" in options else samples
    assert_looks_like(load(makers.tiff(samples, photometric="rgb", **options)), noise(3))


@pytest.mark.parametrize(
    ("photometric", "byteorder"),
    [("rgb", "<"), ("rgb", ">"), ("minisblack", "<"), ("minisblack", ">"), ("miniswhite", "<")],
)
@pytest.mark.parametrize("write", [makers.tiff, makers.lzw_tiff])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_gray_and_colour_plain_and_lzw(load, dtype, write, photometric, byteorder):
    top = np.iinfo(dtype).max
    samples = noise(3 if photometric == "rgb" else 1, top).squeeze().astype(dtype)
    expected = (top - samples if photometric == "miniswhite" else samples) / top * 255
    assert_looks_like(load(write(samples, photometric=photometric, byteorder=byteorder)), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_tiff_with_no_photometric_tag_has_zero_as_black(load, dtype, channels):
    samples = noise(channels).squeeze().astype(dtype) * dtype(np.iinfo(dtype).max // 255)
    content = makers.tiff(samples, photometric="rgb" if channels == 3 else "minisblack")
    assert_looks_like(load(without_photometric(content)), noise(channels))


def test_a_fax_with_no_photometric_tag_has_zero_as_white(load):
    page = Image.fromarray(scene()).convert("1")
    content = encode(page, "TIFF", compression="group4", tiffinfo={262: 0})
    assert_looks_like(load(without_photometric(content)), 255 * np.array(page))


def without_photometric(content):
    return content.replace(struct.pack("<HHI", 262, 3, 1), struct.pack("<HHI", 263, 3, 1), 1)


def test_float_colour_with_lzw(load):
    content = makers.lzw_tiff((noise(3) / 255).astype(np.float32), photometric="rgb")
    assert_looks_like(load(content), noise(3))


def test_fax_and_jpeg_inside_tiff(load):
    page = Image.fromarray(scene()).convert("1")
    assert_looks_like(load(encode(page, "TIFF", compression="group4")), 255 * np.array(page))
    assert_looks_like(load(encode(scene(), "TIFF", compression="jpeg", quality=95)), scene(), 9)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("maximum", [1, 15, 100, 255, 256, 1023, 4095, 65535])
def test_pnm_is_scaled_from_its_maximum(load, maximum, channels, plain):
    samples = noise(channels, maximum)
    assert_looks_like(load(makers.pnm(samples, maximum, plain)), samples * 255 / maximum)


@pytest.mark.parametrize(
    "content",
    [b"P1\n3 1\n1 0 1\n", b"P4 3 1\n\xa0", b"P2\r\n3 1\r\n255\r\n0 255 0\r\n"]
    + [b"P2\t3\t1 9 0 # note\n9 0", b"P5 # note\n3 1 255\n\0\xff\0"],
)
def test_pnm_as_people_type_it(load, content):
    assert_looks_like(load(content), [[0, 255, 0]])


PALETTE = np.array([(40 * index % 256, 255 - 16 * index, 7 * index) for index in range(16)])


@pytest.mark.parametrize(
    ("bits", "compression", "codes"),
    [
        # A run of 3 and a literal of 3; a new row; a jump of 2; a run of 2; a new row; the end.
        (4, 2, "0312 0003 3450 0000 0002 0200 0267 0000 0001"),
        (8, 1, "0101 0102 0101 0003 03040500 0000 0002 0200 0106 0107 0000 0001"),
    ],
)
def test_bmp_run_length_codes(load, bits, compression, codes):
    rows = [[0, 0, 0, 0, 0, 0], [0, 0, 6, 7, 0, 0], [1, 2, 1, 3, 4, 5]]
    palette = PALETTE * (np.arange(16) > 0)[:, None]  # decoders give skipped pixels 0, or black
    content = makers.bmp(bytes.fromhex(codes), 6, 3, bits, palette, compression)
    assert_looks_like(load(content), palette[rows])


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("top_down", [False, True])
@pytest.mark.parametrize(
    "palette",
    [PALETTE, np.array([[0] * 3, [255] * 3]), np.arange(16).repeat(3).reshape(16, 3)],
    ids=["colour", "black and white", "counting"],
)
def test_bmp_palettes(load, bits, top_down, palette):
    indices = noise(1, len(palette) - 1)[..., 0]
    rows = makers.bmp_rows(indices if top_down else indices[::-1], bits)
    content = makers.bmp(rows, 19, -13 if top_down else 13, bits, palette)
    assert_looks_like(load(content), palette[indices])


def test_an_image_of_many_strips(load, monkeypatch):
    monkeypatch.setattr("tilelab.images.render.STRIP_PIXELS", 100)
    assert_looks_like(load(makers.png(noise(3, 65535), 16)), noise(3, 65535) / 257)
    assert_looks_like(load(encode(noise(3).astype(np.uint8), "BMP")), noise(3))


def test_a_sound_file_is_read_in_silence(load, caplog):
    load(makers.png(noise(3), 8, interlaced=True))  # libpng remarks on every interlaced file
    assert not caplog.records
