"""The course's CUDA C++ sources, and compiling them."""

from tilelab.kernels.build import (
    ARCHITECTURES,
    CompileError,
    cccl_include,
    compile_cubin,
    load,
    source,
    with_header,
)

__all__ = [
    "ARCHITECTURES",
    "CompileError",
    "cccl_include",
    "compile_cubin",
    "load",
    "source",
    "with_header",
]
