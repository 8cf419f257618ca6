import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from debug import snippets
from tilelab.system import child
from tilelab.system.child import run_python

BURN = """
import subprocess, sys, time
from tilelab.system import child

def burn(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
"""


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state


def assert_all_end(path):
    pids = path.read_text().split()
    assert len(pids) == 2
    assert wait_until(lambda: not any(map(is_running, pids)), 10)


@pytest.fixture(params=[True, False], ids=["process groups", "psutil alone, as on Windows"])
def posix(request, monkeypatch):
    monkeypatch.setattr(child, "POSIX", request.param)
    if not request.param:
        monkeypatch.delattr(os, "killpg")
    return request.param


def test_value_comes_from_another_process(posix):
    result = run_python(os.getpid)
    assert result.status == "ok"
    assert result.value != os.getpid()


def test_output_is_kept():
    assert run_python(print, "hello").output == "hello\n"


def test_exception_is_reported():
    result = run_python(int, "x")
    assert result.status == "raised"
    assert result.error.startswith("ValueError: invalid literal")


def test_death_is_reported():
    result = run_python(signal.raise_signal, signal.SIGABRT)
    assert result.status == "crashed"
    assert "signal" in result.error


def test_a_slow_start_is_not_a_timeout():
    code = f"{BURN}\nburn(1)\nchild.start_clock()\nburn(0.1)"
    assert run_python(exec, code, {}, timeout=0.5, wait_for_clock=True).status == "ok"


def test_a_child_that_gets_a_twelfth_of_a_core_has_its_whole_limit():
    code = f"{BURN}\nchild.start_clock()\nfor _ in range(25): burn(0.01); time.sleep(0.11)"
    assert run_python(exec, code, {}, timeout=1, wait_for_clock=True).status == "ok"


@pytest.mark.parametrize("where", ["exec(loop)", "subprocess.run([sys.executable, '-c', loop])"])
def test_an_endless_loop_is_stopped_in_the_child_or_in_one_of_its_own(where, monkeypatch):
    kill = psutil.Process.kill  # on a busy machine, time passes between one kill and the next
    monkeypatch.setattr(psutil.Process, "kill", lambda process: (kill(process), time.sleep(0.2)))
    code = f"{BURN}\nloop = 'while True: pass'\nchild.start_clock()\n{where}"
    result = run_python(exec, code, {}, timeout=0.3, wait_for_clock=True)
    assert (result.status, result.error) == ("timed out", "stopped after 0.3 s of CPU time")


def test_a_loop_that_mostly_sleeps_meets_the_wall_clock(monkeypatch):
    monkeypatch.setattr(child, "BACKSTOP", 0.01)
    code = f"{BURN}\nchild.start_clock()\nwhile True: burn(0.01); time.sleep(0.1)"
    assert run_python(exec, code, {}, timeout=60, wait_for_clock=True).limit == "wait"


def test_endless_output_is_cut_off():
    result = run_python(snippets.flood, timeout=600)
    assert (result.status, result.limit) == ("timed out", "output")
    assert len(result.output) < 2_000_000


def test_an_endless_wait_is_stopped_and_leaves_nothing_running(tmp_path, posix, monkeypatch):
    monkeypatch.setattr(child, "SHORTEST_WAIT_S", 0.5)
    path = tmp_path / "pids"
    result = run_python(snippets.hang_with_a_grandchild, path, timeout=0.2, wait_for_clock=True)
    assert (result.status, result.limit) == ("timed out", "wait")
    assert_all_end(path)


def test_interrupt_leaves_nothing_running(tmp_path):
    path = tmp_path / "pids"

    def interrupt():
        if wait_until(path.exists):
            os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            run_python(snippets.hang_with_a_grandchild, path)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert_all_end(path)


@pytest.mark.parametrize(
    ("groups", "sanitized"),
    [(True, False), (False, False), pytest.param(True, True, marks=pytest.mark.gpu)],
)
def test_killed_parent_leaves_nothing_running(tmp_path, groups, sanitized, request):
    path = tmp_path / "pids"
    wrapper = "()"
    if sanitized:
        request.getfixturevalue("sanitizer")
        wrapper = "tools.sanitizer_command(tools.find_sanitizer(), 'memcheck')"
    program = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        "from debug import snippets; from tilelab.system import child, tools\n"
        f"child.POSIX = {groups}\n"
        f"child.run_python(snippets.hang_with_a_grandchild, {str(path)!r}, wrapper={wrapper})"
    )
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=environment) as parent:
        try:
            assert wait_until(path.exists)
            assert all(map(is_running, path.read_text().split()))
        finally:
            parent.kill()
    assert_all_end(path)
