import numpy as np
import pytest

from tilelab import reference, tile_medians
from tilelab.course import beyond, measure_ladder
from tilelab.images import make_image
from tilelab.ladder.versions import JobError
from tilelab.measure.timing import Timing
from tilelab.system.errors import WrongResultError


def test_bars_are_shares_of_the_ceiling():
    timings = {"slow": Timing((8.0,), 8), "fast": Timing((2.5,), 2.5)}
    (axes,) = beyond.against_floor(timings, floor_ms=2).axes
    assert [bar.get_width() for bar in axes.patches] == [25, 80]
    assert "3.2x" in [text.get_text() for text in axes.texts]


def test_an_excerpt_is_one_whole_function_with_its_comment(monkeypatch):
    shown = []
    monkeypatch.setattr(beyond, "display", lambda bundle, raw: shown.append(bundle["text/plain"]))
    beyond.excerpt("fast/tuned.cu", "select_rank")
    (text,) = shown
    assert text.startswith("// The level") and text.endswith("return level;\n}")
    assert text.count("__device__") == 1


@pytest.mark.gpu
def test_a_wrong_answer_gets_no_rung():
    images = [make_image("random", 1024, 1024)]
    climb = beyond.KernelLadder(images[0], floor_ms=0.01)
    climb.add("mine", lambda planes: tile_medians(planes, layout="planar"))
    with pytest.raises(WrongResultError):
        climb.add("mine", lambda planes: tile_medians(planes[0]))
    assert not climb.timings
    kept = tile_medians(images[0], layout="planar")
    with pytest.raises(JobError, match="no work"):
        climb.add("mine", lambda planes: kept.copy())

    ladder, expected = measure_ladder(images, "one", [6]), [reference.pipeline(images[0])]
    with pytest.raises(WrongResultError):
        beyond.extend(ladder, "mine", lambda: [np.zeros_like(expected[0])], expected)
    longer = beyond.extend(ladder, "mine", lambda: tile_medians(images, layout="planar"), expected)
    assert longer.before(longer["mine"]) is ladder[6]
