"""Races and hidden waits are reported with both lines, and ordered code is left in peace."""

import sys
import textwrap

import pytest

from tilelab.simulator import simulate
from tilelab.simulator.report import (
    DEFAULT_STREAM_WAIT,
    EARLY_READ,
    FREE_WAIT,
    MISSING_EVENT,
    PAGEABLE_WAIT,
    REFILL,
    VALUE_WAIT,
)

SETUP = """
import io, queue, threading
import cupy as cp, cupyx, numpy as np
first, second = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
host, pageable = cupyx.zeros_pinned(1 << 17, np.uint8), np.ones(1 << 17, np.uint8)
a, b, large = (cp.zeros(size, np.uint8) for size in (1 << 17, 1 << 17, 3 << 20))
code = 'extern "C" __global__ void k(const char* in, char* out, int step) {'
code += 'out[threadIdx.x * step] = in[threadIdx.x * step]; }'
def copy(source, target, stream, step=1):
    cp.RawKernel(code, "k")((1,), (32,), (source, target, step), stream=stream)
cp.cuda.Device().synchronize()
"""
DOWNLOAD = "a.get(first, out=host, blocking=False)"

# The two lines that must be quoted end in "#".
HAZARDS = {
    "an element": (EARLY_READ, f"{DOWNLOAD} #\nhost[5] #"),
    "a view, by NumPy": (EARLY_READ, f"view = np.asarray(host)[9:]\n{DOWNLOAD} #\nnp.sum(view) #"),
    "after luck": (EARLY_READ, f"import time\n{DOWNLOAD} #\ntime.sleep(9)\nprint(host) #"),
    "the wrong stream": (EARLY_READ, f"{DOWNLOAD} #\nsecond.synchronize()\nhost.copy() #"),
    "a memoryview": (EARLY_READ, f"view = memoryview(host)\n{DOWNLOAD} #\nview[2:][5] #"),
    "as bytes": (EARLY_READ, f"{DOWNLOAD} #\nbytes(host.data) #"),
    "a slice": (REFILL, "a.set(host, first) #\nhost[:9] = 1 #"),
    "in place": (REFILL, "a.set(host, first) #\nhost += 1 #"),
    "from a file": (REFILL, "a.set(host, first) #\nio.BytesIO(b'new').readinto(host)"),
    "two copies": (MISSING_EVENT, "a.set(host, first) #\na.get(second) #"),
    "too early an event": (
        MISSING_EVENT,
        "second.wait_event(first.record())\nwith first: a.fill(1) #\nwith second: b[:] = a #",
    ),
    "a recycled block": (
        MISSING_EVENT,
        "c = cp.empty(host.size, np.uint8)\nc.set(host, first) #\ndel c\ncp.ones(9) #",
    ),
    "array code": (MISSING_EVENT, "with first: c = a * 2 #\nwith second: c.sum() #"),
    "a value": (VALUE_WAIT, "total = a.sum() #\nif total: pass #"),
    "a mask": (VALUE_WAIT, "mask = a > 0 #\nb[mask] #"),
    "a plain stream": (DEFAULT_STREAM_WAIT, "a.fill(1) #\nwith cp.cuda.Stream(): b.fill(1) #"),
    "a download": (PAGEABLE_WAIT, "a.fill(1) #\nb.get(blocking=False) #"),
    "an upload": (PAGEABLE_WAIT, "a.fill(1) #\nlarge.set(np.ones(3 << 20, 'B')) #"),
    "a free": (FREE_WAIT, "memory = cp.cuda.Memory(9)\na.set(host, first) #\ndel memory #"),
}
ORDERED = {
    "a stream's wait": f"{DOWNLOAD}\nfirst.synchronize()\nhost[5]",
    "polling": f"{DOWNLOAD}\nwhile not first.done: pass\nhost[5]",
    "a chain": f"{DOWNLOAD}\nsecond.wait_event(first.record())\nsecond.synchronize()\nhost[5]",
    "another part": "a[:9].set(host[:9], first)\nhost[9:] = 1",
    "two readers": "a.set(host, first)\nb.set(host, second)\nhost.sum()",
    "only the shape": f"{DOWNLOAD}\nhost[3:].reshape(-1).shape, np.zeros_like(host), len(host)",
    "another thread's wait": f"""
        {DOWNLOAD}
        done = queue.Queue()
        threading.Thread(target=lambda: done.put(first.synchronize())).start()
        done.get()
        host[5]
    """,
    "a memoryview, later": f"{DOWNLOAD}\nview = memoryview(host)\nfirst.synchronize()\nview[5]",
    "array code on two parts": "with first: a[::2] += 1\nwith second: a[1::2] += 1",
    "kernels on two parts": "copy(a, b, first)\ncopy(a, b[32:], second)",
    "kernels that interleave": "copy(a, b, first, 2)\ncopy(a, b[1:], second, 2)",
}


