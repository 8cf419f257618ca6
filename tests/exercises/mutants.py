"""Every small slip in a printed solution: one token changed, or one statement lost."""

import re
from dataclasses import dataclass

# A pattern, and what may be typed in its place.
SHARED = {
    r"(?<= )<(?= )": ["<=", ">"],
    r"(?<= )<=(?= )": ["<"],
    r"(?<= )==(?= )": ["!=", "<="],
    r"(?<= )\+(?= )": ["-"],
    r"(?<= )-(?= )": ["+"],
    r"(?<= )\*(?= )": ["+"],
    r"(?<= )\+=(?= )": ["="],
    r" [-+] 1\b": [""],
    r"\b0\b": ["1"],
    r"\b1\b": ["0", "2"],
    r"\b2\b": ["1", "3"],
}
CUDA = SHARED | {
    r"(?<= )/(?= )": ["%"],
    r"(?<= )%(?= )": ["/"],
    r"&&": ["||"],
    r"\b255\b": ["0", "254"],
    r"\bmin\b": ["max"],
    r"\bmax\b": ["min"],
    r"\bx\b": ["y"],
    r"\by\b": ["x"],
    r"\bwidth\b": ["height"],
    r"\bheight\b": ["width"],
    r"\bcolumns\b(?! =)": ["rows", "TILE"],
    r"\brows\b(?! =)": ["columns", "TILE"],
    r"\bcount\b(?! =)": ["(TILE * TILE)"],
    r"\bthreadIdx\b": ["blockIdx"],
    r"\bgridDim\b": ["blockDim"],
    r"\bblockDim\b": ["gridDim"],
    r"\bthreadIdx\.(x|y)\b": [r"\1"],
    r"\bint(?= \w+ =)": ["unsigned char", "unsigned short"],
    r"\b__shared__ ": ["static ", ""],
    r"__syncthreads\(\);|Sort\(scratch\)\.Sort\(\w+\);": [""],
    r"\bif \((?:inside|x < width && y < height)\)": [""],
    r"atomicAdd\(&(.*), 1\)": [r"\1 += 1", r"atomicAdd(&\1, pixels[i])"],
}
PYTHON = SHARED | {
    r"(?<= )//(?= )": ["/", "%"],
    r"(?<= )/(?= )": ["*", "//"],
    r"\band\b": ["or"],
    r"\bnot in\b": ["in"],
    r"\bany\b": ["all"],
    r"\bsum\b": ["max"],
    r"\bsorted\b": ["list"],
    r"\bnow(?=\))": ["then"],
    r"\breturn ": [""],
    r'"free"': ['"allocate"'],
    r'"allocate"': ['"free"'],
    r"filled\.add\(thread\)": ["pass", "filled.add(name)"],
    r"\bint(?=\()": ["float"],
}


@dataclass(frozen=True)
class Mutant:
    cell: str
    line: str  # as it was
    old: str
    new: str
    column: int

    def __str__(self):
        marked = f"[{self.old} => {self.new}]"
        return (
            f"{self.line[: self.column]}{marked}{self.line[self.column + len(self.old) :]}".strip()
        )


def mutants(solution):
    """The mutants of a cell's indented lines. Comments and declarations of types stay."""
    is_cuda = "__global__" in solution
    lines = solution.splitlines()
    found = []
    for number, whole in enumerate(lines):
        line = re.split("  // " if is_cuda else "  # ", whole)[0]
        if not line.startswith("    ") or re.match(r" *(// |.*(cub::|cudaShared|int width))", line):
            continue
        for pattern, replacements in (CUDA if is_cuda else PYTHON).items():
            for match in re.finditer(pattern, line):
                for new in map(match.expand, replacements):
                    changed = line[: match.start()] + new + line[match.end() :]
                    cell = "\n".join([*lines[:number], changed, *lines[number + 1 :]])
                    found.append(Mutant(cell, line, match[0], new, match.start()))
    return found
