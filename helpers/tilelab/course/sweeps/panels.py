"""A lesson's panel: controls, an estimate, a Run button and one picture."""

import gc
import threading
import traceback
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from html import escape
from typing import Any

import ipywidgets as widgets

from tilelab import gpu
from tilelab.bench.sweeps.runner import Runner, shared_runner
from tilelab.course.sweeps.controls import Controls
from tilelab.errors import FormatError, TilelabError
from tilelab.plots.sweeps.pages import LESSONS, Page
from tilelab.plots.sweeps.view import View, scales_of
from tilelab.replay.measurements import recorded_grid
from tilelab.steps.points import Point, Sweep
from tilelab.text import counted

WIDGET_MIME = "application/vnd.jupyter.widget-view+json"
BLUE, AMBER, RED = "0,114,178", "230,159,0", "213,94,0"


def _box(rgb: str, text: str, more: str = "") -> str:
    look = f"border-left:4px solid rgb({rgb});background:rgba({rgb},.1);padding:4px 10px"
    classes = "tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}" style="{look};line-height:1.5">{escape(text)}{more}</div>'


def _reasons(left_out: Mapping[Point, str]) -> str:
    if not left_out:
        return ""
    items = "".join(f"<li>{point}: {escape(why)}</li>" for point, why in left_out.items())
    scrolling = "max-height:7.5em;overflow-y:auto;margin:0"
    return _box(AMBER, "Left out, and so not drawn:", f'<ul style="{scrolling}">{items}</ul>')


def _failure(error: Exception) -> str:
    if isinstance(error, TilelabError):
        return _box(RED, str(error))
    frames = escape("".join(traceback.format_exception(error)))
    details = f"<details><summary>Traceback</summary><pre>{frames}</pre></details>"
    return _box(RED, f"{type(error).__name__}: {error}", details)


class Panel:
    """Measures with `runner` when Run is pressed. Without a runner it explores the recorded grid.

    `result` is the sweep in the picture, once there has been a run.
    """

    def __init__(self, page: Page, runner: Runner | None) -> None:
        self.result: Sweep | None = None
        self._page, self._runner = page, runner
        self._stopping, self._running = threading.Event(), False
        start = page.start if runner else _within(page.start, recorded_grid())
        self.controls = Controls(page.controls, start, self._estimate)
        self.run_button = widgets.Button(description="Run", button_style="primary")
        self.stop_button = widgets.Button(description="Stop", layout={"display": "none"})
        self.again = widgets.Checkbox(description="Measure known points again", indent=False)
        self.progress = widgets.IntProgress(layout={"visibility": "hidden", "width": "220px"})
        self.status, self.outcome = widgets.HTML(), widgets.HTML()
        self.picture = widgets.Image(format="png", layout={"max_width": "100%", "margin": "0"})
        buttons = [self.run_button, self.stop_button, *[self.again] * bool(runner), self.progress]
        parts = [widgets.HBox(buttons), self.status, self.outcome, widgets.Box([self.picture])]
        self.widget = widgets.VBox([*self.controls.rows, *parts])
        self.picture.layout.object_fit = "contain"
        self.picture.layout.align_self = "flex-start"
        self.again.observe(lambda _: self._estimate(), "value")
        self.run_button.on_click(lambda _: self._clicked())
        self.stop_button.on_click(lambda _: self._stopping.set())
        self._estimate()
        self._label = "No figure yet"
        with suppress(FormatError):  # a GPU needs no recording
            recorded = recorded_grid()
            self._draw(recorded, _within(page.start, recorded))
            if runner:
                self.outcome.value = _box(
                    AMBER, "This picture is a recording. Press Run for yours."
                )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """The live panel, and the picture alone for viewers that have no kernel."""
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        bundle = {WIDGET_MIME: view, "text/plain": f"Sweep panel. {self._label}."}
        if self.picture.value:
            bundle["image/png"] = b64encode(self.picture.value).decode()
        return bundle

    def _estimate(self) -> None:
        """Say what Run would do. This is all that a control sets off."""
        try:
            view = self.controls.view()
            if not self._runner:
                text = (
                    "No GPU here, so the controls offer the points of a recording. Run draws them."
                )
                self.status.value = _box(AMBER, text)
                return
            plan = self._runner.plan(
                self._page.points(view), self._page.traced(view), self.again.value
            )
            self.status.value = _box(BLUE, str(plan))
        except Exception as error:  # raised in a callback, it would reach nobody
            self.status.value = _failure(error)

    def _clicked(self) -> None:
        if self._running:
            return
        # JupyterLab can deliver clicks on a thread that interrupts never reach. There, the sweep
        # runs in a background thread, so that a click on Stop is handled meanwhile. Colab shows no
        # updates from such a thread, but delivers clicks on the main one, where interrupts work.
        in_background = threading.current_thread() is not threading.main_thread()
        self._stopping.clear()
        self._set_running(True, stoppable=in_background)
        if in_background:
            threading.Thread(target=self._run, name="sweep", daemon=True).start()
        else:
            self._run()

    def _set_running(self, running: bool, stoppable: bool = False) -> None:
        self._running = running
        self.controls.disable(running)
        self.stop_button.layout.display = None if stoppable else "none"
        self.progress.layout.visibility = "visible" if running else "hidden"
        self.run_button.disabled = self.again.disabled = running

    def _run(self) -> None:
        try:
            self.outcome.value, self.progress.value = "", 0
            view = self.controls.view()
            if self._runner:
                result, said = self._measure(self._runner, view)
            else:
                result = recorded_grid().only(self._page.points(view), "not in the recording")
                said = f"{result.origin}: {counted(len(result.measured), 'point')}."
            self._draw(result, view)
            self.result = result
            self.outcome.value = _box(BLUE, said) + _reasons(result.left_out)
        except KeyboardInterrupt:
            self.outcome.value = _box(AMBER, "Stopped before drawing. Run draws what is known.")
        except Exception as error:
            self.outcome.value = _failure(error)
        finally:
            self.again.value = False
            self._estimate()
            self._set_running(False)

    def _measure(self, runner: Runner, view: View) -> tuple[Sweep, str]:
        points, traced = self._page.points(view), self._page.traced(view)
        if self.again.value:
            runner.forget(points)
        reused = len(runner.plan(points, traced).reused)
        self.progress.max = len(points) - reused + 1  # the last piece is the drawing

        def begin(what: str) -> None:
            if self._stopping.is_set():
                raise KeyboardInterrupt
            self.progress.value += 1
            self.status.value = _box(BLUE, f"Measuring {what}…")

        try:
            result, ending = runner.run(points, traced, begin), ""
        except KeyboardInterrupt:
            result, ending = runner.result(points), " Stopped: Run goes on from here."
        new = counted(len(result.measured) - reused, "new point")
        return result, f"{result.origin}: {new}, {reused} reused.{ending}"

    def _draw(self, sweep: Sweep, view: View) -> None:
        self.picture.value = self._page.draw(sweep, view).png()
        self._label = sweep.origin
        gc.collect()  # a figure is megabytes in reference cycles, which Python is slow to notice


def _within(view: View, recorded: Sweep) -> View:
    return replace(view, scales=scales_of([*recorded.measured, *recorded.left_out]))


def panel(lesson: int) -> Panel:
    """The sweep panel of lesson number `lesson`, 1 to 6. Only Run measures."""
    if not isinstance(lesson, int) or lesson not in LESSONS:
        raise TilelabError(f"There is no panel {lesson!r}. Choose a lesson from 1 to 6.")
    return Panel(LESSONS[lesson], shared_runner() if gpu.has_gpu() else None)
