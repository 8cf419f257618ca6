"""The CPU backend: which method it takes, its threads and its memory."""

import os
import subprocess
import sys
import threading
import tracemalloc

import pytest

from fast.cases import noise, use_on_cpu
from tilelab import reference, tile_medians
from tilelab.fast import cpu

PRELUDE = """
import sys, numpy as np
from tilelab import tile_medians
def call(height, width, count=1):
    image = np.broadcast_to(np.uint8(7), (height, width))
    assert all((each == 7).all() for each in tile_medians([image] * count, backend="cpu"))
"""


def in_new_process(code, **environment):
    command = [sys.executable, "-c", PRELUDE + code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("shape", [(3000, 3000, 3), (40, 200_000, 3), (4000, 4000)])
@pytest.mark.parametrize("cores", [1, 64])
@pytest.mark.parametrize("method", ["numpy", "compiled"])
def test_temporaries_stay_below_the_size_of_the_image(shape, cores, method, monkeypatch):
    use_on_cpu(method, monkeypatch)
    monkeypatch.setattr(cpu, "usable_cores", lambda: cores)
    image = noise(*shape)[::-1]
    tracemalloc.start()
    try:
        tile_medians(image, backend="cpu")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < image.nbytes


def test_one_image_is_taken_as_in_release_0_1_0():
    planes = noise(3, 45, 70)
    reference.check(cpu.medians_on_cpu(planes=planes, tile=32), reference.pipeline(planes, 32))


def test_small_images_never_wait_for_the_compiler():
    assert not in_new_process("""
call(3000, 4000)
for _ in range(60):
    call(1000, 1000)
assert "numba" not in sys.modules
call(100, 100, count=101)
assert "tilelab.fast.cpu_numba" in sys.modules
""")


def test_once_loaded_the_compiled_code_takes_small_images_too():
    choose = cpu._Choice()
    assert choose(cpu.WORTH_COMPILING - 1) is cpu.NUMPY
    assert choose(cpu.SMALL_CALL + 1) is choose(1) is cpu.compiled() is not cpu.NUMPY


def test_staging_compiles_for_one_large_call_or_after_very_many():
    assert cpu._Choice().for_staging(cpu.WORTH_COMPILING) is cpu.compiled()
    choose, photograph = cpu._Choice(), 12_000_000
    methods = [choose.for_staging(photograph) for _ in range(200)]
    assert set(methods[:150]) == {cpu.NUMPY} and methods[-1] is cpu.compiled()


@pytest.mark.parametrize(
    ("code", "environment", "cause"),
    [
        ("sys.modules['numba'] = None", {}, "import of numba halted"),
        ("", {"NUMBA_DISABLE_JIT": "1"}, "NUMBA_DISABLE_JIT is set"),
    ],
    ids=["missing", "switched off"],
)
def test_without_numba_it_says_why_once_and_goes_on(code, environment, cause):
    warned = in_new_process(f"{code}\ncall(8000, 8000)\ncall(2000, 2000)", **environment)
    assert warned.count("goes on in NumPy") == 1 and cause in warned


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil",
    [
        "caching._CacheLocator.ensure_cache_path = fail",
        "caching.IndexDataCacheFile._save_data = fail",
    ],
    ids=["no folder", "a full disk"],
)
def test_it_compiles_where_no_cache_can_be_written(spoil, tmp_path):
    code = f"""
from numba.core import caching
def fail(*_):
    raise OSError("refused")
{spoil}
call(8000, 8000)
assert "tilelab.fast.cpu_numba" in sys.modules
"""
    assert not in_new_process(code, NUMBA_CACHE_DIR=str(tmp_path))
    assert not list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("where", ["the caller's thread", "another thread"])
def test_an_error_reaches_the_caller_and_leaves_no_thread(where, monkeypatch):
    caller, both = threading.current_thread(), threading.Barrier(2, timeout=60)
    waited = threading.local()

    def fill(planes, medians):
        if not vars(waited):
            waited.once = both.wait()
        if (threading.current_thread() is caller) == (where == "the caller's thread"):
            raise MemoryError(where)

    monkeypatch.setattr(cpu, "usable_cores", lambda: 2)
    before = set(threading.enumerate())
    with pytest.raises(MemoryError, match=where):
        cpu.batch_on_cpu([noise(1, 64, 64)], 8, cpu.Method(fill, 64, 64))
    assert set(threading.enumerate()) <= before
