"""Time tile_medians against this machine's ceilings, and against other ways to do the job."""

import argparse
import sys
from pathlib import Path

from tilelab.cli._arguments import positive
from tilelab.system.errors import TilelabError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the figures here")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--cpu", action="store_true", help="time the CPU backend; needs no GPU")
    what.add_argument(
        "--ladders",
        type=positive,
        metavar="N",
        help="measure the lessons' ladder N times instead, and count the gains that it shows",
    )


def run(args: argparse.Namespace) -> int:
    from tilelab import benchmarks as bench
    from tilelab.benchmarks import repeatability
    from tilelab.measure.workload import Workload
    from tilelab.system.gpu import require_gpu
    from tilelab.system.machine import busy_warning

    if args.json and args.json.is_dir():
        raise TilelabError(f"{args.json} is a folder. Name a file, such as {args.json}/bench.json.")
    ceilings = None
    if args.cpu:
        measured = bench.cpu_rows()
    else:
        require_gpu("`tilelab bench` without --cpu")
        if busy := busy_warning():
            print(busy, file=sys.stderr)
        ceilings = bench.measure_ceilings()
        print(ceilings)
        if args.ladders:
            measured = repeatability.rows(Workload.for_this_gpu(), args.ladders)
        else:
            measured = bench.rows(ceilings)
    print("Medians of repeated runs, ± half the range of the middle half. Every run is checked.")
    rows: list[bench.Comparison] = []
    for row in measured:
        if not rows or row.section != rows[-1].section:
            print(f"\n{row.section}")
        print(row, flush=True)
        rows.append(row)
    verdicts = [row.met for row in rows if row.target]
    print(f"\n{verdicts.count(True)} of {len(verdicts)} targets met.")
    if ceilings:
        print("They are for an H100 or H200.")
    if args.json:
        bench.save(args.json, ceilings, rows)
        print(f"Saved {args.json}")
    return 0
