"""Running doubtful kernels safely: in a child process, on the GPU or on a CPU emulator."""

from tilelab.debug.checks import check_emulated_kernels
from tilelab.debug.launch import Launch
from tilelab.debug.outcome import Outcome
from tilelab.debug.run import run_kernel

__all__ = ["Launch", "Outcome", "check_emulated_kernels", "run_kernel"]
