"""CuPy's array functions and methods, from NumPy's of the same name, and where they differ."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from tilelab.simulator import arrays, fusion, indexing, ufuncs
from tilelab.simulator.arrays import ndarray, note_value_wait
from tilelab.simulator.creation import asarray
from tilelab.simulator.errors import real_names
from tilelab.simulator.operations import (
    in_kernel,
    leaves,
    mapped,
    operate,
    refuse_host_arrays,
    unsupported,
    views,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These look only at shapes, dtypes and addresses, and give Python's values.
DESCRIBING = _names("""shape ndim size result_type can_cast common_type min_scalar_type isscalar
    iscomplexobj isrealobj isfortran may_share_memory shares_memory broadcast_shapes issubdtype
    promote_types isdtype iterable mintypecode typename base_repr binary_repr get_printoptions
    set_printoptions printoptions""")
# These run on the host, after a download or before an upload.
DOWNLOADING = _names("""save savez savez_compressed savetxt array_str array_repr array2string
    format_float_positional format_float_scientific""")
UPLOADING = _names("load loadtxt genfromtxt frombuffer fromfile fromiter fromstring fromfunction")
# These need no array on the GPU, and some take the host's lists and arrays.
CREATING = _names("""arange linspace logspace eye identity tri indices bartlett blackman hamming
    hanning kaiser tril_indices triu_indices diag_indices mask_indices fftfreq rfftfreq""")
# Most functions refuse a host array. These upload it, and these leave it to NumPy.
CONVERTING = _names("""diag diagflat tril triu require asarray_chkfinite ix_ append average unique
    diff gradient atleast_1d atleast_2d atleast_3d round around real imag cov corrcoef isreal norm
    fftshift ifftshift allclose isclose intersect1d setdiff1d hstack vstack dstack iscomplex
    unwrap vander unique_values tile resize einsum setxor1d polyval""")
LEAVING_ON_HOST = _names("""sum prod mean std var min max amin amax sort argsort flip fliplr flipud
    rot90 ravel transpose squeeze copy diagonal trace reshape swapaxes sort_complex real_if_close
    clip repeat take partition argpartition""")
# The second argument of these may be on the host, and that of the next must be on the GPU.
TAKING_HOST_SECOND = _names("take histogram")
TAKING_TWO = _names("""dot vdot inner outer matmul kron cross tensordot solve convolve correlate
    array_equal isin""")
# The host waits in these, since their result's size, or an error, depends on the values.
WAITING = _names("""nonzero flatnonzero argwhere unique unique_all unique_counts unique_inverse
    unique_values bincount compress extract place union1d intersect1d setdiff1d setxor1d trim_zeros
    histogram2d histogramdd unravel_index ravel_multi_index argpartition polymul roots lstsq
    polyfit asarray_chkfinite piecewise nanmax nanmin putmask choose delete sliding_window_view
    tril_indices triu_indices eigh eigvalsh svd pinv matrix_rank""")
PLACE_OF_OUT = {"fix": 1, "matmul": 2}  # CuPy gives no signature that would name it
CHANGING_FIRST = _names("put put_along_axis putmask place fill_diagonal")
LEFT_OUT = _names("from_dlpack show_config poly1d broadcast vectorize")


def _wrapped(indices: Any, size: int) -> np.ndarray:
    """NumPy's own mode="wrap" subtracts in a loop, which takes for ever on a huge index."""
    return np.asarray(indices).astype(np.intp, casting="same_kind") % max(1, size)


def _take(a: np.ndarray, indices: Any, axis: int | None = None, out: Any = None) -> Any:
    return np.take(a, _wrapped(indices, np.size(a, axis)), axis, out)


def _put(a: np.ndarray, ind: Any, v: Any, mode: str = "wrap") -> None:
    np.put(a, _wrapped(ind, a.size) if mode == "wrap" else ind, v, mode)  # type: ignore[arg-type]


def _taken(a: np.ndarray, indices: Any, axis: int | None = None, out: Any = None) -> Any:
    """The index of what `take` reads."""
    indices = np.ravel(_wrapped(indices, np.size(a, axis)))
    if not a.ndim:
        return (...,)
    if axis is None:
        return np.unravel_index(indices, a.shape)
    return (*[slice(None)] * (axis % a.ndim), indices)


def _overwritten(a: np.ndarray, ind: Any, v: Any, mode: str = "wrap") -> Any:
    """The index of what `put` writes."""
    return _taken(a, np.clip(ind, 0, a.size - 1) if mode == "clip" else ind)


def _sorting(function: Callable[..., Any]) -> Callable[..., Any]:
    def stable(a: np.ndarray, axis: int | None = -1, kind: str | None = None) -> Any:
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        # Equal values look alike, so only their indices need the slower, stable sort.
        return function(a, axis, "stable" if function is np.argsort else None)

    return stable


