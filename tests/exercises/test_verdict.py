"""What counts as a gap, and how a verdict is shown."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageColor

from tilelab.exercises import TODO, Status, Verdict
from tilelab.exercises.exercise import has_gaps
from tilelab.plots import style
from tilelab.plots.differences import differences


def nested_gap():
    return lambda: TODO


def only_a_comment():
    return "TODO"  # TODO


class GapInAMethod:
    def free(self):
        return TODO


@pytest.mark.parametrize("answer", ["int x = TODO;", nested_gap, GapInAMethod, TODO])
def test_a_todo_in_code_is_a_gap(answer):
    assert has_gaps(answer)


@pytest.mark.parametrize("answer", ["x = 1; // TODO", "/* a\nTODO */", "TODOS", only_a_comment])
def test_a_todo_elsewhere_is_not(answer):
    assert not has_gaps(answer)


def test_html_escapes_the_learners_code():
    verdict = Verdict(Status.WRONG, "Try `a < b`.", "<i>", log="#include <cub>", number="3.1")
    html = verdict._repr_html_()
    assert "<code>a &lt; b</code>" in html
    assert "&lt;i&gt;" in html and "#include &lt;cub&gt;" in html


def test_the_picture_marks_as_much_as_is_wrong():
    def marked(wrong_tiles):
        expected = np.zeros((2, 3), np.uint8)
        result = (np.arange(6) < wrong_tiles).astype(np.uint8).reshape(2, 3)
        png = differences(np.zeros((16, 24), np.uint8), expected, result, 8)
        pixels = np.array(Image.open(BytesIO(png)).convert("RGB"))
        return (pixels == ImageColor.getrgb(style.VERMILION)).all(axis=2).sum()

    assert marked(0) == 0
    assert marked(3) == pytest.approx(3 * marked(1), rel=0.1) != 0
