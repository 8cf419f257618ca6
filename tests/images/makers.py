"""Image files written from their specifications, for the kinds that Pillow can't write."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image


def scene(height=40, width=56):
    """A picture with no symmetry, smooth enough to survive lossy formats."""
    down, across = np.mgrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    channels = [30 + 200 * across, 20 + 210 * down, 220 - 90 * across - 100 * down**2]
    return np.dstack(channels).round().astype(np.uint8)


def noise(channels, maximum=255, shape=(13, 19)):
    values = np.random.default_rng(7).integers(0, maximum + 1, (*shape, channels))
    values[0, 0], values[0, 1] = 0, maximum
    return values


def encode(image, kind, **options):
    """What Pillow writes for an array or an image."""
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    stream = io.BytesIO()
    if kind == "HEIC":
        pillow_heif = pytest.importorskip("pillow_heif", reason="needs the extra tilelab[heic]")
        pillow_heif.from_pillow(image).save(stream, **options)
    else:
        image.save(stream, kind, **options)
    return stream.getvalue()


def _pack(row, bits):
    if bits >= 8:
        return row.astype(f">u{bits // 8}").tobytes()
    return np.packbits(np.unpackbits(row.astype(np.uint8).reshape(-1, 1), 1)[:, -bits:]).tobytes()


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


_ADAM7 = [
    *((0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4)),
    *((2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)),
]


def png(samples, bits, interlaced=False, claims=None, **chunks):
    """A PNG of (H, W, channels) samples. `claims` is a false (width, height) for its header."""
    height, width, channels = samples.shape
    colour = 3 if "PLTE" in chunks else {1: 0, 2: 4, 3: 2, 4: 6}[channels]
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in _ADAM7] if interlaced else [samples]
    data = b"".join(b"\0" + _pack(row, bits) for part in passes if part.size for row in part)
    header = struct.pack(">IIBBBBB", *(claims or (width, height)), bits, colour, 0, 0, interlaced)
    chunks = {"IHDR": header, **chunks, "IDAT": zlib.compress(data), "IEND": b""}
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(name.encode(), c) for name, c in chunks.items())


def bmp(data, width, height, bits, palette=(), compression=0, profile=b""):
    """A BMP with a version 5 header around rows, or run-length codes, that are ready."""
    colours = b"".join(bytes([*map(int, colour[::-1]), 0]) for colour in palette)
    start = 14 + 124 + len(colours)
    fields = width, height, 1, bits, compression, len(data), len(palette)
    header = struct.pack("<IiiHHII8xI", 124, *fields)
    header = header.ljust(56, b"\0") + (b"DEBM" if profile else b"BGRs")
    header = header.ljust(112, b"\0") + struct.pack("<II4x", start - 14 + len(data), len(profile))
    size = start + len(data) + len(profile)
    return b"BM" + struct.pack("<I4xI", size, start) + header + colours + data + profile


def bmp_rows(samples, bits):
    rows = (_pack(row, bits) for row in samples)
    return b"".join(row + bytes(-len(row) % 4) for row in rows)


def pnm(samples, maximum, plain=False):
    height, width, channels = samples.shape
    magic = (2 if channels == 1 else 3) + (0 if plain else 3)
    header = f"P{magic}\n# a comment\n{width} {height}\n{maximum}\n".encode()
    if plain:
        return header + "\n".join(" ".join(map(str, row.ravel())) for row in samples).encode()
    return header + _pack(samples, 16 if maximum > 255 else 8)


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, metadata=None, **options)
    return stream.getvalue()


def lzw_tiff(samples, **options):
    """tifffile writes the tags. The strip has only literal codes, which needs no dictionary."""
    data = samples.astype(samples.dtype.newbyteorder(options.get("byteorder", "<"))).tobytes()
    codes = [code for at in range(0, len(data), 200) for code in (256, *data[at : at + 200])]
    strip = np.packbits(np.array([*codes, 257])[:, None] >> np.arange(8, -1, -1) & 1).tobytes()
    options |= {"shape": samples.shape, "dtype": samples.dtype, "rowsperstrip": len(samples)}
    stream = io.BytesIO(tiff(iter([strip]), compression="zlib", **options))
    with tifffile.TiffFile(stream) as file:
        file.pages[0].tags["Compression"].overwrite(tifffile.COMPRESSION.LZW)
    return stream.getvalue()


# Columns are red, green and blue in XYZ, adapted to D50.
SRGB = np.array([[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]])
REC2020 = np.array([[0.6735, 0.1657, 0.1250], [0.2790, 0.6753, 0.0456], [-0.0019, 0.03, 0.7969]])
_D50 = (0.9642, 1, 0.8249)


def _fixed(values):
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def _profile(kind, space, connection, tags):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + _fixed(_D50), **tags}
    table, body = struct.pack(">I", len(tags)), b""
    for name, data in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(">I4xI", 128 + len(table + body), 0x02100000) + kind + space + connection
    header = (header.ljust(36, b"\0") + b"acsp").ljust(68, b"\0") + _fixed(_D50)
    return header.ljust(128, b"\0") + table + body


def icc(primaries=None, gamma=1.0):
    """An RGB profile, or a gray one without `primaries`."""
    curve = b"curv\0\0\0\0" + struct.pack(">IH", 1, round(gamma * 256))
    if primaries is None:
        return _profile(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": curve})
    tags = {}
    for letter, primary in zip((b"r", b"g", b"b"), primaries.T, strict=True):
        tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + _fixed(primary), letter + b"TRC": curve}
    return _profile(b"mntr", b"RGB ", b"XYZ ", tags)


def gray_press_icc():
    """A CMYK profile of a press on which cyan prints black, and the other inks nothing."""
    ramp = bytes(range(256))
    corners = bytes([255, 128, 128] * 8 + [0, 128, 128] * 8)
    table = b"mft1\0\0\0\0\4\3\2\0" + _fixed(np.eye(3).ravel()) + ramp * 4 + corners + ramp * 3
    return _profile(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table})


def srgb_levels(linear):
    """Light from 0 to 1 as sRGB from 0 to 255, by the standard's formula."""
    linear = np.clip(linear, 0, 1)
    return 255 * np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def assert_looks_like(picture, expected, within=0.501):
    """`expected` may be gray, and need not be rounded."""
    expected = np.atleast_3d(expected).astype(float)
    assert (picture.shape, picture.dtype) == ((*expected.shape[:2], 3), np.uint8)
    assert np.abs(picture - expected).max() <= within
