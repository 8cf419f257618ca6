"""An earlier path of `tilelab.bench.medians`. See `tilelab.compat`."""

from tilelab import compat

compat.forward(__name__)
