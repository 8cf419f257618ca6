"""`%%simulate` cells, which share one simulated GPU, whether or not the machine has a real one."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from traceback import walk_tb
from typing import Any

import numpy as np
from IPython.display import display

from tilelab.course.profiling import as_python
from tilelab.measure.workload import Workload
from tilelab.plots import show
from tilelab.profiler.spans import Timeline
from tilelab.profiler.viewer import timeline_plot
from tilelab.replay import tracebacks
from tilelab.replay.lineage import EarlierCell, names_in, needs_gpu
from tilelab.simulator import Simulation, cells, placeholders, simulate, simulate_step
from tilelab.simulator.errors import SimulationError
from tilelab.simulator.run import failure, packed_or_refused, require_positive
from tilelab.system import gpu
from tilelab.system.child import STARTUP_S, LastingChild

__all__ = ["install", "show_simulation", "simulate", "simulate_step"]

MAGIC = "%%simulate"
TITLE = "Your cell"
GPU_CELL_LIMIT_S = 20  # of CPU time. The learner didn't ask for a simulation, so it is short.
MOST_SPANS_DRAWN = 20_000
LARGE_ARRAY = 100_000  # elements
_COMMENTS_ABOVE = re.compile(rf"(?:[ \t]*(?:#.*)?\n)+(?={MAGIC}\b)")


def show_simulation(simulation: Simulation) -> None:
    """Print the report of `simulation`, as `simulate` gives it, and draw its timeline."""
    print(simulation)
    _draw(simulation)


def _draw(simulation: Simulation) -> None:
    timeline = simulation.timeline
    if simulation.status == "ok" and timeline and any(span.on_gpu for span in timeline.spans):
        if len(timeline.spans) <= MOST_SPANS_DRAWN:
            display(timeline_plot(timeline))
        else:
            print(f"Its timeline has {len(timeline.spans):,} bars, which is too many to draw.")


def _options(line: str) -> dict[str, Any]:
    options = {}
    for word in line.partition("#")[0].split():
        if not (found := re.fullmatch(r"(scale|timeout)=(\d+(?:\.\d+)?)", word)):
            raise SimulationError(
                f"{MAGIC} doesn't know {word!r}. It takes scale= and timeout=, as in "
                f"`{MAGIC} scale=1000`. Code starts on the next line."
            )
        options[found[1]] = float(found[2])
    require_positive(**options)
    return options


class SharedGpu:
    """The notebook's side of the simulated GPU: its process, and which variables live there."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self._child: LastingChild | None = None
        # Each variable that was last set there, with the globals that it may read when called.
        self._variables: dict[str, set[str]] = {}
        self._copies: dict[str, int] = {}  # the notebook's variables as they were sent, by hash
        self._gpu_cells_run: set[int] = set()

    def magic(self, line: str, cell: str) -> None:
        """%%simulate [scale=N] [timeout=S]: run this cell on a simulated GPU.

        Such cells share their variables with each other, and get copies of the notebook's.
        scale: draw the timeline as if every array were N times as large.
        timeout: the most CPU time that it may take, in seconds.
        """
        self._show(self._run(self._as_python(cell), **_options(line)))

    def run_gpu_cell(
        self, number: int, cell: str, earlier: Sequence[EarlierCell], why_not_recorded: str
    ) -> Timeline | None:
        """Run a %%gpu cell that has no recording, after the `earlier` ones that it needs.

        Returns its timeline, if it ran to its end.
        """
        earlier = [other for other in earlier if other.number not in self._gpu_cells_run]
        python = self._as_python(cell)
        try:
            reply = self._run(python, timeout=GPU_CELL_LIMIT_S, earlier=earlier)
        except SimulationError as error:
            reply = cells.Reply(Simulation("needs gpu", str(error)))
            earlier = []  # they were not sent either
        simulation = reply.simulation
        has_run = simulation.status in ("ok", "error")
        if self._child:
            self._gpu_cells_run |= {other.number for other in earlier}
            self._gpu_cells_run |= {number} if has_run else set()
        if has_run:
            show.warning(f"Run on a simulated GPU, because {why_not_recorded}")
            self._show(reply)
            return simulation.timeline if simulation.status == "ok" else None
        reason = simulation.message
        if simulation.too_large:
            reason += self._smaller_sizes([python, *(other.python for other in earlier)])
        show.warning(
            f"Not run: this cell needs a GPU, and {why_not_recorded}\n"
            f"The simulated GPU could not stand in. {reason}"
        )
        return None

    def _as_python(self, cell: str) -> str:
        """The cell as Python. A SyntaxError is raised here, and not in the child process."""
        python = as_python(self.shell, cell)
        ast.parse(python, self.shell.compile.cache(python))  # IPython shows a SyntaxError well
        return python

    def _run(
        self,
        python: str,
        scale: float = 1,
        timeout: float = 60,
        earlier: Sequence[EarlierCell] = (),
    ) -> cells.Reply:
        sources = [*(other.python for other in earlier), python]
        changed = self._changed_variables(sources)
        notebook = self.shell.user_ns
        outdated = frozenset(name for other in earlier for name in other.outdated)
        request = cells.Request(
            python,
            packed_or_refused({name: notebook[name] for name in changed}, notebook),
            frozenset(self._variables.keys() | (self._copies.keys() - changed.keys())),
            TITLE,
            scale,
            tuple(sources[:-1]),
            outdated,
        )
        reply = self._call(request, timeout)
        for source in sources:
            reads, writes, imports = names_in(source)
            calls = reads if re.search(r"\b(def|lambda)\b", source) else set()
            newly_set = (writes | imports) - (set() if source is python else outdated)
            self._variables |= dict.fromkeys(newly_set, calls)
        self._variables = {n: calls for n, calls in self._variables.items() if n in reply.names}
        self._copies = {n: was for n, was in (self._copies | changed).items() if n in reply.names}
        if timeline := reply.simulation.timeline:
            simulation = replace(reply.simulation, timeline=replace(timeline, cell=python))
            reply = replace(reply, simulation=simulation)
        return reply

    def _changed_variables(self, sources: list[str]) -> dict[str, int]:
        """The notebook's variables that `sources` need a new copy of, each with its hash.

        An unchanged one is not sent again, since a simulated cell may have filled its copy.
        """
        reads = {name for source in sources for name in names_in(source)[0]}
        while more := set().union(*(self._variables.get(name, ()) for name in reads)) - reads:
            reads |= more
        notebook = self.shell.user_ns
        names = (reads & notebook.keys()) - self._variables.keys() - {"get_ipython"}
        hashes = {name: hash(packed_or_refused(notebook[name], notebook)[0]) for name in names}
        return {name: now for name, now in hashes.items() if now != self._copies.get(name)}

    def _call(self, request: cells.Request, timeout: float) -> cells.Reply:
        try:
            if not self._child:
                self._child = LastingChild()
                started = self._child.call(cells.start, timeout=STARTUP_S)
                if started.status != "ok":
                    self.close()
                    return cells.Reply(failure(replace(started, status="unavailable")))
            result = self._child.call(cells.run_cell, request, timeout=timeout)
        except KeyboardInterrupt:
            print(self.close().strip())
            raise
        reply = result.value if result.status == "ok" else cells.Reply(failure(result), ruined=True)
        if not reply.ruined:
            return reply
        ending = replace(reply.simulation, message=reply.simulation.message + self.close())
        return cells.Reply(ending, reply.displays)

    def close(self) -> str:
        """Stop the simulated GPU. Returns a line on what is lost with it, if anything is."""
        if self._child:
            self._child.close()
        lost, self._child = sorted(self._variables), None
        self._variables, self._copies, self._gpu_cells_run = {}, {}, set()
        if not lost:
            return ""
        names = ", ".join(f"`{name}`" for name in lost[:8]) + (" and more" if lost[8:] else "")
        return (
            f"\nThe simulated GPU starts afresh, without {names}. Run the simulated cells that "
            "set those again. The notebook's own variables are as they were."
        )

    def _show(self, reply: cells.Reply) -> None:
        print(reply.simulation)
        for output in reply.displays:
            display(output["data"], metadata=output["metadata"], raw=True)
        _draw(reply.simulation)

    def _smaller_sizes(self, sources: list[str]) -> str:
        """Advice on which of the notebook's variables to make smaller."""
        notebook = self.shell.user_ns
        large = []
        for name in sorted({name for source in sources for name in names_in(source)[0]}):
            value = notebook.get(name)
            first = value[0] if isinstance(value, list | tuple) and value else value
            if isinstance(first, np.ndarray) and first.size > LARGE_ARRAY:
                large.append(f"`{name}`")
        advice = f"\nMake {' and '.join(large)} about 128 x 128." if large else ""
        if any(isinstance(value, Workload) and value.tiles > 4 for value in notebook.values()):
            advice += (
                "\n`Workload(tiles=4, images=3)` would do. Set that, and run the cells from there."
            )
        return advice

    def after_cell(self, result: Any) -> None:
        """A variable that an ordinary cell has set is the notebook's again."""
        cell = result and not result.error_before_exec and result.info.raw_cell
        if self._child and cell and not (needs_gpu(cell) and not gpu.has_gpu()):
            _, writes, imports = names_in(self.shell.transform_cell(cell))
            for name in (writes | imports) & self.shell.user_ns.keys():
                self._variables.pop(name, None)
                self._copies.pop(name, None)

    def explain(self, error: BaseException) -> bool:
        """Shorten an error that came from using the simulated GPU's things in an ordinary cell."""
        if isinstance(error, NameError) and error.name in self._variables:
            advice = f"`{error.name}` is on the simulated GPU. Use it in a {MAGIC} cell."
            tracebacks.shorten(error, advice)
            return True
        if _is_cupy_without_a_gpu(error):
            tracebacks.replace_with(error, placeholders.USE_SIMULATE)
            return True
        return False


