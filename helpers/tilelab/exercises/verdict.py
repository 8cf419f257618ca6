"""What a check says, and how that looks in a notebook."""

import base64
from dataclasses import dataclass
from enum import StrEnum
from html import escape


class Status(StrEnum):
    UNSOLVED = "not solved yet"
    CORRECT = "correct"
    WRONG = "not right yet"
    NEEDS_GPU = "needs a GPU"
    UNCHECKED = "not checked"


COMPARE = "Compare your answer with the solution below."
COLOURS = {Status.CORRECT: "#009e73", Status.WRONG: "#d55e00", Status.UNSOLVED: "#888888"}


@dataclass(frozen=True, repr=False)
class Verdict:
    """The outcome of one check. As the last value of a cell, it displays itself."""

    status: Status
    message: str
    cause: str = ""  # the likely mistake, where it is known
    log: str = ""  # quoted source, or a tool's own output
    picture: bytes | None = None  # PNG
    notes: tuple[str, ...] = ()
    ran_on: str = ""
    number: str = ""

    @property
    def passed(self) -> bool:
        return self.status is Status.CORRECT

    @property
    def headline(self) -> str:
        return f"Exercise {self.number}: {self.status}."

    def _afterwords(self) -> list[str]:
        return [*self.notes, *([f"Ran on: {self.ran_on}"] if self.ran_on else [])]

    def __repr__(self) -> str:
        cause = self.cause and f"Likely cause: {self.cause}"
        parts = [f"{self.headline} {self.message}", cause, self.log, *self._afterwords()]
        return "\n".join(part for part in parts if part)

    def _repr_html_(self) -> str:
        parts = [f"<b>{escape(self.headline)}</b> {_prose(self.message)}"]
        if self.cause:
            parts.append(f"<b>Likely cause:</b> {_prose(self.cause)}")
        if self.log:
            parts.append(f'<pre style="white-space:pre-wrap">{escape(self.log)}</pre>')
        if self.picture:
            source = f"data:image/png;base64,{base64.b64encode(self.picture).decode()}"
            parts.append(
                f'<img src="{source}" style="max-width:min(100%,820px)" '
                'alt="The input beside your result">'
            )
        parts += map(_prose, self._afterwords())
        body = "".join(f'<div style="margin:.35em 0">{part}</div>' for part in parts)
        border = f"border-left:5px solid {COLOURS.get(self.status, '#0072b2')}"
        return f'<div class="tex2jax_ignore" style="{border};padding:.1em .8em">{body}</div>'


def _prose(text: str) -> str:
    """Text as HTML, with what stands between backticks set as code."""
    pieces = escape(text).split("`")
    return "".join(f"<code>{each}</code>" if n % 2 else each for n, each in enumerate(pieces))


class Mistake(Exception):
    """Raised by a judge to end a check with "not right yet"."""

    def __init__(self, message: str, cause: str = "", picture: bytes | None = None) -> None:
        super().__init__(message)
        self.verdict = Verdict(Status.WRONG, message, cause, picture=picture)
