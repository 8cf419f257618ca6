"""Recordings: what a notebook's GPU cells showed in a real run, for machines without a GPU."""

import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tilelab.course.lineage import text_digest
from tilelab.files import DATA, PACKAGE, load_json, save_json
from tilelab.measure.machine import Machine

FOLDER = DATA / "recordings"
VERSION = 1

Output = dict[str, Any]  # as a notebook stores it


def _digest_of(name: str) -> str:
    path = PACKAGE / name
    return text_digest(path.read_text(encoding="utf-8")) if path.is_file() else ""


def source_digests(tuned: bool = False) -> dict[str, str]:
    """A digest of each step and kernel, and with `tuned` of the code behind tile_medians too."""
    patterns = ["steps/s[0-9]_*.py", "steps/plain_*.py", "kernels/*.cu"]
    patterns += ["fast/*.py", "kernels/fast/*.cu*", "kernels/beyond/*.cu"] if tuned else []
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    names = (path.relative_to(PACKAGE).as_posix() for path in paths)
    return {name: _digest_of(name) for name in names}


def changed(sources: Mapping[str, str]) -> list[str]:
    """Those of the recorded `sources` that are now different."""
    return [name for name, recorded in sources.items() if _digest_of(name) != recorded]


def label(machine: Machine, sources: Mapping[str, str]) -> str:
    text = f"Recorded on {machine}"
    if names := changed(sources):
        more = f" and {len(names) - 2} more" if len(names) > 2 else ""
        text += f", from an older version of {', '.join(names[:2])}{more}"
    return text


@dataclass(frozen=True)
class RecordedCell:
    text: str  # the digest of the cell's own text
    outputs: list[Output]

    def play(self) -> None:
        from IPython.display import display

        for output in self.outputs:
            if output["output_type"] == "stream":
                stream = sys.stderr if output["name"] == "stderr" else sys.stdout
                print(output["text"], end="", file=stream, flush=True)
            else:
                display(output["data"], metadata=output["metadata"], raw=True)


@dataclass(frozen=True)
class Recording:
    machine: Machine
    sources: dict[str, str]
    code: str  # the digest of all the notebook's code
    seconds: float  # how long the whole notebook took
    cells: dict[str, RecordedCell]  # by the keys of `lineage`

    def save(self, path: Path) -> None:
        save_json(path, "recording", VERSION, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Recording":
        return load_json(path, "recording", VERSION, cls._parse)

    @classmethod
    def _parse(cls, stored: dict[str, Any]) -> "Recording":
        cells = {key: RecordedCell(**cell) for key, cell in stored["cells"].items()}
        machine, sources = Machine(**stored["machine"]), dict(stored["sources"])
        return cls(machine, sources, str(stored["code"]), float(stored["seconds"]), cells)


def path_of(notebook: str) -> Path:
    return FOLDER / f"{notebook}.json"
