"""Several launches and outputs, launches that the student chooses, and budgets with points."""

import gzip
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

from tilelab import exercises, files
from tilelab.classroom.editions import homework
from tilelab.exercises import Status, catalog
from tilelab.exercises.cases import Case
from tilelab.exercises.kernel import KernelJudge
from tilelab.exercises.own import Function, Kernel, published, sheet
from tilelab.exercises.own.task import ExerciseError
from tilelab.launch.launch import Launch

EXAMPLE = files.ROOT / "examples" / "patterns.py"
TASKS = TRANSPOSE, SCAN, HISTOGRAM, POLYNOMIAL = runpy.run_path(str(EXAMPLE))["EXERCISES"]
SOURCE, IN_TILES = TRANSPOSE.solution
slow = pytest.mark.slow
cloudpickle.register_pickle_by_value(sys.modules[__name__])  # as a notebook's functions travel


@pytest.fixture(autouse=True)
def students_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalog, "_loaded", {})
    monkeypatch.setattr("tilelab.exercises.solved._unsaved", {})
    Path("patterns.exercises.json").write_bytes(published.as_bytes(sheet.read(EXAMPLE)[0]))


def altered(source, *changes):
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    return source


def credit(number, verdict):
    return exercises.find(number).credit(verdict)


@pytest.mark.parametrize("task", TASKS, ids=lambda task: task.number)
def test_the_starter_waits_and_the_solution_passes(task):
    names = {"TODO": exercises.TODO}
    exec(task.cell, names)
    assert exercises.check(task.number, names[task.variable]).status is Status.UNSOLVED
    verdict = exercises.check(task.number, task.answer())
    assert verdict.passed and "within the budget" in verdict.message, verdict


def test_the_question_states_every_rule():
    (file,) = sheet.read(EXAMPLE)
    transpose, scan, _, polynomial = (homework._question(file, task) for task in file.tasks)
    assert "You choose the launches" in transpose and "You choose" not in scan
    assert "bank conflicts in shared memory: none" in transpose
    assert "5 points, of which 2 for meeting the budget" in transpose
    assert "kernel launches: at most 1" in polynomial and "The GPU must do" in polynomial


def test_a_transpose_that_lacks_only_its_padding_gets_the_points_for_its_results():
    unpadded = altered(SOURCE, ("[32][33]", "[32][32]")), IN_TILES
    verdict = exercises.check("PAT.1", unpadded)
    assert credit("PAT.1", verdict) == 0.6
    assert "100% of the bank conflicts" in verdict.log and verdict.log.endswith("= tile[x][y];")
    exercises.load(EXAMPLE)
    verdict = exercises.mark("PAT.1", unpadded, seed=1)
    assert verdict.status is Status.WRONG and credit("PAT.1", verdict) == 0.6

    def at_most_three_wide(launch, matrix, out, rows, columns):
        launch("transpose", (3, 5), (32, 32), (matrix, out, rows, columns))

    verdict = exercises.mark("PAT.1", (unpadded[0], at_most_three_wide), seed=1)
    assert "hidden" in verdict.message and credit("PAT.1", verdict) == 0


@pytest.mark.parametrize(
    ("plan", "says"),
    [
        (lambda launch, *args: launch("transpose", 1, (32, 8), args), "values wrong"),
        (lambda launch, *args: None, "launches no kernel"),
        (lambda launch, a, out, *n: launch("transpose", 1, 1, (a[0], out, *n)), "is on the GPU"),
        *(
            pytest.param(*row, marks=slow)
            for row in [
                (lambda launch, *args: launch("transpose", 1, (64, 64), args), "4,096 threads"),
                (lambda launch, *args: launch("other", 1, 1, args), "launches `other`"),
                (lambda launch, *args: launch("transpose", 1, 1, args[:3]), "can't be launched"),
                (lambda launch, a, *rest: np.transpose(a), "is on the GPU"),
                (lambda launch, *args: launch("k", 1, 1, (np.zeros(4)[1:],)), "a whole array"),
                (lambda launch, *args: [launch("k", 1, 1, ()) for _ in range(999)], "at most 100"),
            ]
        ),
        (None, "Give a pair"),
    ],
)
def test_a_mistake_in_the_launches_is_named(plan, says):
    verdict = exercises.check("PAT.1", (SOURCE, plan) if plan else SOURCE)
    assert verdict.status is Status.WRONG and says in verdict.message, verdict


