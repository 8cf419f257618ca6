"""Telling a file's format from its first bytes, and opening its header."""

import re
import struct
from typing import BinaryIO

from tilelab.images import bmp, pillow, pnm
from tilelab.images.problems import Refusal
from tilelab.images.raster import Header

HEAD_BYTES = 1 << 16
SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WebP": rb"RIFF....WEBP",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "PNM": rb"P[1-6f]\s+[#\d]",
    "AVIF": rb"....ftyp(avi[fs]|(mif1|msf1)(....){1,6}?avi[fs])",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cxms]|mif1|msf1)",
}
SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".mpo", ".tif", ".tiff", ".webp", ".bmp"),
    *(".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".avif", ".heic", ".heif", ".hif"),
}


def sniff(head: bytes) -> str | None:
    """The format of a file that begins with `head`, or None if it isn't one of ours."""
    return next((kind for kind, sign in SIGNATURES.items() if re.match(sign, head, re.S)), None)


def open_header(stream: BinaryIO, kind: str, head: bytes, max_megapixels: float) -> Header:
    """Read as far as the image's size, and refuse it if that is over the limit."""
    width, height = _canvas(kind, head)
    _check_size(width, height, max_megapixels)
    if kind == "TIFF":
        from tilelab.images import tiff  # tifffile takes a while to import

        header = tiff.open_header(stream)
    elif kind == "BMP":
        header = bmp.open_header(stream, head)
    elif kind == "PNM":
        header = pnm.open_header(stream)
    else:
        with pillow.room_for(width * height):
            header = pillow.open_header(stream, kind, head)
    _check_size(header.width, header.height, max_megapixels)
    if not header.pixels:
        raise Refusal(f"has no pixels (it is {header.width} x {header.height}). Export it again.")
    return header


def _canvas(kind: str, head: bytes) -> tuple[int, int]:
    """The size, for the formats whose libraries allocate or give up before they report it."""
    if kind == "PNG" and head[12:16] == b"IHDR":
        return struct.unpack_from(">II", head, 16)
    if kind == "GIF":
        return struct.unpack_from("<HH", head, 6)
    if kind == "WebP" and head[12:16] == b"VP8X":
        return int.from_bytes(head[24:27], "little") + 1, int.from_bytes(head[27:30], "little") + 1
    if kind == "WebP" and head[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", head, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if kind == "WebP":
        width, height = struct.unpack_from("<HH", head, 26)
        return width & 0x3FFF, height & 0x3FFF
    if kind in ("AVIF", "HEIC"):
        boxes = re.findall(rb"\0\0\0\x14ispe\0\0\0\0(.{8})", head, re.S)
        sizes = [struct.unpack(">II", box) for box in boxes]
        return max(sizes, key=lambda size: size[0] * size[1], default=(0, 0))
    return 0, 0


def _check_size(width: int, height: int, max_megapixels: float) -> None:
    megapixels = width * height / 1e6
    if megapixels > max_megapixels:
        digits = next((n for n in range(1, 6) if round(megapixels, n) > max_megapixels), 6)
        raise Refusal(
            f"{width:,} x {height:,} is {megapixels:,.{digits}f} megapixels, over the limit of "
            f"{max_megapixels:g}. If you have the memory, raise it with --max-megapixels "
            "(in Python, max_megapixels=)."
        )
