import tracemalloc

import pytest

from fast.cases import noise
from tilelab import tile_medians
from tilelab.fast import cpu


@pytest.mark.parametrize("shape", [(3000, 3000, 3), (40, 200_000, 3), (4000, 4000)])
@pytest.mark.parametrize("cores", [1, 64])
def test_temporaries_stay_below_the_size_of_the_image(shape, cores, monkeypatch):
    monkeypatch.setattr(cpu, "usable_cores", lambda: cores)
    image = noise(*shape)[::-1]
    tracemalloc.start()
    try:
        tile_medians(image, backend="cpu")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < image.nbytes
