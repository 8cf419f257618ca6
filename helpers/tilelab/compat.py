"""The import paths and names of release 0.1.0, which programs and saved notebooks still use.

Each leads to its present place. Two have a file of their own, because they are reached before
this module is loaded: `fast/bench.py` and `course/colab/dependencies.py`.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any

# An earlier module or package, and the modules that now hold its names, all under `tilelab`.
MOVED = {
    "course.colab": "classroom.colab",
    "course.colab.dependencies": "install.dependencies",
    "course.cuda_wheels": "install.cuda_wheels",
    "course.doctor": "install.doctor",
    "course.exercises": "exercises",
    "course.gallery": "plots.gallery",
    "course.handout": "classroom.handout",
    "course.lineage": "replay.lineage",
    "course.notebook_files": "replay.notebook_files",
    "course.pictures": "plots.pictures",
    "course.plots": "plots",
    "course.record": "replay.record",
    "course.replay": "replay.recording",
    "course.samples": "replay.measurements",
    "course.show": "plots.show",
    "course.style": "plots.style",
    "fast.bench": "bench.medians",
}


def _places(name: str) -> list[str]:
    """Where the earlier module `name` is now. A package takes its modules with it."""
    old = name.removeprefix("tilelab.")
    for moved in sorted(MOVED, key=len, reverse=True):
        if f"{old}.".startswith(f"{moved}."):
            return [f"tilelab.{new}{old.removeprefix(moved)}" for new in MOVED[moved].split()]
    return []


def forward(name: str) -> None:
    """Make the module `name`, which is being imported, stand for its present place."""
    install()
    sys.modules[name] = import_module(_places(name)[0])


class _EarlierPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:  # type: ignore[override]
        places = _places(name) if name.startswith("tilelab.") else []
        if not (places and (present := find_spec(places[0]))):
            return None
        is_package = present.submodule_search_locations is not None
        return ModuleSpec(name, self, origin=present.origin, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        forward(module.__name__)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        present: Any = find_spec(_places(name)[0])
        return present.loader.get_code(present.name)


def install() -> None:
    if not any(isinstance(finder, _EarlierPaths) for finder in sys.meta_path):
        sys.meta_path.insert(0, _EarlierPaths())
