"""What the measurer asks of the harness. test_on_gpu.py runs the two together."""

import numpy as np
import pytest

from tilelab import reference, steps
from tilelab.bench.sweeps.measurer import Measurer
from tilelab.course.sweeps import Point
from tilelab.measure.results import Rung
from tilelab.measure.timing import Timing


def answer_with(monkeypatch, *series):
    """Have the harness give these series of times, and list what it is called with."""
    calls = []

    def measure(*arguments):
        calls.append(arguments)
        return Rung("", "", Timing(series[len(calls) - 1], wall_ms=1))

    monkeypatch.setattr(steps, "measure", measure)
    return calls


def test_each_point_gets_its_own_workload_and_its_reference(monkeypatch):
    points = [Point(8, 4, 1, 6), Point(8, 4, 5, 6, 2), Point(8, 4, 2, 3), Point(16, 2, 2, 3)]
    calls, measurer = answer_with(monkeypatch, *[(1, 1, 1)] * 4), Measurer()
    for point in points:
        measurer.measure(point, estimate_ms=1)
    assert [call[3] for call in calls] == [1, 2, 2, 2]
    for point, (step, images, tile, _, expected, _) in zip(points, calls, strict=True):
        assert (step, tile) == (point.step, point.tile)
        assert np.array_equal(images, point.workload.make())
        assert np.array_equal(expected, [reference.pipeline(image, tile) for image in images])


@pytest.mark.parametrize(
    ("step", "first", "kept"), [(6, (2, 198), 2), (6, (900,), 900), (1, (100,), 100)]
)
def test_a_short_series_that_a_stall_cut_off_is_measured_again(monkeypatch, step, first, kept):
    answer_with(monkeypatch, first, (2, 2, 2))
    assert Measurer().measure(Point(8, 1, 1, step), estimate_ms=2).ms == kept
