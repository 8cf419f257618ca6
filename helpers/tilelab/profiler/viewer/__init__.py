"""The picture of a timeline: interactive where scripts may run, and still everywhere else."""

from base64 import b64encode
from typing import Any

from markupsafe import Markup
from matplotlib.figure import FigureBase

from tilelab.plots import markup, style
from tilelab.profiler.spans import Timeline
from tilelab.profiler.viewer import interactive, still
from tilelab.profiler.viewer.layout import lay_out
from tilelab.profiler.viewer.report import Report, details_html
from tilelab.system.errors import TilelabError


class TimelineFigure(style.Figure):
    """A still picture of `timelines`, which a notebook shows with hover, zoom and pan."""

    def __init__(self, timelines: tuple[Timeline, ...], details: bool) -> None:
        self._reports = [Report(timeline) for timeline in timelines]
        self._details, self._rows = details, lay_out(self._reports)
        height = 1.25 + 0.225 * len(still.with_rows_for_notes(self._rows.rows))
        super().__init__((9.5, height), dpi=110, layout="constrained")
        still.draw(self, self._rows)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        # The picture is stored twice, alone and inside the HTML, so it gets a palette to shrink it.
        png = self.palette_png(64)
        below = details_html(self._reports) if self._details else Markup()
        html = interactive.as_html(self._rows, png, below)
        text = "\n".join(report.as_text(self._details) for report in self._reports)
        return markup.output(html, text) | {"image/png": b64encode(png).decode()}


def timeline_plot(timeline: Timeline, *more: Timeline, details: bool = True) -> TimelineFigure:
    """Draw a timeline, or several on one time axis, each starting at zero.

    timeline: a profile of a run, as `profile` or `steps.timeline` gives.
    more: later runs, to draw below it: `timeline_plot(before, after)`.
    details: whether a notebook also shows the table of kernels and copies, the findings, and
        the source by line.

    The result is a Matplotlib figure, so `.savefig("run.png")` saves the still picture.
    """
    timelines = timeline, *more
    for given in timelines:
        if not isinstance(given, Timeline):
            raise TilelabError(
                f"timeline_plot draws timelines, and was given a {type(given).__name__}. "
                "Pass each as an argument of its own: timeline_plot(before, after)."
            )
    if len({run.origin == "simulated" for run in timelines}) > 1:
        raise TilelabError(
            "Simulated times can't be compared with measured ones. Draw the two separately."
        )
    return TimelineFigure(timelines, details)


def draw_timeline(figure: FigureBase, timeline: Timeline) -> None:
    """Draw the still picture of `timeline` in `figure`, an empty Matplotlib figure or subfigure.

    Its type is about 9 points. For a slide, draw a small figure and save it at a high `dpi`.
    """
    still.draw(figure, lay_out([Report(timeline)]))
