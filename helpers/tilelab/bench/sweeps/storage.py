"""A sweep on disk: versioned JSON to read back, and CSV for a spreadsheet."""

import csv
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tilelab.files import load_json, replacing, save_json
from tilelab.measure.machine import Machine
from tilelab.measure.spans import Span, Timeline
from tilelab.steps import STEPS
from tilelab.steps.points import AXES, Measurement, Point, Sweep

VERSION = 1
TIMES = ("ms", "low_ms", "high_ms", "wall_ms", "setup_ms")
COLUMNS = ("gpu", "date", "recorded", *AXES, "label", "bytes", *TIMES, "runs", "gbps", "left_out")


def _numbers(measurement: Measurement) -> dict[str, float]:
    times = {name: float(f"{getattr(measurement, name):.5g}") for name in TIMES}
    return times | {"runs": measurement.runs}


class _Spans:
    """Spans as text, for a grid has thousands: "name lane start length", in microseconds.

    Names and lanes are positions in two tables that the whole file shares.
    """

    def __init__(self, names: list[str], lanes: list[list[Any]]) -> None:
        self.names, self.lanes = names, lanes

    def pack(self, span: Span) -> str:
        lane = [span.lane, span.on_gpu]
        if span.name not in self.names:
            self.names.append(span.name)
        if lane not in self.lanes:
            self.lanes.append(lane)
        start, end = round(span.start_ms * 1000), round(span.end_ms * 1000)
        return f"{self.names.index(span.name)} {self.lanes.index(lane)} {start} {end - start}"

    def unpack(self, text: str) -> Span:
        name, lane, start, length = map(int, text.split())
        where, on_gpu = self.lanes[lane]
        return Span(self.names[name], where, on_gpu, start / 1000, (start + length) / 1000)


def save(sweep: Sweep, path: str | Path) -> None:
    """Write `sweep` as JSON that `load` and `overlay` read."""
    spans, rows = _Spans([], []), []
    for point, measurement in sorted(sweep.measured.items()):
        row: dict[str, Any] = asdict(point) | _numbers(measurement)
        if timeline := measurement.timeline:
            row |= {"timeline": timeline.label, "spans": ",".join(map(spans.pack, timeline.spans))}
        rows.append(row)
    body = {
        "machine": asdict(sweep.machine),
        "recorded": sweep.recorded,
        "sources": sweep.sources,
        "span_names": spans.names,
        "span_lanes": spans.lanes,
        "measured": rows,
        "left_out": [asdict(p) | {"reason": why} for p, why in sorted(sweep.left_out.items())],
    }
    save_json(path, "sweep", VERSION, body)


def load(path: str | Path) -> Sweep:
    """A saved sweep."""
    return load_json(path, "sweep", VERSION, _parse)


def _parse(stored: dict[str, Any]) -> Sweep:
    machine = Machine(**stored["machine"])
    if not isinstance(machine.gpu, str):
        raise ValueError("it names no GPU")
    spans = _Spans(stored["span_names"], stored["span_lanes"])
    sweep = Sweep(machine, sources=dict(stored["sources"]), recorded=bool(stored["recorded"]))
    for row in stored["measured"]:
        timeline = None
        if "spans" in row:
            unpacked = tuple(map(spans.unpack, row["spans"].split(",")))
            timeline = Timeline(unpacked, machine, str(row["timeline"]))
        ms, low, high, wall, setup = (float(row[name]) for name in TIMES)
        point = Point(*(row[name] for name in AXES))
        sweep.measured[point] = Measurement(ms, low, high, wall, setup, int(row["runs"]), timeline)
    for row in stored["left_out"]:
        sweep.left_out[Point(*(row[name] for name in AXES))] = str(row["reason"])
    return sweep


def save_csv(sweep: Sweep, path: str | Path) -> None:
    """Write a row for each point. One that was left out has a reason and no times."""
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for point in sorted({*sweep.measured, *sweep.left_out}):
            row: dict[str, Any] = asdict(point) | {
                "gpu": sweep.machine.gpu,
                "date": sweep.machine.date,
                "recorded": sweep.recorded,
                "label": STEPS[point.step].label,
                "bytes": point.workload.nbytes,
            }
            if point in sweep.measured:
                row |= _numbers(sweep.measured[point]) | {"gbps": f"{sweep.gbps(point):.5g}"}
            else:
                row["left_out"] = sweep.left_out[point]
            writer.writerow(row)
