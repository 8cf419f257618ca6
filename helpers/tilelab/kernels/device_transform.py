"""Gray by the real cub::DeviceTransform, through the optional `cuda.compute`."""

import warnings
from collections.abc import Callable
from typing import Any

from tilelab.kernels.build import source

HOW_TO_INSTALL = (
    'Not run. It needs pip install "cuda-cccl[minimal-cu12]" (minimal-cu13 beside cupy-cuda13x), '
    "which on Colab may upgrade other packages."
)


def gray_transform() -> Callable[[Any, Any, Any, Any], None] | None:
    """A function like the ElementwiseKernel, or None without a `cuda.compute` that works."""
    import cupy as cp

    try:
        to_gray = _build()
        to_gray(*cp.zeros((4, 16), "uint8"))
    except ImportError:
        return None
    except Exception as error:  # its interface changes from release to release
        warnings.warn(f"cuda.compute is installed, but failed: {error!r}", stacklevel=2)
        return None
    return to_gray


def _build() -> Callable[[Any, Any, Any, Any], None]:
    import cupy as cp
    from cuda import compute
    from cuda.compute.op import RawOp
    from cuda.core import Program, ProgramOptions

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
