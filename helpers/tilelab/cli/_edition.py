"""The flags that choose an edition, which `notebooks` and `colab` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from tilelab import files

if TYPE_CHECKING:
    from tilelab.classroom.editions.build import Edition


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--student",
        action="store_true",
        help="leave out solutions and outputs, and show each lesson's fix only on request",
    )
    parser.add_argument(
        "--exercises",
        metavar="PATH",
        type=Path,
        help="add a notebook for your own file of exercises, or for each file in a folder",
    )
    parser.add_argument(
        "--as-is",
        action="store_true",
        help="carry your own outputs, answers and files, in place of the course as released",
    )


def make(args: argparse.Namespace, destination: Path) -> "Edition":
    from tilelab.classroom.editions import build, released
    from tilelab.replay.notebook_files import check_destination

    check_destination(destination, files.NOTEBOOKS)
    made = build.edition(files.NOTEBOOKS, args.student, args.exercises, args.as_is)
    if args.exercises and args.exercises.resolve().is_relative_to(destination.resolve()):
        made.warnings.append(
            f"{args.exercises} is inside {destination}, with its solutions and hidden cases. "
            "Move it out before you hand that folder out."
        )
    for warning in made.warnings:
        released.print_warning(warning)
    return made
