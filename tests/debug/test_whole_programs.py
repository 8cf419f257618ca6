"""Whole programs: the emulator against a GPU's stored outputs, the command, and the cell magic."""

import json
import re
import subprocess
import sys

import pytest
from IPython.core.interactiveshell import InteractiveShell

from debug.record_programs import FOLDER, STORED, digest
from debug.snippets import line_of
from tilelab.course import cuda
from tilelab.debug import run_program
from tilelab.emulator.host import text
from tilelab.emulator.host.text import result_is_dropped
from tilelab.launch.launch import LaunchError
from tilelab.system import gpu, tools
from tilelab.system.errors import TilelabError

pytestmark = pytest.mark.usefixtures("emulator")
needs_nvcc = pytest.mark.skipif(not tools.find_program("nvcc"), reason="needs nvcc")

ON_A_GPU = json.loads(STORED.read_text())["programs"]
QUICK = {"vector_sum", "event_order", "wrong_no_memset", "wrong_two_streams"}
PROGRAMS = [
    pytest.param(path, id=path.stem, marks=() if path.stem in QUICK else pytest.mark.slow)
    for path in sorted(FOLDER.glob("*.cu"))
]
RACES_WITH_THE_HOST = {"wrong_async_no_wait", "wrong_managed_no_wait"}
HELLO = (FOLDER / "hello.cu").read_text()


@pytest.fixture
def no_nvcc(monkeypatch):
    monkeypatch.setattr(tools, "find_program", lambda name: None)


def emulate(body, before="", **options):
    code = f"#include <stdio.h>\n{before}\nint main() {{\n{body}\n}}\n"
    return run_program(code, backend="emulator", **options)


