"""From a file's own colours to sRGB, through its ICC profile if it has one."""

import io
import re
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageCms

from tilelab.images.raster import Space

# Takes (rows, width, colours) on a scale of 0 to 255; gives (rows, width, 3), or 1 for gray.
Convert = Callable[[np.ndarray], np.ndarray]

_MODES = {1: "L", 3: "RGB", 4: "CMYK"}
_CODED = {
    "PNG": rb"\0\0\0\x04cICP(.)(.)",
    "AVIF": rb"colrnclx\0(.)\0(.)",
    "HEIC": rb"colrnclx\0(.)\0(.)",
}
_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
_WIDE_PRIMARIES = {9: "Rec. 2020", 11: "DCI-P3", 12: "Display P3"}


def to_bytes(values: np.ndarray) -> np.ndarray:
    return values if values.dtype == np.uint8 else np.rint(values).astype(np.uint8)


def converter(space: Space, profile: bytes | None) -> tuple[Convert, tuple[str, ...]]:
    """The conversion to sRGB, and a note if the profile had to be ignored."""
    plain: Convert = _plain_cmyk if space == "cmyk" else lambda values: values
    if not profile:
        return plain, ()
    try:
        return _through(ImageCms.ImageCmsProfile(io.BytesIO(profile)), space) or plain, ()
    except (OSError, TypeError, ValueError, ImageCms.PyCMSError):
        return plain, ("its ICC profile is damaged or doesn't fit it, and was ignored.",)


def coded_colour_notes(kind: str, head: bytes) -> tuple[str, ...]:
    """A note if the file names an HDR or wide colour space by its H.273 code, with no profile."""
    pattern = _CODED.get(kind)
    codes = pattern and re.search(pattern, head, re.S)
    if not codes:
        return ()
    primaries, transfer = ord(codes[1]), ord(codes[2])
    if transfer in _HDR_TRANSFERS:
        space = f"HDR ({_HDR_TRANSFERS[transfer]})"
    elif primaries in _WIDE_PRIMARIES:
        space = _WIDE_PRIMARIES[primaries]
    else:
        return ()
    return (f"is {space} with no ICC profile, so it will look dull. Export it as sRGB.",)


def _through(profile: ImageCms.ImageCmsProfile, space: Space) -> Convert | None:
    """The conversion that `profile` describes, or None if it is sRGB already."""
    # Programs that make a photo gray often leave its RGB profile in place.
    widen = space == "gray" and profile.profile.xcolor_space == "RGB "
    mode = "RGB" if widen else {"gray": "L", "rgb": "RGB", "cmyk": "CMYK"}[space]
    # Little CMS's shortcut for gray is coarse in the shadows, and 256 values need none.
    flags = ImageCms.Flags.NOOPTIMIZE if space == "gray" else ImageCms.Flags.NONE
    srgb = ImageCms.createProfile("sRGB")
    transform = ImageCms.buildTransform(profile, srgb, mode, "RGB", flags=flags)

    def exact(samples: np.ndarray) -> np.ndarray:
        return np.asarray(transform.apply(_image(samples).convert(mode)))

    if space == "gray":
        table = exact(np.arange(256, dtype=np.uint8).reshape(1, 256, 1))[0]
        if np.abs(table - np.arange(256)[:, None]).max() <= 1:
            return None
        return lambda values: _interpolated(lambda gray: table[gray[..., 0]], values)
    if space == "rgb":
        probe = (17 * np.indices((16, 16, 16)).reshape(3, 1, -1).T).astype(np.uint8)
        if np.abs(exact(probe).astype(int) - probe).max() <= 1:
            return None
    return lambda values: _interpolated(exact, values)


def _interpolated(convert: Convert, values: np.ndarray) -> np.ndarray:
    """Apply a conversion that takes only bytes to values that lie between them.

    Rounding first would band the shadows of linear data, where byte 1 is already sRGB 13. So
    convert the corners of the simplex around each colour, and weigh them: tetrahedral
    interpolation, in any number of channels.
    """
    if values.dtype == np.uint8:
        return convert(values)
    below = np.minimum(values, 254).astype(np.uint8)
    fractions = values - below
    corner = convert(below).astype(np.float32)
    result = corner.copy()
    for fraction in np.moveaxis(np.sort(fractions)[..., ::-1, None], -2, 0):
        previous, corner = corner, convert(below + (fractions >= fraction)).astype(np.float32)
        result += fraction * (corner - previous)
    return result


def _plain_cmyk(values: np.ndarray) -> np.ndarray:
    return np.asarray(_image(to_bytes(values)).convert("RGB"))


def _image(samples: np.ndarray) -> Image.Image:
    height, width, colours = samples.shape
    return Image.frombytes(_MODES[colours], (width, height), samples.tobytes())
