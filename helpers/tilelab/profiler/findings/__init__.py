"""What a timeline says about where the time went, with the evidence and a remedy."""

from tilelab.profiler.findings import copies, host, kernels
from tilelab.profiler.findings.evidence import Evidence, Finding
from tilelab.profiler.intervals import length
from tilelab.profiler.spans import TO_DEVICE, TO_HOST, Timeline, covered
from tilelab.system.text import counted, time_text

__all__ = ["Finding", "findings", "nothing_stands_out"]

SMALLEST_SHARE = 0.1  # of the run; less isn't worth a finding
SMALLEST_PART_OF_THE_FIRST = 0.2  # nor is much less than the first finding's time

# These rest on counts and order, so they hold for the simulated runtime too.
_COUNTING_RULES = (
    kernels.temporaries,
    kernels.float64,
    kernels.few_blocks,
    copies.round_trips,
    copies.pageable,
    copies.default_stream,
    host.waits,
    host.allocation,
)
_TIMING_RULES = kernels.one_kernel, copies.full_bus, host.compiling, host.busy, host.slow_launches
# These read something into gaps, which lost records leave too.
_READ_GAPS = copies.default_stream, host.waits, host.allocation, host.busy, host.slow_launches


def findings(timeline: Timeline) -> list[Finding]:
    """What costs time in `timeline`, the largest first. There may be nothing to say.

    A simulated timeline gets all that its counts and order show, whatever their simulated time.
    """
    run = Evidence(timeline)
    rules = _COUNTING_RULES if run.is_simulated else _COUNTING_RULES + _TIMING_RULES
    results = (rule(run) for rule in rules if not (timeline.lost and rule in _READ_GAPS))
    found = sorted(filter(None, results), key=lambda finding: -finding.ms)
    if run.is_simulated or not found:
        return found
    least_ms = max(SMALLEST_SHARE * timeline.total_ms, SMALLEST_PART_OF_THE_FIRST * found[0].ms)
    return [finding for finding in found if finding.ms >= least_ms > 0]


def nothing_stands_out(timeline: Timeline) -> str:
    """What to say of a timeline with no findings: how near the run is to its floor."""
    run = Evidence(timeline)
    if run.is_simulated:
        return "The profiler has no finding of its own here. Only a GPU can show where time goes."
    parts = {
        "kernels": length(covered(run.kernels)),
        "uploads": length(covered(run.copies(TO_DEVICE))),
        "downloads": length(covered(run.copies(TO_HOST))),
        "copies within the GPU": length(covered(run.copies_on_device)),
    }
    name = max(parts, key=parts.__getitem__)
    if timeline.lost or not parts[name]:
        return ""
    opening = "Nothing stands out."
    if (idle_ms := length(run.idle)) > timeline.total_ms / 2:
        opening = (
            f"The GPU is idle for {run.of_the_run(idle_ms)}, in {counted(len(run.idle), 'gap')}, "
            "but the profiler can't name the cause."
        )
    return (
        f"{opening} The {name} alone take {time_text(parts[name])}, which is this run's "
        f"floor, and the run takes {timeline.total_ms / parts[name]:.2f} times that. Going below "
        f"the floor takes fewer or shorter {name}."
    )
