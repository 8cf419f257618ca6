"""Files of medians: what each is called, and writing it whole or not at all."""

import os
import unicodedata
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from tilelab.files import replacing

FORMATS = ("png", "npy", "csv")
_SOFTWARE = "tilelab medians"


def is_output(file: Path, head: bytes) -> bool:
    """Whether `file`, which begins with `head`, is one that an earlier run wrote."""
    if file.name.endswith(".medians.png"):
        return f"Software\0{_SOFTWARE}".encode() in head
    return file.name.endswith((".medians.npy", ".medians.csv"))


def name_outputs(inputs: Sequence[Path], folder: Path, extension: str) -> dict[Path, Path]:
    """photo.jpg gives photo.medians.png; if that is taken or is an input, photo-2.medians.png."""
    taken = {_key(place) for file in inputs for place in (file, Path(os.path.realpath(file)))}
    outputs: dict[Path, Path] = {}

    def claim(file: Path, stem: str) -> bool:
        output = folder / f"{stem}.medians.{extension}"
        if (key := _key(output)) in taken:
            return False
        taken.add(key)
        outputs[file] = output
        return True

    # Plain names go first, so that a real photo-2.jpg keeps its own.
    numbers = {file.stem: count(2) for file in inputs}
    for file in [file for file in inputs if not claim(file, file.stem)]:
        while not claim(file, f"{file.stem}-{next(numbers[file.stem])}"):
            pass
    return outputs


def _key(path: Path) -> str:
    """Equal for paths that are one file on some disk: macOS ignores case and accent encoding."""
    place = Path(os.path.realpath(path.parent), path.name)
    return unicodedata.normalize("NFC", str(place)).casefold()


def write_medians(path: Path, medians: np.ndarray) -> None:
    """Store `medians` in the format that the suffix of `path` names."""
    with replacing(path) as temporary:
        if path.suffix == ".npy":
            np.save(temporary, medians)
        elif path.suffix == ".csv":
            np.savetxt(temporary, medians, fmt="%d", delimiter=",")
        else:
            mark = PngImagePlugin.PngInfo()
            mark.add_text("Software", _SOFTWARE)
            Image.fromarray(medians).save(temporary, "PNG", pnginfo=mark)