def _without_linalg_errors(function: Callable[..., Any]) -> Callable[..., Any]:
    """CuPy doesn't wait to learn that a matrix was singular: the result just has no numbers."""

    def solve(a: np.ndarray, *args: Any, **named: Any) -> Any:
        try:
            return function(a, *args, **named)
        except np.linalg.LinAlgError:
            if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
                raise
            identity = np.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
            return function(identity, *args, **named) * np.nan

    return solve


def _listing(function: Callable[..., Any]) -> Callable[..., Any]:
    def listed(*args: Any, **named: Any) -> Any:
        result = function(*args, **named)
        return list(result) if isinstance(result, tuple) else result

    return listed


def _unravel_index(indices: np.ndarray, dims: Any, order: Any = "C") -> tuple[np.ndarray, ...]:
    return tuple(np.asarray(part, indices.dtype) for part in np.unravel_index(indices, dims, order))


def _sort_in_place(a: np.ndarray, *args: Any, **named: Any) -> None:
    if not a.flags.c_contiguous:
        raise NotImplementedError("Sorting non-contiguous array is not supported.")
    a[...] = DIFFERENT["sort"](a, *args, **named)


# Where CuPy's function is not NumPy's.
DIFFERENT: dict[str, Callable[..., Any]] = {
    "take": _take,
    "put": _put,
    "place": lambda arr, mask, vals: np.place(arr, mask, np.asarray(vals, arr.dtype)),
    "digitize": lambda x, bins, right=False: np.searchsorted(bins, x, "left" if right else "right"),
    "gradient": _listing(np.gradient),
    "unravel_index": _unravel_index,
    "sort": _sorting(np.sort),
    "argsort": _sorting(np.argsort),
    **{
        name: _without_linalg_errors(vars(np.linalg)[name]) for name in ("inv", "solve", "cholesky")
    },
}


def bound(name: str, parameters: list[str] | None, args: Any, named: Any) -> dict[str, Any]:
    """The arguments by name. Raises for those that NumPy's function takes and CuPy's doesn't."""
    if parameters is None:
        return dict(named)
    if len(args) > len(parameters):
        raise TypeError(f"{name}() takes at most {len(parameters)} arguments ({len(args)} given)")
    if unknown := [key for key in named if key not in parameters]:
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown[0]!r}")
    return dict(zip(parameters, args, strict=False)) | named


def _downloaded(value: Any) -> Any:
    if leaves(value, ndarray):
        note_value_wait()
    return mapped(value, lambda leaf: leaf.get() if isinstance(leaf, ndarray) else leaf)


def _uploaded(value: Any) -> Any:
    return mapped(value, lambda leaf: asarray(leaf) if isinstance(leaf, np.ndarray) else leaf)


