"""Judging an answer's technique: what the emulator or the simulated runtime counts, and limits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from tilelab.exercises.verdict import Count, Status, Verdict
from tilelab.launch.counts import Counts

# What a budget can limit, by name, and how the verdict's table words it.
HOST_ROWS = {
    "own_kernels": "launches of kernels that you wrote",
    "library_kernels": "launches of CuPy's ready-made kernels",
    "allocations": "cudaMalloc calls",
    "pinned_allocations": "allocations of pinned memory",
    "pageable_bytes": "bytes copied to or from pageable memory",
    "host_waits": "times that the host waited",
    "copies": "copies between the host and the GPU",
    "overlapping_copies": "copies that may overlap a kernel",
}
KERNEL_ROWS = {
    "kernels": "kernel launches",
    "global_reads": "reads of global memory",
    "read_requests": "warp requests for those reads",
    "global_writes": "writes to global memory",
    "sectors_per_request": "32-byte sectors per warp request",
    "write_sectors": "32-byte sectors written",
    "shared_requests": "warp requests to shared memory",
    "shared_reads": "reads of shared memory",
    "shared_writes": "writes to shared memory",
    "bank_conflicts": "bank conflicts in shared memory",
    "atomics": "atomic updates",
    "global_atomics": "atomic updates of global memory",
    "shared_atomics": "atomic updates of shared memory",
    "barriers": "barriers",
    "warp_operations": "shuffles and votes",
    "most_accesses": "accesses by the busiest thread",
    "busiest_share": "its share of the block's accesses",
    "cub_sorts": "sorts by CUB, whose own accesses aren't counted",
}
PROGRAM_ROWS = {
    "uploaded_bytes": "bytes copied to the GPU",
    "downloaded_bytes": "bytes copied back",
    "leaked_bytes": "bytes never freed",
}
ROWS = HOST_ROWS | PROGRAM_ROWS | KERNEL_ROWS
_FORMATS = {"sectors_per_request": ".3g", "busiest_share": ".1%"}
_SHOWN_ONLY_IF_LIMITED = {"atomics", "write_sectors", "shared_requests"}
_SHOWN_ONLY_IF_ANY = {
    "pinned_allocations",
    "global_atomics",
    "shared_atomics",
    "barriers",
    "warp_operations",
    "cub_sorts",
}


def kernel_counts(launches: Sequence[Counts]) -> dict[str, float]:
    """The value of each of KERNEL_ROWS, over all these `launches`."""
    summed: dict[str, Any] = {
        count.name: sum(getattr(launch, count.name) for launch in launches)
        for count in fields(Counts)
        if isinstance(count.default, int)
    }
    total = Counts(**summed)
    calls = [call for launch in launches for call in launch.collectives.items()]
    return {row: getattr(total, row, 0) for row in KERNEL_ROWS} | {
        "kernels": len(launches),
        "most_accesses": max((launch.most_accesses for launch in launches), default=0),
        "cub_sorts": sum(number for name, number in calls if "Sort" in name),
    }


@dataclass(frozen=True)
class Budget:
    """Limits on counts, by their names in ROWS. `technique` completes "The exercise asks that"."""

    technique: str = "every limit below be met"
    at_most: Mapping[str, float] = field(default_factory=dict)
    at_least: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := [row for row in self.rows if row not in ROWS]:
            raise ValueError(f"{unknown[0]!r} is not counted")

    @property
    def rows(self) -> list[str]:
        """The names of the counts that have a limit."""
        return list(dict.fromkeys([*self.at_most, *self.at_least]))

    def words(self, row: str) -> str:
        """The limit on a row, such as "at most 1,024", or "" if it has none."""
        if self.at_most.get(row) == 0:
            return "none"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        found = [f"{side} {_shown(row, by[row])}" for side, by in bounds.items() if row in by]
        return " and ".join(found).replace(".0%", "%")

    def as_markdown(self, counted_on: str) -> str:
        """The limits as a list, for the text of a question."""
        limits = "\n".join(f"- {ROWS[row]}: {self.words(row)}" for row in self.rows)
        return f"**Budget**, on {counted_on}:\n\n{limits}"

    def table(self, values: Mapping[str, float]) -> tuple[Count, ...]:
        """A row for each count that has a limit, and for the other `values` worth showing."""
        table = []
        for row, label in ROWS.items():
            value = values.get(row, 0)
            is_usual = row in values and row not in _SHOWN_ONLY_IF_LIMITED
            if row in self.rows or (is_usual and (value or row not in _SHOWN_ONLY_IF_ANY)):
                met = self.at_least.get(row, 0) <= value <= self.at_most.get(row, value)
                table.append(Count(label, _shown(row, value), self.words(row), met))
        return tuple(table)

    def verdict(self, right: Verdict, values: Mapping[str, float], title: str) -> Verdict:
        """The verdict `right`, on an answer's results, once its counts are held to the limits."""
        counted = replace(right, counts=self.table(values), counts_title=title)
        results = right.message.removesuffix(".")
        if all(count.within_budget for count in counted.counts):
            return replace(counted, message=f"{results}, and within the budget.")
        message = f"{results}, but the budget is not met. The exercise asks that {self.technique}."
        return replace(
            counted, status=Status.WRONG, message=message, over_budget=True, picture=None
        )


def _shown(row: str, value: float) -> str:
    return f"{value:{_FORMATS.get(row, ',.12g')}}"
