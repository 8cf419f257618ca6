"""What the hardware can do at best, in GB/s (10^9 bytes a second) and in GFLOP/s."""

from functools import partial

import numpy as np

from tilelab import kernels
from tilelab.measure.timing import time_gpu
from tilelab.system.gpu import require_gpu


def gbps(nbytes: float, ms: float) -> float:
    return nbytes / ms / 1e6


def device_copy_gbps(nbytes: int = 1 << 29) -> float:
    """The GB/s of a copy of `nbytes` within GPU memory, counting bytes read plus written."""
    require_gpu("Measuring bandwidth")
    import cupy as cp

    source, target = cp.cuda.Memory(nbytes), cp.cuda.Memory(nbytes)
    origin, destination = cp.cuda.MemoryPointer(source, 0), cp.cuda.MemoryPointer(target, 0)
    origin.memset(0x5A, nbytes)
    copy = time_gpu(lambda: destination.copy_from_device_async(origin, nbytes), calls=4)
    return gbps(2 * nbytes, copy.ms)


def pinned_upload_gbps(nbytes: int = 1 << 26) -> float:
    """The speed of the bus: the GB/s of one copy of `nbytes` from pinned memory to the GPU.

    It is the best of three buffers' typical speeds, since a slow moment would give a floor that a
    program can beat. On a shared host the speed drifts, so measure it beside what you compare.
    """
    require_gpu("Measuring bandwidth")
    import cupy as cp

    # Outside CuPy's pools, so that nothing stays cached.
    buffers = [cp.cuda.PinnedMemory(nbytes) for _ in range(3)]
    device = cp.cuda.MemoryPointer(cp.cuda.Memory(nbytes), 0)
    uploads = (partial(device.copy_from_host_async, host.ptr, nbytes) for host in buffers)
    return gbps(nbytes, min(time_gpu(upload, budget_s=0.03).ms for upload in uploads))


def bus_floor_ms(nbytes: int) -> float:
    """The time that the bus now needs to upload `nbytes`."""
    return nbytes / pinned_upload_gbps() / 1e6


def float32_gflops() -> float:
    """The most float32 operations a second, in units of 10^9. A multiply-add counts as two."""
    require_gpu("Measuring arithmetic")
    import cupy as cp

    blocks, threads, rounds = 32 * cp.cuda.Device().attributes["MultiProcessorCount"], 256, 2048
    with cp.cuda.using_allocator(None):
        arguments = cp.empty(blocks * threads, np.float32), np.float32(0.5), np.int32(rounds)
    kernel = kernels.load("arithmetic.cu")
    timing = time_gpu(lambda: kernel((blocks,), (threads,), arguments), budget_s=0.1, calls=4)
    return 2 * 16 * rounds * blocks * threads / timing.ms / 1e6
