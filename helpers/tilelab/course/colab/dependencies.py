"""The set-up cell of a saved notebook runs this file by its path. See `tilelab.compat`."""

import runpy
from pathlib import Path

main = runpy.run_path(str(Path(__file__).parents[2] / "install" / "dependencies.py"))["main"]
