"""tile_medians equals the reference, on both backends, with and without compiled host code."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fast.cases import TUNED_TILES, answer, noise, tiles, use_on_cpu, views
from tilelab import reference, tile_medians
from tilelab.images import PATTERNS, make_image, photo


@pytest.fixture(
    scope="module",
    params=[
        *("cpu numpy", "cpu compiled"),
        *(pytest.param(f"gpu {method}", marks=pytest.mark.gpu) for method in ("numpy", "compiled")),
    ],
)
def backend(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        backend, method = request.param.split()
        use_on_cpu(method, monkeypatch)
        yield backend


VIEWS = {
    "cropped": lambda image: image[3:-5, 7:-2],
    "upside down": lambda image: image[::-1],
    "mirrored": lambda image: image[:, ::-1],
    "transposed": lambda image: image.swapaxes(0, 1),
    "turned": np.rot90,
    "bgr": lambda image: image[..., ::-1],
    "every other pixel": lambda image: image[::2, ::2],
    "one channel": lambda image: image[..., 1],
    "without alpha": lambda image: np.dstack([image, image[..., 0]])[..., :3],
    "fortran": np.asfortranarray,
    "broadcast": lambda image: np.broadcast_to(image[:1], image.shape),
}


@settings(max_examples=200)
@given(view=views(), tile=tiles)
def test_any_shape_strides_and_tile(backend, view, tile):
    medians = tile_medians(view.of(view.buffer()), tile, backend, layout="planar")
    reference.check(medians, view.answer(tile))


@given(mixed=st.lists(views(40), max_size=6), tile=tiles)
def test_lists_of_mixed_views_keep_their_order(backend, mixed, tile):
    images = [view.of(view.buffer()) for view in mixed]
    images += [view.of(~view.buffer()) for view in mixed]  # these can share a launch with those
    results = tile_medians(images, tile, backend, layout="planar")
    assert isinstance(results, list)
    for medians, image in zip(results, images, strict=True):
        reference.check(medians, answer(image, tile, "planar"))


def test_every_tile_width(backend):
    image = noise(261, 275, 3)
    for tile in range(1, 257):
        reference.check(tile_medians(image, tile, backend), answer(image, tile), f"Tile {tile}")


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(backend, pattern):
    planes = make_image(pattern, 300, 528)
    for tile in (*TUNED_TILES, 3, 20, 256):
        medians = tile_medians(planes, tile, backend, layout="planar")
        reference.check(medians, reference.pipeline(planes, tile))


@pytest.mark.parametrize("level", [0, 255])
def test_flat_images_at_the_extremes(backend, level):
    for tile in (*TUNED_TILES, 7, 256):
        assert (tile_medians(np.full((257, 300, 3), level, np.uint8), tile, backend) == level).all()


@pytest.mark.parametrize("name", VIEWS)
def test_views_of_an_image_that_is_cut_into_pieces(backend, name):
    image = VIEWS[name](noise(1501, 2100, 3))
    reference.check(tile_medians(image, 32, backend), answer(image, 32))


@pytest.mark.parametrize("shape", [(1, 5_000_001), (5_000_001, 1), (3, 1_500_001, 3)])
def test_very_long_images(backend, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    expected = answer(image.T, 64).T if shape[1] == 1 else answer(image, 64)
    reference.check(tile_medians(image, 64, backend), expected)


def test_tile_1_is_pillows_gray(backend):
    image = Image.fromarray(np.tile(photo(), (4, 3, 1)))
    reference.check(tile_medians(image, 1, backend), np.asarray(image.convert("L")))


def test_results_are_the_callers_own_and_inputs_are_untouched(backend):
    image = noise(70, 90, 3)
    image.flags.writeable = False
    first = tile_medians(image, 8, backend)
    tile_medians(~image, 8, backend)
    reference.check(first, answer(noise(70, 90, 3), 8))
    assert first.flags.owndata and first.flags.c_contiguous and first.flags.writeable


def test_several_threads_at_once(backend):
    def work(seed):
        images = [noise(500 + seed, 700, 3, seed=seed), noise(9, 9, seed=seed)]
        for tile in (32, 5 + seed):
            for medians, image in zip(tile_medians(images, tile, backend), images, strict=True):
                reference.check(medians, answer(image, tile))

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, range(18)))
