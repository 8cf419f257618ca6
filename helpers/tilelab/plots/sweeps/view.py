"""A view: the part of the space of points that a figure shows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tilelab.steps import STEPS
from tilelab.steps.points import AXES, Point

Scales = Mapping[str, tuple[int, ...]]  # for each axis, the values on offer, in rising order

NAMES = {
    "tiles": "tiles a side",
    "images": "images",
    "tile": "tile width",
    "streams": "streams",
}


def scales_of(points: Iterable[Point]) -> Scales:
    points = list(points)
    return {axis: tuple(sorted({getattr(point, axis) for point in points})) for axis in AXES}


@dataclass(frozen=True)
class View:
    """One chosen point, the steps to set beside it, and the axis along which curves run."""

    scales: Scales
    tiles: int
    images: int
    step: int
    steps: tuple[int, ...]
    tile: int = 32
    streams: int = 3
    along: str = "tiles"

    @property
    def has_streams(self) -> bool:
        return any(STEPS[step].streams for step in self.steps)

    def point(self, **changes: int) -> Point:
        """The chosen point, or a neighbour of it."""
        return Point(**{axis: getattr(self, axis) for axis in AXES} | changes)

    def upto(self, axis: str) -> list[int]:
        """The values of `axis` as far as the chosen one: a slider also bounds the work."""
        return [value for value in self.scales[axis] if value <= getattr(self, axis)]

    def describe(self, *axes: str) -> str:
        """The chosen values of `axes`, in words."""
        words = {
            "images": f"{self.images} image{'s' * (self.images > 1)}",
            "tiles": f"{self.tiles}x{self.tiles} tiles",
            "tile": f"tile width {self.tile}",
            "streams": f"{self.streams} stream{'s' * (self.streams > 1)}",
        }
        return ", ".join(text for axis, text in words.items() if axis in axes)
