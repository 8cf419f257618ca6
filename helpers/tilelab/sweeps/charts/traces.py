"""Charts of measured timelines: one in full, or the shares of several."""

from dataclasses import replace
from textwrap import fill

from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from tilelab.plots import style
from tilelab.profiler.spans import KERNELS, Timeline
from tilelab.profiler.viewer import draw_timeline
from tilelab.profiler.viewer.layout import KIND_COLOURS
from tilelab.steps import STEPS
from tilelab.sweeps.charts.curves import set_titles
from tilelab.sweeps.charts.view import View
from tilelab.sweeps.points import Point, Sweep
from tilelab.sweeps.spreadsheet import OWN_RUN
from tilelab.system.text import time_text


def _timeline(sweep: Sweep, point: Point) -> Timeline | None:
    return sweep.measured[point].timeline if point in sweep.measured else None


def _share_text(kind: str, share: float) -> str:
    """As much of a label as fits in its part of a bar."""
    if share > 0.15:
        return f"{kind} {share:.0%}"
    return f"{share:.0%}" if share > 0.045 else ""


class Lanes:
    """The timeline of the chosen point."""

    def points(self, view: View) -> list[Point]:
        return [view.point()]

    traced = points

    def draw(self, figure: FigureBase, sweep: Sweep, view: View) -> None:
        point = view.point()
        if timeline := _timeline(sweep, point):
            fixed = ["images", "tiles", "tile"]
            if STEPS[view.step].streams:
                fixed.append("streams")
            label = f"{timeline.label} · {view.describe(*fixed)}"
            draw_timeline(figure, replace(timeline, label=label))
            note = f"This timeline is {OWN_RUN}. Timed without it: {sweep.measured[point].timing}"
            figure.supxlabel(note, x=0.99, ha="right", fontsize=9, color="#555555")
            return
        reason = "it was not traced"
        if sweep.recorded:
            reason = "the recording has only some. Try the sliders' first settings"
        text = f"No timeline for {point}: {sweep.left_out.get(point, reason)}."
        axes = figure.subplots()
        axes.set_axis_off()
        axes.text(0.5, 0.5, fill(text, 90), ha="center", va="center", style="italic")


class Shares:
    """A bar for each tile width: how its run divides among kernels, copies and allocation."""

    def points(self, view: View) -> list[Point]:
        return [view.point(tile=tile) for tile in view.scales["tile"]]

    traced = points

    def draw(self, figure: FigureBase, sweep: Sweep, view: View) -> None:
        axes, labels = figure.subplots(), []
        for y, point in enumerate(self.points(view)):
            labels.append(f"tile width {point.tile}")
            if not (timeline := _timeline(sweep, point)):
                axes.text(0.5, y, "left out", ha="center", va="center", style="italic")
                continue
            labels[-1] += f", {time_text(timeline.total_ms)}"
            left = 0.0
            for kind, share in timeline.shares().items():
                axes.barh(y, share, 0.75, left, color=KIND_COLOURS[kind])
                text = _share_text(kind, share)
                ink = "white" if kind == KERNELS else style.INK
                axes.text(left + share / 2, y, text, ha="center", va="center", c=ink, size=9)
                left += share
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlim=(0, 1), ylim=(len(labels) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(False)
        keys = [Patch(color=colour, label=kind) for kind, colour in KIND_COLOURS.items()]
        axes.legend(handles=keys, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=9)
        detail = f"{view.describe('images', 'tiles')}; each bar is {OWN_RUN}"
        set_titles(axes, f"Where step {view.step} spends its time", detail)
