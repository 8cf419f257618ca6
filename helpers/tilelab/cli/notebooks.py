"""Write the course's notebooks to a folder, without replacing any file that is there."""

import argparse
import shlex
from importlib.util import find_spec
from pathlib import Path

from tilelab import files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or existing folder")


def run(args: argparse.Namespace) -> int:
    from tilelab.replay.notebook_files import copy_course

    copied = copy_course(files.NOTEBOOKS, args.folder)
    for verb, paths in ("wrote", copied.written), ("same ", copied.same), ("kept ", copied.kept):
        for path in paths:
            print(verb, path)
    if copied.kept:
        print("The kept files differ from the course's. For a fresh one, rename yours and rerun.")
    install = "" if find_spec("jupyterlab") else "pip install jupyterlab && "
    print(f"Start with: {install}jupyter lab {shlex.quote(str(args.folder))}")
    return 0
