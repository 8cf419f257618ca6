"""Figures drawn again for a slide, with few labels and in type as large as the slide's own."""

import math
import re
from collections.abc import Mapping, Sequence

from tilelab.classroom.handout.slides.deck import Block, DeckError
from tilelab.classroom.handout.slides.runs import Bar, Run
from tilelab.plots import markup, style
from tilelab.profiler.intervals import union, without
from tilelab.profiler.spans import ALLOCATION
from tilelab.profiler.viewer.layout import KEYS, OVERLAP

_SHARE = re.compile(r"[<>]?([\d.]+)%")
_LEGEND = """<div class="legend">{% for label, colour in legend.items() -%}
<span><i style="background:{{ colour }}"></i>{{ label }}</span>{% endfor %}</div>"""
_LANES = """{% for run in runs %}<b>{{ run.title }}</b>
{%- for label, bars in run.lanes.items() %}<span>{{ label }}</span>
<svg viewBox="0 0 {{ run.axis_ms }} 1" preserveAspectRatio="none">
<rect width="{{ run.end_ms }}" height="1" fill="#ececec"/>
{%- for bar in bars %}<rect x="{{ bar.start_ms }}" width="{{ bar.end_ms - bar.start_ms }}"
 height="1" fill="{{ keys[bar.key].colour }}"/>{% endfor %}</svg>
{%- endfor %}{% endfor %}"""
_SHARES = """{% for label, parts in rows.items() %}<span>{{ label }}</span><div class="parts">
{%- for text, percent, colour, ink in parts -%}
<span style="width:{{ percent }}%;background:{{ colour }};color:{{ ink }}">
{{- text if percent >= 8 }}</span>{% endfor %}</div>{% endfor %}"""
_LADDER = """{% for label, percent, colour, speedup, time in rungs %}<span>{{ label }}</span>
<div class="rung"><i style="width:{{ percent }}%;background:{{ colour }}"></i>
<b>{{ speedup }}</b><span>{{ time }}</span></div>{% endfor %}
<div class="legend">Speedup over the first row, on a log scale</div>"""
_SHARE_LOOKS = [
    (style.BLUE, "#ffffff"),
    (style.ORANGE, style.INK),
    (style.PURPLE, style.INK),
    ("#dddddd", style.INK),
]


def _lane_height(room: int, count: int) -> str:
    """The style of a chart whose `count` bars share `room` pixels."""
    return f"--lane:{min(90, room // max(count, 1))}px"


def _lanes_of(run: Run) -> dict[str, list[Bar]]:
    """The host's allocations in one lane, then a lane for each stream, then the overlaps.

    As in a timeline's shares, a `cudaFree` is not blamed for the time that it waits for the GPU.
    """
    streams = [bars for label, bars in run.lanes if label.startswith("GPU")]
    every_bar = [bar for _, bars in run.lanes for bar in bars]
    allocating = union([bar[:2] for bar in every_bar if bar.key == ALLOCATION])
    busy = union([bar[:2] for bars in streams for bar in bars])
    lanes = {"host": [Bar(start, end, ALLOCATION) for start, end in without(allocating, busy)]}
    for number, bars in enumerate(streams, 1):
        lanes[f"stream {number}" if len(streams) > 1 else "GPU"] = bars
    lanes["overlap"] = [bar for bar in every_bar if bar.key == OVERLAP]
    return {label: bars for label, bars in lanes.items() if bars}


def lanes(runs: Sequence[Run], stretch: bool) -> Block:
    """`runs` on one time axis, or with `stretch` each across the whole slide."""
    if not runs:
        raise DeckError("that cell shows no timeline. Name another, or use @figure.")
    longest_ms = max(run.end_ms for run in runs)
    drawn = [
        {
            "title": " · ".join(filter(None, [run.name, run.figures["time"]])),
            "lanes": _lanes_of(run),
            "end_ms": run.end_ms,
            "axis_ms": run.end_ms if stretch else longest_ms,
        }
        for run in runs
    ]
    used = {bar.key for run in runs for bars in _lanes_of(run).values() for bar in bars}
    legend = {key.label: key.colour for name, key in KEYS.items() if name in used}
    legend["nothing in this lane"] = "#ececec"
    html = markup.render(_LANES + _LEGEND, runs=drawn, keys=KEYS, legend=legend)
    return Block("chart", html, _lane_height(300, sum(len(_lanes_of(run)) for run in runs)))


def ladder(table: Sequence[Mapping[str, str]]) -> Block:
    """A bar for each row of a ladder's `table`, as long as the logarithm of its speedup."""
    if not table or "speedup" not in table[0]:
        raise DeckError("that cell shows no ladder. Name another, or use @figure.")
    speedups = [float(row["speedup"].rstrip("x").replace(",", "")) for row in table]
    lengths = [math.log(1.5 * speedup / min(speedups)) for speedup in speedups]
    rungs = []
    for row, length in zip(table, lengths, strict=True):
        label, time, *_ = row.values()
        colour = style.BLUE if label[:1].isdigit() else style.GRAY  # a step, or a comparison
        percent = 68 * length / max(lengths)
        rungs.append((label, percent, colour, row["speedup"], time.partition(" (")[0]))
    return Block("chart", markup.render(_LADDER, rungs=rungs), _lane_height(350, len(rungs)))


def shares(table: Sequence[Mapping[str, str]]) -> Block:
    """A stacked bar for each row of `table`, whose columns after the first are percentages."""
    first, *columns = table[0] if table else [""]
    if not 0 < len(columns) <= len(_SHARE_LOOKS):
        raise DeckError(f"that cell needs a table with 1 to {len(_SHARE_LOOKS)} columns of shares.")
    rows: dict[str, list[tuple[str, float, str, str]]] = {}
    for row in table:
        rows[row[first]] = []
        for column, (colour, ink) in zip(columns, _SHARE_LOOKS, strict=False):
            if not (share := _SHARE.fullmatch(row[column])):
                raise DeckError(f"{row[column]!r} is not a percentage. Use @table.")
            rows[row[first]].append((row[column], float(share[1]), colour, ink))
    legend = {column: colour for column, (colour, _) in zip(columns, _SHARE_LOOKS, strict=False)}
    return Block("chart", markup.render(_SHARES + _LEGEND, rows=rows, legend=legend))
