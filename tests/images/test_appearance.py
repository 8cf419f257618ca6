"""What a viewer does after decoding: orientation, range, colour profile and choice of frame."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from images import makers
from images.makers import assert_looks_like, encode, noise, scene

UPRIGHT = {
    1: lambda stored: stored,
    2: np.fliplr,
    3: lambda stored: np.rot90(stored, 2),
    4: np.flipud,
    5: lambda stored: stored.swapaxes(0, 1),
    6: lambda stored: np.rot90(stored, -1),
    7: lambda stored: np.rot90(stored, 2).swapaxes(0, 1),
    8: np.rot90,
}


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIC"])
def test_exif_orientation(load, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture = load(encode(scene(), kind, exif=exif.tobytes()))
    assert_looks_like(picture, UPRIGHT[orientation](scene()), 20)
    assert picture.flags.c_contiguous


@pytest.mark.parametrize("orientation", UPRIGHT)
@pytest.mark.parametrize("write", [makers.tiff, makers.lzw_tiff])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_tiff_orientation_whichever_library_decodes(load, dtype, write, orientation):
    samples = scene().astype(dtype) * dtype(np.iinfo(dtype).max // 255)
    content = write(samples, photometric="rgb", extratags=[(274, "H", 1, orientation)])
    assert_looks_like(load(content), UPRIGHT[orientation](scene()))


def test_a_png_with_its_exif_after_the_pixels(load):
    exif = Image.Exif()
    exif[274] = 6
    plain = encode(scene(), "PNG")
    content = plain[:-12] + makers.chunk(b"eXIf", exif.tobytes()[6:]) + plain[-12:]
    assert_looks_like(load(content), UPRIGHT[6](scene()))


def test_broken_exif_does_not_cost_the_picture(load):
    assert_looks_like(load(encode(scene(), "JPEG", exif=b"Exif\0\0rubbish")), scene(), 20)


TWELVE_BIT = noise(3, 4095)


@pytest.mark.parametrize(
    "content",
    [
        makers.png(TWELVE_BIT, 16),
        makers.pnm(TWELVE_BIT, 65535),
        makers.tiff(TWELVE_BIT.astype(np.uint16), photometric="rgb"),
    ],
    ids=["PNG", "PNM", "TIFF"],
)
def test_twelve_bits_in_sixteen_warn_and_take_a_range(load, content):
    assert_looks_like(load(content, warns=["value_range=(0, 4095)"]), TWELVE_BIT / 257)
    assert_looks_like(load(content, value_range=(0, 4095)), TWELVE_BIT * 255 / 4095)
    clipped = load(content, warns=["clipped"], value_range=(1000, 2000))
    assert_looks_like(clipped, (TWELVE_BIT.clip(1000, 2000) - 1000) * 0.255)


def test_an_ordinary_image_neither_warns_when_dark_nor_takes_a_range(load):
    dark = scene() // 16
    assert_looks_like(load(encode(dark, "PNG"), value_range=(0, 4095)), dark)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_from_zero_to_one_are_scaled_not_stretched(load, dtype):
    content = makers.tiff((scene() / 255).astype(dtype), photometric="rgb")
    assert_looks_like(load(content), scene())


def test_pfm_and_compressed_floats(load):
    gray = (scene()[..., 1] / 255).astype("<f4")
    assert_looks_like(load(b"Pf\n56 40\n-1.0\n" + gray[::-1].tobytes()), scene()[..., 1])
    assert_looks_like(load(makers.lzw_tiff(gray)), scene()[..., 1])


@pytest.mark.parametrize(
    ("dtype", "low", "step"),
    [("i1", -128, 1), ("i2", -1000, 8), ("i4", 2**30, 1), ("f4", -3, 0.5), ("f8", 1e12, 1)],
)
def test_signed_and_other_float_samples_are_stretched(load, dtype, low, step):
    content = makers.tiff((low + step * noise(1)[..., 0]).astype(dtype))
    assert_looks_like(load(content, warns=[f"stretched from {low:g}"]), noise(1))


def test_nan_and_infinity_are_named_and_do_not_spoil_the_rest(load):
    content = makers.tiff(np.array([[np.nan, np.nan, np.inf, 0.2]], np.float32))
    assert_looks_like(load(content, warns=["NaN in 2", "infinity in 1"]), [[0, 0, 255, 51]])


def test_a_constant_cannot_be_stretched(load):
    content = makers.tiff(np.full((2, 3), -7, np.int16))
    assert_looks_like(load(content, warns=["all -7"]), np.full((2, 3), 127.5))


def from_rec2020(linear):
    return makers.srgb_levels(linear @ (np.linalg.inv(makers.SRGB) @ makers.REC2020).T)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIC", "BMP"])
def test_an_icc_profile_is_converted_to_srgb(load, kind):
    stored = np.full((32, 32, 3), (150, 100, 80), np.uint8)
    profile = makers.icc(makers.REC2020, gamma=2)
    if kind == "BMP":
        content = makers.bmp(makers.bmp_rows(stored[..., ::-1], 8), 32, 32, 24, profile=profile)
    else:
        content = encode(stored, kind, icc_profile=profile, lossless=True)
    assert_looks_like(load(content), from_rec2020((stored / 255) ** 2), 4)


@pytest.mark.parametrize("primaries", [None, makers.REC2020], ids=["gray", "Rec. 2020"])
def test_linear_sixteen_bit_shadows_keep_their_steps(load, primaries):
    ramp = np.geomspace(1, 65535, 300).round().reshape(1, -1, 1)
    samples = ramp if primaries is None else ramp.repeat(3, axis=2)
    content = makers.png(samples, 16, iCCP=b"linear\0\0" + zlib.compress(makers.icc(primaries)))
    assert_looks_like(load(content), makers.srgb_levels(ramp / 65535), 2)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (3, 40), (40, 3), (4, 1)], ids=str)
@pytest.mark.parametrize(("channels", "primaries"), [(1, None), (1, makers.SRGB), (3, makers.SRGB)])
def test_a_profile_on_an_image_whose_sides_could_pass_for_channels(
    load, shape, channels, primaries
):
    samples = noise(channels, shape=(40, 40))[-shape[0] :, -shape[1] :]
    content = makers.png(samples, 8, iCCP=b"linear\0\0" + zlib.compress(makers.icc(primaries)))
    assert_looks_like(load(content), makers.srgb_levels(samples / 255), 2)


def test_the_profile_comes_before_the_white_background(load):
    samples = np.full((4, 4, 4), (50, 50, 50, 128), np.uint8)
    picture = load(encode(samples, "PNG", icc_profile=makers.icc(makers.SRGB)))
    assert_looks_like(picture, np.full((4, 4), (makers.srgb_levels(50 / 255) + 255) / 2), 1.5)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_a_cmyk_profile(load, kind):
    image = Image.new("CMYK", (16, 16), (128, 0, 200, 0))
    picture = load(encode(image, kind, icc_profile=makers.gray_press_icc()))
    assert_looks_like(picture, np.full((16, 16), makers.srgb_levels(0.184)), 4)  # L* = 50


@pytest.mark.parametrize("profile", [b"rubbish" * 40, makers.gray_press_icc()], ids=["bad", "CMYK"])
def test_an_unusable_profile_is_ignored_with_a_warning(load, profile):
    assert_looks_like(load(encode(scene(), "PNG", icc_profile=profile), warns=["ICC"]), scene())


def test_hdr_without_a_profile_warns(load):
    load(makers.png(noise(3), 8, cICP=bytes([9, 16, 0, 1])), warns=["HDR"])
    load(makers.png(noise(3), 8, cICP=bytes([1, 13, 0, 1])))
    codes = {"color_primaries": 9, "transfer_characteristics": 18, "matrix_coefficients": 9}
    load(encode(scene(), "HEIC", save_nclx_profile=True, **codes), warns=["HDR"])


FRAMES = [Image.new("RGB", (32, 24), colour) for colour in ("navy", "red", "lime")]


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF", "WEBP", "AVIF"])
def test_the_first_of_several_frames_with_a_warning(load, kind):
    content = encode(FRAMES[0], kind, save_all=True, append_images=FRAMES[1:])
    assert_looks_like(load(content, warns=["has 3"]), np.array(FRAMES[0]), 4)


def test_a_tiff_thumbnail_is_not_a_page(load):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as writer:
        writer.write(scene()[::4, ::4], subfiletype=1, metadata=None)
        writer.write(scene(), metadata=None)
    assert_looks_like(load(stream.getvalue()), scene())


@pytest.mark.parametrize("xmp", [b"", b'<x hdrgm:Version="1.0"/>'], ids=["Apple", "Ultra HDR"])
def test_a_jpeg_with_a_gain_map_is_one_photo(load, xmp):
    gain_map = Image.new("L", (14, 10), 200)
    content = encode(scene(), "MPO", save_all=True, append_images=[gain_map], xmp=xmp, quality=95)
    assert_looks_like(load(content), scene(), 9)


def test_a_stereo_jpeg_is_two(load):
    content = encode(FRAMES[0], "MPO", save_all=True, append_images=FRAMES[1:2])
    first = content.index(b"MPF\0") + 54  # past the header and three tags, to the entries
    stereo = bytearray(content)
    for entry in (first, first + 16):
        struct.pack_into("<I", stereo, entry, 0x020002)
    assert_looks_like(load(stereo, warns=["has 2"]), np.array(FRAMES[0]), 4)
