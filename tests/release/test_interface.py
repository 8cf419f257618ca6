"""A program written for release 0.1.0 keeps working."""

import inspect
import runpy
import subprocess
import sys
from functools import reduce
from importlib import import_module

import pytest

from release import released
from tilelab import compat
from tilelab.cli import main
from tilelab.files import PACKAGE


def problem(module, name, arguments):
    try:
        found = reduce(getattr, name.split("."), import_module(module))
    except (ImportError, AttributeError) as error:
        return str(error)
    if arguments is None:
        return None
    signature = inspect.signature(found)
    now = [each for each in signature.parameters if each != "self"]
    then = [each.rstrip("=") for each in arguments]
    by_place = then[: then.index("*")] if "*" in then else then
    if now[: len(by_place)] != by_place or not {*then} <= {*now, "*"}:
        return f"takes {now}"
    needed = [each for each in ["self", *arguments] if each in signature.parameters]
    try:
        signature.bind(**dict.fromkeys(needed))
    except TypeError as error:
        return str(error)
    return None


def test_every_name_is_there_and_takes_its_arguments():
    offered = list(released.names())
    assert len(offered) > 200
    assert {each[:2]: why for each in offered if (why := problem(*each))} == {}


def test_that_check_can_fail():
    assert "no attribute" in problem("tilelab", "tile_means", None)
    assert "takes" in problem("tilelab", "tile_medians", ["images", "width="])
    assert "missing" in problem("tilelab", "tile_medians", ["images="])


def test_every_earlier_path_and_name_leads_somewhere():
    for earlier, present in compat.MOVED.items():
        if earlier != "course.colab.dependencies":
            assert import_module(f"tilelab.{earlier}") is import_module(f"tilelab.{present}")
    for inner in "fast.bench.report", "course.exercises.medians":
        import_module(f"tilelab.{inner}")
    for module, names in compat.RENAMED.items():
        for name in names:
            assert getattr(import_module(f"tilelab.{module}"), name) is not None


@pytest.mark.parametrize(
    "line", (released.FOLDER / "commands.txt").read_text().splitlines(), ids=lambda s: s.split()[0]
)
def test_every_command_keeps_its_flags(line, capsys):
    command, *arguments = line.split()
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    offered = capsys.readouterr().out.replace("[", " ").replace("]", " ").split()
    assert {each for each in arguments if each.startswith("--")} <= set(offered)


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "tilelab.course.cuda_wheels", "--help"],
        ["-m", "tilelab.course.handout", "--help"],
        ["-c", "from tilelab.fast.bench import rows, save; print('usage')"],
    ],
    ids=lambda arguments: arguments[1][:30],
)
def test_earlier_paths_work_in_a_new_python(arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert "usage" in done.stdout, done.stderr


def test_the_file_that_a_saved_set_up_cell_runs_is_in_its_place():
    main = runpy.run_path(str(PACKAGE / "course/colab/dependencies.py"))["main"]
    assert main.__code__.co_filename == str(PACKAGE / "install/dependencies.py")
