"""What marking keeps between runs: the seed, the verdicts, and which files it wrote."""

import base64
import hashlib
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from os.path import relpath
from pathlib import Path
from typing import Any

from tilelab import files
from tilelab.exercises.verdict import NOT_CHECKED, Count, Status, Verdict
from tilelab.system.errors import FormatError

STATE_FILE = "marking.json"


@dataclass(frozen=True)
class Source:
    """The version of an answer that counted: its `code`, from a `cell` that is counted from 1."""

    code: str
    cell: int
    versions: int = 1
    uses_the_course: bool = False


@dataclass(frozen=True)
class Judged:
    """A verdict, the state of the instructor's files (`inputs`) behind it, and what it is on."""

    verdict: Verdict
    inputs: Mapping[str, str] = field(default_factory=dict)
    source: Source | None = None


def state_of(path: Path) -> str:
    """A digest of a file's content or a folder's names. It is "" if that can't be read."""
    try:
        if path.is_dir():
            names = sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__")
            return hashlib.sha256(ascii(names).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


class Store:
    """Lives in the report's `folder`. Without a `seed`, it keeps the folder's, or draws one."""

    def __init__(self, folder: Path, seed: int | None = None) -> None:
        self.folder = folder
        self.kept: dict[Path, Path] = {}  # each changed file, and the one written in its place
        self._states: dict[str, str] = {}
        self._written: dict[str, str] = {}
        if (folder / STATE_FILE).exists():
            try:
                stored, written = files.load_json(folder / STATE_FILE, "marking", 1, _state)
                seed, self._written = stored if seed is None else seed, written or {}
                if written is None:
                    self._set_pages_aside()
            except FormatError as error:
                if seed is None:
                    cause = str(error).rpartition(". ")[0]
                    raise FormatError(f"{cause}. Delete it, or give a --seed.") from None
        self.seed = secrets.randbelow(10**9) if seed is None else seed
        self.save()

    def _set_pages_aside(self) -> None:
        """A report of release 0.2.0 doesn't record whether its pages were edited, so keep them."""
        for page in [*self.folder.glob("index.html"), *self.folder.glob("feedback")]:
            (self.folder / "earlier").mkdir(exist_ok=True)
            page.rename(self.folder / "earlier" / page.name)

    def save(self) -> None:
        """Store the seed, and the record of the files that were written."""
        state = {"seed": self.seed, "written": self._written}
        files.save_json(self.folder / STATE_FILE, "marking", 1, state)

    def get(self, key: str) -> Judged | None:
        """What is stored under `key`, unless it is damaged or one of its inputs has changed."""
        try:
            judged = files.load_json(self._path(key), "verdict", 1, _judged)
        except FormatError:
            return None
        for name in judged.inputs.keys() - self._states.keys():
            self._states[name] = state_of(Path(name))
        return judged if judged.inputs.items() <= self._states.items() else None

    def put(self, key: str, judged: Judged) -> None:
        """Keep `judged` under `key`, unless nothing was checked: that is tried again."""
        if (verdict := judged.verdict).status not in NOT_CHECKED:
            body = asdict(replace(judged, verdict=replace(verdict, timeline=None)))
            body["verdict"]["picture"] = (
                verdict.picture and base64.b64encode(verdict.picture).decode()
            )
            files.save_json(self._path(key), "verdict", 1, body)

    def _path(self, key: str) -> Path:
        return self.folder / "verdicts" / f"{key}.json"

    def is_unchanged(self, path: Path) -> bool:
        """Whether `path` is a file that `write` wrote, and that nobody has changed since."""
        return self._written.get(self._name(path)) == state_of(path)

    def write(self, path: Path, data: bytes) -> Path:
        """Write `data` to `path`, or to a numbered name if somebody has changed that file."""
        target, state = path, hashlib.sha256(data).hexdigest()
        for number in count(2):
            if not target.exists() or self.is_unchanged(target) or state_of(target) == state:
                break
            target = path.with_stem(f"{path.stem}-{number}")
        with files.replacing(target) as new:
            new.write_bytes(data)
        self._written[self._name(target)] = state
        if target != path:
            self.kept[path] = target
        return target

    def _name(self, path: Path) -> str:
        return relpath(path.resolve(), self.folder.resolve())


def _state(stored: dict[str, Any]) -> tuple[int, dict[str, str] | None]:
    return int(stored["seed"]), dict(stored["written"]) if "written" in stored else None


def _judged(stored: dict[str, Any]) -> Judged:
    verdict = Verdict(**(fields := stored["verdict"]))
    verdict = replace(
        verdict,
        status=Status(verdict.status),
        picture=verdict.picture and base64.b64decode(verdict.picture),
        notes=tuple(verdict.notes),
        counts=tuple(Count(**row) for row in fields["counts"]),
    )
    source = Source(**stored["source"]) if stored.get("source") else None
    return Judged(verdict, dict(stored.get("inputs", {})), source)
