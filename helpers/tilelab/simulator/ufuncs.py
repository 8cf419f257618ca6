"""`cupy.ufunc`, and the operators of arrays, which call one each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilelab.simulator.arrays import converted, empty, launch, ndarray
from tilelab.simulator.creation import full
from tilelab.simulator.device import Work
from tilelab.simulator.errors import PartOfCuPy
from tilelab.simulator.fusion import traced
from tilelab.simulator.indexing import operate_at, wrapped
from tilelab.simulator.operations import (
    computing,
    in_kernel,
    leaves,
    operate,
    refuse_host_arrays,
    unsupported,
    views,
)

OPERAND = ndarray | np.generic | int | float | complex


class ufunc(PartOfCuPy, module="cupy"):
    """One of NumPy's ufuncs. Its result's shape and dtype are known without computing it."""

    def __init__(self, function: np.ufunc) -> None:
        self._function, self.__name__ = function, function.__name__
        self.name = f"cupy_{function.__name__}".replace("cupy_divide", "cupy_true_divide")
        self.nin, self.nout, self.nargs = function.nin, function.nout, function.nargs

    def __repr__(self) -> str:
        return f"<ufunc '{self.name}'>"

    def __call__(self, *args: Any, **named: Any) -> Any:
        if in_kernel():
            return self._function(*args, **named)
        written = args[self.nin :], named.get("out")
        if (proxy := traced(self.name, args, written, is_ufunc=True)) is not None:
            return proxy if self.nout == 1 else (proxy, proxy)
        inputs, outputs = self._operands(args, named.pop("out", None))
        if unknown := named.keys() - {"dtype", "casting"}:
            raise TypeError(f"Wrong arguments for {self.name}: {', '.join(unknown)}")
        dtypes = self._result_types(inputs, outputs, named)
        shape = np.broadcast_shapes(*(getattr(value, "shape", ()) for value in inputs + outputs))
        if any(output.shape != shape for output in outputs):
            raise ValueError("Out shape is mismatched")
        outputs = outputs or [empty(shape, dtype) for dtype in dtypes]
        function, (sources, targets) = self._function, views((inputs, outputs))

        def effect(work: Work) -> None:
            with computing():
                _apply(function, sources, targets, dtypes, named)

        if outputs[0].size:
            arrays = [value for value in inputs if isinstance(value, ndarray)]
            types = [
                str(getattr(value, "dtype", type(value).__name__)) for value in inputs + outputs
            ]
            launch(f"{self.name}__{'_'.join(types)}", effect, arrays, outputs)
        return outputs[0] if self.nout == 1 else tuple(outputs)

    def _operands(self, args: tuple[Any, ...], out: Any) -> tuple[list[Any], list[ndarray]]:
        if not self.nin <= len(args) <= self.nargs:
            raise TypeError(
                f"Wrong number of arguments for {self.name!r}. It must be either {self.nin} or "
                f"{self.nargs} (with outputs), but given {len(args)}."
            )
        inputs, outputs = list(args[: self.nin]), list(args[self.nin :])
        if out is not None:
            if outputs:
                raise ValueError("Cannot specify 'out' as both a positional and keyword argument")
            outputs = list(out) if isinstance(out, tuple) else [out]
        outputs = [output for output in outputs if output is not None]
        for values, kind in (inputs, OPERAND), (outputs, ndarray):
            for value in values:
                if not isinstance(value, kind):
                    raise unsupported(value)
        return inputs, outputs

    def _result_types(
        self, inputs: list[Any], outputs: list[ndarray], named: Any
    ) -> list[np.dtype]:
        """From NumPy on empty arrays, which also finds the types and numbers that don't fit."""
        hollow = [np.empty(0, v.dtype) if isinstance(v, ndarray) else v for v in inputs]
        if self.__name__.startswith("logical") and any(map(np.iscomplexobj, hollow)):
            raise TypeError(f"Wrong type (complex) of arguments for {self.name}")
        with computing():
            results = self._function(*hollow, **named)
        dtypes = [result.dtype for result in (results if self.nout > 1 else [results])]
        casting = named.get("casting", "same_kind")
        for dtype, output in zip(dtypes, outputs, strict=False):
            if not np.can_cast(dtype, output.dtype, casting):
                raise TypeError(
                    f"Cannot cast the output of {self.name} from {dtype} to {output.dtype} with "
                    f"casting rule {casting!r}"
                )
        return dtypes

    def _method(self, method: str, allowed: str, array: Any, *args: Any, **named: Any) -> Any:
        if self.__name__ not in allowed.split():
            raise NotImplementedError(f"`{self.name}.{method}` is not supported yet")
        refuse_host_arrays((array, named))
        name = f"{self.__name__}_{method}"
        if method == "at":
            args = args[0] if isinstance(args[0], tuple) else args[:1], *args[1:]

            def function(values: np.ndarray, key: Any, *more: Any) -> None:
                self._function.at(values, wrapped(key, values.shape), *more)

            return operate_at(name, function, (array, *args), writes=True, atomic=True)
        writes = leaves(named.get("out"), ndarray)
        return operate(name, getattr(self._function, method), (array, *args), named, writes=writes)

    def reduce(self, *args: Any, **named: Any) -> Any:
        return self._method("reduce", "add multiply", *args, **named)

    def accumulate(self, *args: Any, **named: Any) -> Any:
        return self._method("accumulate", "add multiply", *args, **named)

    def reduceat(self, *args: Any, **named: Any) -> Any:
        return self._method("reduceat", "add", *args, **named)

    def at(self, *args: Any) -> None:
        allowed = "add subtract maximum minimum bitwise_and bitwise_or bitwise_xor"
        self._method("at", allowed, *args)

    def outer(self, A: ndarray, B: ndarray, **named: Any) -> Any:
        refuse_host_arrays((A, B))
        return self(A._sharing(A._view[(..., *[None] * B.ndim)]), B, **named)


