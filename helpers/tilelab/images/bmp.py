"""BMP. Pillow skips its ICC profile and garbles some palettes, and 11.3 some run-length codes."""

import struct
from dataclasses import replace
from typing import Any, BinaryIO

from PIL import Image, ImageFile

from tilelab.images import pillow
from tilelab.images.raster import Header, Raster

_END_OF_ROW, _END_OF_IMAGE, _JUMP = range(3)
_CORE_HEADER, _V5_HEADER = 12, 124


def open_header(stream: BinaryIO, head: bytes) -> Header:
    image = pillow.open_image(stream, "BMP")
    (bits,) = struct.unpack_from("<H", head, 24 if head[14] == _CORE_HEADER else 28)

    def decode() -> Raster:
        decoded = _with_palette(stream, image, bits) if bits <= 8 else image
        return replace(pillow.to_raster(decoded), profile=_profile(stream, head))

    return Header(image.width, image.height, 4, decode)


def _profile(stream: BinaryIO, head: bytes) -> bytes | None:
    if head[14] != _V5_HEADER or head[70:74] != b"MBED"[::-1]:
        return None
    offset, size = struct.unpack_from("<II", head, 126)
    stream.seek(14 + offset)
    return stream.read(size)


def _with_palette(stream: BinaryIO, image: ImageFile.ImageFile, bits: int) -> Image.Image:
    (tile,) = image.tile
    arguments: Any = tile.args
    stream.seek(tile.offset)
    if tile.codec_name == "bmp_rle":
        indices, rawmode, stride = _expand(stream.read(), *image.size, bits), "P", image.width
    else:
        rawmode, stride = "P" if bits == 8 else f"P;{bits}", arguments[1]
        indices = bytearray(stream.read(stride * image.height))
    decoded = Image.frombytes("P", image.size, indices, "raw", rawmode, stride, arguments[-1])
    if image.palette:
        layout, colours = image.palette.getdata()
        decoded.putpalette(colours, layout)
    else:  # Pillow drops a palette that is black and white, or that counts up in gray
        grays = (0, 255) if image.mode == "1" else range(256)
        decoded.putpalette([gray for gray in grays for _ in "RGB"])
    return decoded


def _expand(codes: bytes, width: int, height: int, bits: int) -> bytearray:
    """A byte for each pixel, from RLE4 or RLE8 codes. Pixels that they jump over are colour 0."""
    unpack = [bytes(divmod(byte, 16) if bits == 4 else (byte, byte)) for byte in range(256)]
    indices = bytearray(width * height)
    at = x = y = 0
    while y < height and (x < width or y < height - 1):
        if at + 2 > len(codes):
            raise EOFError(f"it ends after {y:,} of {height:,} rows")
        count, code = codes[at : at + 2]
        at += 2
        run = b""
        if count:
            run = (unpack[code] * (count // 2 + 1))[:count]
        elif code == _END_OF_ROW:
            x, y = 0, y + 1
        elif code == _END_OF_IMAGE:
            break
        elif code == _JUMP:
            right, up = struct.unpack_from("BB", codes, at)
            x, y, at = x + right, y + up, at + 2
        else:  # `code` pixels as they are, padded to a pair of bytes
            size = (code * bits + 15) // 16 * 2
            run, at = codes[at : at + size], at + size
            run = (b"".join(unpack[byte] for byte in run) if bits == 4 else run)[:code]
        run = run[: max(0, width - x)]
        start = y * width + x
        indices[start : start + len(run)] = run
        x += len(run)
    return indices
