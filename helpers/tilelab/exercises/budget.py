"""Judging a kernel's technique: the emulator's counts of its accesses, against a budget."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tilelab.debug import Counts
from tilelab.exercises.verdict import Count

GLOBAL_READS, REQUESTS = "reads of global memory", "warp requests for those reads"
SHARED_READS, SHARED_WRITES = "reads of shared memory", "writes to shared memory"
ATOMICS, BARRIERS = "atomic updates", "barriers"
BUSIEST, SHARE = "accesses by the busiest thread", "its share of the block's accesses"
SECTORS, CONFLICTS = "32-byte sectors per warp request", "bank conflicts in shared memory"
CUB_SORTS = "sorts by CUB, whose own accesses aren't counted"

# Each row of the table: how it is found, and its format.
ROWS: dict[str, tuple[Callable[[Counts], float], str]] = {
    GLOBAL_READS: (lambda c: c.global_reads, ","),
    REQUESTS: (lambda c: c.read_requests, ","),
    "writes to global memory": (lambda c: c.global_writes, ","),
    SECTORS: (lambda c: c.sectors_per_request, ".3g"),
    SHARED_READS: (lambda c: c.shared_reads, ","),
    SHARED_WRITES: (lambda c: c.shared_writes, ","),
    CONFLICTS: (lambda c: c.bank_conflicts, ","),
    ATOMICS: (lambda c: c.global_atomics + c.shared_atomics, ","),
    BARRIERS: (lambda c: c.barriers, ","),
    BUSIEST: (lambda c: c.most_accesses, ","),
    SHARE: (lambda c: c.busiest_share, ".1%"),
    CUB_SORTS: (lambda c: sum(n for name, n in c.collectives.items() if "Sort" in name), ","),
}
ONLY_IF_ANY = (ATOMICS, BARRIERS, CUB_SORTS)


@dataclass(frozen=True)
class Budget:
    """Limits on rows of the table. `technique` completes "The exercise asks that ..."."""

    technique: str
    at_most: Mapping[str, float] = field(default_factory=dict)
    at_least: Mapping[str, float] = field(default_factory=dict)

    def words(self, row: str) -> str:
        """The limit on a row, such as "at most 1,024", or "" if it has none."""
        if self.at_most.get(row) == 0:
            return "none"
        bounds = {"at least": self.at_least, "at most": self.at_most}
        found = [f"{n} {each[row]:{ROWS[row][1]}}" for n, each in bounds.items() if row in each]
        return " and ".join(found).replace(".0%", "%")

    def table(self, counts: Counts) -> tuple[Count, ...]:
        rows = []
        for row, (find, style) in ROWS.items():
            value = find(counts)
            met = self.at_least.get(row, 0) <= value <= self.at_most.get(row, value)
            if value or self.words(row) or row not in ONLY_IF_ANY:
                rows.append(Count(row, f"{value:{style}}", self.words(row), met))
        return tuple(rows)
