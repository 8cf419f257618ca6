"""Child processes with a time limit, which never outlive the call that started them."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

STARTUP_S = 180.0  # for imports and compiling, where the time limit leaves those out
MAX_OUTPUT_BYTES = 64 << 20
KEPT_OUTPUT_BYTES = 1 << 20
_MAIN = "import sys; from tilelab.debug.child import _serve; _serve(sys.argv[1])"
_started_file: Path | None = None


@dataclass(frozen=True)
class Finished:
    """How a command ended. `returncode` is None if it had to be stopped."""

    returncode: int | None
    output: str


@dataclass(frozen=True)
class ChildResult:
    """How a function ended: with its `value`, or with an `error` in one line."""

    status: Literal["ok", "raised", "crashed", "timed out"]
    value: Any = None
    error: str = ""
    traceback: str = ""
    output: str = ""


@contextmanager
def _process_group() -> Iterator[int]:
    """A new process group that dies with this block, or with this process, however that ends."""
    # The group's leader waits on a pipe from us. If we are killed, the system closes the pipe.
    with subprocess.Popen(
        ["/bin/sh", "-c", "read _; kill -s KILL 0"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as leader:
        try:
            yield leader.pid
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(leader.pid, signal.SIGKILL)


def run_command(
    command: Sequence[str | Path],
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    started: Path | None = None,
) -> Finished:
    """Run `command` for at most `timeout` seconds, counted from when the file `started` appears."""
    with tempfile.TemporaryFile() as output:
        process = None
        try:
            with _process_group() as group:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    env={**os.environ, **(env or {})},
                    cwd=cwd,
                    process_group=group,
                )
                returncode = _wait(process, timeout, started, output.fileno())
        finally:
            if process:
                process.kill()
                process.wait()
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        text = output.read(KEPT_OUTPUT_BYTES)
        if size > KEPT_OUTPUT_BYTES:
            output.seek(max(KEPT_OUTPUT_BYTES, size - KEPT_OUTPUT_BYTES // 8))
            text += b"\n[...]\n" + output.read()
        return Finished(returncode, text.decode(errors="replace"))


def _wait(
    process: subprocess.Popen[bytes], timeout: float, started: Path | None, output: int
) -> int | None:
    deadline = time.monotonic() + (STARTUP_S if started else timeout)
    while time.monotonic() < deadline and os.fstat(output).st_size < MAX_OUTPUT_BYTES:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(0.02)
        if started and started.exists():
            deadline, started = time.monotonic() + timeout, None
    return process.poll()


def run_python(
    function: Callable[..., Any],
    *args: Any,
    timeout: float = 60,
    wrapper: Sequence[str | Path] = (),
    env: Mapping[str, str] | None = None,
    wait_for_clock: bool = False,
) -> ChildResult:
    """Call an importable `function(*args)` in a fresh Python, under the command `wrapper` if any.

    Arguments and result travel by pickle. With `wait_for_clock`, the time limit counts from the
    function's call to `start_clock`, so that a slow start is not taken for an endless loop.
    """
    with tempfile.TemporaryDirectory(prefix="tilelab-") as name:
        folder = Path(name)
        (folder / "call").write_bytes(pickle.dumps((function, args)))
        finished = run_command(
            [*wrapper, sys.executable, "-P", "-u", "-c", _MAIN, folder],
            timeout,
            env={"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **(env or {})},
            started=folder / "started" if wait_for_clock else None,
        )
        if (folder / "result").exists():
            fields = pickle.loads((folder / "result").read_bytes())
            return ChildResult(**fields, output=finished.output)
    if finished.returncode is None:
        return ChildResult(
            "timed out", error=f"stopped after {timeout:g} s", output=finished.output
        )
    return ChildResult("crashed", error=describe_exit(finished.returncode), output=finished.output)


def describe_exit(returncode: int) -> str:
    if returncode < 0:
        return f"the process was ended by a signal ({signal.strsignal(-returncode)})"
    return f"the process exited with status {returncode}"


def start_clock() -> None:
    """In a child of `run_python(..., wait_for_clock=True)`: start the time limit now."""
    if _started_file:
        _started_file.touch()


def _serve(name: str) -> None:
    global _started_file
    folder = Path(name)
    _started_file = folder / "started"
    try:
        function, args = pickle.loads((folder / "call").read_bytes())
        result = pickle.dumps({"status": "ok", "value": function(*args)})
    except Exception as error:
        summary = f"{type(error).__name__}: {error}"
        result = pickle.dumps(
            {"status": "raised", "error": summary, "traceback": traceback.format_exc()}
        )
    (folder / "partial").write_bytes(result)
    (folder / "partial").rename(folder / "result")
    # Python's own shutdown would wait for stray threads, and free memory in a ruined CUDA context
    # with a traceback for each array. C's exit still flushes printf and lets tools sum up.
    import ctypes

    ctypes.PyDLL(None).exit(0)
