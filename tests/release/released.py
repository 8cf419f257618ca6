"""Files that earlier releases stored, in a folder for each release. They never change."""

import gzip
import json
from pathlib import Path

FOLDER = Path(__file__).parent


def text(release, name):
    return gzip.decompress((FOLDER / release / f"{name}.gz").read_bytes()).decode()


def unpack(release, name, path):
    """Write the release's JSON file `name` to `path`, and give its content."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(content := text(release, name), encoding="utf-8")
    return json.loads(content)
