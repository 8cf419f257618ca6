"""The figures that a notebook draws by name: `plots.ladder_plot(ladder)`."""

from tilelab.ladder.bars import bars
from tilelab.ladder.curves import against_size, payback
from tilelab.ladder.plot import ladder_plot
from tilelab.profiler.viewer import draw_timeline, timeline_plot

__all__ = ["against_size", "bars", "draw_timeline", "ladder_plot", "payback", "timeline_plot"]
