"""Where the prose says what a measurement will show, the stored run shows it.

A comment gives each claim, and the check below it finds its cell by a tag.
"""

import re
from functools import cache
from itertools import pairwise, product

import nbformat
import pytest

from tilelab.files import NOTEBOOKS
from tilelab.measure.workload import POST, Workload
from tilelab.profiler.findings import findings
from tilelab.replay import measurements
from tilelab.replay.store import FOLDER
from tilelab.sweeps.job_sweep import JobSweep
from tilelab.sweeps.points import Point

MS = {"µs": 1e-3, "ms": 1, "s": 1e3}


@cache
def cells(notebook):
    (path,) = NOTEBOOKS.rglob(f"{notebook}*.ipynb")
    return nbformat.read(path, 4).cells


def shown(notebook, tag):
    """The text of the outputs of the cell with that tag."""
    (cell,) = [cell for cell in cells(notebook) if tag in cell.metadata.get("tags", [])]
    return "\n".join(out.get("text") or out.data["text/plain"] for out in cell.outputs)


def times(text):
    return [float(n) * MS[unit] for n, unit in re.findall(r"([\d.]+) (µs|ms|s)\b", text)]


def each_line(text):
    """The first time on each line that has one."""
    return [found[0] for line in text.splitlines() if (found := times(line))]


