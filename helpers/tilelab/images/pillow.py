"""Decoding with Pillow, keeping what its `convert("RGB")` would lose."""

import struct
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import PIL
from PIL import ExifTags, Image, ImageFile, features

from tilelab.images.colour import coded_colour_notes
from tilelab.images.problems import Refusal
from tilelab.images.raster import Header, Raster, Space

_lock = threading.Lock()
_guests = 0
_usual_limit: int | None = None

_SPACES: dict[str, Space] = {"L": "gray", "I": "gray", "F": "gray", "C": "cmyk", "R": "rgb"}
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Lift Pillow's own size limit, a global, only while an image that exceeds it is read."""
    global _guests, _usual_limit
    with _lock:
        if not _guests:
            _usual_limit = Image.MAX_IMAGE_PIXELS
        needed = _usual_limit is not None and pixels > _usual_limit
        if needed:
            _guests += 1
            Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    finally:
        if needed:
            with _lock:
                _guests -= 1
                if not _guests:
                    Image.MAX_IMAGE_PIXELS = _usual_limit


def open_image(stream: BinaryIO, kind: str) -> ImageFile.ImageFile:
    """Like `Image.open`, but it lets the plugin's reason through and leaves the size to us."""
    stream.seek(0)
    if kind == "HEIC":
        try:
            from pillow_heif import HeifImageFile
        except ImportError:
            raise Refusal(
                "HEIC needs the extra tilelab[heic], which `make lab` installs. Elsewhere, run "
                f"`pip install pillow-heif pillow=={PIL.__version__}`."
            ) from None
        return HeifImageFile(stream)
    if kind in ("AVIF", "WebP") and not features.check(kind.lower()):
        raise Refusal(f"this Pillow was built without {kind}. Install Pillow's own wheel with pip.")
    with _lock:
        Image.init()
    factory, _ = Image.OPEN[kind.upper()]
    return factory(stream, "")


def open_header(stream: BinaryIO, kind: str, head: bytes) -> Header:
    image = open_image(stream, kind)

    def decode() -> Raster:
        with room_for(image.width * image.height):
            frames = _frames(image)
            raster = to_raster(image, lambda: open_image(stream, kind))
        notes: tuple[str, ...] = ()
        if frames > 1:
            notes = (f"has {frames} frames; only the first was read.",)
        notes += () if raster.profile else coded_colour_notes(kind, head)
        if kind == "JPEG" and _ends_in_filler(image):
            notes += ("ends in flat gray, as a JPEG does when part of it is missing.",)
        return replace(raster, notes=notes, orientation=_orientation(image))

    # These libraries decode into buffers of their own, which Pillow then copies.
    held = 12 if kind in ("WebP", "AVIF", "HEIC") else 8 if ";16" in _rawmode(image) else 4
    return Header(image.width, image.height, held, decode)


def to_raster(image: Image.Image, reopen: Callable[[], Image.Image] | None = None) -> Raster:
    """Decode `image` at its full depth. `reopen` gives it afresh, for 16-bit colour."""
    rawmode = _rawmode(image)
    if rawmode == "LA;16B":
        _decode_as(image, "RGBA")  # four plain bytes: the two of gray, then the two of alpha
        mode, maximum = "LA", 65535

        def rows(top: int, bottom: int) -> np.ndarray:
            return _rows(image, top, bottom).view(">u2")

    elif reopen and ";16" in rawmode and image.mode in ("RGB", "RGBA", "CMYK"):
        # Pillow keeps each sample's high byte. Told the opposite byte order, it keeps the low one.
        image.load()
        low = reopen()
        _decode_as(low, rawmode[:-1] + _OTHER_BYTE[rawmode[-1]])
        mode, maximum = image.mode, 65535

        def rows(top: int, bottom: int) -> np.ndarray:
            return _rows(image, top, bottom).astype(np.uint16) << 8 | _rows(low, top, bottom)

    else:
        image.load()
        mode = _working_mode(image)
        maximum = 65535 if mode.startswith("I;16") else 255

        def rows(top: int, bottom: int) -> np.ndarray:
            return _rows(image, top, bottom, mode)

    alpha = mode.endswith("A")
    return Raster(
        image.height,
        image.width,
        rows,
        _SPACES[mode[0]],
        maximum,
        alpha=alpha,
        transparent=None if alpha else _transparent_colour(image, rawmode),
        profile=None
        if image.mode == "LAB"
        else image.info.get("icc_profile"),  # Lab is sRGB by now
    )


def _rows(image: Image.Image, top: int, bottom: int, mode: str | None = None) -> np.ndarray:
    strip = image.crop((0, top, image.width, bottom))
    return np.atleast_3d(np.asarray(strip if mode in (None, strip.mode) else strip.convert(mode)))


def _working_mode(image: Image.Image) -> str:
    if image.mode in ("L", "LA", "RGB", "RGBA", "CMYK", "F") or image.mode.startswith("I"):
        return image.mode
    if image.mode == "1":
        return "L"
    if image.mode == "La":
        return "LA"
    return "RGBA" if image.has_transparency_data else "RGB"


def _rawmode(image: Image.Image) -> str:
    """Pillow's name for how the file lays out a pixel, such as "RGB;16B"."""
    tiles = getattr(image, "tile", None)
    arguments = tiles[0].args if tiles else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _decode_as(image: Any, rawmode: str) -> None:
    image.tile = [
        tile._replace(args=(rawmode, *tile.args[1:]) if isinstance(tile.args, tuple) else rawmode)
        for tile in image.tile
    ]
    image.load()


def _transparent_colour(image: Image.Image, rawmode: str) -> tuple[int, ...] | None:
    colour = image.info.get("transparency")
    if not isinstance(colour, int):
        return colour
    # Pillow scales gray samples of 1, 2 and 4 bits up to 255, but not always this value.
    top = {"1": 1, "L;2": 3, "L;4": 15}.get(rawmode, 255)
    return (colour * 255 // top if colour <= top else colour,)


def _ends_in_filler(image: Image.Image) -> bool:
    """libjpeg fills in with 128, and Pillow says nothing, if the data ends early at a marker."""
    first, last = (_rows(image, top, top + 1) for top in (0, image.height - 1))
    return bool((last == 128).all() and not (first == 128).all())


def _frames(image: Image.Image) -> int:
    """How many pictures there are. A JPEG's gain map, depth map or preview is not one."""
    if entries := getattr(image, "mpinfo", {}).get(0xB002):
        return sum(entry["Attribute"]["MPType"].startswith("Multi-Frame") for entry in entries)
    return getattr(image, "n_frames", 1)


def _orientation(image: Image.Image) -> int:
    """The turn still to be made. libheif has made a HEIC's, and its plugin resets the tag."""
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1  # as in a viewer, broken metadata doesn't cost the picture
    return orientation if isinstance(orientation, int) else 1
