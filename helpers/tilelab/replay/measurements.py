"""Measurements that notebooks and exercises need on any machine, and their recordings."""

from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

from tilelab import gpu, steps
from tilelab.course.ladder import measure_workload
from tilelab.files import load_json, save_json
from tilelab.measure.machine import Machine
from tilelab.measure.results import Ladder
from tilelab.measure.spans import Timeline
from tilelab.measure.transfers import Pinning, measure_pinning
from tilelab.measure.workload import POST, Workload
from tilelab.replay import recording as replay
from tilelab.steps.catalog import find

PATH = replay.FOLDER / "samples.json"
VERSION = 1
LADDERS = {Workload(): replay.FOLDER / "ladder.json", POST: replay.FOLDER / "ladder_post.json"}


@dataclass(frozen=True)
class _Samples:
    sources: dict[str, str]
    timelines: dict[int, Timeline]
    pinning: Pinning

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "_Samples":
        timelines = {int(n): Timeline.from_dict(each) for n, each in stored["timelines"].items()}
        pinning = Pinning(
            **stored["pinning"] | {"machine": Machine(**stored["pinning"]["machine"])}
        )
        return cls(dict(stored["sources"]), timelines, pinning)


def _recorded() -> _Samples:
    return load_json(PATH, "samples", VERSION, _Samples.parse)


def is_live() -> bool:
    """Whether `timeline` and `pinning` are measured here. If not, label them as recorded."""
    return gpu.has_gpu()


@cache
def timeline(step: int) -> Timeline:
    """A timeline of `step` on a workload that takes any GPU a moment."""
    find(step)
    if not is_live():
        return _recorded().timelines[max(step, 2)]
    workload = Workload(tiles=32) if step <= 2 else Workload()
    return steps.timeline(step, workload.make())


@cache
def pinning() -> Pinning:
    return measure_pinning() if is_live() else _recorded().pinning


def recorded_ladder(workload: Workload) -> Ladder:
    """The shipped ladder of the default workload or the post's, labelled as a recording."""
    ladder = Ladder.load(LADDERS[workload])
    return replace(ladder, note=replay.label(ladder.machine, ladder.sources))


def are_stale() -> bool:
    if not all(path.exists() for path in (PATH, *LADDERS.values())):
        return True
    ladders = {str(workload): recorded_ladder(workload) for workload in LADDERS}
    return bool(replay.changed(_recorded().sources)) or any(
        ladder.workload != wanted or replay.changed(ladder.sources)
        for wanted, ladder in ladders.items()
    )


def record() -> None:
    gpu.require_gpu("Recording")
    for workload, path in LADDERS.items():
        measure_workload(workload).save(path)
    timelines = {number: timeline(number) for number in steps.STEPS if number > 1}
    save_json(
        PATH, "samples", VERSION, asdict(_Samples(replay.source_digests(), timelines, pinning()))
    )
