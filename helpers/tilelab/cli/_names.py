"""Naming the files of a measurement."""

from pathlib import Path


def unused_paths(folder: Path, stem: str) -> list[Path]:
    """Paths for JSON, CSV and PNG that leave earlier results alone."""
    number = 1
    while True:
        name = stem if number == 1 else f"{stem}-{number}"
        paths = [folder / f"{name}.{suffix}" for suffix in ("json", "csv", "png")]
        if not any(path.exists() for path in paths):
            return paths
        number += 1
