"""Reading an image file as a viewer shows it, or saying why it can't be read."""

import io
import logging
import math
import os
import re
import stat
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from numbers import Real
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL.Image import DecompressionBombError

from tilelab.images.decode import Header, open_header
from tilelab.images.problems import ImageError, ImageWarning, MissingImageError, printable
from tilelab.images.render import render

MAX_MEGAPIXELS = 500
_FORMATS = "PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, AVIF or HEIC"

# The libraries raise the same types for damage as for what they lack, so their words must tell.
_NOT_AN_IMAGE = "UnidentifiedImageError|not a PPM file"
_UNSUPPORTED = "(?i)unsupported|not ?(supported|implemented)|cannot handle|unknown raw|not a known"


def load_image(
    path: str | os.PathLike[str],
    *,
    value_range: tuple[float, float] | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
) -> np.ndarray:
    """The image at `path` as a viewer shows it: (H, W, 3) uint8, upright, in sRGB, on white.

    Args:
        path: A PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, AVIF or HEIC file, with any extension.
        value_range: The samples that stand for black and white, such as (0, 4095) for 12-bit
            data in a 16-bit file. Ordinary 8-bit images ignore it.
        max_megapixels: A larger image is refused before it is decoded.

    Raises `ImageError`, naming the file and the cause. Warns with `ImageWarning` when it had to
    decide something: a range, or which of several frames to read.
    """
    picture, notes = read_image(path, value_range=value_range, max_megapixels=max_megapixels)
    for note in notes:
        warnings.warn(note, ImageWarning, stacklevel=2)
    return picture


def read_image(
    path: str | os.PathLike[str],
    content: bytes | None = None,
    *,
    value_range: tuple[float, float] | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
) -> tuple[np.ndarray, list[str]]:
    """`load_image`, returning its warnings as text. With `content`, `path` is only a name."""
    value_range = check_options(value_range, max_megapixels)
    with _opened(path, content) as (width, height, decode):
        if (size := width * height / 1e6) > max_megapixels:
            digits = next((n for n in range(1, 6) if round(size, n) > max_megapixels), 6)
            raise ImageError(
                f"{width:,} x {height:,} is {size:,.{digits}f} megapixels, over the limit of "
                f"{max_megapixels:g}. If you have the memory, raise it with --max-megapixels "
                "(in Python, max_megapixels=)."
            )
        if not size:
            raise ImageError(f"has no pixels (it is {width} x {height}). Export it again.")
        picture = render(raster := decode(), value_range)
    return picture, [f"{printable(os.fsdecode(path))}: {note}" for note in raster.notes]


def count_pixels(path: Path) -> int:
    """The size that the header of `path` gives, or 0 if it has no header that can be read."""
    try:
        with _opened(path, None) as (width, height, _):
            return width * height
    except ImageError:
        return 0


def check_options(
    value_range: tuple[float, float] | None, max_megapixels: float
) -> tuple[float, float] | None:
    """Refuse options that no file could be read with, and give the range as floats."""
    if not (isinstance(max_megapixels, Real) and float(max_megapixels) > 0):
        raise ImageError(f"The limit in megapixels must be above 0, not {max_megapixels!r}.")
    if value_range is None:
        return None
    try:
        low, high = (float(value) for value in value_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ImageError(
            f"The range must be two numbers, the lower first, such as (0, 4095), not {value_range}."
        )
    return low, high


@contextmanager
def _opened(path: str | os.PathLike[str], content: bytes | None) -> Iterator[Header]:
    """Yield the file's header, and turn whatever goes wrong meanwhile into one line."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"Give the path of an image file, not a {type(path).__name__}.")
    name = printable(os.fsdecode(path))
    stream = _open_file(os.fsdecode(path), name) if content is None else io.BytesIO(content)
    with stream, ExitStack() as cleanup:
        # The libraries also log remarks, on sound files too, without saying which file they mean.
        for logger in map(logging.getLogger, ("imagecodecs", "tifffile", "PIL.TiffImagePlugin")):
            logger.addFilter(silence := lambda _: False)
            cleanup.callback(logger.removeFilter, silence)
        try:
            if not stream.read(1):
                raise ImageError("the file is empty. Copy or download it again.")
            yield open_header(stream)
        except Warning:
            raise  # the caller has asked for warnings to be errors
        except Exception as error:  # decoders report damage with nearly every exception type
            raise ImageError(f"{name}: {_explain(error)}") from error


def _explain(error: Exception) -> str:
    detail = printable(" ".join(str(error).split())) or type(error).__name__
    if isinstance(error, ImageError):
        return detail
    if isinstance(error, ImportError):
        return f"a library that reads it won't load ({detail}). Install tilelab again, with pip."
    if isinstance(error, MemoryError):
        return "not enough memory to decode it. Free some, or use a smaller copy."
    if isinstance(error, DecompressionBombError):
        return f"too large for Pillow in this format ({detail}). Export it as PNG or JPEG."
    if re.search(_NOT_AN_IMAGE, repr(error)):
        return f"not an image in a format that tilelab reads. Give a {_FORMATS} file."
    if re.search(_UNSUPPORTED, repr(error)):
        return f"stored in a layout that is not supported ({detail}). Export it as PNG."
    return f"truncated or damaged ({detail}). Get a fresh copy."


def _open_file(path: str, name: str) -> BinaryIO:
    file = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's raises on names like "~a.jpg")
    try:
        mode = file.stat().st_mode
        if stat.S_ISREG(mode):
            return file.open("rb")
    except FileNotFoundError:
        raise MissingImageError(f"{name}: no such file. Check the path.") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(f"{name}: can't be opened ({cause}). Check the path.") from None
    what = "a folder" if stat.S_ISDIR(mode) else "a pipe or a device"
    raise ImageError(f"{name}: is {what}. Give the path of an image file.")
