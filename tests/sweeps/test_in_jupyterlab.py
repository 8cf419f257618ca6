import re

import pytest

from sweeps import lab
from tilelab import gpu

pytestmark = pytest.mark.slow

PATIENT = {"timeout": 120_000}
NEAR_LEFT = {"x": 30, "y": 1}
SLOW_PANEL = """
from sweeps.stand_in import StandIn
from tilelab.bench.sweeps.runner import Runner
from tilelab.plots.sweeps.pages import LESSONS
from tilelab.course.sweeps.panels import Panel

measurer = StandIn(pause_s=2)
measurer.failures[1] = RuntimeError("the first try fails")
Panel(LESSONS[4], Runner(measurer))
"""


@pytest.fixture(scope="module")
def open_notebook(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with lab.browser() as chromium, lab.server(folder) as (address, token):

        def opened(name, cell, subshells="disabled"):
            plugin = "@jupyterlab/apputils-extension:kernels-settings"
            lab.configure(folder, plugin, {"commsOverSubshells": subshells})
            return lab.notebook(chromium, address, token, folder / name, cell)

        yield opened


def output(page):
    return page.locator(".jp-Notebook .jp-OutputArea-output")


def button(page, name):
    return output(page).get_by_role("button", name=name)


def pixels(picture):
    """What the browser has decoded, not merely the picture's address."""
    return picture.evaluate(
        """async image => {
            await image.decode();
            const canvas = document.createElement("canvas");
            [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
            canvas.getContext("2d").drawImage(image, 0, 0);
            return canvas.toDataURL();
        }"""
    )


def test_moving_a_slider_and_clicking_run_changes_the_plot(open_notebook):
    from playwright.sync_api import expect

    cell = "from tilelab.course import sweeps\nsweeps.panel(6)"
    with open_notebook("explorer.ipynb", cell) as page:
        picture = output(page).locator("img.widget-image")
        before, address = pixels(picture), picture.get_attribute("src")
        slider = output(page).locator(".widget-slider", has_text="Tiles a side")
        expect(slider.locator(".widget-readout")).to_have_text("64")
        slider.locator(".noUi-handle").drag_to(
            slider.locator(".noUi-base"), target_position=NEAR_LEFT
        )
        expect(slider.locator(".widget-readout")).to_have_text(re.compile("^(4|8)$"))
        assert pixels(picture) == before

        button(page, "Run").click()
        origin = "Measured on" if gpu.has_gpu() else "Recorded on"
        expect(output(page)).to_contain_text(origin, **PATIENT)
        expect(picture).not_to_have_attribute("src", address)
        assert pixels(picture) != before
        expect(output(page).locator("img")).to_have_count(1)
        expect(button(page, "Run")).to_be_enabled(**PATIENT)


@pytest.mark.parametrize("subshells", ["disabled", "perCommTarget"])
def test_an_error_shows_and_a_sweep_can_be_ended(open_notebook, subshells):
    from playwright.sync_api import expect

    with open_notebook(f"{subshells}.ipynb", SLOW_PANEL, subshells) as page:
        button(page, "Run").click()
        expect(output(page)).to_contain_text("RuntimeError: the first try fails", **PATIENT)
        button(page, "Run").click()
        expect(output(page)).to_contain_text("Measuring step 4", **PATIENT)
        expect(output(page).locator(".widget-hprogress")).to_be_visible()
        if subshells == "disabled":
            expect(button(page, "Stop")).to_be_hidden()
            lab.command(page, "notebook:interrupt-kernel")
        else:  # clicks arrive on a thread that interrupts don't reach
            button(page, "Stop").click()
        expect(output(page)).to_contain_text("Stopped: Run goes on from here", **PATIENT)
        expect(output(page)).to_contain_text(re.compile(r"; \d+ reused"), **PATIENT)
