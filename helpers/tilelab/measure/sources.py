"""Which code a measurement ran, and whether that code has changed since."""

import ast
import hashlib
import re
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from io import StringIO

from tilelab.files import PACKAGE
from tilelab.system.machine import Machine

# All that can change a step's time or timeline: the step, its kernels, the harness and the clocks.
STEPS = (
    "steps/s[0-9]*.py",
    "steps/plain_*.py",
    "ladder/harness.py",
    "ladder/prepared.py",
    "steps/launches.py",
    "steps/workers.py",
    "kernels/*.cu",
    "kernels/build.py",
    "profiler/assemble.py",
    "measure/ceilings.py",
    "profiler/cupti*.py",
    "profiler/ranges.py",
    "measure/timeline.py",
    "measure/timing.py",
    "measure/transfers.py",
    "measure/workload.py",
    "measure/sizing.py",
    "measure/pairs.py",
)
TUNED = ("fast/*.py", "kernels/fast/*.cu*", "kernels/beyond/*.cu", "benchmarks/rotation.py")
PATTERNS = ("kernels/patterns/*", "kernels/arithmetic.cu", "lessons/common/pattern_ladders.py")
# What else a notebook measures, by a word that its code then holds.
_BY_WORD = {
    "tile_medians": TUNED,
    "beyond": (*TUNED, "course/beyond.py"),
    "patterns.": PATTERNS,
    "roofline": TUNED,
}
_CPP_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def text_digest(text: str) -> str:
    """The same for texts that differ only in blank lines and trailing spaces."""
    return digest(*filter(None, map(str.rstrip, text.splitlines())))


def without_comments(python: str) -> str:
    lines = python.split("\n")
    with suppress(tokenize.TokenError, SyntaxError):  # the rest of broken code counts as it is
        for token in tokenize.generate_tokens(StringIO(python).readline):
            if token.type == tokenize.COMMENT:
                row, column = token.start
                lines[row - 1] = lines[row - 1][:column]
    return "\n".join(lines)


@cache
def _python_digest(python: str) -> str:
    lines = without_comments(python).split("\n")
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(python)):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):  # a docstring
                for row in range(node.lineno - 1, node.end_lineno or 0):
                    lines[row] = ""
    return text_digest("\n".join(lines))


def _digest_of(name: str) -> str:
    """A file's code, less its comments and docstrings."""
    path = PACKAGE / name
    if not path.is_file():
        return ""
    text = path.read_text(encoding="utf-8")
    return _python_digest(text) if path.suffix == ".py" else text_digest(_CPP_COMMENT.sub("", text))


def source_digests(code: str = "") -> dict[str, str]:
    """A digest of each file behind the steps' times, and whatever else `code` times."""
    patterns = [*STEPS, *(glob for word, more in _BY_WORD.items() if word in code for glob in more)]
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    names = (path.relative_to(PACKAGE).as_posix() for path in paths)
    return {name: _digest_of(name) for name in names}


def changed(sources: Mapping[str, str]) -> list[str]:
    """Those of the recorded `sources` that are now different."""
    return [name for name, recorded in sources.items() if _digest_of(name) != recorded]


def label(machine: Machine, sources: Mapping[str, str]) -> str:
    """What stands beside anything that is shown from a recording."""
    text = f"Recorded on {machine}"
    if names := changed(sources):
        more = f" and {len(names) - 2} more" if len(names) > 2 else ""
        text += f", from an older version of {', '.join(names[:2])}{more}"
    return text
