"""Gray by the real cub::DeviceTransform, through the optional `cuda.compute`."""

import warnings
from collections.abc import Callable
from typing import Any

from tilelab.kernels.build import source

# cuda-cccl accepts any cuda-core, but imports names that came in 0.5. Colab has had 0.3.2.
HOW_TO_INSTALL = (
    'Not run. It needs pip install "cuda-cccl[minimal-cu12]>=1.2" "cuda-core>=0.5" (minimal-cu13 '
    "beside cupy-cuda13x) and a restart of the kernel. On Colab that may upgrade other packages."
)


def gray_transform() -> Callable[[Any, Any, Any, Any], None] | None:
    """A function like the ElementwiseKernel, or None without a `cuda.compute` that works.

    If it is installed and fails, a warning gives its error.
    """
    try:
        to_gray = _build()
    except Exception as error:  # its interface changes from release to release
        if not (isinstance(error, ModuleNotFoundError) and error.name in ("cuda", "cuda.compute")):
            cause = f"{type(error).__name__}: {error}"
            warnings.warn(f"cuda.compute is installed, but failed with {cause}", stacklevel=2)
        return None
    return to_gray


def _build() -> Callable[[Any, Any, Any, Any], None]:
    import cuda.compute as compute
    import cupy as cp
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

    to_gray(*cp.zeros((4, 16), "uint8"))  # compiles it
    return to_gray
