"""What every decoder hands over: a file's samples as stored, and how to interpret them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

Space = Literal["gray", "rgb", "cmyk"]
COLOURS: dict[Space, int] = {"gray": 1, "rgb": 3, "cmyk": 4}

# Converting a strip at a time keeps floating-point copies small enough for the CPU's cache.
STRIP_PIXELS = 1 << 18


@dataclass(frozen=True)
class Raster:
    height: int
    width: int
    rows: Callable[[int, int], np.ndarray]  # (top, bottom) -> (rows, width, channels)
    space: Space
    maximum: int | None  # the declared full scale; None for float and signed samples
    alpha: bool = False  # the channel after the colours
    premultiplied: bool = False
    transparent: tuple[int, ...] | None = None  # one colour that stands for "see through"
    white_is_zero: bool = False
    profile: bytes | None = None
    orientation: int = 1
    notes: tuple[str, ...] = ()

    @property
    def colours(self) -> int:
        return COLOURS[self.space]

    def strips(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each strip's top row and samples."""
        step = max(1, STRIP_PIXELS // self.width)
        for top in range(0, self.height, step):
            yield top, self.rows(top, min(top + step, self.height))


@dataclass(frozen=True)
class Header:
    """What is known of a file before any pixel is decoded."""

    width: int
    height: int
    sample_bytes: int  # held for each pixel while decoding
    decode: Callable[[], Raster]

    @property
    def pixels(self) -> int:
        return self.width * self.height
