"""Many image files at once: finding them, and working on several within the memory there is."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from tilelab.images.load import count_pixels
from tilelab.images.outputs import is_output
from tilelab.images.problems import printable

T = TypeVar("T")

_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".mpo", ".tif", ".tiff", ".webp", ".bmp"),
    *(".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".avif", ".heic", ".heif", ".hif"),
}


@dataclass
class Found:
    files: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # in the folders, but not images
    problems: list[str] = field(default_factory=list)


def find_images(paths: Iterable[Path]) -> Found:
    """Each file once, whether or not it can be read, and the images in and below each folder."""
    found = Found()
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (Path's raises without permission)
            _search(path, found)
        else:
            found.files.append(path)
    unique: dict[tuple[str, str], Path] = {}
    for file in found.files:
        unique.setdefault((os.path.realpath(file.parent), file.name), file)
    found.files = list(unique.values())
    return found


def _search(top: Path, found: Found) -> None:
    def unreadable(error: OSError) -> None:
        found.problems.append(
            f"{printable(error.filename)}: can't be listed ({error.strerror}). "
            "Check its permissions."
        )

    before = len(found.files) + len(found.problems)
    visited = set()  # a link can lead back to a folder above it
    for folder, subfolders, names in os.walk(top, onerror=unreadable, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in _visible(subfolders)
            if os.path.realpath(Path(folder, name)) not in visited
        ]
        for file in (Path(folder, name) for name in _visible(names)):
            if not is_output(file):
                # A broken photo.jpg must be reported, not passed over like notes.txt.
                is_image = file.suffix.lower() in _SUFFIXES or count_pixels(file)
                (found.files if is_image else found.others).append(file)
    if len(found.files) + len(found.problems) == before:
        found.problems.append(f"{printable(top)}: no images in this folder. Check the path.")


def _visible(names: list[str]) -> list[str]:
    return sorted(name for name in names if not name.startswith("."))


def in_parallel(
    work: Callable[[Path], T],
    files: Iterable[Path],
    cost: Callable[[Path], int],
    budget: int,
    workers: int,
) -> Generator[tuple[Path, Future[T]], None, None]:
    """Yield each file's finished `work`. Those under way cost at most `budget`, or run alone."""
    running: dict[Future[T], tuple[Path, int]] = {}

    def finished() -> Iterator[tuple[Path, Future[T]]]:
        done, _ = wait(running, return_when=FIRST_COMPLETED)
        for future in [future for future in running if future in done]:
            yield running.pop(future)[0], future

    with ThreadPoolExecutor(workers, "tilelab-decode") as pool:
        for file in files:
            needed = cost(file)
            while running and (
                len(running) >= workers
                or needed + sum(held for _, held in running.values()) > budget
            ):
                yield from finished()
            running[pool.submit(work, file)] = file, needed
        while running:
            yield from finished()
