"""The GPU backend. An illegal address ruins a process's CUDA context, so a child takes the risk."""

import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from tilelab import gpu
from tilelab.debug import logs
from tilelab.debug.child import ChildResult, run_python, start_clock
from tilelab.debug.launch import Job, Launch
from tilelab.debug.outcome import Outcome
from tilelab.debug.sanitizer import run_sanitized
from tilelab.kernels import CompileError, cccl_include, compile_cubin
from tilelab.kernels.build import OPTIONS

CUDA_FAULTS = {
    "assert": "assertion",
    "illegal memory access": "illegal address",
    "misaligned": "misaligned address",
}


@dataclass
class _Launched:
    """What the child sends back."""

    arrays: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    compiler_log: str | None = None
    cuda_error: str | None = None


def run(job: Job) -> Outcome:
    if reason := gpu.why_no_gpu():
        message = f"This needs a GPU, but {reason}. `tilelab doctor` says what to do."
        return Outcome("unavailable", message, label="not run")
    if job.newest_cccl and not cccl_include():
        message = "This needs newer headers than CuPy's. Run `pip install nvidia-cuda-cccl`."
        return Outcome("unavailable", message, label="not run")
    label = str(gpu.name())
    if job.sanitizer:
        label += f", compute-sanitizer {job.sanitizer}"
        result = run_sanitized(job.sanitizer, _launch_all, job, timeout=job.timeout)
    else:
        result = run_python(_launch_all, job, timeout=job.timeout, wait_for_clock=True)
    outcome = interpret(job, result)
    return replace(outcome, label="not run" if outcome.status == "unavailable" else label)


def interpret(job: Job, result: ChildResult) -> Outcome:
    """Turn what the child returned and printed into an outcome."""
    launched = result.value or _Launched()
    if launched.compiler_log is not None:
        return logs.compile_error(launched.compiler_log, job.file)
    log = logs.tidy(result.output)
    if result.status == "timed out":
        return logs.timed_out(job.timeout, log, job.sanitizer)
    if result.status == "unavailable":
        return Outcome("unavailable", result.error, log=log)
    findings = (
        logs.failed_assertion(result.output, job.file),
        logs.sanitizer_finding(result.output, job.file),
    )
    if found := [finding for finding in findings if finding]:
        line = next((finding.line for finding in found if finding.line), None)
        return replace(found[0], line=line, log=log, arrays=launched.arrays)
    if error := launched.cuda_error or result.error:
        fault = next((fault for words, fault in CUDA_FAULTS.items() if words in error), None)
        return Outcome(
            "crashed", f"{error.rstrip('.')}.", log=log, fault=fault, arrays=launched.arrays
        )
    message = f"{job.sanitizer} found no errors." if job.sanitizer else "The kernel ran to its end."
    return Outcome("ok", message, log=log, arrays=launched.arrays)


def _launch_all(job: Job) -> _Launched:
    import cupy

    launched = _Launched()
    try:
        kernel = _compile(job)
    except CompileError as error:
        return _Launched(compiler_log=str(error))
    start_clock()
    # Inside a pool's large block, the sanitizer could not tell where one array ends.
    with cupy.cuda.using_allocator(None):
        try:
            for launch in job.launches:
                launched.arrays.append(_launch(kernel, launch))
        except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as error:
            launched.cuda_error = str(error)
    return launched


def _compile(job: Job) -> Any:
    import cupy

    try:
        if job.newest_cccl:
            architecture = int(cupy.cuda.Device().compute_capability)
            with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
                Path(cubin.name).write_bytes(
                    compile_cubin(job.source, architecture, job.options, newest_cccl=True)
                )
                return cupy.RawModule(path=cubin.name).get_function(job.name)
        # CuPy caches a build on disk only if it has no C++ names to look up.
        plain = re.search(rf'extern\s+"C"[^;{{]*\b{re.escape(job.name)}\s*\(', job.code)
        module = cupy.RawModule(
            code=job.source,
            options=(*OPTIONS, *job.options),
            name_expressions=None if plain else [job.name],
        )
        return module.get_function(job.name)
    except cupy.cuda.compiler.CompileException as error:
        raise CompileError(error.get_message()) from None
    except cupy.cuda.driver.CUDADriverError as error:
        if "NOT_FOUND" not in str(error):
            raise
        raise CompileError(f'error: there is no extern "C" kernel named {job.name}') from None


_on_device: dict[int, Any] = {}  # outlives a fault, after which freeing would only raise again


def _launch(kernel: Any, launch: Launch) -> tuple[np.ndarray, ...]:
    import cupy

    _on_device.clear()
    for array in launch.arrays:
        _on_device[id(array)] = cupy.empty(array.shape, array.dtype)
        _on_device[id(array)].set(np.array(array, order="C"))
    args = tuple(_on_device.get(id(arg), arg) for arg in launch.args)
    kernel(tuple(launch.grid), tuple(launch.block), args, shared_mem=launch.shared_bytes)
    cupy.cuda.Device().synchronize()
    return tuple(_on_device[id(array)].get() for array in launch.arrays)
