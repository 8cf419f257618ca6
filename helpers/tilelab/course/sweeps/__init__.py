"""Measuring the steps over many workloads: in a panel, by a function, or from a saved file."""

from tilelab import compat
from tilelab.bench.sweeps.reports import overlay, plot
from tilelab.bench.sweeps.runner import sweep
from tilelab.bench.sweeps.storage import load, save, save_csv
from tilelab.course.sweeps.panels import panel
from tilelab.replay.measurements import record_grid, recorded_grid
from tilelab.steps.points import Point, Sweep

__getattr__ = compat.earlier_names(__name__)

__all__ = [
    "Point",
    "Sweep",
    "load",
    "overlay",
    "panel",
    "plot",
    "record_grid",
    "recorded_grid",
    "save",
    "save_csv",
    "sweep",
]
