"""The CUDA primer's pictures, and its widget."""

from tilelab.course.primer.figures import bars, before_and_after
from tilelab.course.primer.ownership import PixelOwner

__all__ = ["PixelOwner", "bars", "before_and_after"]
