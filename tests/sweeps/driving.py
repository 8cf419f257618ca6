"""Working a panel as a learner does, and counting what it leaves behind."""

import gc
import re
import threading
from base64 import b64decode
from contextlib import contextmanager
from io import BytesIO
from unittest.mock import patch

import ipywidgets as widgets
import psutil
from matplotlib.figure import Figure
from PIL import Image

from tilelab.course import live


def choose(panel, **values):
    for name, value in values.items():
        panel.controls.fields[name].value = value


def press_run(panel):
    """Click Run, and give the panel's report. Widgets swallow errors, so this looks for them."""
    panel.run_button.click()
    for thread in threading.enumerate():
        if thread.name == "sweep":  # the click came from a thread other than the main one
            thread.join()
    assert not panel.run_button.disabled
    return panel.outcome.value


def pixels(png):
    picture = Image.open(BytesIO(png))
    return picture.size, picture.tobytes()


def downloads(html):
    """The content of each file that `html` links to, by name."""
    links = re.findall(r'download="([^"]*)" href="data:[^,]*,([^"]*)"', html)
    return {name: b64decode(content) for name, content in links}


@contextmanager
def captured_outputs():
    """What `Live` displays, kept up to date as a notebook would."""
    outputs, by_id = [], {}

    def display(bundle, raw, display_id=None):
        outputs.append(by_id.setdefault(display_id or object(), bundle))

    def update_display(bundle, raw, display_id):
        by_id[display_id].update(bundle)

    with patch.multiple(live, display=display, update_display=update_display):
        yield outputs


def alive(*kinds):
    return sum(issubclass(type(each), kinds) for each in gc.get_objects())


def footprint():
    """What a leak would raise: figures, widgets and threads, and the megabytes in use."""
    counts = alive(Figure), alive(widgets.Widget), threading.active_count()
    return counts, psutil.Process().memory_info().rss / 1e6
