"""Images, views of them, and the right answers, for the tests of tile_medians."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import strategies as st

from tilelab import reference
from tilelab.fast import cpu

BACKENDS = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
TUNED_TILES = (8, 16, 32, 64)
STRIP_TILES = {8: (5, 15), 16: (17, 31), 32: (33, 200)}  # for each size of counter


def use_on_cpu(method, monkeypatch):
    """Make the CPU backend, and staging, take "numpy" or "compiled", whatever the size."""
    chosen = cpu.NUMPY if method == "numpy" else cpu.compiled()
    assert (chosen is cpu.NUMPY) == (method == "numpy"), "Numba can't be used"
    monkeypatch.setattr(cpu, "choice", cpu._Choice())
    for threshold in "WORTH_COMPILING", "WORTH_FOR_STAGING":
        monkeypatch.setattr(cpu, threshold, float("inf"))
    cpu.choice.method = chosen


def noise(*shape, seed=0):
    """Random pixels on a random slope, so that even large tiles differ in their medians."""
    random = np.random.default_rng(seed)
    pixels = random.integers(0, 128, shape, dtype=np.uint8)
    for axis, length in enumerate(shape):
        slope = np.abs(np.cumsum(random.integers(-3, 4, length)) % 84 - 42).astype(np.uint8)
        pixels += slope.reshape([-1 if other == axis else 1 for other in range(len(shape))])
    return pixels


def answer(image, tile, layout="interleaved"):
    if image.ndim == 2:
        return reference.gray_medians(image, tile)
    return reference.pipeline(image if layout == "planar" else image.transpose(2, 0, 1), tile)


@dataclass(frozen=True)
class View:
    """A (C, H, W) view into a flat buffer that holds its bytes and nothing before or after."""

    shape: tuple
    strides: tuple
    skip: int = 0  # bytes before it after all, to spoil its alignment
    seed: int = 0

    @property
    def first(self):
        reaches = ((n - 1) * step for n, step in zip(self.shape, self.strides, strict=True))
        return self.skip - sum(min(reach, 0) for reach in reaches)

    def buffer(self):
        span = sum((n - 1) * abs(step) for n, step in zip(self.shape, self.strides, strict=True))
        random = np.random.default_rng(self.seed)
        size = self.skip + span + 1
        if self.seed % 4 == 3:  # ties, and the extremes
            return random.choice(np.array([0, 0, 127, 128, 255, 255], np.uint8), size)
        return random.integers(0, 256, size, dtype=np.uint8)

    def of(self, buffer):
        """Planes, or (H, W) for gray: what tile_medians takes with layout="planar"."""
        if isinstance(buffer, np.ndarray):
            planes = np.ndarray(self.shape, np.uint8, buffer, self.first, self.strides)
        else:
            start = buffer.data + self.first
            planes = type(buffer)(self.shape, np.uint8, start, self.strides)
        return planes[0] if self.shape[0] == 1 else planes

    def answer(self, tile):
        return answer(self.of(self.buffer()), tile, "planar")


def plain_view(layout, height, width, pitch=None, skip=0, seed=0):
    pitch = pitch or width
    shape, strides = {
        "GRAY": ((1, height, width), (0, pitch, 1)),
        "PLANAR": ((3, height, width), (height * pitch, pitch, 1)),
        "INTERLEAVED": ((3, height, width), (1, 3 * pitch, 3)),
        "PADDED": ((3, height, width), (1, 4 * pitch, 4)),
    }[layout]
    return View(shape, strides, skip, seed)


def views_for_wide_loads(tile, layout, aligned):
    """Whole and partial tiles, every axis in both directions, and down to one pixel."""
    long = (2 * tile, 5 * max(tile, 16)) if tile in TUNED_TILES else (tile + 1, 544)  # two strips
    for seed, (height, width) in enumerate([long, (tile + 3, 2 * tile + 5), (1, 1), (2, tile - 1)]):
        pitch = -(-width // 16) * 16 if aligned else width | 1
        view = plain_view(layout, height, width, pitch, 0 if aligned else 1 + 5 * seed % 7, seed)
        yield view
        channel, row, pixel = view.strides
        if not aligned or width % 16 == 0:
            pixel = -pixel
        yield View(view.shape, (-channel, -row, pixel), view.skip, seed + 2)


@st.composite
def views(draw, longest=150):
    """Any order of axes, each perhaps padded, stepped, flipped or broadcast."""
    sides = st.integers(1, longest) | st.sampled_from([16, 64, 128])
    shape = (draw(st.sampled_from([1, 3, 3])), draw(sides), draw(sides))
    strides, size = [0, 0, 0], draw(st.sampled_from([1, 1, 1, 1, 2, 7]))
    for axis in draw(st.sampled_from([(0, 2, 1), (2, 1, 0)]) | st.permutations(range(3))):
        strides[axis] = size * draw(st.sampled_from([1, 1, 1, 1, 1, -1, -1, 0]))
        size = size * shape[axis] + draw(st.sampled_from([0, 0, 0, 1, 1, 16, 21]))
    skip = draw(st.just(0) | st.integers(0, 15))
    return View(shape, tuple(strides), skip, draw(st.integers(0, 99)))


tiles = st.sampled_from(TUNED_TILES) | st.integers(1, 9) | st.integers(1, 256)
