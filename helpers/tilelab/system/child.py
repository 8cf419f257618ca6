"""Child processes with a time limit, which never outlive the process that started them.

The limit counts CPU time, so that a right answer also passes on a busy machine. A child that
waits as long without using the CPU is stopped too. Between them, the two rules stop an endless
kernel on a GPU, whether the driver spins or sleeps while it waits.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from tilelab.system.scratch import DiskError, disk_problem, require_space, scratch_folder

STARTUP_S = 180.0  # for imports and compiling, where the time limit leaves those out
IDLE_SHARE = 0.01  # a child that uses less of a core than this is waiting, not working
SHORTEST_WAIT_S = 2.0  # the system counts CPU time too coarsely to judge a shorter one
BACKSTOP = 40  # times the limit by the wall clock, for a loop that mostly sleeps
MAX_OUTPUT_BYTES = 64 << 20
KEPT_OUTPUT_BYTES = 1 << 20
POSIX = os.name == "posix"
# A fault in the child's own code gives other signals, such as SIGSEGV and SIGABRT.
_SENT_FROM_OUTSIDE = (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM) if POSIX else ()
_started_file: Path | None = None

Limit = Literal["cpu", "wait", "output"]


@dataclass(frozen=True)
class Finished:
    """How a command ended. If it had to be stopped, `returncode` is None and `limit` says why."""

    returncode: int | None
    output: str
    limit: Limit | None = None


@dataclass(frozen=True)
class ChildResult:
    """How a function ended: with its `value`, or with an `error` in one line.

    "unavailable" blames the machine, and `error` then has the cause and the remedy.
    """

    status: Literal["ok", "raised", "crashed", "timed out", "unavailable"]
    value: Any = None
    error: str = ""
    traceback: str = ""
    output: str = ""
    limit: Limit | None = None


@contextmanager
def _process_group() -> Iterator[int | None]:
    """A new process group that dies with this block, or with this process, however that ends."""
    if not POSIX:
        yield None
        return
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


def _with_descendants(pid: int) -> list[psutil.Process]:
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def _kill(pid: int) -> None:
    """Parents first, or one could take its child's end for success. This process goes last."""
    for process in sorted(_with_descendants(pid), key=lambda process: process.pid == os.getpid()):
        with suppress(psutil.Error):
            process.kill()


def _cpu_seconds(pid: int) -> float:
    total = 0.0
    for process in _with_descendants(pid):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])  # its own, and that of children that have ended
    return total


