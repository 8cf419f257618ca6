"""Turning the runtime's reports, which hold code addresses, into outcomes with source lines."""

import os
import re
import shutil
import sys
from pathlib import Path

from tilelab.debug import logs
from tilelab.debug.child import run_command
from tilelab.debug.emulator.shared import shared_names, without_comments
from tilelab.debug.launch import Job
from tilelab.debug.outcome import Outcome

MACOS_LOAD_ADDRESS = 0x1_0000_0000


def worst(path: Path, job: Job, program: Path, compiler: Path) -> Outcome | None:
    """The report that matters most. Its `fault` is None if it is only a remark."""
    text = path.read_text(errors="replace") if path.exists() else ""
    rows = [row for line in text.splitlines() if len(row := line.split("\t")) == 6]
    if not rows:
        return None
    _, fault, known, here, there, message = max(rows, key=lambda row: int(row[0]))
    line = int(known) or _source_line(here, job.file, program, compiler)
    if there:
        other = _source_line(there, job.file, program, compiler)
        message = message.replace("{there}", f"line {other}" if other else "another place")
    message = message.replace("{here}", f"line {line}" if line else "one place")
    if fault == "local overflow" and line and _indexes_only_shared(job.code, line):
        fault = "shared overflow"
    if not fault:
        return Outcome("ok", message)
    return Outcome("crashed", message, fault=fault, line=line)


def _indexes_only_shared(code: str, line: int) -> bool:
    """An index past one row of a 2-D array is reported without an address: look at the text."""
    code = without_comments(code)
    indexed = set(re.findall(r"(\w+)\s*\[", "".join(code.splitlines()[line - 1 : line])))
    declared = set(re.findall(r"\b(?!else|return)\w+\s+(\w+)\s*\[", code))
    shared = shared_names(code)
    return bool(indexed & shared) and not (indexed & declared) - shared


def _source_line(frames: str, file: str, program: Path, compiler: Path) -> int | None:
    """The line of the innermost frame that lies in `file`."""
    # A frame is a return address, so the call itself is the byte before.
    offsets = [int(frame, 16) - 1 for frame in frames.split() if int(frame, 16)]
    if not offsets:
        return None
    if sys.platform == "darwin":
        tool, flag, base = shutil.which("atos"), "-o", MACOS_LOAD_ADDRESS
    else:
        beside = str(compiler).rpartition("-")[0] + "-addr2line"  # conda's tools share a prefix
        names = filter(None, (os.environ.get("ADDR2LINE"), "addr2line", "llvm-addr2line", beside))
        tool, flag, base = next(filter(None, map(shutil.which, names)), None), "-e", 0
    if not tool:
        return None
    addresses = [hex(base + offset) for offset in offsets]
    output = run_command([tool, flag, program, *addresses], 60).output
    return next(filter(None, (logs.first_line_in(row, file) for row in output.splitlines())), None)
