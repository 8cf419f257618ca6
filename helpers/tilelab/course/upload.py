"""A button for uploading an image, in Jupyter or on Colab, and what the notebook does with it."""

import hashlib
import html
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import ipywidgets as widgets
import numpy as np
from IPython.display import display

from tilelab.images import ImageError, load_image, photo, photo_path
from tilelab.images.load import read_image
from tilelab.images.problems import printable

_WAITING = "Nothing is uploaded."
# By default Jupyter drops a larger message without a word, and the kernel never hears of it.
_TOO_LARGE = "No answer? Jupyter may drop uploads over 10 MB. Give the path of such a file instead."


class Uploader:
    """Reads a file as soon as it arrives, and says what came of it."""

    def __init__(self) -> None:
        self.upload: tuple[str, np.ndarray] | None = None
        self.problem: str | None = None
        self.status = widgets.HTML(_WAITING)
        self.forget = widgets.Button(description="Forget it", icon="times", disabled=True)
        self.forget.on_click(self._forget)
        self.button = self._new_button()
        self._buttons = widgets.HBox([self.button, self.forget])
        hint = widgets.HTML(f"<small>{_TOO_LARGE}</small>")
        self.widget = widgets.VBox([self._buttons, self.status, hint])

    def _new_button(self) -> widgets.FileUpload:
        # No filter on the extension: the format is told from the content.
        button = widgets.FileUpload(description="Upload", button_style="primary", multiple=False)
        button.observe(self._receive, names="value")
        return button

    def _receive(self, change: dict[str, Any]) -> None:
        value = change["new"]
        if not value:
            return
        if isinstance(value, dict):  # ipywidgets 7
            name, file = next(iter(value.items()))
        else:
            name, file = value[0]["name"], value[0]
        self._read(name, bytes(file["content"]))

    def ask_colab(self) -> None:
        """Wait for Colab's own file chooser. Colab is reported to drop a widget's 1 MB upload."""
        from google.colab import files

        kept = self.upload[0] if self.upload else "one of the course's photographs"
        print(f"Choose an image, or press Cancel upload to go on with {kept}.")
        try:
            uploaded = files.upload()
        except Exception as error:  # the browser's own errors, such as for blocked cookies
            print(f"Colab's upload failed ({error}). Drag the file into Files, and give its path.")
            return
        if len(uploaded) > 1:
            print("Taking the first file. For another, give its name as the path.")
        if uploaded:
            self._read(*next(iter(uploaded.items())))
        display(widgets.VBox([self.forget, self.status]))

    def _read(self, name: str, content: bytes) -> None:
        self.upload = self.problem = None
        self.forget.disabled = False
        try:
            image, notes = read_image(name, content)
        except ImageError as error:
            self.problem = str(error)
            self._say(f"Refused: {error}")
            return
        self.upload = printable(name), image
        size = f"{image.shape[1]:,} x {image.shape[0]:,}"
        self._say(
            f"Read {printable(name)}, {size}. Now run the cells below.",
            *(f"Warning: {note}" for note in notes),
        )

    def _forget(self, _: widgets.Button) -> None:
        self.upload = self.problem = None
        # A used button can't be emptied on ipywidgets 7, and would ignore the same file again.
        used, self.button = self.button, self._new_button()
        self._buttons.children = [self.button, self.forget]
        used.close()
        self.forget.disabled = True
        self._say(_WAITING)

    def _say(self, *lines: str) -> None:
        # Unlike Label and HTMLMath, HTML doesn't take the text between two $ for mathematics.
        self.status.value = "<br>".join(html.escape(line) for line in lines)


@cache
def _uploader() -> Uploader:
    """One for the whole kernel, so that Run All doesn't lose the upload."""
    return Uploader()


def upload_button() -> None:
    """Show the button. `chosen_image` gives what was uploaded.

    On Colab this waits until a file is chosen, or the upload is cancelled.
    """
    if "google.colab" in sys.modules:
        _uploader().ask_colab()
    else:
        display(_uploader().widget)


def chosen_image(path: str | os.PathLike[str] | None = None) -> tuple[str, np.ndarray]:
    """The name and pixels of the image at `path`, else of the upload, else of a sample."""
    if path:
        image = load_image(path)
        return printable(Path(path).name), image
    uploader = _uploader()
    if uploader.problem:
        raise ImageError(f"{uploader.problem} Upload another file, or press Forget it.")
    if uploader.upload:
        name, image = uploader.upload
        return name, image.copy()
    print("No path and no upload, so this is one of the course's photographs.")
    return photo_path("coffee").name, photo("coffee")


def fingerprint(image: np.ndarray) -> str:
    """Twelve hex digits that tell this image from any other, by its shape and pixels."""
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()[:12]