@pytest.mark.parametrize("path", PROGRAMS)
def test_the_emulator_agrees_with_a_gpu(path, no_nvcc):
    code, stored = path.read_text(), ON_A_GPU[path.stem]
    assert stored["source"] == digest(path), "run record_programs.py on a GPU"
    result = run_program(code, file=path.name, backend="emulator")
    if fault := re.match(r"// fault: (.*)", code):
        first = result.faults[0]
        assert (first.fault, first.line) == (fault[1], line_of(code, "// here")), result
        assert result.returncode != 0
    else:
        assert (result.status, result.returncode) == ("ok", stored["status"]), result
    output = re.sub(r".*Assertion `.*\n", "", stored["output"])  # the emulator's is in its report
    if result.exit_status is None:  # it stopped at a fault
        assert output.startswith(result.output)
    elif path.stem not in RACES_WITH_THE_HOST:
        assert (result.output, result.exit_status) == (output, stored["status"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["template_reduce", "wrong_no_memset", "constant_stencil"])
def test_clang_builds_them_too(name, no_nvcc, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    test_the_emulator_agrees_with_a_gpu(FOLDER / f"{name}.cu", None)


SPIN = "__global__ void k(int* p, int n) {\nfor (int i = 0; i < n; i += *p) p[1] = 0;\n}"
ZEROS = "int* p;\ncudaMalloc(&p, 8);\ncudaMemset(p, 0, 8);\n"
FAULTY = {
    "freeing device memory as the host's": ("bad free", ZEROS + "free(p);  // here"),
    "a copy past a host array": (
        "wrong copy",
        ZEROS + "cudaMemcpy(new char[4], p, 8, cudaMemcpyDeviceToHost);  // here",
    ),
    "refilling a pinned buffer": (
        "missing wait",
        ZEROS + "int* h;\ncudaMallocHost(&h, 8);\n"
        "cudaMemcpyAsync(p, h, 8, cudaMemcpyHostToDevice);\nh[1] = 2;  // here",
    ),
    "a time before its event": (
        "missing wait",
        "cudaEvent_t e;\nfloat ms;\ncudaEventCreate(&e);\ncudaEventRecord(e);\n"
        "cudaEventElapsedTime(&ms, e, e);  // here",
    ),
    "no memory, unchecked": ("unchecked error", "int* p;\ncudaMalloc(&p, 1ul << 40);  // here"),
    "an error that is only stored": (
        "unchecked error",
        "int* p;\ncudaError_t error = cudaMalloc(&p, 1ul << 40);  // here",
    ),
    "elements for bytes in malloc": (
        "host overflow",
        "int* h = (int*)malloc(10);\nfor (int i = 0; i < 10; i++) h[i] = i;  // here",
    ),
    "a host's null pointer": ("host crash", "int* p = 0;\n*p = 1;  // here"),
    "gigabytes": ("too large", "int* p;\ncudaMalloc(&p, 3ul << 30);  // here"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_of_the_host_is_named_with_its_line(name, no_nvcc):
    fault, body = FAULTY[name]
    result = emulate(body)
    assert result.faults[0][::2] == (fault, line_of(result.code, "// here")), result


@pytest.mark.slow
def test_too_much_work_is_told_from_an_endless_loop(no_nvcc):
    endless = emulate(ZEROS + "k<<<1, 1>>>(p, 1);", SPIN, timeout=0.5)
    assert (endless.status, endless.faults[0].line) == ("timed out", 3)
    assert "never ends" in endless.faults[0].message
    large = emulate(ZEROS + "k<<<1 << 24, 64>>>(p, 0);  // here", SPIN, timeout=0.5)
    assert large.faults[0].line == line_of(large.code, "// here")
    assert re.search(r"`k`.* 16777216 blocks.* \d+ times less", large.faults[0].message)


def test_a_leak_is_only_a_note(no_nvcc):
    result = emulate(ZEROS + 'printf("%d", N);', options=["-O3", "-D", "N=7"])
    assert (result.returncode, result.output, result.usage.leaked_bytes) == (0, "7", 8)
    assert "8 bytes, allocated at line 5, were never freed" in result.report
    assert "has not seen it" in result.report


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("#include <thrust/sort.h>", "Thrust"),
        ('#include "cublas_v2.h"', "cuBLAS"),
        ("#include <cuda/stream>", "CCCL's host classes"),
    ],
)
def test_what_needs_a_gpu_is_named(line, name, no_nvcc):
    result = emulate("", line)
    assert result.status == "needs gpu" and name in result.report


@pytest.mark.slow
@needs_nvcc
def test_what_nvcc_refuses_does_not_pass():
    result = emulate("k<<<1, 1>>>();", "void on_host() {}\n__global__ void k() { on_host(); }")
    assert (result.status, result.label, result.faults[0].line) == ("compile error", "nvcc", 3)


@pytest.mark.slow
def test_a_gpu_without_nvcc_gets_the_emulator_and_advice(no_nvcc, monkeypatch):
    monkeypatch.setattr(gpu, "why_no_gpu", lambda: None)
    monkeypatch.setattr(gpu, "has_gpu", lambda: True)
    result = run_program(HELLO)
    assert result.ok and result.label == "CPU emulation" and "conda install" in result.notes[0]


def test_what_is_no_program_is_refused():
    assert "no main()" in run_program("__global__ void k() {}", backend="emulator").report
    with pytest.raises(LaunchError, match="Leave out -o"):
        run_program(HELLO, options=["-o", "hello"])


@pytest.mark.parametrize(
    ("launch", "kernel"),
    [
        ("if (a < b) k<<<1, n >> 1>>>(x);", "k"),
        ("else a::k<pair<int, int>, 2> <<<1, 1>>> (x);", "a::k<pair<int, int>, 2> "),
        ("x = 1; (*chosen)<<<1, 1>>>(x);", "(*chosen)"),
        ("table[i]<<<dim3(1, 2), 1>>>(x);", "table[i]"),
    ],
)
def test_a_launch_is_rewritten_whole(launch, kernel):
    assert f"{{ {kernel}(tilelab_args...); }}).configure(" in text.rewrite(launch, True)


def test_each_variable_has_its_memory_space():
    code = """__device__ int f(int a) { return a; }
    __device__ int (*chosen)(int) = f;
    __device__ __constant__ float near[2] = {1, 2}, *far;
    int on_host;"""
    assert text.memory_spaces(code) == {"chosen": "d", "near": "c", "far": "c"}


@pytest.mark.slow
def test_a_kernel_cannot_write_through_a_reference(no_nvcc):
    result = emulate("int n = 0;\nk<<<1, 1>>>(n);", "__global__ void k(int& n) { n = 1; }")
    assert result.faults[0][::2] == ("host pointer", 2)


@pytest.mark.slow
def test_the_command_has_the_programs_headers_input_output_and_status(tmp_path):
    folder = tmp_path / "my work, é"
    folder.mkdir()
    (folder / "say.cuh").write_text(
        '#pragma once\n__global__ void say(int n) { printf("%d", n); }\n'
        "inline void run(int n) { say<<<1, 1>>>(n); cudaDeviceSynchronize(); }"
    )
    code = (
        '#include <stdio.h>\n#include "say.cuh"\n#include "say.cuh"\n'
        'int main(int, char** words) { int n; scanf("%d", &n); run(n); return words[1][1]; }'
    )
    (path := folder / "first try.cu").write_text(code, encoding="utf-8-sig", newline="\r\n")
    command = [sys.executable, "-m", "tilelab", "cuda", path, "--emulate", "-A"]
    done = subprocess.run(command, input="42", capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("42", ord("A")), done.stderr
    assert done.stderr == "[CPU emulation] first try.cu: exited with status 65\n"


def test_a_cell_numbers_its_lines_as_the_editor_does(no_nvcc, capsys):
    shell = InteractiveShell()
    cuda.install(shell)
    shell.run_cell("%%cuda --emulate -- a\nint main() {\n    return mistake;\n}")
    assert "line 3 | return mistake;" in capsys.readouterr().out
    with pytest.raises(TilelabError, match="invalid choice"):
        cuda.cuda("--tool guess", HELLO)


@pytest.mark.gpu
@needs_nvcc
def test_on_a_gpu_it_is_the_real_thing():
    result = run_program((FOLDER / "vector_sum.cu").read_text(), ["3"])
    assert (result.label, result.output) == (gpu.name(), "3 sums, the last 6, in all 9\n")
    broken = run_program("int main() {\nreturn mistake;\n}")
    assert (broken.status, broken.faults[0].line) == ("compile error", 2)


@pytest.mark.gpu
@needs_nvcc
def test_the_sanitizer_names_the_line(sanitizer):
    code = (FOLDER / "wrong_no_bounds_check.cu").read_text()
    result = run_program(code, sanitizer="memcheck")
    assert result.faults[0][::2] == ("global overflow", line_of(code, "// here")), result
    assert result.returncode == 1
    assert run_program(HELLO, sanitizer="memcheck").notes == ["memcheck found no errors."]


SIDES = """
struct Where {
    __host__ __device__ int arch() const {
        return
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
            __CUDA_ARCH__;
#else
            0;
#endif
    }
};
#if 0
int unused() { return __CUDA_ARCH__; }
#endif
__global__ void show() { printf("%d at %d\\n", Where().arch(), __LINE__); }
"""


def test_only_device_code_has_cuda_arch_and_lines_keep_their_numbers(no_nvcc):
    body = """show<<<1, 1>>>(); cudaDeviceSynchronize();
        #ifndef __CUDA_ARCH__
        printf("%d at %d, no __CUDA_ARCH__", Where().arch(), __LINE__);
        #endif"""
    result = emulate(body, SIDES)
    assert result.output == "750 at 16\n0 at 21, no __CUDA_ARCH__", result
    assert "Outside functions" not in str(result)


@pytest.mark.parametrize(
    ("before", "dropped"),
    [
        *((f'printf("%d", ({kind})', False) for kind in ("int", "unsigned", "long long", "bool")),
        ("return (std::size_t) ", False),
        *((lead, True) for lead in ("", "(void)", "if (ok) ", "while (go) ", "if (f(n)) ")),
    ],
)
def test_a_cast_uses_a_result_unless_it_is_to_void(before, dropped):
    assert result_is_dropped(f"{{ {before}cudaMalloc(&p, n); }}", 1, "cudaMalloc") == dropped
