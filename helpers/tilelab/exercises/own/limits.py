"""An instructor's budget: limits on the emulator's counts, under short names."""

from collections.abc import Mapping

from tilelab.exercises import budget

NAMED_ROWS = {
    "global_reads": budget.GLOBAL_READS,
    "read_requests": budget.REQUESTS,
    "global_writes": "writes to global memory",
    "sectors_per_request": budget.SECTORS,
    "shared_reads": budget.SHARED_READS,
    "shared_writes": budget.SHARED_WRITES,
    "bank_conflicts": budget.CONFLICTS,
    "atomics": budget.ATOMICS,
    "barriers": budget.BARRIERS,
    "most_accesses": budget.BUSIEST,
    "busiest_share": budget.SHARE,
    "cub_sorts": budget.CUB_SORTS,
}


def budget_of(at_most: Mapping[str, float], at_least: Mapping[str, float]) -> budget.Budget | None:
    most, least = ({NAMED_ROWS[name]: each[name] for name in each} for each in (at_most, at_least))
    return budget.Budget("every limit below be met", most, least) if most or least else None


def named(limits: Mapping[str, float]) -> dict[str, float]:
    """A budget's limits under their short names again, as plain numbers."""
    found = {name: float(limits[row]) for name, row in NAMED_ROWS.items() if row in limits}
    return {name: int(limit) if limit.is_integer() else limit for name, limit in found.items()}
