"""Judging a CUDA C++ answer: run it on test images, on the GPU or the emulator, and compare."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tilelab import gpu
from tilelab.debug import Launch, Outcome, run_kernel
from tilelab.debug.run import compile_kernel
from tilelab.exercises.verdict import COMPARE, Status, Verdict

FILE = "your_kernel.cu"
TIME_LIMIT_S = 15.0

SWAPPED = (
    "x and y are swapped. x counts columns and y counts rows, and an image is stored row by row: "
    "pixel (x, y) is element `y * width + x`."
)
MIXED_UP = "width and height are mixed up, since a square image comes out right."
EDGES = (
    "the edge tiles. Whole tiles are right, but blocks at the right and bottom have threads "
    "beyond the image, and those have no pixel to read or write."
)
ENDLESS = "a loop that never ends. Does its counter move towards its end?"
FAULTS = {
    "shared overflow": "a global index in shared memory. The shared array holds only this block's "
    "share, so index it with coordinates inside the block (`threadIdx`), not inside the image.",
    "global overflow": "a thread reaches outside an array. Blocks at the right and bottom edges "
    "have threads beyond the image, and those must not read or write it.",
    "missing barrier": "a missing barrier. Threads run in any order, so put `__syncthreads()` "
    "between writing shared memory and reading what other threads wrote.",
    "divergent barrier": "not every thread reaches the barrier. Keep `__syncthreads()` outside "
    "any `if`, and let no thread return before it.",
    "race": "a race. Two threads use the same place, and one of them writes, with no "
    "`__syncthreads()` between them.",
}


@dataclass(frozen=True)
class Case:
    """One launch, and what the array at `output` among its arrays must hold afterwards."""

    name: str  # completes "On ...": "a random image of 70 x 45 pixels"
    launch: Launch
    expected: np.ndarray
    output: int = 1
    tile: int = 32
    showpiece: bool = False  # the one to draw, for a right answer or among several wrong results
    large: bool = False  # too slow for the emulator and the sanitizer

    @property
    def arrays(self) -> list[np.ndarray]:
        return [arg for arg in self.launch.args if isinstance(arg, np.ndarray)]

    @property
    def has_whole_tiles(self) -> bool:
        return self.arrays[0].ndim == 2 and not any(n % self.tile for n in self.arrays[0].shape)

    def untouched(self, result: np.ndarray) -> np.ndarray:
        """Where `result` is wrong and still holds what the check put there."""
        return (result == self.arrays[self.output]) & (result != self.expected)


Results = Sequence[tuple[Case, np.ndarray]]


@dataclass(frozen=True)
class KernelJudge:
    """Runs kernel `name` on `cases(tile)`, compiled with each of `tiles` as TILE.

    `diagnose` gets every case with its result when one is wrong, and names the cause if it can.
    Start with a square case and then an oblong one, both of whole tiles: those two let the judge
    tell swapped coordinates from forgotten edges.
    """

    name: str
    cases: Callable[[int], Sequence[Case]]
    diagnose: Callable[[Results], str] = lambda results: ""
    tiles: tuple[int, ...] = (32, 8)
    unit: str = "tiles"  # what the elements of the output are

    def __call__(self, code: Any) -> Verdict:
        if not isinstance(code, str):
            kind = type(code).__name__
            return Verdict(Status.WRONG, f"Give the kernel's source as a string, not a {kind}.")
        count = 0
        for tile in self.tiles:
            cases = [case for case in self.cases(tile) if gpu.has_gpu() or not case.large]
            count += len(cases)
            outcome = self._run(code, cases)
            verdict = self._read(code, cases, outcome)
            # A GPU can forgive an overrun or a missing barrier, and names no line when it doesn't.
            ran_on_gpu = outcome.backend == "gpu" and outcome.status in ("ok", "crashed")
            if ran_on_gpu and (verdict or tile == self.tiles[0]):
                verdict = self._look_closer(code, [c for c in cases if not c.large], verdict)
            if verdict:
                return verdict
        widths = ", ".join(map(str, self.tiles))
        with_tiles = f" (TILE = {widths})" if "TILE" in code else ""
        message = f"Exactly right in all {count} cases{with_tiles}."
        if outcome.backend == "emulator":  # whose compiler accepts more than CUDA's does
            compiled = compile_kernel(code, self.name, FILE, {"TILE": self.tiles[0]})
            if compiled is None:
                message += " CUDA's own, stricter compiler is not installed, and hasn't seen it."
            elif compiled.status == "compile error":
                return _does_not_compile(compiled)
        return Verdict(Status.CORRECT, message, picture=_show(cases, outcome), ran_on=outcome.label)

    def _run(self, code: str, cases: Sequence[Case], **how: Any) -> Outcome:
        launches = [case.launch for case in cases]
        defines = {"TILE": cases[0].tile}
        return run_kernel(
            code, self.name, launches, file=FILE, defines=defines, timeout=TIME_LIMIT_S, **how
        )

    def _read(self, code: str, cases: Sequence[Case], outcome: Outcome) -> Verdict | None:
        """What is amiss in `outcome`, or None."""
        if outcome.status == "needs gpu":
            return Verdict(Status.NEEDS_GPU, f"{outcome.message} {COMPARE}", ran_on=outcome.label)
        if outcome.status == "unavailable":
            return Verdict(Status.UNCHECKED, outcome.message)
        if outcome.status == "compile error":
            return _does_not_compile(outcome)
        if outcome.status == "timed out":
            message = "Your kernel was still running at the time limit, and was stopped."
            return Verdict(Status.WRONG, message, ENDLESS, ran_on=outcome.label)
        if outcome.status != "ok" or outcome.fault:
            return self._fault(code, cases, outcome)
        results = [
            (case, arrays[case.output]) for case, arrays in zip(cases, outcome.arrays, strict=True)
        ]
        verdict = self._compare(results)
        return verdict and replace(verdict, ran_on=outcome.label)

    def _compare(self, results: Results) -> Verdict | None:
        from tilelab.plots.differences import differences

        failed = [pair for pair in results if not np.array_equal(pair[1], pair[0].expected)]
        if not failed:
            return None
        case, result = next((pair for pair in failed if pair[0].showpiece), failed[0])
        wrong = np.argwhere(result != case.expected)
        first = tuple(int(index) for index in wrong[0])
        place = f"row {first[0]}, column {first[1]}" if len(first) == 2 else f"index {first[0]}"
        found = "nothing was written" if case.untouched(result)[first] else f"it is {result[first]}"
        message = (
            f"On {case.name} (TILE = {case.tile}), it gets {len(wrong):,} of {result.size:,} "
            f"{self.unit} wrong. At {place}, {found}; it should be {case.expected[first]}."
        )
        cause = SWAPPED if _transposed(*results[0]) else self.diagnose(results)
        picture = differences(case.arrays[0], case.expected, result, case.tile)
        return Verdict(Status.WRONG, message, cause, picture=picture)

    def _fault(self, code: str, cases: Sequence[Case], outcome: Outcome) -> Verdict:
        cause = FAULTS.get(outcome.fault or "", "")
        if outcome.fault in ("global overflow", "race"):
            cause = self._narrow_down(code, cases, outcome.backend) or cause
        log = f"line {outcome.line}: {outcome.source_line}" if outcome.source_line else outcome.log
        return Verdict(Status.WRONG, outcome.message, cause, log, ran_on=outcome.label)

    def _narrow_down(self, code: str, cases: Sequence[Case], backend: str) -> str:
        """The cause of a fault, if it shows in how the first two cases go by themselves."""
        if len(cases) < 2 or not all(case.has_whole_tiles for case in cases[:2]):
            return ""
        outcome = self._run(code, cases[:2], backend=backend)
        results = [(c, arrays[c.output]) for c, arrays in zip(cases, outcome.arrays, strict=False)]
        right = [np.array_equal(result, case.expected) for case, result in results]
        if results and _transposed(*results[0]):
            return SWAPPED
        if outcome.ok and all(right):
            return EDGES
        return MIXED_UP if right in ([True], [True, False]) else ""

    def _look_closer(
        self, code: str, cases: Sequence[Case], verdict: Verdict | None
    ) -> Verdict | None:
        """`verdict`, or a better one from the emulator or, failing that, the sanitizer."""
        uses_cub = "<cub/" in code  # the emulator would compile it, only to refuse it
        if uses_cub and verdict and verdict.cause:
            return verdict
        outcome = None if uses_cub else self._run(code, cases, backend="emulator")
        if verdict and outcome and outcome.status == "timed out":
            note = "It never finished on the emulator. The GPU's compiler may delete such a loop."
            return replace(verdict, cause=ENDLESS, notes=(note,))
        if outcome is None or outcome.status not in ("ok", "crashed"):
            outcome = self._run(code, cases, backend="gpu", sanitizer="memcheck")
        if not outcome.fault:
            return verdict
        closer = self._fault(code, cases, outcome)
        if verdict is None:
            luck = "The GPU gave the right answer this time, but only by luck."
            return replace(closer, message=f"{luck} {closer.message}")
        return replace(
            closer,
            message=f"{verdict.message.rstrip('.')}. {closer.message}",
            picture=verdict.picture,
            ran_on=" and ".join(dict.fromkeys([verdict.ran_on, closer.ran_on])),
        )


def _does_not_compile(outcome: Outcome) -> Verdict:
    where = f" at line {outcome.line}" if outcome.line else ""
    return Verdict(Status.WRONG, f"It doesn't compile{where}.", log=outcome.log)


def _show(cases: Sequence[Case], outcome: Outcome) -> bytes | None:
    from tilelab.plots.differences import side_by_side

    for case, arrays in zip(cases, outcome.arrays, strict=True):
        if case.showpiece:
            return side_by_side(case.arrays[0], arrays[case.output])
    return None


def _transposed(case: Case, result: np.ndarray) -> bool:
    return np.array_equal(result, case.expected.T) and not np.array_equal(result, case.expected)
