from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilelab.measure.sizing import Limits, size_for
from tilelab.measure.workload import Workload
from tilelab.steps import PLAIN_CUPY, STEPS

GiB = 2**30
FAST = Limits(55, 0.03, 16, 120 * GiB, 78 * GiB)
SLOW = Limits(12, 0.4, 2, 11 * GiB, 14 * GiB)  # as estimated for Colab's T4


@pytest.mark.parametrize(
    ("limits", "size", "reason"),
    [
        (FAST, (96, 12, 3), "keep this GPU busy"),
        (replace(FAST, cores=2), (96, 12, 2), "compete for the 2 cores"),
        (replace(FAST, upload_gbps=25), (72, 12, 3), "25 GB/s"),
        (replace(FAST, gpu_bytes=GiB // 2), (56, 6, 3), "would not fit"),
        (replace(FAST, gpu_bytes=GiB // 2), (56, 6, 3), "waiting for Python"),
        (SLOW, (72, 6, 2), "about 12.4 s"),
        (replace(SLOW, serial_ms_per_tile=1.2), (40, 6, 2), "would take too long"),
    ],
)
def test_the_size_follows_the_machine(limits, size, reason):
    *found, why = size_for(limits)
    assert (tuple(found), reason in why) == (size, True), why


@given(
    st.floats(1, 500),
    st.floats(0.005, 5),
    st.integers(1, 64),
    st.integers(1, 64),
    st.integers(1, 80),
)
def test_it_fits_and_ends(gbps, ms_per_tile, cores, host_gib, gpu_gib):
    tiles, images, workers, _ = size_for(
        Limits(gbps, ms_per_tile, cores, host_gib * GiB, gpu_gib * GiB)
    )
    pixels = [(32 * tiles) ** 2] * images
    pinned, on_gpu = map(
        sum, zip(*(STEPS[n].memory(pixels, 32, workers) for n in (3, 4, 5, 6)), strict=True)
    )
    assert tiles**2 * images * ms_per_tile <= 14_000 and images % workers == 0
    assert 3 * sum(pixels) + pinned < host_gib * GiB
    assert max(on_gpu, PLAIN_CUPY.memory(pixels, 32, workers)[1]) < min(gpu_gib, 6) * GiB


@pytest.mark.no_gpu
def test_without_a_gpu_it_is_the_recordings():
    from tilelab.replay.measurements import recorded_ladder

    workload = Workload.for_this_gpu()
    assert "of the recording" in workload.why
    assert recorded_ladder(workload).workload == str(workload)


@pytest.mark.gpu
def test_with_a_gpu_it_says_why_and_stays_the_same():
    workload = Workload.for_this_gpu()
    assert "GB/s" in workload.why and Workload.for_this_gpu() == workload
