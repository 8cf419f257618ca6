"""`show_accesses`: what a kernel's threads read and write, with controls to step through it."""

from collections.abc import Callable

import ipywidgets as widgets
from IPython.display import display

from tilelab.course.live import Live, Picture, failure
from tilelab.launch.outcome import Outcome
from tilelab.launch.trace import Trace
from tilelab.plots import style
from tilelab.plots.accesses import faults, lanes, threads
from tilelab.system.errors import TilelabError

VIEWS = ("lines", "threads")
MOST_CHOICES = 256


def show_accesses(
    outcome: Outcome, view: str = "lines", *, line: int | None = None, launch: int = -1
) -> None:
    """Draw what a kernel's threads read and wrote on the emulator, with controls to step through.

    outcome: from `run_kernel(..., trace=True)`. After a fault, the fault is drawn.
    view: "lines" has each line's cost, and one warp's lanes against sectors or banks. "threads"
        has which thread writes which element, barrier by barrier, for up to 64 elements.
    line: the line whose warp is drawn first. The default is the costliest.
    launch: which of several launches. The default is the last.
    """
    display(viewer_of(outcome, view, line, launch))


def viewer_of(
    outcome: Outcome, view: str = "lines", line: int | None = None, launch: int = -1
) -> "AccessViewer":
    if view not in VIEWS:
        raise TilelabError(f'There is no view {view!r}. Choose "lines" or "threads".')
    if not isinstance(outcome, Outcome):
        raise TilelabError("Give show_accesses what `run_kernel(..., trace=True)` returns.")
    if not outcome.traces:
        if outcome.ok or outcome.fault not in (None, "wrong arguments"):
            raise TilelabError("Nothing was recorded. Add `trace=True` to the call of run_kernel.")
        raise TilelabError(f"The kernel did not run, so there is nothing to draw.\n{outcome}")
    if not -len(outcome.traces) <= launch < len(outcome.traces):
        raise TilelabError(f"launch is {launch}. Choose from 0 to {len(outcome.traces) - 1}.")
    trace = outcome.traces[launch]
    is_at_fault = outcome.fault and launch % len(outcome.traces) == len(outcome.counts)
    if is_at_fault and view == "lines":
        return AccessViewer({}, lambda: faults.picture(outcome, trace))
    if not len(trace.accesses):
        raise TilelabError("The kernel touched no array, so there is nothing to draw.")
    return _by_thread(trace) if view == "threads" else _by_line(outcome.code, trace, line)


class AccessViewer:
    """Some `controls`, by name, and the `picture` that follows them. `figure` is what it shows."""

    def __init__(
        self, controls: dict[str, widgets.Widget], draw: Callable[[], style.Figure]
    ) -> None:
        self.controls, self._draw = controls, draw
        self.picture, self._error = Picture(height=1000), widgets.HTML()
        row = widgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
        self._live = Live([row, self._error, self.picture.widget], self.picture)
        self._show()
        for control in controls.values():
            control.observe(self._redraw, "value")

    def _show(self) -> None:
        self.figure = self._draw()
        self.picture.set(self.figure.palette_png(128), self.figure.in_words)

    def _redraw(self, _change: object) -> None:
        try:
            self._show()
            self._error.value = ""
        except Exception as error:
            self._error.value = failure(error)

    def _ipython_display_(self) -> None:
        if self.controls:
            self._live.show()
        else:
            display(self.figure)


def _slider(name: str, last: int) -> widgets.IntSlider:
    return widgets.IntSlider(0, 0, last, description=name, continuous_update=False)


def _by_line(code: str, trace: Trace, line: int | None) -> AccessViewer:
    sites = lanes.requests_by_site(trace)
    candidates = {site: warps for site, warps in sites.items() if line in (None, site.line)}
    if not candidates:
        known = ", ".join(map(str, sorted({site.line for site in sites})))
        raise TilelabError(f"Line {line} touches no array. Choose from {known}.")
    options = [(site.text(trace), site) for site in sites]
    access = widgets.Dropdown(
        options=options, value=lanes.worst_site(trace, candidates), description="access"
    )
    warp, request = _slider("warp", 0), _slider("request", 0)

    def draw() -> style.Figure:
        by_warp = list(sites[access.value].values())
        warp.max = len(by_warp) - 1
        request.max = len(by_warp[warp.value]) - 1
        return lanes.picture(code, trace, access.value, by_warp[warp.value][request.value])

    return AccessViewer({"access": access, "warp": warp, "request": request}, draw)


def _by_thread(trace: Trace) -> AccessViewer:
    block = _slider("block", max(1, trace.whole_blocks) - 1)
    last = min(int(trace.accesses["barriers"].max()), MOST_CHOICES)
    steps = [(f"after {count}" if count else "before 1", count) for count in range(last + 1)]
    barrier = widgets.SelectionSlider(
        options=[("all", -1), *steps], description="barrier", continuous_update=False
    )

    def draw() -> style.Figure:
        return threads.picture(trace, block.value, barrier.value if barrier.value >= 0 else None)

    controls = {"block": block} if block.max else {}
    return AccessViewer({**controls, "barrier": barrier}, draw)
