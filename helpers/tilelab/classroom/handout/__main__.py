"""Write the course as pages or as slides. `make html` and `make slides` run this."""

import argparse
from pathlib import Path

from tilelab import files
from tilelab.classroom.handout.site import build
from tilelab.errors import TilelabError

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kind", choices=("html", "slides"))
parser.add_argument("folder", type=Path)
args = parser.parse_args()
try:
    print("Open", build(files.ROOT, args.folder, slides=args.kind == "slides"))
except (TilelabError, OSError) as error:
    raise SystemExit(f"tilelab: {error}") from None
