"""`%%gpu` cells: run where there is a GPU, and else replayed."""

import os
from typing import Any

from tilelab import gpu
from tilelab.errors import FormatError, TilelabError
from tilelab.replay import recording as replay
from tilelab.replay.lineage import GPU_MAGIC, Lineage, body_of, cell_digest, needs_gpu

RECORDING = "TILELAB_RECORDING"  # set to 1 in the kernel that `tilelab record` drives
KEY_MIME = "application/vnd.tilelab.key+json"


class _Session:
    def __init__(self, shell: Any, notebook: str) -> None:
        self.shell, self.notebook = shell, notebook
        self.lineage = Lineage()
        self.key = self.text = ""

    def before_cell(self, info: Any) -> None:
        cell = info.raw_cell
        try:
            python = self.shell.transform_cell(body_of(cell))
        except SyntaxError:  # running the cell reports it
            return
        self.key = self.lineage.visit(cell, python, self.shell.user_ns)
        self.text = cell_digest(cell)
        if needs_gpu(cell) and os.environ.get(RECORDING) == "1":
            self.shell.display_pub.publish({KEY_MIME: {"key": self.key}})

    def replay_cell(self, line: str, cell: str) -> None:
        """%%gpu: this cell needs a GPU. Without one, show what it gave in the recording."""
        from tilelab.plots import show

        if line.strip():
            raise TilelabError(f"{GPU_MAGIC} stands alone on its line. Move {line!r} to the next.")
        try:
            recording = replay.Recording.load(replay.path_of(self.notebook))
        except FormatError as error:
            show.warning(f"Not run: this cell needs a GPU, and there is no recording. {error}")
            return
        if recorded := recording.cells.get(self.key):
            show.warning(f"{replay.label(recording.machine, recording.sources)}. Not run here.")
            recorded.play()
        elif any(each.text == self.text for each in recording.cells.values()):
            show.warning(
                "Not run: this cell needs a GPU, and the recording is of other inputs. Something "
                "that it depends on, such as the workload, was changed or not run. To see the "
                "recording, undo the change and run all the cells above."
            )
        else:
            show.warning(
                "Not run: this cell needs a GPU, and it is new or edited, so nothing was recorded "
                "for it. To see the recording, undo the edit."
            )


def _drop_magic(lines: list[str]) -> list[str]:
    """With a GPU a %%gpu cell is an ordinary cell, down to the line numbers of its errors."""
    return ["# %%gpu\n", *lines[1:]] if lines and needs_gpu(lines[0]) else lines


_session: _Session | None = None


def install(shell: Any, notebook: str) -> None:
    """Set up `%%gpu` in `shell`, to replay the recording of `notebook`."""
    global _session
    if _session is None or _session.shell is not shell:
        _session = _Session(shell, notebook)
        shell.events.register("pre_run_cell", _session.before_cell)
        shell.register_magic_function(_session.replay_cell, "cell", "gpu")
        if gpu.has_gpu():
            shell.input_transformers_cleanup.append(_drop_magic)
    _session.notebook = notebook
