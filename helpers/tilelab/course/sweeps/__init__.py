"""Measuring the steps over many workloads: in a panel, by a function, or from a saved file."""

from tilelab.course.sweeps.bench import sweep
from tilelab.course.sweeps.panels import panel
from tilelab.course.sweeps.points import Point, Sweep
from tilelab.course.sweeps.recording import grid_is_stale, record_grid, recorded_grid
from tilelab.course.sweeps.reports import overlay, plot
from tilelab.course.sweeps.storage import load, save, save_csv

__all__ = [
    "Point",
    "Sweep",
    "grid_is_stale",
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