def run_command(
    command: Sequence[str | Path],
    timeout: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    started: Path | None = None,
) -> Finished:
    """Run `command`, and collect what it prints. Raises DiskError if the temporary folder is full.

    timeout: seconds of CPU time, its own children's included, or of waiting without using any.
    env: environment variables to add.
    started: a file; the time limit counts from when it appears.
    """
    require_space()
    with tempfile.TemporaryFile() as output, _process_group() as group:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(env or {})},
            cwd=cwd,
            process_group=group,
        )
        try:
            limit = _wait(process, STARTUP_S, output.fileno(), until=started) if started else None
            limit = limit or _wait(process, timeout, output.fileno(), is_new=not started)
        finally:
            if process.poll() is None:
                _kill(process.pid)
            process.wait()
        if not limit:
            require_space()  # or else its files may have been cut short
        size = output.seek(0, os.SEEK_END)
        output.seek(0)
        text = output.read(KEPT_OUTPUT_BYTES)
        if size > KEPT_OUTPUT_BYTES:
            output.seek(max(KEPT_OUTPUT_BYTES, size - KEPT_OUTPUT_BYTES // 8))
            text += b"\n[...]\n" + output.read()
        return Finished(None if limit else process.returncode, text.decode(errors="replace"), limit)


def _wait(
    process: subprocess.Popen[bytes],
    seconds: float,
    output: int,
    until: Path | None = None,
    is_new: bool = False,
) -> Limit | None:
    """Wait for the process to end, or for the file `until`. Gives the limit that came first.

    is_new: it has used no CPU time yet. Asking means reading the list of all processes.
    """
    if process.poll() is not None:
        return None
    patience = max(seconds, SHORTEST_WAIT_S)
    start = last_work = last_look = time.monotonic()
    cpu_at_start = cpu_at_last_work = 0.0 if is_new else _cpu_seconds(process.pid)
    while process.poll() is None and not (until and until.exists()):
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.02)
        if os.fstat(output).st_size >= MAX_OUTPUT_BYTES:
            return "output"
        if (now := time.monotonic()) - last_look < 0.25 or process.returncode is not None:
            continue
        last_look, cpu = now, _cpu_seconds(process.pid)
        if cpu - cpu_at_last_work >= IDLE_SHARE * patience:
            last_work, cpu_at_last_work = now, cpu
        if min(cpu - cpu_at_start, now - start) > seconds:  # many threads don't shorten the limit
            return "cpu"
        if now - last_work > patience or now - start > BACKSTOP * patience:
            return "wait"
    return None


def _python_calling(main: Callable[..., None]) -> list[str]:
    """The command for a Python that passes its arguments to `main`, a function of this module."""
    code = f"import sys; from {__name__} import {main.__name__} as main; main(*sys.argv[1:])"
    return [sys.executable, "-P", "-u", "-c", code]


def _python_environment() -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONIOENCODING": "utf-8"}


def run_python(
    function: Callable[..., Any],
    *args: Any,
    timeout: float = 60,
    wrapper: Sequence[str | Path] = (),
    env: Mapping[str, str] | None = None,
    wait_for_clock: bool = False,
) -> ChildResult:
    """Call an importable `function(*args)` in a new Python. Arguments and result travel by pickle.

    timeout: seconds of CPU time, or of waiting without using any.
    wrapper: a command to run Python under, such as a sanitizer.
    env: environment variables to add.
    wait_for_clock: count the time from the function's call to `start_clock`, so that a slow start
        is not taken for an endless loop.
    """
    parent = [] if POSIX else [str(os.getpid())]
    try:
        with scratch_folder() as folder:
            (folder / "call").write_bytes(pickle.dumps((function, args)))
            finished = run_command(
                [*wrapper, *_python_calling(_serve), folder, *parent],
                timeout,
                env={**_python_environment(), **(env or {})},
                started=folder / "started" if wait_for_clock else None,
            )
            if (folder / "result").exists():
                fields = pickle.loads((folder / "result").read_bytes())
                return ChildResult(**fields, output=finished.output)
    except DiskError as error:
        return ChildResult("unavailable", error=str(error))
    if finished.returncode is None:
        why = describe_limit(finished.limit, timeout)
        return ChildResult("timed out", error=why, output=finished.output, limit=finished.limit)
    return _ended_early(finished.returncode, finished.output)


def _ended_early(returncode: int, output: str = "") -> ChildResult:
    """The result of a child that ended before it gave one."""
    if -returncode in _SENT_FROM_OUTSIDE:
        why = (
            f"The process was ended from outside ({signal.strsignal(-returncode)}), for example "
            "because the machine ran out of memory. Try again."
        )
        return ChildResult("unavailable", error=why, output=output)
    return ChildResult("crashed", error=describe_exit(returncode), output=output)


def describe_limit(limit: Limit | None, timeout: float) -> str:
    if limit == "output":
        return f"stopped after printing {MAX_OUTPUT_BYTES >> 20} MiB"
    return f"stopped after {timeout:g} s of {'waiting' if limit == 'wait' else 'CPU time'}"


def describe_exit(returncode: int) -> str:
    if returncode < 0:
        return f"the process was ended by a signal ({signal.strsignal(-returncode)})"
    return f"the process exited with status {returncode}"


def start_clock() -> None:
    """In a child of `run_python(..., wait_for_clock=True)`: start the time limit now."""
    if _started_file:
        _started_file.touch()


def _end_with(parent: int) -> None:
    with suppress(psutil.Error):
        psutil.Process(parent).wait()
    _kill(os.getpid())


def _serve(name: str, parent: str = "") -> None:
    """The child's main function. Without process groups, it is told which `parent` to watch."""
    global _started_file
    folder = Path(name)
    _started_file = folder / "started"
    if parent:
        threading.Thread(target=_end_with, args=(int(parent),), daemon=True).start()
    _answer(folder)
    # Python's own shutdown would wait for stray threads, and free memory in a ruined CUDA context
    # with a traceback for each array. C's exit still flushes printf and lets tools sum up.
    (os._exit if parent else ctypes.PyDLL(None).exit)(0)


def _answer(folder: Path) -> None:
    """Make the call that `folder` holds, and leave its result there."""
    try:
        function, args = pickle.loads((folder / "call").read_bytes())
        result = pickle.dumps({"status": "ok", "value": function(*args)})
    except Exception as error:
        problem = disk_problem(error)
        status = "unavailable" if problem else "raised"
        summary = problem or f"{type(error).__name__}: {error}"
        trace = traceback.format_exc()
        result = pickle.dumps({"status": status, "error": summary, "traceback": trace})
    (folder / "partial").write_bytes(result)
    (folder / "partial").rename(folder / "result")


def _serve_many(name: str) -> None:
    """The main function of a `LastingChild`. Each line on its input announces a call."""
    requests, sys.stdin = sys.stdin, Path(os.devnull).open()  # noqa: SIM115
    while requests.readline():
        _answer(Path(name))
    os._exit(0)


class LastingChild:
    """A Python that keeps its state from one call to the next. It ends with this process."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._process: Any = None
        weakref.finalize(self, self._resources.close)

    def _start(self) -> None:
        keep = self._resources.enter_context
        self._folder, self._output = keep(scratch_folder()), keep(tempfile.TemporaryFile())  # noqa: SIM115
        process = subprocess.Popen(
            [*_python_calling(_serve_many), self._folder],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **_python_environment()},
            process_group=keep(_process_group()),
        )
        self._process = keep(process)
        self._resources.callback(lambda: _kill(process.pid) if process.poll() is None else None)

    def call(self, function: Callable[..., Any], *args: Any, timeout: float = 60) -> ChildResult:
        """As `run_python`. After any status but "ok" or "raised", close this child."""
        try:
            require_space()
            if not self._process:
                self._start()
            result = self._folder / "result"
            result.unlink(missing_ok=True)
            (self._folder / "call").write_bytes(pickle.dumps((function, args)))
        except (DiskError, OSError) as error:
            return ChildResult("unavailable", error=disk_problem(error) or str(error))
        with suppress(BrokenPipeError):  # it has ended, which is reported below
            self._process.stdin.write(b"\n")
        if limit := _wait(self._process, timeout, self._output.fileno(), until=result):
            return ChildResult("timed out", error=describe_limit(limit, timeout), limit=limit)
        if not result.exists():
            return _ended_early(self._process.returncode)
        return ChildResult(**pickle.loads(result.read_bytes()))

    def close(self) -> None:
        """End the process, and delete its files."""
        self._resources.close()
