"""The shipped photographs, and test images of any size made from a seed."""

from pathlib import Path

import numpy as np
from PIL import Image

from tilelab.files import DATA

PHOTOS = {"coffee": "coffee.png", "hubble": "hubble_deep_field.jpg", "text": "text.png"}
PATTERNS = ("random", "constant", "gradient", "photo")


def photo_path(name: str) -> Path:
    """The file of the shipped photograph `name`: "coffee", "hubble" or "text"."""
    if name not in PHOTOS:
        raise ValueError(f"There is no photograph {name!r}. Choose from {', '.join(PHOTOS)}.")
    return DATA / "photos" / PHOTOS[name]


def photo(name: str = "coffee") -> np.ndarray:
    """The shipped photograph `name` ("coffee", "hubble" or "text"), as (H, W, 3) uint8."""
    with Image.open(photo_path(name)) as image:
        return np.array(image.convert("RGB"))


def planar(image: np.ndarray) -> np.ndarray:
    """An (H, W, 3) `image` as contiguous red, green and blue planes: (3, H, W)."""
    return np.ascontiguousarray(image.transpose(2, 0, 1))


def make_image(pattern: str, height: int, width: int, seed: int = 0) -> np.ndarray:
    """A planar (3, height, width) uint8 test image.

    Args:
        pattern: "random" noise, "constant" (the post's: every pixel is 4), a "gradient", or the
            coffee "photo", repeated to fill the image.
        height, width: Its size in pixels.
        seed: Chooses the noise, or where the photograph starts. One seed gives one image.
    """
    shape = (3, height, width)
    random = np.random.default_rng(seed)
    if pattern == "random":
        return random.integers(0, 256, shape, dtype=np.uint8)
    if pattern == "constant":
        return np.full(shape, 4, np.uint8)
    if pattern == "gradient":
        across = np.linspace(0, 255, width).astype(np.uint8)
        down = np.linspace(0, 255, height).astype(np.uint8)[:, None]
        return np.stack(np.broadcast_arrays(across, down, across // 2 + down // 2))
    if pattern == "photo":
        source = planar(photo("coffee"))
        rows = (np.arange(height) + random.integers(source.shape[1])) % source.shape[1]
        columns = (np.arange(width) + random.integers(source.shape[2])) % source.shape[2]
        return source.take(columns, axis=2).take(rows, axis=1)
    raise ValueError(f"There is no pattern {pattern!r}. Choose from {', '.join(PATTERNS)}.")
