"""How much memory is in use, as the driver and the operating system count it."""

import ctypes
import gc
from typing import NamedTuple

import psutil

MiB = 1 << 20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Held(NamedTuple):
    gpu: float  # MiB, on the whole card
    host: float  # MiB of this process, pinned memory included


def held(empty_default_pools=False):
    import cupy as cp

    libc = ctypes.CDLL(None)
    for threshold in M_TRIM_THRESHOLD, M_MMAP_THRESHOLD:  # or each thread's heap keeps up to 64 MB
        libc.mallopt(threshold, MiB)
    gc.collect()
    if empty_default_pools:
        cp.get_default_memory_pool().free_all_blocks()
        cp.cuda.alloc_pinned_memory(0)  # releases the buffers of finished uploads
        cp.get_default_pinned_memory_pool().free_all_blocks()
    libc.malloc_trim(0)  # what malloc keeps for later is not ours
    free, total = cp.cuda.runtime.memGetInfo()
    return Held((total - free) / MiB, psutil.Process().memory_info().rss / MiB)


def growth(before, after):
    return Held(*(round(then - now, 1) for now, then in zip(before, after, strict=True)))


def take_all_but(nbytes):
    """A block that leaves `nbytes` of the card free, for as long as it is referred to."""
    import cupy as cp

    return cp.cuda.Memory(max(cp.cuda.runtime.memGetInfo()[0] - nbytes, 0))
