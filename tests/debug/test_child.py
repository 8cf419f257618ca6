import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from debug import snippets
from tilelab.debug.child import run_python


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


def test_value_comes_from_another_process():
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
    result = run_python(signal.raise_signal, signal.SIGKILL)
    assert result.status == "crashed"
    assert "signal" in result.error


def test_a_slow_start_is_not_a_timeout():
    assert run_python(snippets.start_slowly, 3, timeout=2, wait_for_clock=True).value == "done"


def test_endless_output_is_cut_off():
    result = run_python(snippets.flood, timeout=600)
    assert result.status == "timed out"
    assert len(result.output) < 2_000_000


def test_time_limit_leaves_nothing_running(tmp_path):
    path = tmp_path / "pids"
    result = run_python(snippets.hang_with_a_grandchild, path, timeout=0.2, wait_for_clock=True)
    assert result.status == "timed out"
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


@pytest.mark.parametrize("sanitized", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_killed_parent_leaves_nothing_running(tmp_path, sanitized, request):
    path = tmp_path / "pids"
    wrapper = "()"
    if sanitized:
        request.getfixturevalue("sanitizer")
        wrapper = "tools.sanitizer_command(tools.find_sanitizer(), 'memcheck')"
    program = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        "from debug import snippets; from tilelab.debug import child, tools\n"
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
