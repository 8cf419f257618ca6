"""Choosing, compiling and launching the kernel for pixels that are already on the GPU."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tilelab import kernels
from tilelab.fast.buffers import out_of_gpu_memory
from tilelab.fast.pieces import is_transposed
from tilelab.reference import grid_shape

BLOCK = 128  # threads in a block, in every kernel here
# For each tuned tile width, the rows of pixels that one thread holds in its registers.
PATCH_ROWS = {8: 4, 16: 4, 32: 4, 64: 8}
# Asking for only four blocks on an SM lets the compiler spend 128 registers a thread, and so start
# all of a patch's loads before it uses the first. That beats having twice as many threads.
TUNED_BLOCKS_PER_SM = 4
LAYOUTS = ("GRAY", "PLANAR", "INTERLEAVED")


class Job(NamedTuple):
    """A stack of equal images in GPU memory: `struct Job` in job.cuh. Strides are in bytes."""

    pixels: int
    medians: int
    channels: int
    height: int
    width: int
    channel_stride: int
    row_stride: int
    pixel_stride: int
    image_stride: int
    tile: int
    tile_rows: int
    tile_columns: int
    transposed: int = 0


class Variant(NamedTuple):
    """One instance of a kernel template."""

    file: str
    name: str
    tiles_per_block: int
    launch_bounds: str = "BLOCK"


# One field for all the numbers: CuPy has NumPy describe each field anew at every launch.
_JOB_BYTES = np.dtype([("numbers", np.int64, len(Job._fields))])
SMALL = Variant("generic.cu", "median_by_thread", BLOCK)
MEDIUM = Variant("generic.cu", "median_by_histogram<32>", BLOCK // 32)
LARGE = Variant("generic.cu", f"median_by_histogram<{BLOCK}>", 1)


@cache
def tuned(tile: int, layout: str, aligned: bool) -> Variant:
    rows = PATCH_ROWS[tile]
    threads_per_tile = tile * tile // (min(tile, 16) * rows)
    name = f"median_by_bits<{tile}, {rows}, {layout}, {str(aligned).lower()}>"
    return Variant("tuned.cu", name, BLOCK // threads_per_tile, f"BLOCK, {TUNED_BLOCKS_PER_SM}")


def all_variants() -> list[Variant]:
    """Every instance that `choose` can return."""
    return [SMALL, MEDIUM, LARGE] + [
        tuned(tile, layout, aligned)
        for tile in PATCH_ROWS
        for layout in LAYOUTS
        for aligned in (True, False)
    ]


def choose(job: Job) -> Variant:
    """A tuned kernel for a common width and rows without gaps; else a generic one."""
    if job.tile in PATCH_ROWS:
        offsets = job.pixels | job.row_stride | job.image_stride
        vector = min(job.tile, 16)
        if job.pixel_stride == 1 and job.channels == 1:
            return tuned(job.tile, "GRAY", offsets % vector == 0)
        if job.pixel_stride == 1:
            return tuned(job.tile, "PLANAR", (offsets | job.channel_stride) % vector == 0)
        if (job.channels, job.channel_stride, job.pixel_stride) == (3, 1, 3):
            return tuned(job.tile, "INTERLEAVED", offsets % vector == 0)
    return SMALL if job.tile < 8 else MEDIUM if job.tile <= 64 else LARGE


def describe(
    pixels: int,
    medians: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    tile: int,
    image_stride: int = 0,
) -> Job:
    """The job for (C, H, W) pixels at one address, whose medians go row by row to another."""
    channels, height, width = shape
    channel_stride, row_stride, pixel_stride = strides
    # Tiles are square, so a transposed view can be read in memory order and written transposed.
    transposed = is_transposed(shape, strides)
    if transposed:
        height, width, row_stride, pixel_stride = width, height, pixel_stride, row_stride
    return Job(
        *(pixels, medians, channels, height, width),
        *(channel_stride, row_stride, pixel_stride, image_stride),
        *(tile, *grid_shape(height, width, tile), transposed),
    )


def _with_includes(file: str) -> str:
    """The source of `file` with its headers pasted in, so that CuPy's cache sees them change."""
    lines = kernels.source(f"fast/{file}").splitlines()
    for index, line in enumerate(lines):
        if line.startswith('#include "'):
            header = _with_includes(line.split('"')[1])
            lines[index] = f'{header}\n#line {index + 2} "{file}"'
    return kernels.with_header("\n".join(lines), file, {})


def program(variant: Variant) -> str:
    """CUDA C++ whose one kernel, `tile_medians`, is this instance of its template.

    CuPy could instantiate the template itself, but would then bypass its cache on disk.
    """
    return (
        f"#define BLOCK {BLOCK}\n{_with_includes(variant.file)}\n"
        f'extern "C" __global__ void __launch_bounds__({variant.launch_bounds})\n'
        f"tile_medians(const Job job) {{ {variant.name}(job); }}\n"
    )


@cache
def compiled(variant: Variant) -> Any:
    import cupy

    return cupy.RawKernel(program(variant), "tile_medians", options=kernels.build.OPTIONS)


def blocks(job: Job, variant: Variant) -> int:
    """How many blocks one image takes."""
    return -(-job.tile_rows * job.tile_columns // variant.tiles_per_block)


def launch(job: Job, images: int = 1) -> None:
    """Queue one kernel, on the current stream, for all the `images` of `job`."""
    variant = choose(job)
    compiled(variant)(
        (blocks(job, variant), images), (BLOCK,), (np.array(job, np.int64).view(_JOB_BYTES),)
    )


def medians_on_device(planes: Any, tile: int) -> Any:
    """The tile medians of a (1 or 3, H, W) CuPy array, which is read where it lies."""
    import cupy

    _, height, width = planes.shape
    rows, columns = grid_shape(height, width, tile)
    try:
        medians = cupy.empty((rows, columns), np.uint8)
    except MemoryError:
        raise out_of_gpu_memory(rows * columns, f"{rows:,} x {columns:,} medians") from None
    launch(describe(planes.data.ptr, medians.data.ptr, planes.shape, planes.strides, tile))
    return medians
