"""One request of one warp: its lanes against the sectors or the banks that they touch."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from tilelab.launch.trace import (
    BANKS,
    SECTOR_BYTES,
    UPDATES,
    WARP,
    Trace,
    costliest_line,
)
from tilelab.plots import style
from tilelab.plots.accesses import listing
from tilelab.plots.accesses.cells import (
    DPI,
    KIND_COLOURS,
    PALE,
    PALE_BLUE,
    PALE_RED,
    WIDTH_IN,
    blank,
    cell,
    describe,
    label,
)
from tilelab.system.text import counted

VERBS = ("reads from", "writes to", "has atomics on")
USED = (style.SKY, style.ORANGE, style.PURPLE)  # the bytes that are read, written and updated
HEIGHT_IN, MARGIN = 2.5, 2.6  # the margin, in lanes' widths, holds the names of the rows


class Site(NamedTuple):
    """The reads, the writes or the atomics that one line makes to one array."""

    line: int
    kind: int
    array: int

    def text(self, trace: Trace) -> str:
        return f"line {self.line} {VERBS[self.kind]} {describe(trace.arrays[self.array])}"


def requests_by_site(trace: Trace) -> dict[Site, dict[tuple[int, int], list[np.ndarray]]]:
    """For each site and each (block, warp), the accesses of each request that was kept whole."""
    accesses, grouped = trace.accesses, defaultdict(list)
    turns: dict[tuple[int, ...], int] = defaultdict(int)
    fields = accesses[["line", "kind", "array", "block", "thread", "place", "request"]].tolist()
    for index, (line, kind, array, block, thread, place, request) in enumerate(fields):
        if kind == UPDATES:  # the lanes' first atomics here go together, then their second
            turns[block, thread, place] += 1
            request = place, turns[block, thread, place]
        grouped[Site(line, kind, array), (block, thread // WARP), request].append(index)
    found: dict[Site, dict[tuple[int, int], list[np.ndarray]]] = {}
    for (site, warp, _), indexes in grouped.items():
        if site.kind == UPDATES or len(indexes) == accesses["lanes"][indexes[0]]:
            found.setdefault(site, {}).setdefault(warp, []).append(accesses[indexes])
    return dict(sorted(found.items()))


def worst_site(trace: Trace, sites: dict[Site, dict[tuple[int, int], list[np.ndarray]]]) -> Site:
    """Among `sites`, the costliest on the costliest line."""
    worst_line, _ = costliest_line(trace.costs) or (0, 0)
    work = {(cost.line, cost.shared, cost.kind): cost.work for cost in trace.costs}

    def badness(site: Site) -> tuple[bool, int, int]:
        first = next(iter(sites[site].values()))[0]
        total = work[site.line, trace.arrays[site.array].shared, site.kind]
        return site.line == worst_line, total, int(first["cost"][0])

    return max(sites, key=badness)


def picture(code: str, trace: Trace, site: Site, request: np.ndarray) -> style.Figure:
    """The source with its costs, above the `request` that a warp makes at `site`."""
    worst, share = costliest_line(trace.costs) or (0, 0)
    rows = listing.rows_to_show(code, {cost.line for cost in trace.costs}, site.line)
    height = (len(rows) + 2) * listing.ROW_IN
    figure = style.figure(WIDTH_IN, height + HEIGHT_IN + 0.5, DPI)
    above, below = figure.subplots(2, height_ratios=[height, HEIGHT_IN - 0.5])
    listing.draw(above, code, rows, trace.costs, [worst], site.line)
    headline = f"Line {worst} costs most: {share:.0%} of the launch's memory work"
    above.set_title(headline, loc="left", fontweight="bold")
    array = trace.arrays[site.array]
    has_banks = array.shared and site.kind != UPDATES
    facts = (_draw_banks if has_banks else _draw_sectors)(below, request)
    block, warp = request["block"][0], request["thread"][0] // WARP
    title = f"Warp {warp} of block {block}, {site.text(trace)}: {facts}"
    style.as_typed(below.set_title(title, loc="left", fontweight="bold"))
    figure.in_words = f"{headline}. {title}."
    return figure


def _draw_lanes(axes: Axes, request: np.ndarray, targets: np.ndarray, target_y: float) -> None:
    blank(axes, MARGIN + WARP + 0.1, 10)
    lanes, colour = request["thread"] % WARP, KIND_COLOURS[request["kind"][0]]
    label(axes, 0, 0.9, "lane", ha="left", size=11)
    for lane in range(WARP):
        is_active = lane in lanes
        cell(axes, MARGIN + lane, 0.2, 1, 1.4, PALE_BLUE if is_active else "white")
        label(axes, MARGIN + lane + 0.5, 0.95, lane, color=style.INK if is_active else "#bbbbbb")
    for lane, x in zip(lanes, targets, strict=True):
        axes.plot([MARGIN + lane + 0.5, MARGIN + x], [1.6, target_y], color=colour, linewidth=1)


def _draw_sectors(axes: Axes, request: np.ndarray) -> str:
    offsets, size = request["offset"], int(request["size"][0])
    is_atomic = request["kind"][0] == UPDATES
    unit = size if is_atomic else SECTOR_BYTES
    touched, which = np.unique(offsets // unit, return_inverse=True)
    gaps = np.concatenate([[0], np.cumsum(np.diff(touched) > 1)]) * 0.25
    width = min(8, WARP / (len(touched) + gaps[-1]))
    lefts = (np.arange(len(touched)) + gaps) * width
    lefts += (WARP - lefts[-1] - width) / 2
    starts = lefts[which] + offsets % unit / unit * width
    _draw_lanes(axes, request, starts + size / unit * width / 2, 6.2)
    label(axes, 0, 7.1, "element" if is_atomic else "sectors", ha="left", size=11)
    label(axes, 0, 8.9, "index" if is_atomic else "byte", ha="left", size=11)
    every = int(np.ceil(len(str(touched[-1] * unit)) * 0.36 / width))
    for number, (left, index) in enumerate(zip(lefts, touched, strict=True)):
        cell(axes, MARGIN + left, 6.2, width, 1.8, PALE)
        if number % every == 0:
            label(axes, MARGIN + left, 8.9, index if is_atomic else index * unit, ha="left")
    for start in np.unique(starts):
        cell(axes, MARGIN + start, 6.2, size / unit * width, 1.8, USED[request["kind"][0]])
    for left in lefts:
        axes.add_patch(
            Rectangle((MARGIN + left, 6.2), width, 1.8, fill=False, color=style.INK, lw=1.4)
        )
    if is_atomic:
        most = counted(np.bincount(which).max(), "lane")
        return f"{counted(len(touched), 'element')}, with up to {most} at each"
    used = len(np.unique(offsets)) * size
    return f"{counted(len(touched), 'sector')}, using {used} of their {len(touched) * unit:,} bytes"


def _draw_banks(axes: Axes, request: np.ndarray) -> str:
    first_words, size = request["offset"] // 4, int(request["size"][0])
    words = np.unique(first_words[:, None] + np.arange(max(1, size // 4)))
    depths = np.bincount(words % BANKS, minlength=BANKS)
    conflicts = int(request["cost"][0])
    _draw_lanes(axes, request, first_words % BANKS + 0.5, 4.6)
    label(axes, 0, 5.3, "bank", ha="left", size=11)
    label(axes, 0, 6.8, "words", ha="left", size=11)
    height = min(1.3, 3.8 / depths.max())
    for bank, depth in enumerate(depths):
        cell(axes, MARGIN + bank, 4.6, 1, 1.4, PALE, bank)
        colour = PALE_RED if conflicts and depth > 1 else PALE_BLUE
        for level in range(depth):
            cell(axes, MARGIN + bank, 6.1 + level * height, 1, height, colour)
        if depth > 1:
            box = {"facecolor": colour, "linewidth": 0, "pad": 1}
            label(axes, MARGIN + bank + 0.5, 6.9, depth, weight="bold", bbox=box)
    if not conflicts:
        return "no bank conflict"
    return f"{counted(conflicts, 'conflict')}, with up to {depths.max()} words in one bank"
