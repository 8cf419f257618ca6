"""Plausible mistakes in host code: what the check must say, and the edits to the solution."""

USING_POOL = "cp.cuda.using_allocator(pool.malloc)"
WAIT = "        kernels.wait_event(copies.record())\n"

HOST_CODE = {
    "2.1": [
        ("outer range", ("push_range(", "annotate("), ("nvtx.pop_range()", "")),
        ("without its `pop_range`", ("nvtx.pop_range()", "")),
        (
            "`stages.median` ran inside ['image', 'gray']",
            ('annotate("median")', 'annotate("gray")'),
        ),
    ],
    "2.2": [
        ("no warm-up", ("work()  # the warm-up", "")),
        ("no wait", ("end.synchronize()", "")),
        ("the mean", ("statistics.median", "statistics.mean")),
        ("0 calls of `work`", ("start.record()\n        work()", "work()\n        start.record()")),
    ],
    "4.1": [
        ("nothing is reused", ("(pool.malloc)", "(cp.cuda.MemoryPool().malloc)")),
        ("straight from cudaMalloc", ("            medians = stages", "        medians = stages")),
        (
            "`set_allocator`",
            ("MemoryPool()", "MemoryPool()\n    cp.cuda.set_allocator(pool.malloc)"),
            (f"with {USING_POOL}", "if True"),
        ),
    ],
    "4.2": [
        ("still using", (".pop()", "[-1]")),
        ("aren't rounded up", ("size = 1 << (size - 1).bit_length()", "")),
        ("not used again", ("if self.spare.get(size)", "if False")),
        ("a block of only", ("1 << (size - 1).bit_length()", "1 << size.bit_length() - 1")),
    ],
    "5.1": [
        ("not pinned", ("pinned[...] = array", "pinned = array")),
        ("never copied", ("pinned[...] = array", "")),
        ("own shape and dtype", (", array.dtype", "")),
        (
            "not C-contiguous",
            ("empty_pinned(array.shape, array.dtype)", "empty_like_pinned(array)"),
        ),
    ],
    "5.2": [
        ("refilled", ("stream.synchronize()", "")),
        ("pageable memory", ("send(buffer[: len(piece)]", "send(piece")),
        ("last piece is shorter", ("send(buffer[: len(piece)]", "send(buffer")),
        ("never sent", ("range(0, len(data),", "range(0, len(data) - len(buffer) + 1,")),
    ],
    "6.1": [
        ("share a stream", ("index % workers", "0")),
        (
            "a stream for each image",
            ("streams[index % workers]", "cp.cuda.Stream(non_blocking=True)"),
        ),
        ("no wait", ("stream.synchronize()", "")),
        ("whole device", ("stream.synchronize()", "cp.cuda.Device().synchronize()")),
        ("non_blocking=True", ("non_blocking=True", "")),
    ],
    "6.2": [
        ("ran before its upload", (WAIT, "")),
        ("host stood waiting", (WAIT, "        copies.synchronize()\n")),
        (
            "waited for a later upload",
            (WAIT, "    kernels.wait_event(copies.record())\n    for index in range(count):\n"),
        ),
        (
            "nothing can overlap",
            ("compute(index)", "compute(index)\n        copies.wait_event(kernels.record())"),
        ),
    ],
}
