"""The judge of an instructor's kernel exercise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tilelab.exercises.budget import Budget
from tilelab.exercises.cases import Case, NamedLaunch
from tilelab.exercises.kernel import KernelJudge, listed
from tilelab.exercises.own.judge import (
    OwnJudge,
    decoded,
    encoded,
    restored_budget,
    stored_budget,
    stored_tolerance,
    tolerance_rules,
)
from tilelab.exercises.verdict import Verdict
from tilelab.launch.launch import Launch
from tilelab.measure.matching import Tolerance

HOW_TO_LAUNCH = (
    "You choose the launches. `launch(kernel, grid, block, arguments, shared_bytes=0)` launches "
    "the kernel of that name, after those before it. The arrays that your function gets are on the "
    "GPU, so it can use only their `shape`, `size` and `dtype`. For more memory, pass a NumPy "
    "array such as `np.zeros(blocks, np.int32)`: it keeps its values from one launch to the next."
)
_FACTS = ("tile", "output", "showpiece", "counted")


@dataclass(frozen=True)
class Launches(OwnJudge):
    """Judges the kernel `name` on `cases`. If `tiled`, each is of an image and a tile width."""

    kind = "launches"
    name: str
    cases: Sequence[Case]
    budget: Budget | None
    tiled: bool

    @property
    def _tiles(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(case.tile for case in self.cases))

    def __call__(self, answer: Any) -> Verdict:
        return KernelJudge(
            self.name,
            lambda tile: [case for case in self.cases if case.tile == tile],
            tiles=self._tiles,
            unit="values",
            budget=self.budget,
            tiled=self.tiled,
        )(answer)

    def rules(self) -> list[str]:
        rules = [] if self.cases[0].launches else [HOW_TO_LAUNCH]
        if self.tiled:
            rules.append(f"The check compiles it with `TILE` set to {listed(self._tiles)}.")
        rules += tolerance_rules(self.cases)
        if self.budget:
            rules += [self.budget.as_markdown(case.name) for case in self.cases if case.counted]
        return rules

    def stored(self) -> dict[str, Any]:
        facts = {"kernel": self.name, "tiled": self.tiled, "budget": stored_budget(self.budget)}
        return {**facts, "cases": list(map(_stored_case, self.cases))}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        cases = list(map(_restored_case, stored["cases"]))
        return cls(stored["kernel"], cases, restored_budget(stored["budget"]), stored["tiled"])


def _stored_case(case: Case) -> dict[str, Any]:
    """A launch gives its arguments by their places in "values", where each array comes once."""
    values: list[np.ndarray | np.generic] = list(case.args)

    def place(arg: np.ndarray | np.generic) -> int:
        if not any(value is arg for value in values):
            values.append(arg)
        return next(index for index, value in enumerate(values) if value is arg)

    launches = [
        {
            "kernel": kernel,
            "grid": list(map(int, launch.grid)),
            "block": list(map(int, launch.block)),
            "shared_bytes": int(launch.shared_bytes),
            "max_dynamic_shared_bytes": int(launch.max_dynamic_shared_bytes or 0),
            "arguments": list(map(place, launch.args)),
        }
        for kernel, launch in case.launches
    ]
    return {
        "name": case.name,
        "values": encoded(values),
        "argument_count": len(case.args),
        "launches": launches,
        "expected": encoded(case.expected),
        "more_outputs": encoded(dict(case.more_outputs)),
        "tolerance": stored_tolerance(case.tolerance),
        **{fact: getattr(case, fact) for fact in _FACTS},
    }


def _restored_case(stored: dict[str, Any]) -> Case:
    values, launches = decoded(stored["values"]), []
    for launch in stored["launches"]:
        args = tuple(values[place] for place in launch["arguments"])
        sizes = tuple(launch["grid"]), tuple(launch["block"])
        shared = launch["shared_bytes"], launch.get("max_dynamic_shared_bytes") or None
        launches.append(NamedLaunch(launch["kernel"], Launch(*sizes, args, *shared)))
    return Case(
        stored["name"],
        tuple(values[: stored["argument_count"]]),
        decoded(stored["expected"]),
        launches=tuple(launches),
        more_outputs=decoded(stored["more_outputs"]),
        tolerance=Tolerance(**stored["tolerance"]),
        **{fact: stored[fact] for fact in _FACTS},
    )
