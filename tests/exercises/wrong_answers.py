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
        ("without a `return`", ("return ", "")),
    ],
    "4.3": [
        ("a new pool is empty", ("thread not in filled", "False")),
        ("only one first allocation", ("thread not in filled", "not filled")),
        ('"free" spans are left out', ('in ("allocate", "free")', '== "allocate"')),
        ("get added to `filled`", ("filled.add(thread)", "pass")),
        ("percentage", ("return saved", "return 100 * saved")),
    ],
    "5.3": [
        ("a tie", ("int(pin_ms // saving) + 1", "-(-pin_ms // saving)")),
        ("rounds down", (" + 1", "")),
        ("isn't rounded down", ("int(pin_ms // saving)", "pin_ms / saving")),
        ("whole numbers", ("int(pin_ms // saving) + 1", "pin_ms / saving")),
        ("isn't free", ("pin_ms // saving", "pin_ms // pageable_ms")),
        ("The call was `my_uploads_to_pay(10, 2, 2)`", ("saving <= 0", "saving < 0")),
    ],
    "6.3": [
        ("with the end by `<`", ("moment < end", "moment <= end")),
        ("with the start by `<=`", ("start <= moment", "start < moment")),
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
