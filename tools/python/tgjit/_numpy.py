"""NumPy's functions on tensors: a tensor where tgjit has the operation, so fusion and gradients go on."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import tgjit as tg
from tgjit._tensor import Tensor, as_tensor, variables_of

_Form = Callable[..., Any]


def _reduction(op: _Form) -> _Form:
    def form(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
        if dtype is None:
            return op(a, axis, keepdims)
        return op(as_tensor(a).astype(dtype), axis, keepdims).astype(dtype)

    return form


def _variance(a: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return tg.variance(a, axis, keepdims, ddof)


def _dot(a: Any, b: Any) -> Any:
    ranks = np.ndim(a), np.ndim(b)
    return tg.mul(a, b) if 0 in ranks else tg.matmul(a, b) if ranks[1] <= 2 else NotImplemented


def _norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord in (None, "fro"):
        return (x * x).sum(axis, keepdims).sqrt()
    if (x.ndim > 1 and not isinstance(axis, int)) or isinstance(ord, str) or ord <= 0:
        return NotImplemented
    return abs(x).max(axis, keepdims) if ord == np.inf else (abs(x) ** ord).sum(axis, keepdims) ** (1 / ord)


def _move_axis(a: Tensor, source: Any, destination: Any) -> Tensor:
    # An array whose sizes are the numbers of its axes shows the new order.
    return a.transpose(np.moveaxis(np.empty(range(a.ndim)), source, destination).shape)


def _pad(array: Tensor, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Any:
    if mode not in ("constant", "edge", "reflect", "wrap") or np.ndim(constant_values):
        return NotImplemented
    before, after = np.broadcast_to(pad_width, (array.ndim, 2)).T
    return tg.pad(array, before, after, mode, constant_values)


def _split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    if np.ndim(indices_or_sections):
        return tg.split(ary, indices=indices_or_sections, axis=axis)
    return tg.split_evenly(ary, indices_or_sections, axis)


def _difference(a: Tensor, n: int = 1, axis: int = -1) -> Any:
    if a.dtype == bool:
        return NotImplemented
    return _difference(tg.slice(a, axis, 1) - tg.slice(a, axis, 0, -1), n - 1, axis) if n else a


def _at_least(rank: int, parts: Sequence[Any]) -> list[Tensor]:
    return [part[(None,) * (rank - part.ndim)] for part in map(as_tensor, parts)]


def _filled(a: Tensor, fill_value: Any, dtype: Any = None) -> Tensor:
    return tg.broadcast_to(tg.tensor(fill_value, a.dtype if dtype is None else dtype), a.shape)


# The ufuncs that are not an operation of the same name.
_UFUNCS: dict[str, _Form] = {
    **{
        f"arc{name}": getattr(tg, f"a{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    "absolute": tg.abs,
    "divide": tg.div,
    "fabs": tg.abs,
    "floor_divide": tg.floor_div,
    "invert": tg.bitwise_not,
    "isfinite": lambda x: ~(tg.is_nan(x) | tg.is_inf(x)),
    "isinf": tg.is_inf,
    "isnan": tg.is_nan,
    "left_shift": tg.shift_left,
    "logaddexp": tg.log_add_exp,
    "multiply": tg.mul,
    "negative": tg.neg,
    "positive": as_tensor,
    "power": tg.pow,
    "remainder": tg.mod,
    "right_shift": tg.shift_right,
    "rint": tg.round,
    "subtract": tg.sub,
    "expit": tg.sigmoid,  # SciPy's
}
_REDUCTIONS: dict[str, _Form] = {
    "add": tg.sum,
    "multiply": tg.product,
    "maximum": tg.max,
    "minimum": tg.min,
    "logical_and": tg.all,
    "logical_or": tg.any,
    "logaddexp": tg.log_sum_exp,
}
_SCANS: dict[str, _Form] = {"add": tg.cumsum, "multiply": tg.cumprod}

# Each takes, by NumPy's names, the arguments that it can honour.
_FUNCTIONS: dict[_Form, _Form] = {
    np.all: _reduction(tg.all),
    np.amax: _reduction(tg.max),
    np.amin: _reduction(tg.min),
    np.any: _reduction(tg.any),
    np.argmax: lambda a, axis=None, keepdims=False: tg.argmax(a, axis, keepdims),
    np.argmin: lambda a, axis=None, keepdims=False: tg.argmin(a, axis, keepdims),
    np.argsort: lambda a, axis=-1, kind=None, stable=None: tg.argsort(a, axis),
    np.broadcast_to: lambda array, shape: tg.broadcast_to(array, shape),
    np.clip: lambda a, a_min=None, a_max=None, min=None, max=None: tg.clip(
        a, min if a_min is None else a_min, max if a_max is None else a_max
    ),
    np.cumprod: lambda a, axis=None: tg.cumprod(a, axis),
    np.cumsum: lambda a, axis=None: tg.cumsum(a, axis),
    np.diff: _difference,
    np.expand_dims: lambda a, axis: tg.unsqueeze(a, axis),
    np.flip: lambda m, axis=None: tg.flip(m, axis),
    np.full_like: _filled,
    np.hstack: lambda tup: tg.concat(_at_least(1, tup), int(np.ndim(tup[0]) > 1)),
    np.linalg.norm: _norm,
    np.max: _reduction(tg.max),
    np.mean: _reduction(tg.mean),
    np.min: _reduction(tg.min),
    np.moveaxis: _move_axis,
    np.ndim: lambda a: a.ndim,
    np.ones_like: lambda a, dtype=None: _filled(a, 1, dtype),
    np.outer: lambda a, b: as_tensor(a).reshape(-1, 1) * as_tensor(b).reshape(-1),
    np.pad: _pad,
    np.prod: _reduction(tg.product),
    np.ravel: lambda a: a.reshape(-1),
    np.repeat: lambda a, repeats, axis=None: (
        NotImplemented if np.ndim(repeats) else tg.repeat(a, repeats, axis)
    ),
    np.reshape: lambda a, shape=None, newshape=None: a.reshape(newshape if shape is None else shape),
    np.round: lambda a, decimals=0: (
        tg.round(a * 10.0**decimals) / 10.0**decimals if decimals else tg.round(a)
    ),
    np.shape: lambda a: a.shape,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.sort: lambda a, axis=-1, kind=None, stable=None: tg.sort(a, axis),
    np.split: _split,
    np.squeeze: lambda a, axis=None: tg.squeeze(a, axis),
    np.stack: lambda arrays, axis=0: tg.stack(arrays, axis),
    np.std: lambda a, axis=None, ddof=0, keepdims=False: _variance(a, axis, ddof, keepdims).sqrt(),
    np.sum: _reduction(tg.sum),
    np.swapaxes: lambda a, axis1, axis2: tg.swap_axes(a, axis1, axis2),
    np.take: lambda a, indices, axis=None: tg.take(a, indices, axis),
    np.take_along_axis: lambda arr, indices, axis=-1: tg.take_along_axis(arr, indices, axis),
    np.tile: lambda A, reps: tg.tile(A, reps),
    np.transpose: lambda a, axes=None: tg.transpose(a, axes),
    np.tril: lambda m, k=0: tg.tril(m, k),
    np.triu: lambda m, k=0: tg.triu(m, k),
    np.var: _variance,
    np.vstack: lambda tup: tg.concat(_at_least(2, tup)),
    np.zeros_like: lambda a, dtype=None: _filled(a, 0, dtype),
}
# These have no signature to read, or take any number of operands, so their arguments come as they were given.
_POSITIONAL: dict[_Form, _Form] = {
    np.concatenate: lambda arrays, axis=0: tg.concat(arrays, axis),
    np.dot: _dot,
    np.einsum: lambda equation, *operands, optimize=False: (
        tg.einsum(equation, *operands) if isinstance(equation, str) else NotImplemented
    ),
    np.where: lambda condition, x, y: tg.where(condition, x, y),
}


_signature = functools.cache(inspect.signature)


def _attempt(form: _Form | None, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """NotImplemented unless the form takes all the arguments."""
    if form is None:
        return NotImplemented
    try:
        _signature(form).bind(*arguments, **keywords)
    except TypeError:
        return NotImplemented
    return form(*arguments, **keywords)


def _by_name(function: _Form, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Less those that only repeat a default."""
    parameters = _signature(function).parameters
    given = dict(zip(parameters, arguments, strict=False), **keywords)
    return {
        name: x for name, x in given.items() if name not in parameters or x is not parameters[name].default
    }


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _values(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_values, value))
    return value.numpy() if isinstance(value, Tensor) else value


