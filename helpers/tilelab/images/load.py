"""Reading an image file as a viewer shows it, or refusing it with the reason."""

import io
import math
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tilelab.images import formats
from tilelab.images.problems import ImageError, ImageWarning, MissingImageError, Refusal, printable
from tilelab.images.raster import Header
from tilelab.images.render import render

MAX_MEGAPIXELS = 500


def load_image(
    path: str | os.PathLike[str],
    *,
    value_range: tuple[float, float] | None = None,
    max_megapixels: float = MAX_MEGAPIXELS,
) -> np.ndarray:
    """The image at `path` as a viewer shows it: (H, W, 3) uint8, upright, in sRGB, on white.

    The format is told from the content: PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, AVIF or HEIC.
    `value_range` gives the samples that stand for black and white, such as (0, 4095) for 12-bit
    data in a 16-bit file; ordinary 8-bit images ignore it. An image over `max_megapixels` is
    refused from its header.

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
    with _opened(path, content, max_megapixels) as header:
        picture, notes = render(header.decode(), value_range)
    return picture, [f"{printable(os.fsdecode(path))}: {note}" for note in notes]


def memory_needed(path: Path, max_megapixels: float = MAX_MEGAPIXELS) -> int:
    """About how many bytes reading `path` will hold at once, judging by its header."""
    try:
        with _opened(path, None, max_megapixels) as header:
            return header.pixels * (header.sample_bytes + 3)
    except ImageError:
        return 0  # reading it will stop at the same place, and say why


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
def _opened(
    path: str | os.PathLike[str], content: bytes | None, max_megapixels: float
) -> Iterator[Header]:
    """Yield the file's header, and turn whatever goes wrong meanwhile into one line."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(f"Give the path of an image file, not a {type(path).__name__}.")
    name = printable(os.fsdecode(path))
    with _open_file(os.fsdecode(path), name) if content is None else io.BytesIO(content) as stream:
        head = stream.read(formats.HEAD_BYTES)
        if not head:
            raise ImageError(f"{name}: the file is empty. Copy or download it again.")
        kind = formats.sniff(head)
        if kind is None:
            raise ImageError(
                f"{name}: not an image in a format that tilelab reads. "
                f"Give one of {', '.join(formats.SIGNATURES)}."
            )
        try:
            yield formats.open_header(stream, kind, head, max_megapixels)
        except Refusal as refusal:
            raise ImageError(f"{name}: {refusal}") from None
        except MemoryError:
            raise ImageError(
                f"{name}: not enough memory to decode it. Free some, or use a smaller copy."
            ) from None
        except Warning:
            raise  # the caller has asked for warnings to be errors
        except Exception as error:  # decoders report damage with nearly every exception type
            detail = printable(" ".join(str(error).split())) or type(error).__name__
            raise ImageError(
                f"{name}: truncated or damaged {kind} ({detail}). Get a fresh copy."
            ) from error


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
