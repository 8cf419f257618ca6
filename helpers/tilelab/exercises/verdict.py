"""What a check says, and how that looks in a notebook."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from markupsafe import Markup

from tilelab.plots import markup
from tilelab.profiler.spans import Timeline


class Status(StrEnum):
    """How a check ended."""

    UNSOLVED = "not solved yet"
    CORRECT = "correct"
    WRONG = "not right yet"
    NEEDS_GPU = "needs a GPU"
    UNCHECKED = "not checked"


NOT_CHECKED = (Status.UNCHECKED, Status.NEEDS_GPU)
COMPARE = "Check it on a GPU, or use only what the exercise needs."
COLOURS = {Status.CORRECT: markup.GREEN, Status.WRONG: markup.RED, Status.UNSOLVED: markup.GRAY}
_LEAD = "<b>{{ lead }}</b> {{ text | prose }}"


@dataclass(frozen=True)
class Count:
    """A row of the table beside a verdict: something counted, and its budget if it has one."""

    name: str
    value: str
    budget: str = ""  # such as "at most 1.5"
    within_budget: bool = True

    @property
    def remark(self) -> str:
        met = "met" if self.within_budget else "NOT MET"
        return self.budget and f"budget: {self.budget} ({met})"


@dataclass(frozen=True, repr=False)
class Verdict:
    """The outcome of one check. As the last value of a cell, it displays itself."""

    status: Status
    message: str
    cause: str = ""  # the mistake, only where the evidence singles one out
    log: str = ""  # quoted source, or a tool's own output
    picture: bytes | None = None  # PNG
    notes: tuple[str, ...] = ()
    ran_on: str = ""  # in words: a GPU's name, the emulator, the simulated runtime
    number: str = ""
    label: Literal["", "live", "emulated", "simulated"] = ""  # where the results came from
    counts: tuple[Count, ...] = ()
    counts_title: str = ""  # what was counted, and by what
    timeline: Timeline | None = None  # the answer's own schedule
    over_budget: bool = False  # every result is right, and only the budget is missed

    @property
    def passed(self) -> bool:
        return self.status is Status.CORRECT

    @property
    def has_right_results(self) -> bool:
        """Whether it is correct, or misses only its budget."""
        return self.passed or self.over_budget

    @property
    def headline(self) -> str:
        return f"Exercise {self.number}: {self.status}."

    def _footer(self) -> list[str]:
        return [*self.notes, *([f"Ran on: {self.ran_on}"] if self.ran_on else [])]

    def __repr__(self) -> str:
        cause = self.cause and f"Likely cause: {self.cause}"
        width = max((len(count.name) for count in self.counts), default=0)
        rows = [f"  {c.name:{width}} {c.value:>9}  {c.remark}".rstrip() for c in self.counts]
        parts = [f"{self.headline} {self.message}", cause, self.log, self.counts_title, *rows]
        return "\n".join(part for part in [*parts, *self._footer()] if part)

    def _repr_html_(self) -> str:
        return str(markup.box(COLOURS.get(self.status, markup.BLUE), *self._html_parts()))

    def _html_parts(self) -> Iterator[str]:
        yield markup.render(_LEAD, lead=self.headline, text=self.message)
        if self.cause:
            yield markup.render(_LEAD, lead="Likely cause:", text=self.cause)
        if self.log:
            yield markup.render('<pre style="white-space:pre-wrap">{{ log }}</pre>', log=self.log)
        if self.picture:
            style = "max-width:min(100%,820px)"
            yield markup.image(self.picture, "The input beside your result", style)
        if self.timeline:
            from tilelab.profiler.viewer import timeline_plot

            yield Markup(
                timeline_plot(self.timeline, details=False)._repr_mimebundle_()["text/html"]
            )
        if self.counts:
            yield markup.prose(self.counts_title)
            yield markup.table((), map(_cells, self.counts), right=[1])
        yield from map(markup.prose, self._footer())


def _cells(count: Count) -> list[str]:
    texts = [count.name, count.value, count.remark]
    if count.within_budget:
        return texts
    missed = '<b style="color:rgb({{ colour }})">{{ text }}</b>'
    return [markup.render(missed, colour=markup.RED, text=text) for text in texts]


def all_cases(count: int) -> str:
    return "its one case" if count == 1 else f"all {count} cases"


def only_one(causes: Iterable[str]) -> str:
    """The cause that fits the evidence, or "" if none does, or several do."""
    fitting = set(causes)
    return fitting.pop() if len(fitting) == 1 else ""


class Mistake(Exception):
    """Raised by a judge to end a check with "not right yet"."""

    def __init__(self, message: str, cause: str = "", picture: bytes | None = None) -> None:
        super().__init__(message)
        self.verdict = Verdict(Status.WRONG, message, cause, picture=picture)

    @classmethod
    def of(cls, verdict: Verdict) -> "Mistake":
        """One that ends the check with this `verdict`, whatever its status."""
        mistake = cls(verdict.message)
        mistake.verdict = verdict
        return mistake
