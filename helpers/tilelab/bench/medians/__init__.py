"""`tile_medians` against the hardware's ceilings and against other ways, all in one run."""

from collections.abc import Iterator

from tilelab.bench.medians.report import Ceilings, Row, measure_ceilings, save
from tilelab.measure.memory import enough_memory, require_host_memory

__all__ = ["Ceilings", "Row", "measure_ceilings", "rows", "save"]

SIDE = 8000


def rows(ceilings: Ceilings, side: int = SIDE) -> Iterator[Row]:
    """Each figure, as soon as it is checked and timed. `side` is a multiple of 32."""
    from tilelab.bench.medians import from_host, on_device

    image_bytes = 3 * side**2
    require_host_memory(12 * image_bytes, "The benchmark")
    with enough_memory("The benchmark", 3 * image_bytes):
        yield from on_device.rows(ceilings, side)
        yield from from_host.rows(ceilings, side)
