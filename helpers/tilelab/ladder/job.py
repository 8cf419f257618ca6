"""The ladder for any job: your own inputs, reference and versions."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from numbers import Real
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from tilelab.ladder.prepared import Prepared
from tilelab.ladder.simulated import simulate_version
from tilelab.ladder.stale import StaleGuard
from tilelab.ladder.versions import (
    JobError,
    Version,
    host_bytes,
    named,
    read_only,
    require_function,
    set_up,
)
from tilelab.measure.ceilings import bus_floor_ms
from tilelab.measure.matching import each_leaf, on_host, require_match
from tilelab.measure.pools import Pools, PoolWatch, returning_memory
from tilelab.measure.results import Ladder, Measurement
from tilelab.plots import show
from tilelab.profiler.spans import Timeline
from tilelab.simulator import Simulation
from tilelab.system.errors import WrongResultError
from tilelab.system.gpu import require_gpu
from tilelab.system.machine import this_machine
from tilelab.system.memory import NotEnoughMemoryError, enough_memory
from tilelab.system.text import size_text

T = TypeVar("T")
Labelled = Sequence[tuple[str, Any]]  # versions, each with its label


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """Work of your own, on which versions of a program are checked and then timed.

    A version is a function of the inputs that returns the result. If it has a set-up that should
    stay outside the timer, such as pinning, it does that and returns a function without arguments,
    which gives the result each time that it is called.

    Args:
        inputs: an array of any dtype and shape, or several in a list, tuple or dict. Versions get
            NumPy's arrays read-only.
        reference: a function of the inputs that gives the right result, however slowly.
        rtol, atol: a number may differ from the reference by `atol + rtol * abs(reference)`.
        description: what the inputs are, for captions and the saved file.
        small: inputs of the same kind, of some thousands of numbers, for the simulated runtime.

    Example:
        job = Job(np.random.rand(10**7), np.sort)
        show_ladder(job.ladder({"NumPy": np.sort, "CuPy": lambda x: cp.sort(cp.asarray(x)).get()}))
    """

    inputs: Any
    reference: Version
    rtol: float = 0
    atol: float = 0
    description: str = ""
    small: Any = None

    def __post_init__(self) -> None:
        require_function(self.reference, "The reference")
        for name, value in ("rtol", self.rtol), ("atol", self.atol):
            if not (isinstance(value, Real) and 0 <= value < inf):
                raise JobError(f"{name} is {value!r}. Give a number of 0 or more, such as 1e-5.")

    def __repr__(self) -> str:
        tolerances = {"rtol": self.rtol, "atol": self.atol}
        given = [f"{name} {value:g}" for name, value in tolerances.items() if value]
        size = host_bytes(self.inputs)
        inputs = f"{size_text(size)} of input" if size else "no input on the host"
        return ", ".join([self.description or inputs, *given])

    @cached_property
    def expected(self) -> Any:
        """What the reference gives."""
        result = self.reference(each_leaf(self.inputs, read_only))
        if result is None:
            raise JobError("The reference returned None. It must return the right result.")
        return each_leaf(result, lambda leaf: np.array(on_host(leaf)))

    def check(self, result: Any) -> None:
        """Raise `WrongResultError`, saying where, unless `result` matches the reference."""
        require_match(result, self.expected, self.rtol, self.atol)

    def _prepare(self, versions: Labelled, pools: Pools, cleanup: ExitStack) -> list[Prepared]:
        """Set up `versions`. `cleanup` takes whatever must be closed afterwards."""

        def prepare(label: str, version: Version) -> Prepared:
            began, watch = perf_counter(), PoolWatch(pools)
            run, has_set_up = watch.call(set_up, version, self.inputs)
            setup_ms = (perf_counter() - began) * 1000 if has_set_up else 0
            pools.find_all()  # its own threads are not watched
            run, guard = partial(watch.call, run), StaleGuard(self.inputs)
            return Prepared(label, label, run, self.check, guard, watch, setup_ms)

        return [prepare(label, version) for label, version in versions]

    def _with_prepared(self, versions: Labelled, use: Callable[..., T]) -> T:
        """Call `use` with each of `versions`, ready to run, and then free their memory."""
        require_gpu("Measuring a job")

        def work(pools: Pools) -> T:
            with ExitStack() as cleanup:
                ready = self._prepare(versions, pools, cleanup)
                for version in ready:
                    cleanup.callback(version.guard.restore)
                return use(*ready)

        with enough_memory(
            " and ".join(f"“{label}”" for label, _ in versions), host_bytes(self.inputs)
        ):
            return returning_memory(work)

    def measure(
        self, version: Any, label: str = "", budget_s: float = 0.4, repeats: int = 21
    ) -> Measurement:
        """Time a version, and check every run.

        Args:
            version: a function of the inputs, as `help(Job)` describes.
            label: its name in plots and tables. By default, the function's name.
            budget_s: no run starts once the runs have taken this many seconds, and there are
                enough of them to show their spread.
            repeats: the most runs to time.
        """
        label = label or getattr(version, "__name__", "version")
        return self._with_prepared(
            [(label, version)], lambda ready: ready.measure(budget_s, repeats)
        )

    def ladder(self, versions: Mapping[str, Version]) -> Ladder:
        """Check and time `versions`, a dict of functions by name, in the order of their making.

        One that is wrong or raises gets no time: it is left out, with a warning that says why.
        """
        versions, machine, rungs = named(versions), this_machine(), []
        first_failure: Exception | None = None
        with show.Progress(len(versions)) as progress:
            for label, version in versions.items():
                progress.begin(f"Checking and timing “{label}”")
                try:
                    rungs.append(self.measure(version, label))
                except WrongResultError as error:
                    show.warning(f"“{label}” is wrong, and gets no time: {error}")
                except NotEnoughMemoryError:  # a sweep leaves the whole setting out
                    raise
                except Exception as error:
                    failure = f"{type(error).__name__}: {error}"
                    show.warning(f"“{label}” failed, and gets no time. {failure}")
                    first_failure = first_failure or error
        if first_failure and not rungs:
            raise first_failure
        if not rungs:
            raise WrongResultError("No version matches the reference, so there is no ladder.")
        size = host_bytes(self.inputs)
        floor_ms = bus_floor_ms(size) if size else None
        return Ladder(repr(self), machine, tuple(rungs), floor_ms, size)

    def timeline(self, version: Any, label: str = "", budget_s: float = 0.4) -> Timeline:
        """Profile a typical checked run of `version`. The arguments are those of `measure`."""
        label = label or getattr(version, "__name__", "version")
        return self._with_prepared(
            [(label, version)], lambda ready: ready.timeline(label, budget_s)
        )

    def simulate(self, version: Version, label: str = "") -> Simulation:
        """Check a warm run of `version` on the simulated runtime, under the title `label`.

        It takes the `small` inputs if there are any, and draws them at the size of the real ones.
        A wrong result has the status "error".
        """
        job = self if self.small is None else replace(self, inputs=self.small, small=None)
        scale = (host_bytes(self.inputs) or 1) / (host_bytes(job.inputs) or 1)
        label = label or getattr(version, "__name__", "")
        return simulate_version(version, job.inputs, job.check, scale, label)
