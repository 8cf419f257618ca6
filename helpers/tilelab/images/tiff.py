"""TIFF: Pillow decodes the everyday kinds, and tifffile the deep, signed and float ones."""

import os
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, SAMPLEFORMAT

from tilelab.images import pillow
from tilelab.images.problems import Refusal
from tilelab.images.raster import COLOURS, Header, Raster, Space

_SPACES: dict[int, Space] = {
    PHOTOMETRIC.MINISWHITE: "gray",
    PHOTOMETRIC.MINISBLACK: "gray",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}


def open_header(stream: BinaryIO) -> Header:
    stream.seek(0)
    # The name and flags keep tifffile from seeking a microscope's or camera's companion files.
    file = tifffile.TiffFile(stream, name="image.tif", is_ome=False, is_scanimage=False)
    if not file.pages:
        raise EOFError("its directory of pages is missing")
    everything = (each.aspage() for each in file.pages)
    pages = (each for each in everything if not each.is_reduced and not each.is_mask)
    page: Any = next(pages, None)
    if page is None:
        raise Refusal(
            "only a preview can be read, as in a camera's raw file. Export it as TIFF or JPEG."
        )

    def decode() -> Raster:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if missing := max(0, max(ends) - stream.seek(0, os.SEEK_END)):
            raise EOFError(f"its last {missing:,} bytes are missing")
        with pillow.room_for(page.imagewidth * page.imagelength):
            raster = _decode(stream, page)
        count = 1 + sum(1 for _ in pages)
        if count == 1:
            return raster
        note = f"has {count} pages; only the first was read."
        return replace(raster, notes=(note, *raster.notes))

    held = page.nbytes // max(1, page.imagewidth * page.imagelength)
    return Header(page.imagewidth, page.imagelength, 4 + max(4, held), decode)


def _decode(stream: BinaryIO, page: Any) -> Raster:
    def reopen() -> ImageFile.ImageFile:
        image = pillow.open_image(stream, "TIFF")
        image.seek(page.index)
        return image

    unsigned = page.sampleformat == SAMPLEFORMAT.UINT
    if unsigned and np.max(page.bitspersample) <= 8:
        try:
            return pillow.to_raster(reopen(), reopen)  # Pillow turns a TIFF upright itself
        except (SyntaxError, ValueError):
            pass  # a layout that Pillow doesn't know; if it is damage, tifffile says so too

    space = _SPACES.get(page.photometric)
    if space is None or page.dtype is None or page.dtype.kind == "c":
        raise Refusal(
            f"this kind of TIFF ({getattr(page.photometric, 'name', page.photometric)}, "
            f"{page.dtype}) is not supported. Export it as RGB or gray."
        )
    first_extra = page.extrasamples[0] if page.extrasamples else None
    alpha = first_extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    unused = page.samplesperpixel - COLOURS[space] - alpha
    meaning = {
        "space": space,
        "maximum": 2**page.bitspersample - 1 if unsigned else None,
        "alpha": alpha,
        "premultiplied": first_extra == EXTRASAMPLE.ASSOCALPHA,
        "white_is_zero": page.photometric == PHOTOMETRIC.MINISWHITE,
        "profile": page.tags.valueof("InterColorProfile"),
        "notes": (f"has {unused} extra channels, which were left out.",) if unused > 0 else (),
    }
    try:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    except (ValueError, NotImplementedError, ImportError) as error:
        if "imagecodecs" not in str(error):
            raise
        if _pillow_is_exact(page, meaning["premultiplied"]):
            try:
                return replace(pillow.to_raster(reopen(), reopen), **meaning)
            except SyntaxError:
                pass
        raise Refusal(
            f"{page.dtype} samples stored this way ({page.compression.name}) need one more "
            "decoder. Run `pip install imagecodecs`, or save the TIFF uncompressed."
        ) from None
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    return Raster(
        page.imagelength,
        page.imagewidth,
        lambda top, bottom: samples[top:bottom],
        orientation=int(page.tags.valueof("Orientation", 1)),
        **meaning,
    )


def _pillow_is_exact(page: Any, premultiplied: bool) -> bool:
    """Whether Pillow, which has LZW and more, would give these samples without mangling them."""
    if premultiplied or (page.samplesperpixel > 1 and page.planarconfig != PLANARCONFIG.CONTIG):
        return False
    little_endian = page.parent.byteorder == "<"
    return page.dtype == np.uint16 or (little_endian and page.dtype.name in _PILLOW_GRAYS)


_PILLOW_GRAYS = ("int16", "int32", "float32")
