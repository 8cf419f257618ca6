"""A button that writes files, and hands them to the browser."""

import sys
from base64 import b64encode
from collections.abc import Callable
from html import escape
from pathlib import Path

import ipywidgets as widgets

from tilelab.course.live import AMBER, BLUE, RED, failure, message

FOLDER = Path("results")
LARGEST_LINK = 50_000_000  # bytes: a link holds its whole file


def _link(path: Path) -> str:
    name = escape(path.name)
    if path.stat().st_size > LARGEST_LINK:
        return f"{name} (too large for a link: right-click it in the file browser)"
    address = f"data:application/octet-stream;base64,{b64encode(path.read_bytes()).decode()}"
    return f'<a download="{name}" href="{address}" style="text-decoration:underline">{name}</a>'


class SaveButton:
    """`button` calls `write` with a folder, and `status` offers the files that it returns."""

    def __init__(self, write: Callable[[Path], list[Path]], description: str = "Save") -> None:
        self._write = write
        self.button = widgets.Button(
            description=description, icon="download", layout={"width": "auto"}
        )
        self.status = widgets.HTML()
        self.button.on_click(lambda _: self._save())

    def _save(self) -> None:
        self.status.value = message(BLUE, "Saving…")
        try:
            self.status.value = self._offer(self._write(FOLDER))
        except OSError as error:
            where = FOLDER.absolute()
            self.status.value = message(
                RED,
                f"Can't save in {where} ({error.strerror}). Make room there, or go to a folder "
                "of your own with %cd.",
            )
        except Exception as error:
            self.status.value = failure(error)

    def _offer(self, paths: list[Path]) -> str:
        saved = f"Saved in {FOLDER.absolute()}"
        if "google.colab" not in sys.modules:
            return message(BLUE, f"{saved}. Download: ", ", ".join(map(_link, paths)))
        from google.colab import files

        saved += f": {', '.join(path.name for path in paths)}."
        by_hand = "download them from Files, on the left, before the runtime ends."
        try:
            for path in paths:
                files.download(str(path))
        except Exception as error:  # the browser's own errors, such as for blocked cookies
            return message(AMBER, f"{saved} Colab's download failed ({error}), so {by_hand}")
        return message(BLUE, f"{saved} If your browser didn't take them all, {by_hand}")