def _on_values(name: str, function: _Form, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Leaves the work to NumPy, unless that would silently cut floats off from a variable's gradient."""
    tensors = [x for x in _leaves([arguments, keywords]) if isinstance(x, Tensor)]

    def check(results: Any) -> None:
        has_floats = any(
            isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc" for x in _leaves(results)
        )
        if has_floats and any(variables_of([x]) for x in tensors):
            raise TypeError(
                f"tgjit has no {name} with these arguments, and NumPy's result would have no gradient: "
                "pass tensor.numpy() to work on the values"
            )

    check(keywords.get("out"))
    results = function(*_values(tuple(arguments)), **{key: _values(x) for key, x in keywords.items()})
    check(results)
    return results


def apply_function(function: _Form, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if function in _FUNCTIONS:
        result = _attempt(_FUNCTIONS[function], (), _by_name(function, arguments, keywords))
    else:
        result = _attempt(_POSITIONAL.get(function), arguments, keywords)
    return (
        _on_values(function.__name__, function, arguments, keywords) if result is NotImplemented else result
    )


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    name = ufunc.__name__
    elementwise = _UFUNCS.get(name) or (getattr(tg, name) if name in tg.__all__ else None)
    result = NotImplemented
    if method == "__call__" and elementwise and not keywords:
        result = elementwise(*inputs)
    elif method == "reduce" and name in _REDUCTIONS:
        result = _attempt(_reduction(_REDUCTIONS[name]), inputs, {"axis": 0, **keywords})
    elif method == "accumulate" and name in _SCANS:
        result = _attempt(_SCANS[name], inputs, {"axis": 0, **keywords})
    return _on_values(name, getattr(ufunc, method), inputs, keywords) if result is NotImplemented else result
