"""Plausible mistakes: for each, what the check must say, and the edits to the printed solution."""

BARRIER = ("__syncthreads();", "")

KERNELS = {
    "1.1": [
        ("global index in shared memory", ("threadIdx.y * columns + threadIdx.x", "y * width + x")),
        ("missing barrier", BARRIER),
        ("missing barrier", ("__syncthreads();", "__threadfence_block();")),
        ("edge tiles", ("threadIdx.y * columns +", "threadIdx.y * TILE +")),
        ("x and y are swapped", ("gray[y * width + x]", "gray[x * width + y]")),
        ("width and height are mixed up", ("gray[y * width + x]", "gray[y * height + x]")),
        ("beyond the image", ("x < width && y < height", "true")),
        ("doesn't compile at line 12", ("= gray[y", "= grey[y")),
    ],
    "1.2": [
        ("shifted by one pixel", ("column - 1", "column"), ("row - 1", "row")),
        ("missing barrier", BARRIER),
        ("global index in shared", ("[threadIdx.y + 1 + dy]", "[top + threadIdx.y + 1 + dy]")),
        ("the halo", ("left + column - 1, 0)", "left + column - 1, left)")),
        (
            "the image's border",
            ("= gray[from_y", "= from_x != left + column - 1 ? 0 : gray[from_y"),
        ),
    ],
    "3.3": [
        ("ties", (" || (tile[i] == tile[me] && i < me)", "")),
        ("missing barrier", BARRIER),
        ("rank 528", ("rank == count / 2", "rank == TILE / 2 * TILE + TILE / 2")),
        ("rank 511", ("rank == count / 2", "rank == (count - 1) / 2")),
    ],
}

CUB_KERNELS = {
    "3.1": [
        (
            "rank 528",
            (
                "threadIdx.y * TILE + threadIdx.x == count / 2",
                "threadIdx.x == TILE / 2 && threadIdx.y == TILE / 2",
            ),
        ),
        ("edge tiles", (": 255", ": 0")),
        ("never sorted", ("Sort(scratch).Sort(pixel);", "")),
    ],
    "3.2": [
        ("edge tiles", (": 255", ": 0")),
        ("no thread writes", ("threadIdx.x == rank / KEYS", "threadIdx.x == rank")),
        ("rank 2047", ("rank = count / 2", "rank = (count - 1) / 2")),
    ],
}

QUESTIONS = {
    "2.3": [
        ("gaps between spans", ("spans[-1][2] - spans[0][1]", "sum(b - a for _, a, b in spans)")),
        ("start at 0", (" - spans[0][1]", "")),
        ("upside down", ("return total /", "return 1 / total *")),
        ("missing `return`", ("return ", "")),
    ],
    "4.3": [
        ("a new pool is empty", ("thread not in filled", "False")),
        ("only one first allocation", ("thread not in filled", "not filled")),
        ('"free" spans are left out', ('in ("allocate", "free")', '== "allocate"')),
        ("percentage", ("return saved", "return 100 * saved")),
    ],
    "5.3": [
        ("a tie", ("int(pin_ms // saving) + 1", "-(-pin_ms // saving)")),
        ("rounds down", (" + 1", "")),
        ("isn't free", ("pin_ms // saving", "pin_ms // pageable_ms")),
        ("doesn't handle: `my_uploads_to_pay(10, 2, 2)`", ("saving <= 0", "saving < 0")),
    ],
    "6.3": [
        ("either is running", (") and busy(", ") or busy(")),
        (
            "counted twice",
            (
                "return total",
                "return sum(max(0, min(b, d) - max(a, c)) for a, b in copies for c, d in kernels)",
            ),
        ),
        (
            "negative time",
            (
                "return total",
                "return sum(min(b, d) - max(a, c) for a, b in copies for c, d in kernels)",
            ),
        ),
    ],
}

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
