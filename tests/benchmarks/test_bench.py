import json

import numpy as np
import pytest

from tilelab import benchmarks as bench
from tilelab.benchmarks import repeatability
from tilelab.cli import main
from tilelab.measure.timing import Timing
from tilelab.measure.workload import Workload
from tilelab.system.errors import WrongResultError


@pytest.mark.parametrize(
    ("value", "target", "ending"),
    [
        (1.06, ("at most", 1.06), "met: at most 1.06x"),
        (1.061, ("at most", 1.06), "MISSED: at most 1.06x"),
        (19.9, ("at least", 20), "MISSED: at least 20x"),
        (1, ("over", 1), "MISSED: over 1x"),
        (2, None, "2.00x the floor"),
    ],
)
def test_a_row_says_whether_it_met_its_target(value, target, ending):
    row = bench.Comparison(
        "section", "work", Timing((1.0, 1.5, 2.0), 2), value, "x", "the floor", target
    )
    assert "1.5 ms" in str(row) and str(row).endswith(ending)


@pytest.mark.no_gpu
def test_without_a_gpu_it_says_so_and_saves_nothing(tmp_path, capsys):
    assert main(["bench", "--json", str(tmp_path / "bench.json")]) == 1
    assert "needs a GPU" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_cpu_benchmark_on_smaller_images(tmp_path, capsys, monkeypatch):
    rows = bench.cpu_rows
    monkeypatch.setattr(bench, "cpu_rows", lambda: rows(side=320))
    assert main(["bench", "--cpu", "--json", str(tmp_path / "bench.json")]) == 0
    printed, saved = capsys.readouterr().out, json.loads((tmp_path / "bench.json").read_text())
    assert (saved["machine"]["gpu"], saved["copy_gbps"]) == ("", None) and "H100" not in printed
    ms = {row["work"]: row["ms"] for row in saved["rows"] if row["work"] in printed}
    assert {"one read, by all cores", "tile 32, RGBA", "tile 50, planar"} <= set(ms)
    assert saved["rows"][-1]["value"] == ms["Numba, histogram"] / ms["tile 32, planar"]


def test_the_cpu_gets_no_time_for_a_wrong_result_or_a_kept_one():
    from tilelab.benchmarks.on_cpu import time_on_host

    expected = np.arange(6, dtype=np.uint8)
    assert time_on_host(lambda: [expected.copy()], [expected], budget_s=0).runs == 3
    for result in expected + 1, expected.copy():
        with pytest.raises(WrongResultError):
            time_on_host(lambda result=result: [result], [expected])


def test_a_folder_is_refused_before_any_measuring(tmp_path, capsys):
    assert main(["bench", "--json", str(tmp_path)]) == 1
    assert "is a folder" in capsys.readouterr().err


@pytest.mark.gpu
def test_no_time_is_given_for_a_wrong_result_or_an_unwritten_one():
    import cupy as cp

    from tilelab.benchmarks.rotation import time_each

    expected = np.arange(6, dtype=np.uint8).reshape(2, 3)
    right = cp.asarray(expected)
    assert time_each(cp.copy, [right], expected).ms > 0
    with pytest.raises(WrongResultError):
        time_each(cp.copy, [right, cp.asarray(expected[::-1].copy())], expected)
    with pytest.raises(WrongResultError):
        time_each(lambda _: cp.empty_like(right), [right], expected)


@pytest.mark.gpu
@pytest.mark.slow
def test_the_whole_command_on_smaller_images(tmp_path, capsys, monkeypatch):
    rows = bench.rows
    monkeypatch.setattr(bench, "rows", lambda ceilings: rows(ceilings, side=1280))
    assert main(["bench", "--json", str(tmp_path / "bench.json")]) == 0
    printed, saved = capsys.readouterr().out, json.loads((tmp_path / "bench.json").read_text())
    assert (saved["format"], saved["version"]) == ("tilelab.bench", 1)
    assert saved["machine"]["gpu"] in printed
    assert all(row["work"] in printed for row in saved["rows"])
    assert printed.count("MISSED") == sum(row["met"] is False for row in saved["rows"])
    works = {row["work"] for row in saved["rows"]}
    assert {"tile 32, BGR", "tile 50, RGBA", "the fastest peer", "Numba, histogram"} <= works
    assert saved["read_gbps"] > 0 and "host read" in printed
    assert {"tile 64, planar", "step 3's two kernels", "CuPy, sort", "step 6", "pinned"} <= works


@pytest.mark.gpu
def test_the_ladder_is_repeated_and_its_gains_are_counted():
    rows = list(repeatability.rows(Workload(tiles=8, images=3), 2))
    assert [row.unit for row in rows] == ["ladders"] * 5 + ["x", "%"]
    assert rows[0].work.startswith("3. CUB") and all(0 <= row.value <= 2 for row in rows[:5])
