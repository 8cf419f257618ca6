"""The CPU emulator: the kernel's own CUDA C++, built by the host's compiler and run with checks."""

import re
from dataclasses import replace
from importlib import util
from pathlib import Path

from tilelab.debug import logs, tools
from tilelab.debug.child import describe_exit, run_command, run_python
from tilelab.debug.emulator import exchange, reports
from tilelab.debug.emulator.build import BrokenCompilerError, build
from tilelab.debug.emulator.shared import without_comments
from tilelab.debug.launch import Job
from tilelab.debug.outcome import Outcome
from tilelab.debug.scratch import scratch_folder
from tilelab.kernels import CompileError, cccl_include, compile_cubin

LABEL = "CPU emulation"
OLDEST_ARCHITECTURE = 75
GPU_ONLY = {
    r"<cub/|\bcub::": "CUB",
    r"<thrust/": "Thrust",
    r"<cuda/hierarchy>|\bgpu_thread\b": "<cuda/hierarchy>",
    r"\bshared_memory_mdspan\b": "shared_memory_mdspan",
    r"<cooperative_groups": "cooperative groups",
    r"<cuda_(fp|bf)\d|<mma\.h>": "half precision",
    r"\bcudaTextureObject_t\b": "textures",
    r"\b(asm|__asm__)\b": "inline PTX",
}


def run(job: Job) -> Outcome:
    code = without_comments(job.code)
    if feature := next((name for sign, name in GPU_ONLY.items() if re.search(sign, code)), None):
        return compile_only(job, f"The emulator cannot run {feature}.") or _not_run(
            f"This needs a GPU: the emulator cannot run {feature}. With CuPy and NVRTC installed "
            "(Linux or WSL), it would at least be compiled."
        )
    if not (compiler := tools.find_compiler()):
        return _not_run(f"The emulator needs a C++ compiler. {tools.HOW_TO_GET_COMPILER}")
    headers = None
    if re.search(r"#\s*include\s*<cuda/", code) and not (headers := tools.find_libcudacxx()):
        return _not_run(f"The libcu++ headers are not installed. {tools.HOW_TO_GET_HEADERS}")
    with scratch_folder(for_programs=True) as folder:
        try:
            program = build(job, compiler, headers, folder)
        except BrokenCompilerError as error:
            message = f"{compiler.name} cannot build the emulator. {tools.HOW_TO_GET_COMPILER}"
            return replace(_not_run(message), log=logs.tidy(str(error)))
        except CompileError as error:
            # NVRTC knows whether the kernel is wrong, or only beyond the emulator.
            failure = replace(logs.compile_error(str(error), job.file), label=LABEL)
            why = f"The emulator could not build it ({failure.message})."
            return compile_only(job, why) or failure
        return replace(_execute(job, program, compiler), label=LABEL)


def _not_run(message: str) -> Outcome:
    return Outcome("unavailable", message, label="not run")


def _execute(job: Job, program: Path, compiler: Path) -> Outcome:
    folder = program.parent
    exchange.write_launches(folder / "launches", job.launches)
    finished = run_command([program], job.timeout, cwd=folder)
    log = logs.tidy(finished.output)
    arrays = exchange.read_arrays(folder / "arrays", job.launches)
    found = reports.worst(folder / "reports", job, program, compiler)
    if found and found.fault:
        return replace(found, log=log, arrays=arrays)
    if finished.returncode is None:
        return logs.timed_out(job.timeout, log, "emulation")
    if finished.returncode:
        message = f"The emulation failed: {describe_exit(finished.returncode)}."
        return Outcome("crashed", message, log=log, arrays=arrays)
    message = found.message if found else "The kernel ran to its end, and no fault was found."
    return Outcome("ok", message, log=log, arrays=arrays)


def compile_only(job: Job, why: str = "") -> Outcome | None:
    """NVRTC's verdict, or None where it is not installed."""
    if not util.find_spec("cupy"):
        return None
    if job.newest_cccl and not cccl_include():
        return _not_run("This needs newer headers than CuPy's. Run `pip install nvidia-cuda-cccl`.")
    result = run_python(_nvrtc_log, replace(job, launches=()), timeout=180)
    if result.status == "raised" and "libnvrtc" in result.error:
        return None
    if result.status != "ok":
        return _not_run(f"NVRTC, CUDA's compiler, could not be run. {result.error}")
    if result.value is None:
        outcome = Outcome("needs gpu", f"It compiles; needs a GPU to run. {why}")
    else:
        outcome = logs.compile_error(result.value, job.file)
    return replace(outcome, label="NVRTC, compiled only")


def _nvrtc_log(job: Job) -> str | None:
    # Naming the kernel proves that it exists, and instantiates it if it is a template.
    code = f'{job.source}\n#line 1 "launch"\n__device__ auto tilelab_kernel = {job.name};\n'
    # CuPy lets a helper go without __device__, and the verdict should be the one that a GPU gives.
    options = (*job.options, "--device-as-default-execution-space")
    try:
        compile_cubin(code, OLDEST_ARCHITECTURE, options, job.newest_cccl)
    except CompileError as error:
        return str(error)
    return None
