"""The benchmark's figures as plain data, as text and as a file."""

import operator
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tilelab.files import save_json
from tilelab.measure.ceilings import device_copy_gbps, pinned_upload_gbps
from tilelab.measure.machine import Machine, this_machine
from tilelab.measure.timing import Timing, time_text

VERSION = 1
_RELATIONS = {"at least": operator.ge, "at most": operator.le, "over": operator.gt}


@dataclass(frozen=True)
class Ceilings:
    machine: Machine
    copy_gbps: float  # within GPU memory, counting bytes read plus written
    upload_gbps: float  # from pinned memory

    def __str__(self) -> str:
        machine = self.machine
        return (
            f"{machine.gpu} (sm_{machine.architecture}), {machine.cpus} CPUs, CuPy {machine.cupy}, "
            f"{machine.date}\nDevice copy {self.copy_gbps:,.0f} GB/s (read plus written), "
            f"pinned upload {self.upload_gbps:.1f} GB/s"
        )


def measure_ceilings() -> Ceilings:
    return Ceilings(this_machine(), device_copy_gbps(), pinned_upload_gbps())


@dataclass(frozen=True)
class Row:
    """A piece of work, its time, and a figure that compares it with something from the same run."""

    section: str
    work: str
    timing: Timing | None
    value: float
    unit: str  # "%", "x" or "MiB"
    meaning: str  # the words that follow the figure
    target: tuple[str, float] | None = None  # such as ("at least", 80)

    @property
    def met(self) -> bool | None:
        return _RELATIONS[self.target[0]](self.value, self.target[1]) if self.target else None

    def __str__(self) -> str:
        unit = " MiB" if self.unit == "MiB" else self.unit
        time = spread = verdict = ""
        if timing := self.timing:
            time = time_text(timing.ms)
            spread = f"±{(timing.high - timing.low) / 2 / timing.ms:.0%}"
        if self.target:
            relation, bound = self.target
            verdict = f"{'met' if self.met else 'MISSED'}: {relation} {bound:g}{unit}"
        decimals = 0 if self.unit != "x" else 2 if self.value < 10 else 1
        figure = f"{self.value:.{decimals}f}{unit} {self.meaning}"
        return f"  {self.work:<40}{time:>8} {spread:<5} {figure:<26} {verdict}".rstrip()


def save(path: str | Path, ceilings: Ceilings, rows: Sequence[Row]) -> None:
    stored = [asdict(row) | {"ms": row.timing and row.timing.ms, "met": row.met} for row in rows]
    save_json(path, "bench", VERSION, asdict(ceilings) | {"rows": stored})
