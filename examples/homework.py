"""An instructor's exercises, one of each kind. Copy this file, and keep it from your students.

tilelab exercises homework.py                                 # try them
tilelab notebooks handout --student --exercises homework.py   # hand them out
"""

import numpy as np

from tilelab.exercises.own import Function, Kernel, Launch, TileKernel

INTRODUCTION = """
# Homework: means, not medians

Three exercises, to do after lesson 3. Your answers will also be marked on cases that you can't see.
"""

# HW.1: a kernel with a block for each tile. The course's own gray images are its shown cases.

TILE_MEAN = """
extern "C" __global__ void tile_mean(const unsigned char* gray, float* means,
                                     int width, int height) {
    __shared__ int total;
    int x = blockIdx.x * TILE + threadIdx.x;
    int y = blockIdx.y * TILE + threadIdx.y;
    bool first = threadIdx.x == 0 && threadIdx.y == 0;
    if (first) total = 0;
    __syncthreads();

    BODY
}
"""
MEAN_GAPS = """TODO;  // add this thread's pixel to the total, if it has one
    TODO;  // have one thread write the mean"""
MEAN_ANSWER = """if (x < width && y < height) atomicAdd(&total, gray[y * width + x]);
    __syncthreads();
    int columns = min(TILE, width - (int)blockIdx.x * TILE);
    int rows = min(TILE, height - (int)blockIdx.y * TILE);
    if (first) means[blockIdx.y * gridDim.x + blockIdx.x] = (float)total / (rows * columns);"""


def tile_means(gray, tile):
    tops, lefts = (range(0, side, tile) for side in gray.shape)
    return [[gray[y : y + tile, x : x + tile].mean() for x in lefts] for y in tops]


def strips(random):
    return [random.integers(0, 256, shape, np.uint8) for shape in [(1, 300), (300, 1), (33, 97)]]


# HW.2: any other kernel. A case is a launch.

SUBTRACT = """
extern "C" __global__ void subtract(const float* values, float* centred, float mean, int n) {
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    BODY
}
"""
SUBTRACT_ANSWER = """for (int i = first; i < n; i += gridDim.x * blockDim.x)
        centred[i] = values[i] - mean;"""


def launch(random, n, blocks, threads):
    values = random.normal(100, 20, n).astype(np.float32)
    return Launch(
        (blocks,), (threads,), (values, np.zeros_like(values), values.mean(), np.int32(n))
    )


# HW.3: a Python function. A case is a tuple of arguments.


def overall_mean(means, counts):
    return sum(mean * count for mean, count in zip(means, counts, strict=True)) / sum(counts)


def tile_lists(random):
    yield [10.0, 20.0], [3, 1]
    for n in 1, 4, 9:
        yield random.integers(0, 256, n).tolist(), random.integers(1, 1025, n).tolist()


EXERCISES = [
    TileKernel(
        "HW.1",
        "The mean of each tile",
        task="Write each tile's mean as a `float`. Edge tiles use only their real pixels.",
        hints=["Many threads add to one total, so use `atomicAdd`. When is the total complete?"],
        kernel="tile_mean",
        starter=TILE_MEAN.replace("BODY", MEAN_GAPS),
        solution=TILE_MEAN.replace("BODY", MEAN_ANSWER),
        reference=tile_means,
        hidden=strips,
        tolerance=1e-3,
        at_most={"global_reads": 1024, "most_accesses": 16},
        points=5,
    ),
    Kernel(
        "HW.2",
        "Subtract the mean",
        task="Set `centred[i]` to `values[i] - mean`. A grid may have fewer threads than values.",
        kernel="subtract",
        starter=SUBTRACT.replace("BODY", "TODO;"),
        solution=SUBTRACT.replace("BODY", SUBTRACT_ANSWER),
        reference=lambda values, centred, mean, n: values - mean,
        output=1,
        cases=lambda random: [launch(random, 4096, 4, 64), launch(random, 5, 1, 32)],
        hidden=lambda random: [launch(random, 1001, 3, 96), launch(random, 70_000, 7, 128)],
        at_most={"sectors_per_request": 4, "most_accesses": 32},
        points=3,
    ),
    Function(
        "HW.3",
        "From tiles to the image",
        task="Tile `i` has `counts[i]` pixels, whose mean is `means[i]`. What is the image's mean?",
        hints=["The mean of the means is right only if all the tiles are of one size."],
        starter="""
            def my_overall_mean(means, counts):
                return TODO
        """,
        solution=overall_mean,
        reference=overall_mean,
        cases=tile_lists,
        hidden=[([255.0, 0.5, 7.0], [1, 1024, 32])],
        points=2,
    ),
]
