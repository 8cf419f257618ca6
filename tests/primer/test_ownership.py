import base64

import numpy as np
import pytest

from sweeps import lab
from tilelab.course.primer import BLOCKS, WIDGET_MIME, Owner, PixelOwner
from tilelab.debug import Launch, run_kernel

# Lane 0's pixel and a vote of the lanes reveal the warps, with no arithmetic of our own.
ASK = """
extern "C" __global__ void ask(int* out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    int* row = out + 7 * (y * gridDim.x * blockDim.x + x);
    unsigned warp = __activemask();
    row[0] = blockIdx.x, row[1] = blockIdx.y, row[2] = threadIdx.x, row[3] = threadIdx.y;
    row[4] = __shfl_sync(warp, x, 0), row[5] = __shfl_sync(warp, y, 0);
    row[6] = __ffs(__match_any_sync(warp, y * 1000 + x)) - 1;
}"""


def test_owners_are_those_that_a_kernel_reports():
    launches = [
        Launch((2, 2), block, (np.zeros((2 * block[1], 2 * block[0], 7), np.int32),))
        for block in BLOCKS
    ]
    outcome = run_kernel(ASK, "ask", launches)
    assert outcome.ok, outcome
    for block, (reported,) in zip(BLOCKS, outcome.arrays, strict=True):
        for y, x in np.ndindex(reported.shape[:2]):
            *place, first_x, first_y, lane = reported[y, x].tolist()
            owner, first = Owner((x, y), block), Owner((first_x, first_y), block)
            assert ([*owner.block, *owner.thread], owner.lane) == (place, lane)
            assert first.number == 32 * owner.warp


def test_every_control_redraws_the_picture():
    panel = PixelOwner()
    pictures = [bytes(panel.picture.value)]
    moves = [(panel.x, panel.x.max), (panel.y, panel.y.max), (panel.block, (12, 10))]
    for control, value in moves:
        control.value = value
        pictures.append(bytes(panel.picture.value))
    assert len(set(pictures)) == 4
    bundle = panel._repr_mimebundle_()
    assert bundle[WIDGET_MIME]["model_id"] == panel.widget.model_id
    assert base64.b64decode(bundle["image/png"]) == pictures[-1]
    assert bundle["text/plain"].endswith("block (4, 3), thread (11, 9): warp 3, lane 23")


@pytest.mark.slow
def test_a_slider_moves_the_picture_in_jupyterlab(tmp_path):
    cell = "from tilelab.course import primer\nprimer.PixelOwner()"
    with (
        lab.browser() as chromium,
        lab.server(tmp_path) as (address, token),
        lab.notebook(chromium, address, token, tmp_path / "owner.ipynb", cell) as page,
    ):
        from playwright.sync_api import expect

        picture = page.locator("img.widget-image")
        before = picture.get_attribute("src")
        slider = page.locator(".widget-slider", has_text="pixel x")
        slider.locator(".noUi-base").click(position={"x": 10, "y": 1})
        expect(picture).not_to_have_attribute("src", before, timeout=60_000)
