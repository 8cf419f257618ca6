"""Try an instructor's own exercises: load them, and judge each one's solution on all its cases."""

import argparse
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", type=Path, help="a .py file, or a folder of them")


def run(args: argparse.Namespace) -> int:
    from tilelab.exercises.own import published, sheet

    failed = False
    for each in sheet.read(args.path):
        size = len(published.as_bytes(each))
        print(f"{each.path}: the students' copy takes {size / 1000:,.0f} KB.")
        for task in each.tasks:
            shown, hidden = len(each.shown(task).cases), len(each.hidden(task, 0).cases)
            facts = f"Points: {task.points:g}. Cases: {shown} shown, {hidden} hidden."
            print(f"\n{task.number} {task.title}. {facts}", flush=True)
            verdict = each.try_solution(task)
            print(verdict or "It has no `solution`, so it was not tried.")
            failed |= bool(verdict and not verdict.passed)
    return int(failed)
