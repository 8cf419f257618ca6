"""The changes made to a whole program's text, and what is read from it. Line numbers hold.

    add<<<blocks, 256>>>(a, n)

becomes

    tilelab::kernel("add", [=](auto&... args) { add(args...); }).configure(blocks, 256)(a, n)

so that the arguments are evaluated once, on the host, and C++ still chooses among templates.
"""

import re

from tilelab.emulator import rewrite as kernel_text
from tilelab.emulator.host import sides
from tilelab.launch.source import without_comments

# Editors that reformat C++ put spaces inside the chevrons, and nvcc accepts that.
CHEVRONS = re.compile(r"(?<!operator)<<\s*<([^;]*?)>>\s*>(?=[\s\\]*\()")
BUILT_IN = re.compile(
    r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"](cuda|cuda_runtime(_api)?|cuda_profiler_api|driver_types'
    r'|device_(functions|atomic_functions|launch_parameters)|vector_(types|functions))\.h[>"]'
)
OPENING = {")": "(", "]": "[", ">": "<"}
SPACES = {"__constant__": "c", "__managed__": "m", "__device__": "d"}  # as memory.h names them


def rewrite(code: str, stand_in_libcudacxx: bool) -> str:
    """`code`, which begins with a #line directive, for the host's compiler."""
    code = sides.split(BUILT_IN.sub("", code))
    plain = without_comments(code)
    for launch in reversed(list(CHEVRONS.finditer(plain))):
        code = _rewrite_launch(code, plain, launch)
    return kernel_text.rewrite(code, stand_in_libcudacxx, rename_integers=False)


def _rewrite_launch(code: str, plain: str, launch: re.Match[str]) -> str:
    start = _start_of_kernel(plain, launch.start())
    kernel = code[start : launch.start()]
    name = " ".join(re.sub(r'["\\]', "", plain[start : launch.start()]).split())[:80]
    parameters, passed = "auto&... tilelab_args", "tilelab_args..."
    # Only as a literal is 0 or NULL a null pointer, so it is written into the call.
    arguments = _arguments(plain, plain.index("(", launch.end()))
    if {"0", "NULL"} & set(arguments) and not re.search(r"<.*,.*>|\.\.\.", ",".join(arguments)):
        names = [f"tilelab_arg{number}" for number in range(len(arguments))]
        parameters = ", ".join(f"auto& {name}" for name in names)
        pairs = zip(arguments, names, strict=True)
        passed = ", ".join(text if text in ("0", "NULL") else name for text, name in pairs)
    return (
        f'{code[:start]}tilelab::kernel("{name}", [=]({parameters}) {{ {kernel}({passed}); }})'
        f".configure({code[launch.start(1) : launch.end(1)]}){code[launch.end() :]}"
    )


def _start_of_kernel(plain: str, end: int) -> int:
    """Where the expression begins that ends at `end`, such as `sums::tree<float, 2>` or `(*k)`."""
    at = len(plain[:end].rstrip(" \t\n\\"))
    while at and plain[at - 1] in OPENING:
        closing, depth = plain[at - 1], 0
        while at:
            at -= 1
            depth += (plain[at] == closing) - (plain[at] == OPENING[closing])
            if not depth:
                break
        if closing == ")":
            return at
        at = len(plain[:at].rstrip())
    name = re.search(r"(?:\w|::|##|\.|->)*$", plain[max(0, at - 200) : at])
    return at - len(name[0]) if name else at


def _arguments(plain: str, opening: int) -> list[str]:
    arguments, depth, begin = [], 0, opening + 1
    for at in range(opening, len(plain)):
        depth += (plain[at] in "([{") - (plain[at] in ")]}")
        if depth == 0 or (depth == 1 and plain[at] == ","):
            arguments.append(plain[begin:at].strip())
            begin = at + 1
        if depth == 0:
            break
    return arguments


def memory_spaces(code: str) -> dict[str, str]:
    """The space of each variable that is declared __device__, __constant__ or __managed__."""
    plain = re.sub(r"(?m)^\s*#.*|\b(__align__|alignas)\(.*?\)", "", without_comments(code))
    spaces = {}
    for declaration in re.findall(r"\b__(?:device|constant|managed)__\b[^;]*", plain):
        while (shorter := re.sub(r"\[[^\[\]]*\]|\{[^{}]*\}", "", declaration)) != declaration:
            declaration = shorter
        declaration = re.sub(r"^([^(]*)\(\s*\*\s*(\w+)\s*\)\s*\(.*?\)", r"\1 \2", declaration)
        if "(" in declaration.partition("=")[0]:  # a function, and no pointer to one
            continue
        space = next(letter for word, letter in SPACES.items() if word in declaration)
        for declarator in re.sub(r"\(.*\)", "", declaration).split(","):
            if names := re.findall(r"\w+", declarator.partition("=")[0]):
                spaces[names[-1]] = space
    return spaces


def result_is_dropped(code: str, line: int, function: str) -> bool:
    """Whether the call of `function` at `line` is a statement by itself, or only stored."""
    plain = without_comments(code)
    directives = sides.DIRECTIVE.sub(lambda m: "\n" * m[0].count("\n"), plain)
    lines = directives.split("\n")
    before, here = "\n".join(lines[: line - 1]), lines[line - 1] if line <= len(lines) else ""
    if not (call := re.search(rf"\b{function}\b", here)):
        return False
    lead = f"{before}\n{here[: call.start()]}".rstrip()
    if stored := re.search(r"[;{}]\s*(?:cudaError(?:_t)?\s+|auto\s+)?(\w+)\s*=$", lead):
        others = re.sub(rf"\bcudaError(_t)?\s+{stored[1]}\b", "", plain)
        return not re.search(rf"\b{stored[1]}\b(?!\s*=[^=])", others)
    cast = re.search(r"(\w*)\s*\(([\w\s:]+)\)$", lead)
    if cast and cast[1] not in ("if", "while") and cast[2].strip() != "void":
        return False
    return bool(re.search(r"([;{})]|\belse|\bdo)$", lead))
