"""Noticing when an answer's cell has failed, and so has left the previous answer in its place."""

import re
from typing import Any

from tilelab.exercises.exercise import code_of

# The cell may not parse, so this reads its text: `def name(`, `class Name:` or `name =`, and
# the same with a slip such as `df name(` or a lost `=`.
DEFINITION = re.compile(
    r"""^(?:[ \t]*(?:def|class) +(\w+)|(?!(?:assert|if|for|while|with|print)\b)\w+ +(\w+) *\("""
    r"""| ?(\w+) *(?::[^=\n]*)?(?:\+?=|r?["']))""",
    re.MULTILINE,
)


class _Watcher:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.before: dict[str, Any] = {}  # the values that the running cell means to replace
        self.outdated: dict[str, tuple[Any, str]] = {}  # by name: the value, and the cell's error

    def before_cell(self, info: Any) -> None:
        names = {"".join(found) for found in DEFINITION.findall(info.raw_cell)}
        self.before = {name: self.shell.user_ns[name] for name in names & self.shell.user_ns.keys()}

    def after_cell(self, result: Any) -> None:
        error = result and (result.error_before_exec or result.error_in_exec)
        for name, value in self.before.items():
            self.outdated.pop(name, None)
            if error and self.shell.user_ns.get(name) is value:
                self.outdated[name] = value, type(error).__name__
        self.before = {}


_watcher: _Watcher | None = None


def install(shell: Any) -> None:
    """Watch the cells of the IPython `shell`, so that `check` refuses an answer left over."""
    global _watcher
    if _watcher is None or _watcher.shell is not shell:
        _watcher = _Watcher(shell)
        shell.events.register("pre_run_cell", _watcher.before_cell)
        shell.events.register("post_run_cell", _watcher.after_cell)


def why_outdated(answer: Any) -> str:
    """A message if `answer`, or a function that it calls, is older than its cell's last run."""
    if _watcher is None:
        return ""
    used = {name for code in code_of(answer) for name in code.co_names}
    for name, (value, error) in _watcher.outdated.items():
        is_meant = value is answer or (name in used and bool(code_of(value)))
        # A cell that defines the name and then checks it has not ended yet, so look at the value.
        if is_meant and _watcher.shell.user_ns.get(name) is value:
            return (
                f"The cell that defines `{name}` stopped with an error ({error}), so `{name}` is "
                "still your earlier version. Fix that cell and run it, then run this one."
            )
    return ""