def _is_cupy_without_a_gpu(error: BaseException) -> bool:
    if str(error) == placeholders.USE_SIMULATE:
        return True
    if not isinstance(error, RuntimeError | ImportError) or gpu.has_gpu():
        return False
    frames = (frame.f_globals.get("__name__", "") for frame, _ in walk_tb(error.__traceback__))
    modules = [getattr(error, "name", None) or "", type(error).__module__, *frames]
    return any(re.match(r"cupy(x|_backends)?\b", module) for module in modules)


def install(shell: Any) -> SharedGpu:
    """Set up `%%simulate` in `shell`, an IPython shell, and return the GPU that its cells share."""
    shared: Any = getattr(shell.find_cell_magic(MAGIC.lstrip("%")), "__self__", None)
    if isinstance(shared, SharedGpu):
        return shared
    if type(shared).__module__ == __name__:  # from a tilelab that has since been replaced
        shared.close()
        shell.events.unregister("post_run_cell", shared.after_cell)
    shared = SharedGpu(shell)
    shell.register_magic_function(shared.magic, "cell", MAGIC.lstrip("%"))
    shell.events.register("post_run_cell", shared.after_cell)
    shell.input_transformers_cleanup.append(_move_magic)
    tracebacks.add_explainer(shell, shared.explain)
    if not find_spec("cupy"):
        shell.ast_transformers.append(placeholders.ImportsOfCuPy())
    return shared


def _move_magic(lines: list[str]) -> list[str]:
    """IPython sees a cell magic only on the first line, so comments above it go below."""
    if not (above := _COMMENTS_ABOVE.match("".join(lines))):
        return lines
    count = above[0].count("\n")
    return [lines[count], *lines[:count], *lines[count + 1 :]]
