"""The course's finished pipeline in plain CuPy: RGB planes, to gray, to the median of each tile.

Run it as: python pipeline.py [IMAGES [WIDTH [HEIGHT]]]
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cupy as cp
import cupyx
import numpy as np
from cupyx.profiler import time_range  # an NVTX range

TILE, WORKERS, RUNS = 32, 3, 21

to_gray = cp.ElementwiseKernel(
    "uint8 red, uint8 green, uint8 blue",
    "uint8 gray",
    "gray = (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16",
    "to_gray",
)
MEDIAN = """
#include <cub/block/block_radix_sort.cuh>

extern "C" __global__ void __launch_bounds__(TILE * TILE)
tile_median(const unsigned char* gray, unsigned char* medians, int width, int height) {
    using Sort = cub::BlockRadixSort<unsigned char, TILE, 1, cub::NullType, 4, true,
        cub::BLOCK_SCAN_WARP_SCANS, cudaSharedMemBankSizeFourByte, TILE>;
    __shared__ typename Sort::TempStorage scratch;
    int left = blockIdx.x * TILE, x = left + threadIdx.x;
    int top = blockIdx.y * TILE, y = top + threadIdx.y;

    unsigned char pixel[1] = {255};  // outside the image: sorts last
    if (x < width && y < height) pixel[0] = gray[(size_t)y * width + x];
    Sort(scratch).Sort(pixel);

    int count = min(TILE, width - left) * min(TILE, height - top);
    if (threadIdx.y * TILE + threadIdx.x == count / 2)
        medians[(size_t)blockIdx.y * gridDim.x + blockIdx.x] = pixel[0];
}
"""
tile_median = cp.RawKernel(MEDIAN, "tile_median", options=("-std=c++17", f"-DTILE={TILE}"))


def prepare(images: list[np.ndarray]) -> Callable[[], list[np.ndarray]]:
    """Do all that is paid for once, and return a function that gives the images' medians."""
    pinned = [cupyx.empty_like_pinned(image) for image in images]
    for copy, image in zip(pinned, images, strict=True):
        copy[...] = image
    shapes = [(-(-image.shape[1] // TILE), -(-image.shape[2] // TILE)) for image in images]
    results = [cupyx.empty_pinned(shape, np.uint8) for shape in shapes]
    streams = [cp.cuda.Stream(non_blocking=True) for _ in range(WORKERS)]
    threads = ThreadPoolExecutor(WORKERS)

    def process(index: int) -> None:
        """Queue all the work for one image. Its arrays come from CuPy's default pool."""
        (_, height, width), (rows, columns) = pinned[index].shape, shapes[index]
        planes, medians = cp.empty((3, height, width), np.uint8), cp.empty(shapes[index], np.uint8)
        planes.set(pinned[index])
        arguments = to_gray(*planes), medians, np.int32(width), np.int32(height)
        tile_median((columns, rows), (TILE, TILE), arguments)
        medians.get(out=results[index], blocking=False)

    def work(worker: int) -> None:
        with streams[worker]:
            for index in range(worker, len(images), WORKERS):
                with time_range("image"):
                    process(index)
        streams[worker].synchronize()

    def run() -> list[np.ndarray]:
        list(threads.map(work, range(WORKERS)))
        return results

    return run


def reference(image: np.ndarray) -> np.ndarray:
    """The right answer, on the CPU."""
    red, green, blue = image.astype(np.uint32)
    gray = ((19595 * red + 38470 * green + 7471 * blue + 32768) >> 16).astype(np.uint8)

    def median(top: int, left: int) -> np.uint8:
        pixels = gray[top : top + TILE, left : left + TILE]
        return np.sort(pixels, axis=None, kind="stable")[pixels.size // 2]

    tops, lefts = (range(0, size, TILE) for size in gray.shape)
    return np.array([[median(top, left) for left in lefts] for top in tops])


def main(count: int = 6, width: int = 2304, height: int | None = None) -> None:
    random, shape = np.random.default_rng(0), (3, height or width, width)
    images = [random.integers(0, 256, shape, np.uint8) for _ in range(count)]
    expected, run, times = [reference(image) for image in images], prepare(images), []
    for _ in range(1 + RUNS):
        began = time.perf_counter()  # the host's clock will do, since `run` waits for the GPU
        results = run()
        times.append((time.perf_counter() - began) * 1000)
        for result, right in zip(results, expected, strict=True):
            np.testing.assert_array_equal(result, right)
            result.fill(0)  # so that the next run has to write it again
    low, middle, high = np.percentile(times[1:], [25, 50, 75])  # the first run is a warm-up
    gpu = cp.cuda.runtime.getDeviceProperties(0)["name"].decode()
    print(f"{count} images of {width}x{shape[1]} on {gpu}: {middle:.2f} ms", end=" ")
    print(f"({low:.2f} to {high:.2f}, {RUNS} runs), all exact")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", type=int, nargs="*", help="IMAGES, WIDTH and HEIGHT")
    sizes = parser.parse_args().sizes
    if len(sizes) > 3 or min(sizes, default=1) < 1:
        parser.error("Give IMAGES, WIDTH and HEIGHT as whole numbers of 1 or more.")
    main(*sizes)
