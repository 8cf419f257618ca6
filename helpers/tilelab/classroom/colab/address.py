"""A repository's address: what the set-up cell installs from, and what Colab opens."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from tilelab.errors import TilelabError

COLAB = "https://colab.research.google.com"
_GITHUB = re.compile(
    r"(?:git@github\.com:|ssh://git@github\.com/|(?:https?://)?(?:www\.)?github\.com/)"
    r"(?P<project>[\w.-]+/[\w.-]+?)(?:\.git)?(?:(?:@|/tree/)(?P<ref>[\w./-]+?))?/?",
    re.IGNORECASE,
)


class AddressError(TilelabError, ValueError):
    """The set-up cell could not install from that address."""


@dataclass(frozen=True)
class Address:
    url: str
    github_project: str | None = None  # "owner/name": Colab opens links to GitHub only
    ref: str | None = None

    def in_colab(self, notebook: Path, branch: str) -> str:
        """The link that opens `notebook`, a path in the repository."""
        place = f"{self.github_project}/blob/{self.ref or branch}/{notebook.as_posix()}"
        return f"{COLAB}/github/{quote(place)}"


def parse(text: str) -> Address:
    """Read an address as a browser or `git remote -v` shows it, with an optional @branch."""
    text = text.strip().removeprefix("git+")
    if match := _GITHUB.fullmatch(text):
        project, ref = match["project"], match["ref"]
        return Address(f"https://github.com/{project}" + (f"@{ref}" if ref else ""), project, ref)
    try:
        parts = urlsplit(text)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme in ("http", "https") and "@" in parts.netloc:
        raise AddressError(
            "That address holds a user name or token, which every notebook would publish. "
            "Leave it out; for a private course, hand out what `tilelab colab --out DIR` writes."
        )
    reachable = parts.scheme == "file" or (parts.scheme in ("http", "https") and parts.netloc)
    if not reachable or not parts.path.strip("/") or re.search(r"""[\s"'\\]""", text):
        raise AddressError(
            f"{text!r} is not an address that a notebook can install from. Give the repository's "
            "https:// address, without spaces or quotes."
        )
    if parts.hostname in ("github.com", "www.github.com") and not text.endswith((".zip", ".whl")):
        raise AddressError(
            f"{text} is not a repository's front page. Give https://github.com/OWNER/NAME, "
            "with @BRANCH after it if you wish."
        )
    return Address(text)
