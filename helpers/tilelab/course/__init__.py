"""What the notebooks use: the ladder, plots, exercises, sweeps and replay."""

from tilelab import compat
from tilelab.course.session import start

__all__ = ["start"]

compat.install()
