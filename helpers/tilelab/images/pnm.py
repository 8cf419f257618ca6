"""PBM, PGM and PPM. Pillow rounds deep colour to 8 bits, and is slow unless the maximum is 255."""

import re
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from tilelab.images import pillow
from tilelab.images.raster import Header, Raster


def open_header(stream: BinaryIO) -> Header:
    image = pillow.open_image(stream, "PPM")
    width, height = image.size
    (tile,) = image.tile
    arguments: Any = tile.args

    def decode() -> Raster:
        if image.mode == "F":
            return replace(pillow.to_raster(image), maximum=None)
        if image.mode == "1" or tile.codec_name == "raw":
            raster = pillow.to_raster(image)
            return replace(raster, maximum=65535 if image.mode == "I" else 255)
        maximum, channels = arguments[1], len(image.getbands())
        count = height * width * channels
        stream.seek(tile.offset)
        if tile.codec_name == "ppm_plain":
            text = re.sub(rb"#[^\r\n]*", b" ", stream.read())
            samples = np.fromstring(text, np.int32, sep=" ")[:count]
        else:
            sample = np.dtype(">u2" if maximum > 255 else "u1")
            samples = np.frombuffer(stream.read(count * sample.itemsize), sample)
        if samples.size < count:
            raise EOFError(f"it holds {samples.size:,} of {count:,} samples")
        samples = samples.reshape(height, width, channels)
        return Raster(
            height,
            width,
            lambda top, bottom: samples[top:bottom],
            "gray" if channels == 1 else "rgb",
            maximum,
        )

    return Header(width, height, 36 if tile.codec_name == "ppm_plain" else 6, decode)