def _apply(
    function: np.ufunc, sources: list[Any], targets: list[np.ndarray], dtypes: Any, named: Any
) -> None:
    if function is np.power and dtypes[0].kind == "i" and np.any(np.less(sources[1], 0)):
        base, exponent = sources  # NumPy refuses a negative power of an integer
        is_fraction = np.less(exponent, 0) & (np.abs(base) != 1)
        targets[0][...] = np.where(is_fraction, 0, np.power(base, np.abs(exponent)))
    elif dtypes[0].kind in "fc" and targets[0].dtype.kind in "iu":
        np.copyto(targets[0], converted(function(*sources, **named), targets[0].dtype), "unsafe")
    else:
        function(*sources, *targets, **named | {"casting": "unsafe"})


def _operator(function: Callable[..., Any], form: str) -> Callable[..., Any]:
    def method(self: ndarray, other: Any) -> Any:
        if getattr(other, "__array_ufunc__", True) is None:
            return NotImplemented
        if other is None and function.__name__ in ("equal", "not_equal"):
            return full(self.shape, function.__name__ == "not_equal")
        if form == "r":
            return function(other, self)
        return function(self, other, self) if form == "i" else function(self, other)

    return method


def install_operators(cupy: dict[str, Any]) -> None:
    """Give `ndarray` its operators, from the functions in `cupy`."""
    arithmetic = """add:add sub:subtract mul:multiply truediv:divide floordiv:floor_divide
        mod:remainder pow:power and:bitwise_and or:bitwise_or xor:bitwise_xor lshift:left_shift
        rshift:right_shift matmul:matmul divmod:divmod"""
    comparisons = "eq:equal ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal"
    for pairs, forms in (arithmetic, ("", "r", "i")), (comparisons, ("",)):
        for short, name in (pair.split(":") for pair in pairs.split()):
            for form in forms:
                setattr(ndarray, f"__{form}{short}__", _operator(cupy[name], form))
    for short, name in ("neg", "negative"), ("pos", "positive"), ("abs", "abs"), ("invert",) * 2:
        setattr(ndarray, f"__{short}__", lambda self, function=cupy[name]: function(self))
