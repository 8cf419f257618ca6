"""Cutting, gathering and packing host images: the part of streaming that needs no GPU."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fast.cases import noise, views
from tilelab import reference
from tilelab.fast import batches, cpu, staging
from tilelab.fast.footprint import footprint
from tilelab.reference import grid_shape


def planes_of(view, buffer):
    return np.ndarray(view.shape, np.uint8, buffer, view.first, view.strides)


def unpack(found, packed, index=0):
    first = index * found.nbytes + found.first
    return np.ndarray(found.shape, np.uint8, packed, first, found.strides)


def plan(images, tile, pinned=False):
    results = [np.zeros(grid_shape(*image.shape[1:], tile), np.uint8) for image in images]
    work = [(image, result, pinned) for image, result in zip(images, results, strict=True)]
    return results, list(batches.batches(work, tile))


@settings(max_examples=200)
@given(views())
def test_a_packed_copy_holds_the_same_pixels(view):
    images = [planes_of(view, view.buffer()), planes_of(view, ~view.buffer())]
    found = footprint(view.shape, view.strides)
    packed = np.zeros(2 * found.nbytes, np.uint8)
    found.pack(images, packed)
    for index, image in enumerate(images):
        assert np.array_equal(unpack(found, packed, index), image)


@settings(max_examples=200)
@given(views(40))
def test_sending_the_runs_one_by_one_gives_the_same_copy(view):
    buffer, found = view.buffer(), footprint(view.shape, view.strides)
    starts = view.first + np.array(found.run_offsets())
    assert starts.min() >= view.skip
    packed = buffer[starts[:, None] + np.arange(found.runs[-1])]
    assert np.array_equal(unpack(found, packed), planes_of(view, buffer))


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, np.rot90, np.flip, lambda i: i[..., :3]])
def test_common_views_are_one_run(turn):
    planes = turn(noise(50, 60, 4)).transpose(2, 0, 1)
    assert len(footprint(planes.shape, planes.strides).runs) == 1


@given(st.lists(views(), min_size=1, max_size=4), st.integers(1, 16))
def test_batches_keep_their_limits_and_cover_each_tile_once(mixed, tile):
    images = [planes_of(view, view.buffer()) for view in mixed] * 2
    with patch.multiple(batches, STAGED_BYTES=4096, MOST_TILES=500, MOST_PIECES=3):
        results, made = plan(images, tile)
    for batch in made:
        assert batch.nbytes <= 4096 and len(batch.planes) <= 3
        assert sum(medians.size for medians in batch.medians) <= 500
        for planes, medians in zip(batch.planes, batch.medians, strict=True):
            assert medians.shape == grid_shape(*planes.shape[1:], tile)
            medians += 1
    assert all((result == 1).all() for result in results)


@settings(max_examples=200)
@given(views(), st.integers(1, 40), st.sampled_from([500, 1 << 20]))
def test_staging_keeps_each_pieces_gray_levels_and_stays_in_its_bytes(view, tile, share):
    images = [planes_of(view, view.buffer()), planes_of(view, ~view.buffer())]
    work = [(each, np.zeros(grid_shape(*view.shape[1:], tile), np.uint8), False) for each in images]

    def gray(planes):
        return reference.to_gray(planes) if len(planes) == 3 else planes[0]

    for batch in batches.batches(work, tile, share, make_gray=True):
        packed = np.full(batch.nbytes + 64, 77, np.uint8)
        staging.pack(batch, packed, cpu.compiled().to_gray)
        assert (packed[batch.nbytes :] == 77).all()
        for index, planes in enumerate(batch.planes):
            assert np.array_equal(gray(unpack(batch.footprint, packed, index)), gray(planes))


@pytest.mark.parametrize(
    "turn", [np.copy, np.fliplr, np.rot90, lambda i: i[..., ::-1], np.asfortranarray]
)
@pytest.mark.parametrize("channels", [3, 4])
def test_pageable_colour_is_sent_as_a_third_of_its_bytes(turn, channels):
    planes = turn(noise(64, 96, channels)[..., :3]).transpose(2, 0, 1)
    medians = np.zeros(grid_shape(*planes.shape[1:], 32), np.uint8)
    work = [(planes, medians, pinned) for pinned in (False, True)]
    pageable, pinned = batches.batches(work, 32, make_gray=True)
    assert pageable.nbytes == 64 * 96 and pinned.nbytes >= 3 * 64 * 96


def test_the_largest_tile_fits_a_batch_with_every_gap_kept():
    planes = np.zeros((300, 300, 12), np.uint8)[..., ::4].transpose(2, 0, 1)
    _, made = plan([planes, np.zeros((3, 300, 20_000), np.uint8)], 256)
    assert max(batch.nbytes for batch in made) <= batches.STAGED_BYTES


def test_small_images_of_one_size_share_a_launch_even_when_mixed_with_others():
    images = [np.zeros((3, 32, width), np.uint8) for _ in range(100) for width in (32, 48)]
    _, made = plan(images, 32)
    assert [len(batch.planes) for batch in made] == [100, 100]
