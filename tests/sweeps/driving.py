"""Working a panel as a learner does, and counting what it leaves behind."""

import gc
import threading

import ipywidgets as widgets
import psutil
from matplotlib.figure import Figure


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


def descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from descendants(child)


def alive(*kinds):
    return sum(issubclass(type(each), kinds) for each in gc.get_objects())


def footprint():
    """What a leak would raise: figures, widgets and threads, and the megabytes in use."""
    counts = alive(Figure), alive(widgets.Widget), threading.active_count()
    return counts, psutil.Process().memory_info().rss / 1e6
