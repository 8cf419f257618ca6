"""A program for compute-sanitizer: every kernel variant, on arrays with no slack around them."""

import cupy as cp
import numpy as np

from fast.cases import STRIP_TILES, TUNED_TILES, View, answer, noise, views_for_wide_loads
from tilelab import kernels, reference, tile_medians
from tilelab.fast import launch

cp.cuda.set_allocator(None)  # a pool would round the sizes up, and hide an overrun
cases = [
    (view, tile)
    for tile in sum(STRIP_TILES.values(), TUNED_TILES)
    for layout in launch.LAYOUTS
    for aligned in (True, False)
    for view in views_for_wide_loads(tile, layout, aligned)
]
cases += [(View((3, 270, 131), (1, 6 * 131, 6)), tile) for tile in (1, 7, 9, 63, 65, 256)]
for view, tile in cases:
    medians = tile_medians(view.of(cp.asarray(view.buffer())), tile, layout="planar")
    reference.check(medians.get(), view.answer(tile))

batch = [noise(45, 70, 3, seed=seed) for seed in range(5)]
for medians, image in zip(tile_medians(batch), batch, strict=True):
    reference.check(medians, answer(image, 32))

planes = noise(3, 64, 96)
for file, pixels, grid, block in [
    ("beyond/histogram.cu", reference.to_gray(planes), (3, 2), (32, 32)),
    ("median_fused.cu", planes, (3, 2), (32, 32)),
    ("beyond/wide.cu", planes, (1, 2), (32, 4)),
]:
    medians = cp.asarray(~reference.pipeline(planes))
    arguments = cp.asarray(pixels), medians, np.int32(96), np.int32(64)
    kernels.load(file, TILE=32)(grid, block, arguments)
    reference.check(medians.get(), reference.pipeline(planes))
print(f"ran {launch.compiled.cache_info().currsize} variants")
