"""Running a kernel in a child process, on the GPU or on a CPU emulator."""

from tilelab.debug.checks import check_emulated_kernels
from tilelab.debug.counts import Counts
from tilelab.debug.launch import Launch
from tilelab.debug.outcome import Outcome
from tilelab.debug.run import run_kernel

__all__ = ["Counts", "Launch", "Outcome", "check_emulated_kernels", "run_kernel"]
