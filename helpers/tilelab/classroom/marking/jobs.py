"""Judging many answers: on every core, each only once, and none that an earlier run has judged."""

import sys
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import psutil
from tqdm import tqdm

from tilelab.classroom.marking.judging import Rules, judge
from tilelab.classroom.marking.programs import Program
from tilelab.classroom.marking.store import Store
from tilelab.exercises.verdict import Verdict
from tilelab.fast.cpu import usable_cores
from tilelab.measure.sources import digest

MEMORY_FOR_A_JOB = 512 << 20


class Job(NamedTuple):
    """An answer to exercise `number`."""

    number: str
    program: Program


def default_jobs() -> int:
    """One for each core that this process may use, as far as the memory goes."""
    return max(1, min(usable_cores(), psutil.virtual_memory().available // MEMORY_FOR_A_JOB))


def judge_all(
    jobs: Sequence[Job], rules: Rules, store: Store, at_once: int
) -> tuple[dict[Job, Verdict], int]:
    """The verdict on each of `jobs` under `rules`, and how many of them had to be run.

    A right answer stands for all that differ from it in comments and spacing. A wrong one doesn't,
    because its verdict quotes its lines.

    store: has the verdicts of earlier runs, and gets each new one at once.
    at_once: how many to judge at a time.
    """
    fingerprint = rules.fingerprint()
    exact = {job: digest(fingerprint, ascii(job)) for job in jobs}
    alike = {job: digest(fingerprint, job.number, job.program.essence) for job in jobs}
    verdicts: dict[Job, Verdict] = {}

    def look_up(some: Sequence[Job]) -> int:
        known = {job: store.get(alike[job]) or store.get(exact[job]) for job in some}
        verdicts.update(found := {job: verdict for job, verdict in known.items() if verdict})
        return len(found)

    def run(job: Job) -> tuple[Job, Verdict]:
        verdict = judge(job.number, job.program, rules)
        store.put(alike[job] if verdict.passed else exact[job], verdict)
        return job, verdict

    judged, seconds_between = 0, 0.1 if sys.stderr.isatty() else 10
    bar = tqdm(
        desc="Judging",
        unit="answer",
        total=len(jobs),
        initial=look_up(jobs),
        smoothing=0,
        mininterval=seconds_between,
    )
    # Unlike an executor's, this pool's threads don't hold up Ctrl-C.
    with bar, ThreadPool(at_once) as pool:
        for keys in alike, exact:
            batch = {keys[job]: job for job in jobs if job not in verdicts}
            for job, verdict in pool.imap_unordered(run, batch.values()):
                verdicts[job], judged = verdict, judged + 1
                bar.update()
            bar.update(look_up([job for job in jobs if job not in verdicts]))
    return verdicts, judged
