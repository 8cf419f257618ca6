"""Starting a notebook, and its `%%gpu` cells: run where there is a GPU, else replayed."""

import os
import sys
from typing import Any

from tilelab import gpu
from tilelab.course import replay
from tilelab.course.lineage import GPU_MAGIC, Lineage, body_of, cell_digest, needs_gpu
from tilelab.errors import FormatError, TilelabError
from tilelab.measure.machine import busy_warning, this_machine

RECORDING = "TILELAB_RECORDING"  # set to 1 in the kernel that `tilelab record` drives
KEY_MIME = "application/vnd.tilelab.key+json"
GET_A_T4 = "For a free T4, choose Runtime > Change runtime type > T4 GPU, and run all again."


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
        from tilelab.course import show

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


def start(notebook: str) -> None:
    """Say what this machine can do, and set up `%%gpu`. `notebook` names the recording."""
    global _session
    from IPython import get_ipython

    from tilelab.course import show

    shell = get_ipython()
    if shell is None:
        raise TilelabError("start() is for notebooks. In a terminal, use `tilelab run`.")
    if _session is None or _session.shell is not shell:
        _session = _Session(shell, notebook)
        shell.events.register("pre_run_cell", _session.before_cell)
        shell.register_magic_function(_session.replay_cell, "cell", "gpu")
        if gpu.has_gpu():
            shell.input_transformers_cleanup.append(_drop_magic)
    _session.notebook = notebook

    if reason := gpu.why_no_gpu():
        cure = (
            GET_A_T4 if "google.colab" in sys.modules else "The command tilelab doctor says more."
        )
        show.warning(
            f"No GPU: {reason}. The notebook still works. Cells marked {GPU_MAGIC} show a labelled "
            f"recording of a real run, and all the others run here.\n{cure}"
        )
        return
    machine = this_machine()
    show.note(
        f"Running on {machine.gpu} (sm_{machine.architecture}) with CuPy {machine.cupy} and "
        f"{machine.cpus} CPUs, {machine.date}."
    )
    if busy := busy_warning():
        show.warning(busy)
