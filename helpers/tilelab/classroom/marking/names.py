"""Telling a student's name from that of a file or folder."""

import re
from collections.abc import Iterable

NOTEBOOK_SUFFIX = re.compile(r"\.ipynb( ?\(\d+\))?(\.(ipynb|json|txt))?$", re.IGNORECASE)

# What course sites call a student's file or folder in the ZIP of a whole class.
_SITES = {
    "Moodle": r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+(_.*)?",
    "Blackboard": r".+?_(?P<id>(?P<name>[^_]+))_attempt_\d{4}(-\d\d){5}.*",
    "Brightspace": r"(?P<id>\d+)-\d+ - (?P<name>.+?) ?- .*\d{4}.*",
    "Canvas": r"(?P<name>.+?)(_LATE|_late)?_(?P<id>\d{3,})_(\d{3,}_.+|(link|text)\.html)",
}
# What Drive, browsers, Jupyter and file managers add to the name of a second copy.
_COPY = re.compile(
    r"^((copy of|copia d[ei]|c[óo]pia de|copie de|kopie von)[ _])+"
    r"|([ _]?\(\d{1,2}\)|[ _-]+copy ?\d*)+$|[ _]?のコピー|的副本",
    re.IGNORECASE,
)


def from_course_site(name: str) -> tuple[str, str] | None:
    """The student's name and number, if a course site gave a file or folder this `name`."""
    for pattern in _SITES.values():
        if found := re.fullmatch(pattern, name):
            return found["name"].strip(), found["id"]
    return None


def stem_of(file: str) -> str:
    """The name of a notebook or a ZIP without its ending."""
    return re.sub(r"(?i)\.zip$", "", NOTEBOOK_SUFFIX.sub("", file))


def title_pattern(notebook: str) -> re.Pattern[str]:
    """Finds "03_use_cub" in a file's name, also with other separators or without its number."""
    number, title = re.findall(r"(?s)^(\d+[\W_](?=.))?(.*)", notebook)[0]
    words = r"[\W_]*".join(map(re.escape, re.split(r"[\W_]+", title)))
    start = rf"(0?{int(number[:-1])}[\W_]*)?" if number else ""
    return re.compile(rf"(?<![^\W_]){start}{words}(?![^\W_])", re.IGNORECASE)


def from_loose_file(stem: str, notebooks: Iterable[str]) -> str:
    """What `stem` holds besides the name of one of the course's `notebooks`, which may be "".

    Any other stem stays whole, since "lab" and "lab (1)" may well be two students.
    """
    for pattern in map(title_pattern, notebooks):
        if found := pattern.search(stem):
            before, after = stem[: found.start()], re.sub(r"^-\d{1,2}$", "", stem[found.end() :])
            parts = (_COPY.sub("", part).strip(" _-–.()[]") for part in (before, after))
            return " ".join(filter(None, parts))
    return stem
