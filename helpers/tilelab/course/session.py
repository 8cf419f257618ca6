"""Starting a notebook, and its `%%gpu` cells: run where there is a GPU, else replayed."""

import sys

from tilelab import gpu
from tilelab.errors import TilelabError
from tilelab.measure.machine import busy_warning, this_machine
from tilelab.replay import magic
from tilelab.replay.lineage import GPU_MAGIC

GET_A_T4 = "For a free T4, choose Runtime > Change runtime type > T4 GPU, and run all again."


def start(notebook: str) -> None:
    """Say what this machine can do, and set up `%%gpu`. `notebook` names the recording."""
    from IPython import get_ipython

    from tilelab.plots import show

    shell = get_ipython()
    if shell is None:
        raise TilelabError("start() is for notebooks. In a terminal, use `tilelab run`.")
    magic.install(shell, notebook)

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