def _as_list_if_on_host(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _waits(name: str, given: dict[str, Any]) -> bool:
    if name == "where":
        return len(given) == 1
    if name == "histogram":
        return np.isscalar(given.get("bins", 10)) and given.get("range") is None
    if name == "repeat":
        return not np.isscalar(given.get("repeats"))
    return name in WAITING or (name == "average" and given.get("weights") is not None)


def _require_gpu_arrays(name: str, args: Any, named: Any) -> None:
    refuse_host_arrays((args, named))
    if not args or name in ("where", "einsum", "select", "apply_along_axis"):
        return
    takes_several = name.endswith(("stack", "concatenate", "concat", "multi_index"))
    required = args[: 2 if name in TAKING_TWO else 1]
    for arg in args[0] if takes_several and isinstance(args[0], list | tuple) else required:
        if not isinstance(arg, ndarray):
            raise unsupported(arg)
    if name == "reshape" and leaves((args[1:], named), ndarray):
        raise TypeError("'ndarray' object cannot be interpreted as an integer. Use `int(...)`.")


def _call(name: str, function: Any, parameters: Any, args: Any, named: Any, mutates: bool) -> Any:
    if in_kernel():
        return function(*args, **named)
    if len(args) - 1 == PLACE_OF_OUT.get(name):
        args, named = args[:-1], named | {"out": args[-1]}
    given = bound(name, parameters, args, named)
    if (proxy := fusion.traced(name, args, given.get("out"))) is not None:
        return proxy
    if name in DESCRIBING:
        if name in ("size", "may_share_memory", "shares_memory"):
            refuse_host_arrays(args)
        return function(*views(args), **views(named))
    if name in DOWNLOADING or name.startswith("assert_"):
        return function(*_downloaded(args), **_downloaded(named))
    if name in UPLOADING:
        return _uploaded(function(*args, **named))
    if name in LEAVING_ON_HOST and args and isinstance(args[0], np.ndarray):
        return function(*args, **named)
    if name == "arange":
        args, named = _downloaded((args, named))
    elif name.endswith("split"):  # the views depend on these values
        args = (*args[:1], *_downloaded(args[1:]))
        _require_gpu_arrays(name, args[:1], named)
    elif name in CONVERTING:
        is_one_array = args and isinstance(args[0], list) and not name.endswith("stack")
        args = _uploaded([asarray(args[0]), *args[1:]] if is_one_array else args)
    elif name not in CREATING:
        if name in TAKING_HOST_SECOND:
            rest, named = mapped((args[1:], named), _as_list_if_on_host)
            args = (*args[:1], *rest)
        _require_gpu_arrays(name, args, named)
    mutates = mutates or (name == "nan_to_num" and not given.get("copy", True))
    writes = leaves([given.get("out"), args[:1] if mutates else ()], ndarray)
    waits = _waits(name, given)
    if name in ("take", "put") and args and args[0].size and given.get("out") is None:
        key_of = _overwritten if mutates else _taken
        return indexing.operate_at(
            name, function, args, named, key_of=key_of, writes=mutates, waits=waits
        )
    result = operate(name, function, args, named, writes=writes, waits=waits)
    if name == "linspace" and given.get("retstep") and not leaves(args, ndarray):
        return result[0], float(function(*args, **named)[1])
    return result


def _function(name: str, function: Callable[..., Any], parameters: Any) -> Callable[..., Any]:
    def call(*args: Any, **named: Any) -> Any:
        return _call(name, function, parameters, args, named, name in CHANGING_FIRST)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = function.__doc__
    return call


class _Indexed:
    """`cupy.mgrid`, `cupy.r_` and their kin."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getitem__(self, key: Any) -> Any:
        return operate(self._name, _listing(getattr(np, self._name).__getitem__), [key])


def from_numpy(module: str) -> dict[str, Any]:
    """What the CuPy `module`, such as "cupy.linalg", has in common with NumPy's."""
    source = attrgetter(module.removeprefix("cupy."))(np) if "." in module else np
    shared = set(dir(source)).difference(LEFT_OUT)
    members: dict[str, Any] = {}
    for name, parameters in real_names()[module].items():
        if name not in shared:
            continue
        found = DIFFERENT.get(name, getattr(source, name))
        if isinstance(found, np.ufunc) and not found.signature:
            members[name] = ufuncs.ufunc(found)
        elif name in ("mgrid", "ogrid", "r_", "c_"):
            members[name] = _Indexed(name)
        elif callable(found) and not isinstance(found, type):
            members[name] = _function(name, found, parameters)
        elif not isinstance(found, type(np)):  # a dtype or a constant, and no submodule
            members[name] = found
    return members


def get_array_module(*args: Any) -> Any:
    import cupy

    return cupy if in_kernel() or leaves(args, ndarray | fusion._ArrayProxy) else np


def _method(name: str, parameters: Any) -> Callable[..., Any]:
    mutates = name in ("sort", "partition", "put")
    function = getattr(np.ndarray, name, None) or getattr(np, name)
    if name in ("take", "put", "argsort"):
        function = DIFFERENT[name]
    elif name == "sort":
        function = _sort_in_place

    def method(self: ndarray, *args: Any, **named: Any) -> Any:
        return _call(name, function, parameters, (self, *args), named, mutates)

    return method


def _part(name: str) -> property:
    """`array.real` or `array.imag`."""
    return property(
        lambda self: operate(name, attrgetter(name), [self]),
        lambda self, value: indexing.set_item(getattr(self, name), ..., value),
    )


def install_methods(modules: dict[str, dict[str, Any]]) -> None:
    """Give `ndarray` all that computes. `modules` holds each simulated module's members."""
    cupy = modules["cupy"]

    def array_ufunc(self: ndarray, function: Any, method: str, *args: Any, **named: Any) -> Any:
        if function.__name__ not in cupy:
            return NotImplemented
        return getattr(cupy[function.__name__], method)(*args, **named)

    def array_function(self: ndarray, function: Any, types: Any, args: Any, named: Any) -> Any:
        members = modules.get(function.__module__.replace("numpy", "cupy"), {})
        if function.__name__ not in members:
            return NotImplemented
        return members[function.__name__](*args, **named)

    members = {
        "__getitem__": indexing.get_item,
        "__setitem__": indexing.set_item,
        "__array_ufunc__": array_ufunc,
        "__array_function__": array_function,
        "flat": property(indexing.flatiter),
        "real": _part("real"),
        "imag": _part("imag"),
    }
    for name, parameters in real_names()["cupy.ndarray"].items():
        is_shared = callable(getattr(np.ndarray, name, None)) or name == "ptp"
        if is_shared and name not in vars(ndarray) and not name.startswith("dump"):
            members[name] = _method(name, parameters)
    for name, member in members.items():
        setattr(arrays.ndarray, name, member)
    ufuncs.install_operators(cupy)