def run(code):
    source = f"{SETUP}{textwrap.dedent(code)}\n"

    def program():
        import linecache

        linecache.cache["<cell>"] = 0, None, source.splitlines(keepends=True), "<cell>"
        exec(compile(source, "<cell>", "exec"), names := {})
        globals()["kept"] = names

    simulation = simulate(program)
    assert simulation.status == "ok", str(simulation)
    return simulation


@pytest.mark.parametrize(("kind", "code"), HAZARDS.values(), ids=HAZARDS)
def test_a_hazard_is_reported_with_both_lines(kind, code):
    simulation = run(code)
    [problem] = [*simulation.races, *simulation.waits]
    assert problem.kind == kind
    marked = {line for line in code.splitlines() if line.endswith("#")}
    assert {problem.line.text, problem.other.text} == marked
    assert all(line in str(simulation) for line in marked)
    assert simulation.ok == bool(simulation.waits)


@pytest.mark.parametrize("code", ORDERED.values(), ids=ORDERED)
def test_ordered_code_has_no_hazard(code):
    simulation = run(code)
    assert not simulation.races and not simulation.waits, str(simulation)


def test_a_kernel_races_by_what_it_touches():
    [race] = run("a.set(host, first)\ncopy(a, b, second)\nb[32:].get(first)").races
    assert "the upload at line 12 writes is read by the kernel `k` at line 10" in race.message


SCATTER = """
text = 'extern "C" __global__ void k(int* a, int step) { for (int n = 0; n < 4; n++) %s; }'
kernel, c = cp.RawKernel(text, "k"), cp.zeros(3000, np.int32)
kernel.compile(), cp.cuda.Device().synchronize()
kernel((1,), (64,), (c, 30), stream=first)
kernel((1,), (32,), (c[%d:], 30), stream=second)
"""


@pytest.mark.parametrize(
    ("statement", "offset", "races"),
    [
        ("a[threadIdx.x * step] += n", 480, 1),
        ("a[threadIdx.x * step] += n", 481, 0),
        ("atomicAdd(a + threadIdx.x * step, n)", 480, 0),
    ],
)
def test_kernels_race_only_on_the_bytes_that_both_touch(statement, offset, races):
    assert len(run(SCATTER % (statement, offset)).races) == races


@pytest.mark.parametrize(
    ("step", "one", "other", "races"),
    [
        (1, "c[at] = 1", "c[at] = 2", 1),
        (-1, "c[at, 1:] = 1", "c[at, 2]", 1),
        (1, "c[at, :2] = 1", "c[at, 2]", 0),
        (1, "c[at] = 1", "c[at[:2]] = 2", 0),
        (1, "cp.add.at(c, at, 1)", "cp.add.at(c, at, 1)", 0),
        (1, "cp.add.at(c, at, 1)", "c[at]", 1),
        (1, "c.put(at, 1)", "cp.take(c, at)", 1),
        (-1, "c.put(at, 1)", "c.take(at, axis=0)", 0),
        (1, "cp.put(c, at, 1)", "c.take(at[:2])", 0),
        (1, "put(at, c)", "put(at, c)", 1),
        (1, "put(at, c)", "put(at[:2], c)", 0),
    ],
)
def test_indices_and_raw_arguments_race_only_where_they_meet(step, one, other, races):
    code = f"""
        c = cp.zeros((40, 3), np.int32)[::{step}]
        put = cp.ElementwiseKernel("int64 at", "raw int32 c", "c[at] = 1")
        mine, theirs = cp.array([7, 0, 39]), cp.array([1, 6, 39])
        cp.cuda.Device().synchronize()
        with first: at = mine; {one}
        with second: at = theirs; {other}
    """
    assert len(run(code).races) == races


@pytest.mark.skipif(sys.version_info < (3, 12), reason="a class can't watch its buffer")
def test_a_file_that_is_written_too_early_is_a_race():
    [race] = run(f"{DOWNLOAD}\nio.BytesIO().write(host)").races
    assert race.kind == EARLY_READ


@pytest.mark.parametrize(
    ("fill", "line", "right"),
    [
        (3, "a @= b", 768),
        (3, "cp.matmul(b, a, c); a = c", 768),
        (3.5, "cp.fix(a, c); a = c", 3),
        (3, "a = cp.median(a, overwrite_input=True)", 3),
        (float("nan"), "cp.nan_to_num(a, copy=False)", 0),
        (3, "a = cp.add.reduce(a, out=None)", 768),
    ],
)
def test_work_waits_for_the_upload_before_it_however_its_output_is_given(fill, line, right):
    def program():
        import cupy as cp
        import cupyx

        host = cupyx.empty_pinned((256, 256))
        host[...] = fill
        names = {"cp": cp} | {name: cp.ones((256, 256)) for name in "abc"}
        cp.cuda.Device().synchronize()
        names["a"].set(host)
        exec(line, names)
        return names["a"].get()

    found = simulate(program)
    assert found.status == "ok" and (found.value == right).all(), found
