"""The import paths and names of release 0.1.0, which programs and saved notebooks still use.

Each leads to its present place. Two have a file of their own, because they are reached before
this module is loaded: `fast/bench.py` and `course/colab/dependencies.py`.
"""

import pkgutil
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any

# An earlier module or package, and where it is now, all under `tilelab`.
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
    "course.exercises.pictures": "plots.differences",
    "course.primer.figures": "course.primer",
    "course.primer.ownership": "course.primer",
    "course.sweeps.bench": "bench.sweeps.runner",
    "course.sweeps.curves": "plots.sweeps.curves",
    "course.sweeps.estimate": "bench.sweeps.estimate",
    "course.sweeps.maps": "plots.sweeps.maps",
    "course.sweeps.pages": "plots.sweeps.pages",
    "course.sweeps.points": "steps.points",
    "course.sweeps.probe": "bench.sweeps.measurer",
    "course.sweeps.recording": "course.sweeps",
    "course.sweeps.reports": "bench.sweeps.reports",
    "course.sweeps.storage": "bench.sweeps.storage",
    "course.sweeps.traces": "plots.sweeps.traces",
    "course.sweeps.view": "plots.sweeps.view",
    "fast.bench": "bench.medians",
    "fast.memory": "fast.buffers",
}
# For a present module, the names that it or its earlier path had, and where each is now.
RENAMED = {
    "bench.medians": {"Row": "bench.medians:Comparison"},
    "bench.medians.report": {"Row": "bench.medians:Comparison"},
    "bench.sweeps.estimate": {"Room": "bench.sweeps.estimate:Limits"},
    "bench.sweeps.measurer": {
        "Probe": "bench.sweeps.measurer:Measurer",
        "measured_sources": "measure.sources:source_digests",
    },
    "bench.sweeps.runner": {
        "Bench": "bench.sweeps.runner:Runner",
        "shared_bench": "bench.sweeps.runner:shared_runner",
    },
    "course.ladder": {
        "EVERYTHING": "bench.ladder:EVERYTHING",
        "FIRST_WITH_FLOOR": "compat:FIRST_WITH_FLOOR",
        "add_yours": "exercises.yours:add_yours",
        "measure_ladder": "bench.ladder:measure_ladder",
    },
    "course.sweeps": {
        "POINTS": "replay.measurements:POINTS",
        "TRACED": "replay.measurements:TRACED",
        "grid_is_stale": "compat:grid_is_stale",
    },
    "exercises.medians": {
        "gray_images": "compat:gray_images",
        "median_cases": "compat:median_cases",
        "tile_cases": "compat:tile_cases",
    },
    "install.cuda_wheels": {"first_gpu": "compat:first_gpu"},
    "install.doctor": {"Finding": "install.doctor:Check"},
    "measure.memory": {"CURE": "measure.memory:WHAT_TO_DO"},
    "plots": {"YOURS": "measure.results:YOURS"},
    "plots.sweeps.curves": {
        "dress": "plots.sweeps.curves:format_axes",
        "entitle": "plots.sweeps.curves:set_titles",
    },
    "replay.measurements": {
        "PATH": "replay.measurements:SAMPLES.path",
        "are_stale": "compat:samples_are_stale",
        "record": "compat:record_samples",
    },
    "replay.notebook_files": {
        "Copied": "classroom.editions.build:Copied",
        "copy_course": "compat:copy_course",
    },
    "replay.recording": {
        "FOLDER": "replay.store:FOLDER",
        "changed": "measure.sources:changed",
        "label": "measure.sources:label",
        "source_digests": "measure.sources:source_digests",
    },
}
FIRST_WITH_FLOOR = 5


def first_gpu() -> tuple[str, tuple[int, int]] | None:
    gpu = import_module("tilelab.gpu")
    return (name, gpu.capability()) if (name := gpu.name()) else None


def gray_images(tile: int) -> Any:
    return import_module("tilelab.exercises.cases").gray_images(tile, thorough=False)


def tile_cases(tile: int, truth: Any, block: tuple[int, ...] | None = None) -> list[Any]:
    case, shape = import_module("tilelab.exercises.cases").tile_case, block or (tile, tile)
    return [case(name, gray, truth(gray, tile), tile, shape) for name, gray in gray_images(tile)]


def median_cases(tile: int) -> list[Any]:
    return tile_cases(tile, import_module("tilelab.reference").gray_medians)


def copy_course(source: Any, destination: Any) -> Any:
    build = import_module("tilelab.classroom.editions.build")
    import_module("tilelab.replay.notebook_files").check_destination(destination, source)
    return build.write(build.edition(source, as_is=True), destination)


def _samples() -> dict[Any, Callable[[], None]]:
    present = import_module("tilelab.replay.measurements")
    return {entry: record for entry, record in present.SHARED.items() if entry is not present.GRID}


def samples_are_stale() -> bool:
    return any(entry.why_stale() for entry in _samples())


def record_samples() -> None:
    for record in _samples().values():
        record()


def grid_is_stale() -> bool:
    return bool(import_module("tilelab.replay.measurements").GRID.why_stale())


def earlier_names(module: str) -> Callable[[str], Any]:
    """A `__getattr__` for the present `module`, which finds its names in RENAMED."""

    def find(name: str) -> Any:
        if not (place := RENAMED[module.removeprefix("tilelab.")].get(name)):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return pkgutil.resolve_name(f"tilelab.{place}")

    return find


def _place(name: str) -> str | None:
    """Where the earlier module `name` is now. A package takes its modules with it."""
    for moved in sorted(MOVED, key=len, reverse=True):
        if f"{name}.".startswith(f"tilelab.{moved}."):
            return name.replace(moved, MOVED[moved], 1)
    return None


def forward(name: str) -> None:
    """Make the module `name`, which is being imported, stand for its present place."""
    install()
    present = sys.modules[name] = import_module(_place(name) or name)
    if present.__name__.removeprefix("tilelab.") in RENAMED:
        vars(present).setdefault("__getattr__", earlier_names(present.__name__))


class _EarlierPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:  # type: ignore[override]
        if not ((place := _place(name)) and (present := find_spec(place))):
            return None
        is_package = present.submodule_search_locations is not None
        return ModuleSpec(name, self, origin=present.origin, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        forward(module.__name__)

    def get_code(self, name: str) -> CodeType:
        """For `python -m`."""
        present: Any = find_spec(_place(name) or name)
        return present.loader.get_code(present.name)


def install() -> None:
    if not any(isinstance(finder, _EarlierPaths) for finder in sys.meta_path):
        sys.meta_path.insert(0, _EarlierPaths())
