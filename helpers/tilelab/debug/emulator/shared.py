"""The one change made to a kernel's text: each `__shared__` variable gets memory from the runtime.

    __shared__ int bins[256];

becomes, on the same line,

    typedef int bins_shared_[256]; static auto& bins = *(bins_shared_*)tilelab::shared(...);

so that the runtime knows each variable's name and size, and can leave empty space around it.
"""

import re
from collections.abc import Iterator

NOT_CODE = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
START = re.compile(r"(?:\b\w+(?:\(\w+\))?[ \t]+)*\b__shared__\b")
DROPPED = re.compile(r"\b(?:__shared__|__device__|extern|static|(?:__align__|alignas)\(.*?\)+)")


def without_comments(code: str) -> str:
    """`code` with blanks in place of comments and literals, and all else where it was."""
    return NOT_CODE.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), code)


def shared_names(code: str) -> set[str]:
    return set(re.findall(r"static auto& (\w+) = \*", rewrite_shared(code)))


def rewrite_shared(code: str) -> str:
    plain = without_comments(code)
    for start in reversed(list(START.finditer(plain))):
        rest = plain[start.start() :]
        end = next((at for at, character in _outside_brackets(rest) if character == ";"), None)
        if end is not None and (new := _declare(rest[:end])):
            code = code[: start.start()] + new + code[start.start() + end + 1 :]
    return code


def _outside_brackets(text: str) -> Iterator[tuple[int, str]]:
    depth = angles = 0
    for at, character in enumerate(text):
        if depth == angles == 0:
            yield at, character
        depth += (character in "([{") - (character in ")]}")
        if depth == 0:
            angles += (character == "<") - (character == ">")


def _declare(declaration: str) -> str | None:
    """The new text, or None for a declaration that the compiler had better complain about."""
    dynamic = re.search(r"\bextern\b", declaration)
    text = DROPPED.sub("", declaration)
    outer = dict(_outside_brackets(text + ","))
    if "=" in outer.values():
        return None
    types, variables, begin = [], [], 0
    for end in (at for at, character in outer.items() if character == ","):
        stop = next((at for at in range(begin, end) if outer.get(at) == "["), end)
        if not (match := re.search(r"(\w+)\s*$", text[begin:stop])):
            return None
        name, after = match[1], begin + match.end(1)
        types.append(f"{text[begin:after]}_shared_{text[after:end]}")
        memory = "dynamic_shared(" if dynamic else f"shared(sizeof({name}_shared_), "
        variables.append(f' static auto& {name} = *({name}_shared_*)tilelab::{memory}"{name}");')
        begin = end + 1
    return f"typedef {','.join(types)};{''.join(variables)}"
