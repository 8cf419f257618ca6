"""`help()` is where a learner looks, so what notebooks import explains each of its arguments."""

import inspect
import re

import tilelab
from tilelab import course


def offered():
    for module in tilelab, course:
        for name in module.__all__:
            found = getattr(module, name)
            if not inspect.ismodule(found):
                yield name, found
                continue
            members = vars(found).items()
            own = [n for n, v in members if getattr(v, "__module__", "") == found.__name__]
            for inner in getattr(found, "__all__", own):
                if not inner.startswith("_"):
                    yield f"{name}.{inner}", getattr(found, inner)


def unexplained(function):
    words = re.findall(r"\w+", function.__doc__ or "")
    missing = [name for name in inspect.signature(function).parameters if name not in words]
    return missing if words else [*missing, "(no docstring)"]


def test_each_function_explains_its_arguments():
    functions = {name: f for name, f in offered() if inspect.isfunction(inspect.unwrap(f))}
    assert len(functions) > 50
    assert {name: missing for name, f in functions.items() if (missing := unexplained(f))} == {}