def test_a_fault_names_its_launch():
    verdict = exercises.check(
        "PAT.2", altered(SCAN.solution, ("if (i < n) totals[i] +", "totals[i] +"))
    )
    assert "case 2 (an array of 1, and the numbers 1), in launch 2 (`add_earlier" in verdict.message


@slow
def test_a_variable_that_the_check_cannot_keep_is_not_held_against_the_answer():
    kept = (
        ("block_sums[", "sums["),
        (
            '\nextern "C" __global__ void scan',
            '__device__ int sums[9];\nextern "C" __global__ void scan',
        ),
    )
    verdict = exercises.check("PAT.2", altered(SCAN.solution, *kept))
    assert verdict.status is Status.UNCHECKED and "`__device__` variable" in verdict.message


@slow
def test_nbgrader_is_given_the_points_for_right_results(monkeypatch):
    exercises.load(EXAMPLE)
    monkeypatch.setenv("NBGRADER_EXECUTION", "autograde")
    assert exercises.check("PAT.1", (altered(SOURCE, ("[32][33]", "[32][32]")), IN_TILES)) == 3


def test_every_output_is_compared():
    verdict = exercises.check("PAT.3", altered(HISTOGRAM.solution, ("threadIdx.x * bins", "bins")))
    assert verdict.status is Status.WRONG and "in argument 3" in verdict.message, verdict


def test_global_atomics_are_counted_apart():
    direct = ("(&bins[levels[i]], 1)", "(&counts[levels[i]], 1), atomicAdd(total, levels[i])")
    verdict = exercises.check("PAT.3", altered(HISTOGRAM.solution, direct))
    missed = [count.name for count in verdict.counts if not count.within_budget]
    assert missed == ["atomic updates of global memory"] and credit("PAT.3", verdict) == 0.5


@slow
def test_a_lesson_can_use_the_same_judge():
    matrix = np.arange(6, dtype=np.float32).reshape(2, 3)
    args = matrix, np.zeros((3, 2), np.float32), np.int32(2), np.int32(3)
    judge = KernelJudge("transpose", lambda tile: [Case("six", args, matrix.T)], tiles=(32,))
    assert judge(TRANSPOSE.solution).passed


def on_the_cpu(x, coefficients):
    return np.polyval(coefficients, x)


def uploaded_afterwards(x, coefficients):
    import cupy as cp

    return cp.asarray(np.polyval(coefficients, x))


@pytest.mark.parametrize("answer", [on_the_cpu, pytest.param(uploaded_afterwards, marks=slow)])
def test_an_answer_that_leaves_the_gpu_idle_gets_nothing(answer):
    verdict = exercises.check("PAT.4", answer)
    assert "launched no kernel" in verdict.message and credit("PAT.4", verdict) == 0


def with_array_code(x, coefficients):
    import cupy as cp

    x, y = cp.asarray(x), 0
    for coefficient in coefficients:
        y = y * x + coefficient
    return y.get()


def test_ordinary_cupy_is_marked_and_counted():
    verdict = exercises.check("PAT.4", with_array_code)
    counts = {count.name: count.value for count in verdict.counts}
    assert counts["launches of CuPy's ready-made kernels"] == counts["kernel launches"] == "10"
    assert counts["bytes copied to or from pageable memory"] == "8,000"
    assert credit("PAT.4", verdict) == pytest.approx(2 / 3), verdict


@slow
def test_a_limit_on_accesses_needs_a_kernel_of_the_students_own():
    cases = [(np.arange(64, dtype=np.float32), np.ones(2, np.float32))]
    facts = {"reference": on_the_cpu, "cases": cases, "uses_cupy": True}
    judge = task_with(**facts, at_most={"global_reads": 4 * 64}).judge([0], shown=True)
    assert judge(POLYNOMIAL.solution).passed
    missed = [count.name for count in judge(with_array_code).counts if not count.within_budget]
    assert missed == ["launches of kernels that you wrote"]
    judge = task_with(**facts, at_most={"global_reads": 4 * 64 - 1}).judge([0], shown=True)
    assert judge(POLYNOMIAL.solution).over_budget


def task_with(kind=Function, **arguments):
    facts = {"starter": "def f(x): return TODO", "reference": abs, "cases": [(-1,)]}
    return kind("A.1", "Mine", **facts | arguments)


def with_scipy(x):
    import cupy as cp
    from cupyx.scipy.ndimage import convolve1d

    return convolve1d(cp.asarray(x), cp.ones(1))


