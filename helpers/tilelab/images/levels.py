"""Which sample values stand for black and for white."""

from dataclasses import dataclass

import numpy as np

from tilelab.images.problems import Refusal
from tilelab.images.raster import Raster


@dataclass(frozen=True)
class Levels:
    black: float
    white: float
    notes: tuple[str, ...] = ()

    def scale(self, samples: np.ndarray) -> np.ndarray:
        """`samples` on a scale of 0 to 255, not yet rounded. NaN becomes 0."""
        # Float32 is exact for 16 bits; anything wider may hold a narrow range far from zero.
        values: np.ndarray = samples.astype(np.float32 if samples.itemsize <= 2 else np.float64)
        np.fmin(np.fmax(values, self.black, out=values), self.white, out=values)
        values -= self.black
        values /= self.white - self.black
        return (values * 255).astype(np.float32, copy=False)


def choose_levels(raster: Raster, value_range: tuple[float, float] | None) -> Levels:
    """The given range, else the declared one, else 0 to 1 for floats, else the data's own."""
    if raster.maximum is not None and raster.maximum <= 255:
        return Levels(0, raster.maximum)
    low, high, floats, notes = _survey(raster)
    if value_range:
        black, white = value_range
        if low < black or high > white:
            notes.append(
                f"its values, {low:g} to {high:g}, were clipped to {black:g} to {white:g}."
            )
        return Levels(black, white, tuple(notes))
    if raster.maximum is not None:
        if 0 < 4 * high <= raster.maximum:
            bits = max(8, int(high).bit_length() + 1) // 2 * 2
            notes.append(
                f"its values reach only {high:.0f} of {raster.maximum}, so it will look dark. "
                f"If this is {bits}-bit data, give the range: --range 0 {2**bits - 1} "
                f"(in Python, value_range=(0, {2**bits - 1}))."
            )
        return Levels(0, raster.maximum, tuple(notes))
    if floats and low >= 0 and high <= 1:
        return Levels(0, 1, tuple(notes))
    if low == high:
        outcome = f"are all {low:g}, which can't be stretched, so it is mid-gray"
        margin = max(1, abs(low) / 2)
        low, high = low - margin, high + margin
    else:
        outcome = f"were stretched from {low:g} (black) to {high:g} (white)"
    notes.append(
        f"its {'floating-point' if floats else 'signed'} values {outcome}. "
        "To choose, give --range LOW HIGH (in Python, value_range=)."
    )
    return Levels(low, high, tuple(notes))


def _survey(raster: Raster) -> tuple[float, float, bool, list[str]]:
    """The least and greatest finite colour sample, whether they are floats, and notes."""
    low, high, nans, infinities, floats = np.inf, -np.inf, 0, 0, False
    for _, strip in raster.strips():
        samples = strip[..., : raster.colours]
        floats = samples.dtype.kind == "f"
        if floats:
            nans += int(np.isnan(samples).sum())
            infinities += int(np.isinf(samples).sum())
            samples = samples[np.isfinite(samples)]
        if samples.size:
            low, high = min(low, float(samples.min())), max(high, float(samples.max()))
    if low > high:
        raise Refusal("every sample is NaN or infinite. Check the program that wrote it.")
    notes = []
    if nans:
        notes.append(f"NaN in {nans:,} of its samples was read as the lowest value.")
    if infinities:
        notes.append(f"infinity in {infinities:,} of its samples was clipped.")
    return low, high, floats, notes
