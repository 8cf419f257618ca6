"""Building a kernel and the emulator's runtime into one program."""

import sys
from functools import cache
from pathlib import Path

from tilelab.debug.child import STARTUP_S, run_command
from tilelab.debug.emulator.shared import rewrite_shared
from tilelab.debug.launch import Job
from tilelab.debug.scratch import scratch_folder
from tilelab.debug.tools import compiler_version
from tilelab.errors import TilelabError
from tilelab.kernels import CompileError

FOLDER = Path(__file__).parent
COMMON = ("-std=c++17", "-fPIE", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE", f"-I{FOLDER}")
# Unoptimized, so that every access in the source happens, at its own line.
KERNEL = ("-O0", "-g", "-gdwarf-4", "-w", "-fsigned-char", "-fwrapv", "-fno-threadsafe-statics")


class BrokenCompilerError(TilelabError):
    """The compiler failed on the emulator's own source."""


def build(job: Job, compiler: Path, headers: Path | None, folder: Path) -> Path:
    """Build the program in `folder`, or raise CompileError with the compiler's log."""
    (folder / "runtime.o").write_bytes(_runtime(compiler))
    (folder / "main.cpp").write_text(
        f'#include "device.h"\n{rewrite_shared(job.source)}\n#line 1 "launch"\n'
        f"tilelab::Kernel tilelab::kernel() {{ return tilelab::describe({job.name}); }}\n",
        encoding="utf-8",
    )
    (folder / "source").mkdir()
    (folder / "source" / job.file).write_text(job.code, encoding="utf-8")  # for g++ to quote
    # These flags make the compiler call a function at each load and store. The runtime supplies
    # those functions, so the sanitizers' own libraries are neither linked nor needed.
    bounds = "array-bounds" if "clang" in (compiler_version(compiler) or "") else "bounds"
    options = [*COMMON, *KERNEL, f"-fsanitize=thread,alignment,{bounds}", *job.options]
    if headers:
        options += ["-isystem", str(headers)]
    _run([compiler, *options, "-c", folder / "main.cpp", "-o", "../main.o"], folder / "source")
    linking = [] if sys.platform == "darwin" else ["-pie", "-ldl"]
    _run([compiler, "main.o", "runtime.o", *linking, "-o", "kernel"], folder)
    return folder / "kernel"


@cache
def _runtime(compiler: Path) -> bytes:
    with scratch_folder() as folder:
        options = [*COMMON, "-O1", "-w", "-fno-builtin"]
        try:
            _run([compiler, *options, "-c", FOLDER / "runtime.cpp", "-o", "runtime.o"], folder)
        except CompileError as error:
            raise BrokenCompilerError(str(error)) from None
        return (folder / "runtime.o").read_bytes()


def _run(command: list[str | Path], folder: Path) -> None:
    finished = run_command(command, STARTUP_S, cwd=folder, env={"LC_ALL": "C"})
    if finished.returncode != 0:
        raise CompileError(finished.output or "error: the compiler did not finish")
