"""The panels' callbacks. tests/ship runs this file again with Colab's ipywidgets 7.7."""

import threading
from base64 import b64decode

import ipywidgets as widgets
import pytest
from IPython.core.formatters import DisplayFormatter

from sweeps.driving import choose, descendants, footprint, press_run
from sweeps.stand_in import StandIn
from tilelab.bench.sweeps.runner import Runner
from tilelab.course import sweeps
from tilelab.course.sweeps.panels import WIDGET_MIME, Panel
from tilelab.errors import TilelabError, WrongResultError
from tilelab.plots.sweeps.pages import LESSONS
from tilelab.replay import measurements as recording
from tilelab.replay import store


def live(lesson, measurer):
    return Panel(LESSONS[lesson], Runner(measurer))


def test_controls_change_the_estimate_and_start_no_work():
    measurer = StandIn()
    panel = live(6, measurer)
    assert {name for name, _ in measurer.calls} == {"machine", "limits"}
    assert "recording" in panel.outcome.value
    before, estimates = (list(measurer.calls), panel.picture.value), {panel.status.value}
    for change in {"tiles": 250}, {"images": 48}, {"tile": 16}, {"streams": 8}, {"step": 2}:
        choose(panel, **change)
        estimates.add(panel.status.value)
    assert (measurer.calls, panel.picture.value) == before
    assert len(estimates) >= 5
    assert all("pinned" in text and "GPU" in text for text in estimates)


def test_run_shows_progress_and_reuses_what_it_has_measured():
    measurer, seen = StandIn(), []
    panel = live(4, measurer)
    recorded = panel.picture.value
    panel.progress.observe(lambda c: seen.append((c["new"], panel.run_button.disabled)), "value")
    choose(panel, tiles=8, images=1)
    assert "Measured on Made-up GPU, 2026-01-01: 4 new points, 0 reused." in press_run(panel)
    assert seen == [(done, True) for done in (1, 2, 3, 4)]
    assert panel.picture.value != recorded
    assert "Nothing new to measure; 4 reused" in panel.status.value
    choose(panel, tiles=16)
    assert "2 new points, 4 reused" in press_run(panel)
    assert len(measurer.asked("measure")) == len(panel.result.measured) == 6
    panel.again.value = True
    assert "6 points to measure" in panel.status.value
    assert "6 new points, 0 reused" in press_run(panel)
    assert not panel.again.value


def test_the_extremes_are_left_out_with_their_reasons():
    measurer = StandIn()
    panel = live(5, measurer)
    choose(panel, tiles=250, images=48)
    assert "left out" in panel.status.value
    assert "step 5, 48 images, 250 tiles a side, tile width 32: needs" in press_run(panel)
    assert panel.result.left_out.keys().isdisjoint(measurer.asked("measure"))


def test_an_interrupt_draws_what_there_is_and_run_goes_on():
    measurer = StandIn()
    measurer.failures[4] = KeyboardInterrupt()
    panel = live(4, measurer)
    choose(panel, tiles=16, images=1)
    assert "3 new points, 0 reused. Stopped" in press_run(panel)
    assert len(panel.result.measured) == 3
    assert "3 new points, 3 reused." in press_run(panel)


def test_stop_works_when_the_click_comes_on_another_thread():
    panel, offered = live(4, StandIn()), []

    def stop_at_the_second_point(change):
        if change["new"] == 2:
            offered.append(panel.stop_button.layout.display)
            panel.stop_button.click()

    panel.progress.observe(stop_at_the_second_point, "value")
    click = threading.Thread(target=press_run, args=(panel,))
    click.start()
    click.join()
    assert (offered, panel.stop_button.layout.display) == ([None], "none")
    assert "2 new points, 0 reused. Stopped" in panel.outcome.value


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (WrongResultError("wrong in <3> places"), ">wrong in &lt;3&gt; places<"),
        (RuntimeError("cudaErrorUnknown"), "RuntimeError: cudaErrorUnknown<details>"),
    ],
)
def test_an_error_shows_in_the_panel_and_the_next_run_works(error, shown):
    measurer = StandIn()
    measurer.failures[2] = error
    panel = live(4, measurer)
    choose(panel, tiles=4, images=1)
    assert shown in press_run(panel)
    assert panel.result is None
    assert "1 new point, 1 reused" in press_run(panel)


def test_choosing_no_step_is_explained():
    panel = live(6, StandIn())
    for box in panel.controls.steps.values():
        box.value = False
    assert "No step is chosen" in panel.status.value
    assert "No step is chosen" in press_run(panel)


@pytest.mark.usefixtures("frozen_heap")
def test_thirty_runs_leave_one_figure_and_no_growth():
    panel, pictures = Panel(LESSONS[4], None), set()
    for run in range(30):
        choose(panel, tiles=(4, 16)[run % 2])
        assert "Recorded on" in press_run(panel)
        pictures.add(panel.picture.value)
        if run == 3:  # fonts and caches have loaded
            counts, megabytes = footprint()
    assert len(pictures) == 2
    assert sum(isinstance(each, widgets.Image) for each in descendants(panel.widget)) == 1
    assert footprint()[0] == counts and counts[0] == 0
    assert footprint()[1] - megabytes < 20  # a kept figure holds about 3 MB


@pytest.mark.parametrize("lesson", LESSONS)
def test_without_a_gpu_a_panel_shows_a_labelled_picture_and_runs(lesson):
    panel, gpu = Panel(LESSONS[lesson], None), sweeps.recorded_grid().machine.gpu
    bundle, _ = DisplayFormatter().format(panel)
    assert bundle[WIDGET_MIME]["model_id"] == panel.widget.model_id
    assert b64decode(bundle["image/png"]).startswith(b"\x89PNG")
    assert len(bundle["image/png"]) < 350_000
    assert f"Recorded on {gpu}" in bundle["text/plain"]
    choose(panel, tiles=16)
    assert f"Recorded on {gpu}" in press_run(panel)
    assert panel.result.recorded and panel.result.measured and not panel.result.left_out
    assert panel.picture.value != b64decode(bundle["image/png"])


def test_without_a_gpu_the_sliders_offer_only_the_recording():
    fields = Panel(LESSONS[6], None).controls.fields
    for axis in "tiles", "images", "tile", "streams":
        assert set(fields[axis].options) == {getattr(point, axis) for point in recording.POINTS}


def test_a_gpu_needs_no_recording(monkeypatch, tmp_path):
    monkeypatch.setattr(store, "FOLDER", tmp_path)
    panel = live(1, StandIn())
    assert "image/png" not in panel._repr_mimebundle_()
    assert "Measured on" in press_run(panel)
    with pytest.raises(TilelabError, match="sweep.json"):
        Panel(LESSONS[1], None)


@pytest.mark.parametrize("lesson", [0, 7, "3", [1]])
def test_a_bad_lesson_is_named(lesson):
    with pytest.raises(TilelabError, match="from 1 to 6"):
        sweeps.panel(lesson)
