"""Exercises that were added as release 0.1.0's documents describe keep working."""

import numpy as np
from tilelab.course.exercises.host import HostJudge
from tilelab.course.exercises.kernel import Case, KernelJudge
from tilelab.course.exercises.medians import tile_cases
from tilelab.course.exercises.verdict import Mistake
from tilelab.course.notebook_files import copy_course

from tilelab.debug import Launch
from tilelab.files import NOTEBOOKS

CORNER = """extern "C" __global__ void corner(
    const unsigned char* gray, unsigned char* out, int width, int height) {
    if (threadIdx.x + threadIdx.y == 0)
        out[blockIdx.y * gridDim.x + blockIdx.x] = gray[(blockIdx.y * width + blockIdx.x) * TILE];
}"""


def test_a_judge_of_tiles_with_a_diagnosis():
    def diagnose(results):
        inverted = all(np.array_equal(255 - result, case.expected) for case, result in results)
        return "it is inverted." if inverted and results[0][0].arrays[0].ndim == 2 else ""

    def cases(tile):
        return tile_cases(tile, lambda gray, tile: gray[::tile, ::tile].copy())

    judge = KernelJudge("corner", cases, diagnose, tiles=(8,))
    assert judge(CORNER).passed
    assert judge(CORNER.replace("= gray", "= 255 - gray")).cause == "it is inverted."


def test_a_case_by_position():
    numbers = np.arange(4, dtype=np.int32)
    case = Case("four numbers", Launch((1,), (4,), (numbers,)), 2 * numbers, 0, 32, True, False)
    judge = KernelJudge("twice", lambda tile: [case], tiles=(32,))
    code = 'extern "C" __global__ void twice(int* x) { x[threadIdx.x] *= 2; }'
    assert judge(code).passed and not judge(code.replace("2", "3")).passed


def test_a_judge_of_host_code():
    def probe(answer):
        if answer() != 42:
            raise Mistake("It is not 42.")
        return "It is 42."

    judge = HostJudge(probe=probe, needs_gpu=False)
    assert judge(lambda: 42).passed and "not 42" in judge(lambda: 41).message


def test_copying_the_course(tmp_path):
    assert tmp_path / "03_use_cub.ipynb" in copy_course(NOTEBOOKS, tmp_path).written
