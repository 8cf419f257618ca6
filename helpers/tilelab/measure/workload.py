"""How much work to give the pipeline."""

from dataclasses import asdict, dataclass, field, replace
from numbers import Integral

import numpy as np

from tilelab.files import DATA, load_json, save_json
from tilelab.images import PATTERNS, make_image
from tilelab.measure.sizing import size_for, this_machines_limits
from tilelab.system.errors import TilelabError
from tilelab.system.gpu import has_gpu
from tilelab.system.memory import require_host_memory
from tilelab.system.text import counted, size_text

TILE_WIDTHS = (8, 16, 32)
RECORDED = DATA / "recordings" / "workload.json"


class WorkloadError(TilelabError, ValueError):
    """The steps cannot take this work."""


def require_count(name: str, value: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
        raise WorkloadError(f"{name} is {value!r}. Give a whole number of 1 or more.")


def require_tile_width(tile: int) -> None:
    if not isinstance(tile, Integral) or tile not in TILE_WIDTHS:
        raise WorkloadError(
            f"tile is {tile!r}, but the steps give each pixel of a tile its own thread. "
            "Choose 8, 16 or 32, or use tilelab.tile_medians for other widths."
        )


@dataclass(frozen=True)
class Workload:
    """The images that a ladder is timed on. `make()` generates them.

    Args:
        tiles: each image is this many tiles wide and tall.
        images: how many images there are.
        tile: the tile width in pixels: 8, 16 or 32.
        workers: the number of host threads that share out the images.
        pattern, seed: what the images show, as for `make_image`.
        why: how `for_this_gpu` came to choose it.
    """

    tiles: int = 72
    images: int = 6
    tile: int = 32
    workers: int = 3
    pattern: str = "random"
    seed: int = 0
    why: str = field(default="", compare=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("tiles", "images", "workers"):
            require_count(name, getattr(self, name))
        require_tile_width(self.tile)
        if self.pattern not in PATTERNS:
            raise WorkloadError(f"pattern is {self.pattern!r}. Choose from {', '.join(PATTERNS)}.")

    @classmethod
    def for_this_gpu(cls) -> "Workload":
        """Work that suits this machine, so that each step can show its gain. Print its `why`.

        Each image keeps the GPU busy for longer than Python needs to queue the next, and yet a
        serial step ends within seconds. Without a GPU, this is the workload of the recordings.
        """
        if not has_gpu():
            return cls.recorded()
        size = size_for(this_machines_limits())
        workload = cls(size.tiles, size.images, workers=size.workers)
        return replace(workload, why=f"{workload.describe()} {size.why}")

    @classmethod
    def recorded(cls) -> "Workload":
        """What `for_this_gpu` chose on the machine that made the course's recordings."""
        workload = load_json(RECORDED, "workload", 1, lambda stored: cls(**stored["workload"]))
        why = "This is the workload of the recording, which was sized to the GPU that made it."
        return replace(workload, why=f"{workload.describe()} {why}")

    def save_as_recorded(self) -> None:
        save_json(RECORDED, "workload", 1, {"workload": asdict(replace(self, why=""))})

    def describe(self) -> str:
        return (
            f"{counted(self.images, 'image')} of {self.side} x {self.side} pixels "
            f"({counted(self.tiles, 'tile')} a side, {size_text(self.nbytes)} in all), "
            f"on {counted(self.workers, 'thread')}."
        )

    @property
    def side(self) -> int:
        """The width and height of an image, in pixels."""
        return self.tiles * self.tile

    @property
    def nbytes(self) -> int:
        """The size of all the images together."""
        return self.images * 3 * self.side**2

    def make(self) -> list[np.ndarray]:
        """The images, planar, each different from the others."""
        require_host_memory(self.nbytes, f"Making {self}")
        seeds = range(self.seed, self.seed + self.images)
        return [make_image(self.pattern, self.side, self.side, seed) for seed in seeds]

    def __str__(self) -> str:
        plural = "s" if self.images > 1 else ""
        return (
            f"{self.images} {self.pattern} image{plural} of {self.side}x{self.side}, "
            f"tile {self.tile}"
        )


POST = Workload(tiles=250, images=3)
