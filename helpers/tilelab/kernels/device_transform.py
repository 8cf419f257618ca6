"""Gray by the real cub::DeviceTransform, through the optional `cuda.compute`."""

from collections.abc import Callable
from typing import Any

from tilelab.kernels.build import source

HOW_TO_INSTALL = (
    "cuda.compute is not installed. For the real DeviceTransform, run "
    'pip install "cuda-cccl[minimal-cu12]" (or minimal-cu13 beside cupy-cuda13x).'
)


def gray_transform() -> Callable[[Any, Any, Any, Any], None] | None:
    """A function like the ElementwiseKernel, or None where `cuda.compute` is not installed."""
    try:
        from cuda import compute
        from cuda.compute.op import RawOp
        from cuda.core import Program, ProgramOptions
    except ImportError:
        return None
    import cupy as cp

    options = ProgramOptions(
        arch=f"sm_{cp.cuda.Device().compute_capability}",
        relocatable_device_code=True,
        link_time_optimization=True,
    )
    code = Program(source("gray_op.cu"), "c++", options).compile("ltoir").code
    gray_of = RawOp(ltoir=code, name="gray_of")

    def to_gray(red: Any, green: Any, blue: Any, gray: Any) -> None:
        pixels = compute.ZipIterator(red.ravel(), green.ravel(), blue.ravel())
        compute.unary_transform(d_in=pixels, d_out=gray.ravel(), op=gray_of, num_items=gray.size)

    return to_gray
