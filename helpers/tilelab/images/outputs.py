"""Files of medians: what each is called, and writing it whole or not at all."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from tilelab.files import replacing

FORMATS = ("png", "npy", "csv")
_SOFTWARE = "tilelab medians"


def head_of(file: Path) -> bytes:
    """The start of `file`, or nothing if it can't be read."""
    try:
        if not file.is_file():  # opening a pipe would wait for ever
            return b""
        with file.open("rb") as stream:
            return stream.read(1024)
    except OSError:
        return b""


def is_output(file: Path, head: bytes) -> bool:
    """Whether `file`, which begins with `head`, is one that an earlier run wrote."""
    if file.name.endswith(".medians.png"):
        return f"Software\0{_SOFTWARE}".encode() in head
    return file.name.endswith((".medians.npy", ".medians.csv"))


def _mark_of(source: Path, folder: Path) -> str:
    """Stands for `source` in an output. A digest, so that sharing a result gives away no path."""
    way = os.path.relpath(os.path.realpath(source), os.path.realpath(folder))
    return hashlib.sha256(os.fsencode(way)).hexdigest()[:16]


def _belongs_to_another(output: Path, source: Path) -> bool:
    """Whether an earlier run made `output` from a different file. Only a PNG can tell."""
    mark = re.search(rb"tEXtSource\0([0-9a-f]{16})", head_of(output))
    return mark is not None and mark[1].decode() != _mark_of(source, output.parent)


def _stem(file: Path) -> str:
    return file.name if file.suffix[1:].isdigit() else file.stem  # IMG.0001 has no extension


def name_outputs(inputs: Sequence[Path], folder: Path, extension: str) -> dict[Path, Path]:
    """photo.jpg gives photo.medians.png; if that is taken or is an input, photo-2.medians.png."""
    taken = {_key(place) for file in inputs for place in (file, Path(os.path.realpath(file)))}
    outputs: dict[Path, Path] = {}

    def claim(file: Path, stem: str) -> bool:
        output = folder / f"{stem}.medians.{extension}"
        if (key := _key(output)) in taken or _belongs_to_another(output, file):
            return False
        taken.add(key)
        outputs[file] = output
        return True

    # Plain names go first, so that a real photo-2.jpg keeps its own.
    numbers = {_stem(file): count(2) for file in inputs}
    for file in [file for file in inputs if not claim(file, _stem(file))]:
        while not claim(file, f"{_stem(file)}-{next(numbers[_stem(file)])}"):
            pass
    return outputs


def _key(path: Path) -> str:
    """Equal for paths that are one file on some disk: macOS ignores case and accent encoding."""
    place = Path(os.path.realpath(path.parent), path.name)
    return unicodedata.normalize("NFC", str(place)).casefold()


def write_medians(path: Path, medians: np.ndarray, source: Path) -> None:
    """Store the `medians` of `source` in the format that the suffix of `path` names."""
    with replacing(path) as temporary:
        if path.suffix == ".npy":
            np.save(temporary, medians)
        elif path.suffix == ".csv":
            np.savetxt(temporary, medians, fmt="%d", delimiter=",")
        else:
            mark = PngImagePlugin.PngInfo()
            mark.add_text("Software", _SOFTWARE)
            mark.add_text("Source", _mark_of(source, path.parent))
            Image.fromarray(medians).save(temporary, "PNG", pnginfo=mark)