def row(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def numbers(text, unit):
    return [float(n.replace(",", "")) for n in re.findall(rf"([\d.,]+){unit}", text)]


def share(timeline, name):
    """The percentage beside `name` in a timeline's heading."""
    return int(re.search(rf"{name} [<>]?(\d+)%", timeline)[1])


def idle_shares(text):
    return map(int, re.findall(r"GPU idle (\d+)%", text))


def ladder_ms(notebook, tag="the-ladder"):
    """The time of each bar in a ladder's figure, by its label."""
    bars = re.findall(r"^(.+): [\d.,]+[x%], ([\d.]+ (?:µs|ms|s))", shown(notebook, tag), re.M)
    return {label: times(time)[0] for label, time in bars}


def ceiling_share(notebook, label, tag="the-ladder"):
    return numbers(row(shown(notebook, tag), label), "%")[0]


def panel_ms(pattern, size):
    """The time of each version in a pattern's recorded panel, by its label."""
    ladder = JobSweep.load(FOLDER / "sizes" / f"{pattern}.json").ladders[size,]
    return {rung.label: rung.ms for rung in ladder.rungs}


def grid_ms(step, tiles, images, tile=32, **more):
    return measurements.recorded_grid().measured[Point(tile, tiles, images, step, **more)].ms


def grid_gain(step, tiles, images, **more):
    grid, point = measurements.recorded_grid().measured, Point(32, tiles, images, step, **more)
    return grid[point].gain_over(grid[point.like(step - 1)])


def test_lesson_1():
    # Make it hundreds of times faster.
    ladder = measurements.recorded_ladder(Workload.recorded())
    assert ladder.speedup(ladder[6]) > 200
    # NumPy wins. That is not what anyone buys a GPU for.
    assert numbers(row(shown("01", "the-ladder"), "Plain NumPy"), "x")[0] > 2
    # They all run side by side, and the time is that of one thread sorting one tile.
    assert grid_ms(1, 16, 1) < 1.3 * grid_ms(1, 4, 1)
    # Four times the work need not take quite four times as long.
    assert 2 < grid_ms(1, 64, 1) / grid_ms(1, 32, 1) < 4


def test_lesson_2():
    # The first number is the cost of asking; the second is the work.
    launch, wait = each_line(shown("02", "launch-and-wait"))
    assert 20 * launch < wait
    # You timed the compiler.
    first, second = each_line(shown("02", "first-and-second-run"))
    assert first > 2 * second
    # Deletes the loop as well.
    stored, dropped = each_line(shown("02", "without-the-store"))
    assert stored > 50 * dropped
    # One kernel takes nearly the whole run.
    assert numbers(row(shown("02", "stage-table"), "median"), "%")[0] > 90
    # This rung should be level with the first.
    assert "no gain" in row(shown("02", "the-ladder"), "2. NVTX")
    # So the kernel's share shrinks with the tiles.
    grid = measurements.recorded_grid().measured
    shares = [grid[Point(tile, 32, 3, 2)].timeline.shares()["kernels"] for tile in (8, 16, 32)]
    assert shares == sorted(shares)


def test_lesson_3():
    # A few lines of library beat the custom kernel, and we can do better.
    tags = "serial-time", "cp-sort-time", "block-sort-time"
    serial, library, block = (times(shown("03", tag))[0] for tag in tags)
    assert serial > 10 * library > 10 * block
    # Achieved occupancy is a few percent of the theoretical.
    table = shown("03", "kernel-metrics")
    ours, cub = numbers(row(table, "Achieved Occupancy"), "%")
    assert ours < 10 < 50 < cub
    # Both throughputs rise.
    for name in "Compute (SM)", "Memory Throughput":
        ours, cub = numbers(row(table, name), "%")
        assert ours < 20 and cub > 2 * ours
    # The low figure for DRAM.
    assert numbers(row(table, "DRAM"), "%")[1] < 10
    # Its duration is shorter than the time that we measured earlier.
    assert times(row(table, "Duration"))[1] < block
    # `DeviceTransform` is the fastest, and `ElementwiseKernel` takes nearly twice its time.
    by_hand, elementwise, transform = each_line(shown("03", "gray-race"))
    assert transform < by_hand < elementwise and 1.6 < elementwise / transform < 2
    # Gray is a tiny share of a run.
    assert numbers(row(shown("03", "before-and-after").split("Step 3")[1], "to_gray"), "%")[0] < 3
    # On tiles of 8 x 8 there is little sort to save.
    assert grid_ms(1, 64, 1, 8) < 1.5 * grid_ms(3, 64, 1, 8)
    # Wide tiles gain most.
    gains = [grid_ms(1, 64, 1, tile) / grid_ms(3, 64, 1, tile) for tile in (8, 16, 32)]
    assert gains == sorted(gains)
    # The pipeline gained less than its kernel did.
    ladder = shown("03", "the-ladder")
    assert numbers(row(ladder, "3. CUB"), "x")[0] < serial / block / 3
    # Two costs that were too thin to see before: allocation and copies.
    before, after = shown("03", "before-and-after").split("Step 3")
    for cost in "allocation", "copies":
        assert share(before, cost) < 5 < share(after, cost)
    # The copies are the larger.
    assert share(after, "copies") > share(after, "allocation")


def test_lesson_4():
    # Watch it wait for a slow kernel.
    idle, busy = each_line(shown("04", "free-waits"))
    assert busy > 10 * idle
    # A pool's cost hardly depends on the size.
    costs = shown("04", "allocator-costs")
    pool, raw = times(row(costs, "MemoryPool")), times(row(costs, "cudaMalloc"))
    assert max(pool) < 3 * min(pool) and 10 * pool[-1] < raw[-1]
    # `cudaMalloc` looks cheap for the smallest arrays, in the stored run.
    assert 5 * raw[0] < raw[-1] and raw[0] < 3 * pool[0]
    # There is most to save where the pixels come in many images.
    many, *few = numbers(shown("04", "three-cuts"), r"x\b")
    assert many > max(few)
    # At the post's size, copying is nearly the whole run, and a pool does nothing for it.
    large = measurements.recorded_ladder(POST)
    assert large[4].gain_over(large[3]) < 1.3 and large[4].ms > 4 * large[5].ms
    # The gain peaks in the middle. At the post's 250 tiles a side, little is left.
    for images in 1, 3:
        gains = [grid_gain(4, tiles, images) for tiles in (4, 8, 16, 32, 64, 96, 250)]
        assert max(gains) > 1.1 * max(gains[0], gains[-1]) and gains[-1] < 1.2
    # The pink has gone from the lower run.
    before, after = shown("04", "before-and-after").split("Step 4")
    assert "allocation 0%" in after and "allocation 0%" not in before


def test_lesson_5():
    # The first finding, under the table, has the figure.
    assert re.search(r"GB/s\nCopies use pageable memory.*GB/s", shown("05", "problem-timeline"))
    # Pin your own array, and the extra copy disappears.
    pageable, pinned = each_line(shown("05", "two-uploads"))
    assert pageable > 2 * pinned
    # The pinned curve levels off.
    *_, before_last, last = numbers(row(shown("05", "bandwidth-curves"), "pinned"), " GB/s")
    assert before_last == pytest.approx(last, rel=0.15)
    # So never pin a buffer to use it once.
    assert "from upload 1 on" not in shown("05", "payback-plot")
    # For large images it takes a handful of runs. One is not enough.
    grid = measurements.recorded_grid().measured
    for tiles, images in product((64, 96, 250), (1, 3)):
        point = Point(32, tiles, images, 5)
        assert 1 < grid[point].runs_to_repay(grid[point.like(4)]) < 15
    # It is never copying and computing at once.
    assert "overlap none" in shown("05", "before-and-after").split("Step 5")[1]


def test_lesson_6():
    # Threads take turns to run Python, but they can wait together.
    computing, waiting = map(times, shown("06", "gil-test").splitlines())
    assert computing[1] > 2 * computing[0] and waiting[1] < 1.5 * waiting[0]
    # Three threads, one queue.
    one, three = times(shown("06", "default-stream"))
    assert three > 2.5 * one
    # The GPU may run it at once.
    one, three = times(shown("06", "a-stream-each"))
    assert three < 1.5 * one
    # Some innocent-looking calls stop the host.
    waits = each_line(shown("06", "hidden-waits"))
    assert 10 * max(waits[:3]) < min(waits[3:])
    # By default the thread busy-waits. An event with `block=True` puts it to sleep.
    spinning, sleeping = map(times, shown("06", "busy-waiting").splitlines()[1:])
    assert spinning[1] > 0.9 * spinning[0] and sleeping[1] < 0.1 * sleeping[0]
    # One image's kernels now hide behind another's upload.
    before, after = shown("06", "before-and-after").split("Step 6")
    assert "overlap none" in before and "overlap none" not in after
    # Streams could win no more than step 5's distance from the floor, and don't win all of that.
    ladder = measurements.recorded_ladder(Workload.recorded())
    assert ladder[5].ms / 3 < ladder.floor_ms < ladder[6].ms < ladder[5].ms
    # Streams gain with several large images.
    assert max(grid_gain(6, 96, 1), grid_gain(6, 4, 12, streams=3)) < 1.15
    assert grid_gain(6, 96, 12, streams=3) > 1.15
    # Two get most of the gain.
    one, two, three = (grid_ms(6, 96, 12, streams=streams) for streams in (1, 2, 3))
    assert one - two > 0.6 * (one - three) > 0
    # On small images they usually hurt, as more threads hurt step 5.
    assert grid_ms(6, 4, 12, streams=6) > 1.5 * grid_ms(6, 4, 12, streams=1)
    assert grid_ms(5, 4, 12, threads=6) > 1.5 * grid_ms(5, 4, 12, threads=1)
    # It uploads 576 MB and finishes in 23 ms. That is 25 GB/s.
    assert (POST.nbytes / 1e6, round(POST.nbytes / 23e6)) == (576, 25)
    # All that C++ can save is the host's time to queue the work.
    python, cpp = (times(shown("06", tag))[0] for tag in ("python-time", "cpp-time"))
    assert cpp < 1.05 * python < 2 * cpp


@pytest.mark.parametrize("lesson", [3, 4, 5, 6])
def test_each_step_from_3_on_gains_in_the_lessons_stored_ladder(lesson):
    text = shown(f"0{lesson}", "the-ladder")
    for step in range(3, lesson + 1):
        assert "no gain" not in row(text, f"{step}. ")


def test_lesson_6s_stored_ladder_ends_near_the_floor_and_above_it():
    assert 1 < numbers(row(shown("06", "the-floor"), "Step 6"), " times")[0] <= 1.2


def test_each_step_from_3_on_gains_in_the_shared_ladder():
    ladder = measurements.recorded_ladder(Workload.recorded())
    assert [step for step in range(3, 7) if not ladder[step].beats(ladder[step - 1])] == []


def test_lesson_6s_stored_timeline_overlaps_and_keeps_the_gpu_busy():
    before, after = shown("06", "before-and-after").split("Step 6", 1)
    assert times(after)[0] < times(before)[0]
    assert share(after, "GPU idle") < 10
    overlap_ms = times(re.search(r"overlap .*", after)[0])
    assert overlap_ms and overlap_ms[0] > 0.1 * times(after)[0]


def test_the_timeline_of_exercise_6_3_overlaps_and_beats_step_5s():
    timelines = measurements.SAMPLES.read().timelines
    assert timelines[6].overlap_ms() > 0.1 * timelines[6].total_ms
    assert timelines[6].total_ms < timelines[5].total_ms


def test_the_first_finding_is_what_costs_most():
    timelines = measurements.SAMPLES.read().timelines
    first = [findings(timelines[step])[0].key for step in (2, 3, 4, 5)]
    assert first == ["kernel", "pageable", "pageable", "default stream"]


def test_the_primer():
    # The time drops once the data fits in a cache.
    cached = each_line(shown("cuda", "cache-times"))
    assert cached[0] > 2 * cached[-1]
    # The best grid usually lies between.
    grids = each_line(shown("cuda", "grid-stride-times"))
    assert min(grids) not in (grids[0], grids[-1])
    # With fewer warps it gets slower.
    assert all(a < b for a, b in pairwise(each_line(shown("cuda", "occupancy-times"))))


def test_beyond_the_post():
    _, sort, count, fused, wide, tuned = numbers(shown("beyond", "tuned-rung"), "%")
    # Memory is idle nearly all the time.
    assert sort < 10
    # Is still far from the floor.
    assert sort < count < fused < 30
    # Wide loads made the large gain. The last idea then closes most of the gap that is left.
    assert wide > 3 * fused and 100 - tuned < (100 - wide) / 2
    # We have gained over twenty times, and less than a tenth is left.
    first_ms, *_, tuned_ms = ladder_ms("beyond", "tuned-rung").values()
    assert first_ms > 20 * tuned_ms and tuned > 90
    # It gains far less than the kernels did. There is a second floor.
    ladder = shown("beyond", "whole-job-ladder")
    assert times(row(ladder, "6. Streams"))[0] < 2 * times(row(ladder, "tile_medians"))[0]
    assert numbers(row(ladder, "tile_medians"), "x")[1] < 2
    # The gaps remain: the GPU is still idle for over half the time, and the run is no shorter.
    assert min(idle_shares(text := shown("beyond", "one-graph"))) > 50
    assert times(row(text, "One graph"))[0] >= times(row(text, "Call by call"))[0]
    assert "Nothing stands out" not in text
    # One branch's work can now run in another's gaps, so the GPU is idle for far less of the run.
    assert "overlap none" not in shown("beyond", "four-branches").split("Four branches")[1]
    chained, branched = idle_shares(shown("beyond", "four-branches"))
    assert branched < chained / 2
    # In the stored run it takes both. Streams alone gain little. A graph alone gains nothing.
    calls, chain, streams, both = each_line(shown("beyond", "graph-or-streams"))
    assert streams < calls < 1.3 * streams and calls < 1.05 * chain and 1.5 * both < streams
    # The batch does. Both are far ahead of step 6.
    step_6, graph, batch, floor = each_line(shown("beyond", "one-batch"))
    assert floor < batch < graph < step_6 / 5
    # A CPU can finish a small enough image sooner.
    on_gpu, *on_cpu = map(times, shown("beyond", "cpu-or-gpu").splitlines()[1:])
    assert all(each[0] < on_gpu[0] for each in on_cpu)
    # It can be done before CUDA has started.
    _, cpu, gpu = map(times, shown("beyond", "start-up-costs").splitlines())
    assert cpu[1] < gpu[1]


def test_the_capstone():
    # Compare the bytes downloaded with the size of the result.
    assert "128 MiB, pageable" in row(shown("your_own_pipe", "given-timeline"), "device to")
    # On short clips each curve is nearly flat.
    sweep = shown("your_own_pipe", "clip-sweep")
    given, worked = times(row(sweep, "as given")), times(row(sweep, "worked"))
    assert given[1] < 2 * given[0] and worked[1] < 2 * worked[0]
    # The gap opens once the bytes matter.
    assert given[-1] / worked[-1] > 2 * given[0] / worked[0]


def test_from_numpy_to_cupy():
    # That is far less than we hoped for, if it is faster at all.
    numpy, ported = ladder_ms("from_numpy", "first-ladder").values()
    assert numpy < 3 * ported
    # The host waits, and the GPU is idle for most of the run.
    profile = shown("from_numpy", "ported-profile")
    assert "The host waits for each value" in profile and share(profile, "GPU idle") > 50
    # The waits are gone, and another finding has come first. Eight tables, of float64.
    profile = shown("from_numpy", "at-once-profile")
    assert "The host waits for each value" not in profile
    assert "8 elementwise kernels ran" in profile and "float64" in profile
    # Doing all sensors at once gains by far the most. Fusing and float32 each add to it.
    _, *versions = ladder_ms("from_numpy", "ladder").values()
    at_once, fused, float32 = (before / after for before, after in pairwise(versions))
    assert at_once > 10 * max(fused, float32) and min(fused, float32) > 1.2


def test_the_transpose():
    ms = ladder_ms("transpose")
    # The obvious kernel is several times slower than a copy.
    assert ceiling_share("transpose", "Direct") < 33
    # If one side must jump, let it be the reads.
    assert ms["Direct"] > 1.5 * ms["Coalesced writes"]
    # The shared tile by itself may gain nothing. Only the two ideas together pay.
    assert 1.5 * ms["No bank conflicts"] < ms["Coalesced writes"] < 1.1 * ms["Shared tile"]
    # The last version comes close to a copy, and CuPy is far behind it.
    assert ceiling_share("transpose", "Larger tiles") >= 85
    assert ms["CuPy"] > 2 * ms["Larger tiles"]
    # On a small matrix our versions all take about as long as a launch does.
    *ours, _ = panel_ms("transpose", 128).values()
    assert max(ours) < 1.5 * min(ours)


def test_the_reduction():
    atomic, *trees, cub, library = ladder_ms("reduction").values()
    # Updates of one address take turns.
    assert atomic > 20 * trees[0]
    # Many items a thread gains the largest factor.
    whole_warps, shuffles, many = (before / after for before, after in pairwise(trees))
    assert many > max(whole_warps, shuffles) and min(whole_warps, shuffles) > 1
    # Close to the ceiling, and at least as fast as `cp.sum`.
    assert ceiling_share("reduction", "Many items") >= 85
    assert max(trees[-1], cub) <= library
    # Atomics are good enough up to a few thousand values, and then fall far behind.
    few, more = panel_ms("reduction", 4096), panel_ms("reduction", 65536)
    assert few["An atomic each"] < 1.5 * few["A tree"]
    assert more["An atomic each"] > 4 * more["A tree"]
    # The trees stay close to each other up to about a million values.
    _, *trees, _ = panel_ms("reduction", 2**20).values()
    assert max(trees) < 2 * min(trees)


def test_the_scan():
    serial, doubling, sweeps, shuffles, one_pass, library = ladder_ms("scan").values()
    # The two sweeps are slower than doubling, and even than one thread a block.
    # Shuffles are the best of the four.
    assert shuffles < doubling < serial < sweeps
    # None can pass half of the ceiling. The single pass can.
    assert ceiling_share("scan", "Shuffles") < 50 < ceiling_share("scan", "CUB")
    # It is over twice as fast as `cp.cumsum`.
    assert library > 2 * one_pass
    # The way of scanning shows only from millions of values on.
    for size in 4096, 65536, 2**20:
        by_blocks = list(panel_ms("scan", size).values())[:4]
        assert max(by_blocks) < 1.4 * min(by_blocks)


def test_the_matrix_product():
    direct, tiles, four, eight, library = ladder_ms("matrix").values()
    # Far less than 16 times. It is the registers that pay.
    assert 1 < direct / tiles < 3 < tiles / four and eight < four
    # Over three quarters of cuBLAS's speed, but cuBLAS is hard to beat.
    assert 0.75 < library / eight < 1
    # `tile_medians` is over twenty times as fast, and still under a third of its roof.
    sort = ceiling_share("matrix", "Median, lesson 3", "the-roofline")
    tuned = ceiling_share("matrix", "Median, tile_medians", "the-roofline")
    assert 20 * sort < tuned < 33
    # At 512 x 512, 4 x 4 a thread wins.
    small = panel_ms("matrix_product", 512)
    assert min(small, key=small.get) == "4 x 4 a thread"
