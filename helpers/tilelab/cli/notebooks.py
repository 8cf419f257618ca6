"""Write the course's notebooks to a folder, without replacing any file that is there."""

import argparse
import shlex
from importlib.util import find_spec
from pathlib import Path

from tilelab.cli import _edition


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="a new or existing folder")
    _edition.add_flags(parser)


def run(args: argparse.Namespace) -> int:
    from tilelab.classroom.editions import build, released
    from tilelab.replay import notebook_files

    copied = build.write(_edition.make(args, args.folder), args.folder)
    for verb, paths in ("wrote", copied.written), ("same ", copied.same), ("kept ", copied.kept):
        for path in paths:
            print(verb, path)
    if copied.kept:
        print("The kept files differ from the course's. For a fresh one, rename yours and rerun.")
    if args.student:
        # Also what an earlier, fuller edition left there.
        there = (args.folder / path for path in notebook_files.visible_files(args.folder))
        ours = {*copied.written, *copied.same}
        if problem := _edition.solutions_in([path for path in there if path not in ours]):
            released.print_warning(problem)
            return 1
    install = "" if find_spec("jupyterlab") else "pip install jupyterlab && "
    print(f"Start with: {install}jupyter lab {shlex.quote(str(args.folder))}")
    return 0