@pytest.mark.gpu
def test_what_only_a_gpu_runs_is_correct_unless_it_has_a_budget():
    facts = {"cases": [(np.arange(5.0),)], "uses_cupy": True}
    verdict = task_with(**facts).judge([0], shown=True)(with_scipy)
    assert verdict.passed and "simulated" not in verdict.ran_on, verdict
    verdict = task_with(**facts, at_most={"kernels": 9}).judge([0], shown=True)(with_scipy)
    assert verdict.status is Status.UNCHECKED and "could not finish it" in verdict.message, verdict


@pytest.mark.gpu
def test_the_sanitizer_stands_in_for_the_emulator_where_there_is_no_budget():
    judge = replace(SCAN, at_most={}, budget_points=None).judge([0], shown=True)
    beyond = altered(SCAN.solution, ("    int me =", '    asm("");\n    int me ='))
    verdict = judge(beyond)
    assert verdict.passed and "Compute Sanitizer" in verdict.notes[0], verdict


def test_a_solution_may_be_source_as_a_starter_may():
    task = task_with(solution="def helper(x): return np.abs(x)\ndef f(x): return helper(x)")
    assert task.judge([0], shown=True)(task.answer()).passed


PAIR = {"kind": Kernel, "kernel": "transpose", "output": 1, "starter": TRANSPOSE.starter}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"at_most": {"kernels": 1}}, "needs uses_cupy=True"),
        ({"budget_points": 1}, "needs a budget"),
        ({"uses_cupy": True, "at_most": {"kernels": 1}, "budget_points": 2}, "from 0 to 1"),
        ({"starter": 3}, "a function made with `def`"),
        (PAIR | {"solution": SOURCE}, "both be a pair"),
        (PAIR | {"launches": IN_TILES}, "Leave it out"),
        (PAIR | {"at_most": {"host_waits": 1}}, "'host_waits' is not counted"),
        (PAIR, "a tuple of NumPy arrays"),
    ],
)
def test_a_mistake_in_the_exercise_is_named(mistake, words):
    with pytest.raises(ExerciseError, match=words):
        task_with(**mistake).judge([0], shown=True)


COPY = """__global__ void copy(const unsigned char* in, unsigned char* out, int width, int height) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x < width && y < height) out[y * width + x] = in[y * width + x];
}"""
SCALE = (
    "__global__ void scale(float k, float* a, float* b) { b[threadIdx.x] = k * a[threadIdx.x]; }"
)


def upload(x):
    import cupy as cp

    return cp.asarray(x)


@pytest.mark.parametrize(
    ("number", "right", "wrong"),
    [
        pytest.param("T.1", COPY, COPY.replace("= in[", "= 1 + in["), marks=slow),
        ("T.2", SCALE, SCALE.replace("k *", "")),
        ("T.3", lambda x: {"a": 2 * x + 0.4}, lambda x: {"a": 2 * x + 0.6}),
        pytest.param("T.4", upload, lambda x: x, marks=slow),
    ],
    ids=["T.1", "T.2", "T.3", "T.4"],
)
def test_a_file_that_0_2_0_handed_out_still_judges(number, right, wrong):
    stored = files.ROOT / "tests" / "release" / "0.2.0" / "exercises.json.gz"
    Path("old.exercises.json").write_bytes(gzip.decompress(stored.read_bytes()))
    verdict = exercises.check(number, right)
    assert verdict.passed and bool(verdict.counts) == (number in ("T.1", "T.2")), verdict
    assert exercises.check(number, wrong).status is Status.WRONG
    assert exercises.find(number).points == (2 if number == "T.1" else 1)


def test_a_launch_that_opts_in_to_more_shared_memory_can_be_handed_out():
    source = """extern "C" __global__ void last(int* out) {
        extern __shared__ int room[];
        room[14999] = 7;
        out[0] = room[14999];
    }"""
    task = Kernel(
        "BIG.1",
        "A large array",
        task="Set `out[0]` to 7.",
        kernel="last",
        starter=source.replace("= 7", "= TODO"),
        solution=source,
        reference=lambda out: np.array([7], np.int32),
        output=0,
        cases=lambda random: [Launch((1,), (1,), (np.zeros(1, np.int32),), 60_000, 65_536)],
    )
    Path("big.exercises.json").write_bytes(published.as_bytes(sheet.Sheet(Path("big.py"), [task])))
    assert exercises.check("BIG.1", source).passed
