"""The files through which launches reach the emulator's program, and arrays come back."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tilelab.debug.launch import Launch

# As in `tilelab::Kind` of runtime.h.
INTEGER, FLOATING, OTHER, ARRAY = range(4)


def write_launches(path: Path, launches: Sequence[Launch]) -> None:
    """For each launch `LaunchHeader` of runtime.cpp, then `ArgumentHeader` and bytes for each."""
    with path.open("wb") as file:
        for launch in launches:
            grid, block = ((*shape, 1, 1)[:3] for shape in (launch.grid, launch.block))
            file.write(struct.pack("8Q", *grid, *block, launch.shared_bytes, len(launch.args)))
            for arg in launch.args:
                scalar = {"f": FLOATING, "c": OTHER}.get(arg.dtype.kind, INTEGER)
                kind = ARRAY if isinstance(arg, np.ndarray) else scalar
                first = next(number for number, other in enumerate(launch.args) if other is arg)
                file.write(struct.pack("3Q", kind, arg.nbytes, first) + arg.tobytes())


def read_arrays(path: Path, launches: Sequence[Launch]) -> list[tuple[np.ndarray, ...]]:
    """The arrays of each launch that finished."""
    data = bytearray(path.read_bytes() if path.exists() else b"")
    finished, offset = [], 0
    for launch in launches:
        if offset + sum(array.nbytes for array in launch.arrays) >= len(data):
            break
        arrays = []
        for array in launch.arrays:
            arrays.append(np.ndarray(array.shape, array.dtype, data, offset).copy())
            offset += array.nbytes
        finished.append(tuple(arrays))
        offset += 1  # a byte closes each launch, even one without arrays
    return finished
