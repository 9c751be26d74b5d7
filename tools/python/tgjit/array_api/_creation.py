"""New arrays. A shape may hold symbolic sizes."""

import functools
import math
from collections.abc import Callable
from numbers import Integral
from typing import Any, ParamSpec

import numpy as np

import tgjit as tg
from tgjit._complex import AnyTensor, Complex, by_parts, promoted
from tgjit._sizes import Size
from tgjit._tensor import Tensor, is_complex, is_plain, is_scalar
from tgjit.array_api._dtypes import complex64, dtype_of, float32, float64, int64
from tgjit.array_api._info import context_at, on
from tgjit.array_api._manipulation import broadcast_arrays, stack

_Arguments = ParamSpec("_Arguments")


def _creates(function: Callable[_Arguments, Any]) -> Callable[_Arguments, Any]:
    @functools.wraps(function)
    def create(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Any:
        return function(*arguments, **keywords)._as_array()

    return create


def _holds_tensors(obj: Any) -> bool:
    if not isinstance(obj, list | tuple):
        return isinstance(obj, Tensor | Complex | Size)
    kinds = set(map(type, obj))
    return not kinds <= {bool, int, float, complex} and any(map(_holds_tensors, obj))


@_creates
def asarray(obj: Any, /, *, dtype: Any = None, device: Any = None, copy: bool | None = None) -> Any:
    """A list that holds tensors is stacked, and so keeps their gradients."""
    context = context_at(device, obj)
    if isinstance(obj, Tensor | Complex) and obj.device.context is context:
        if dtype is None or dtype_of(dtype) == obj.dtype:
            return obj.copy() if copy else obj
    elif isinstance(obj, Tensor | Complex):
        obj = obj.numpy()
    if copy is False:
        raise ValueError("only a tensor of this dtype and device needs no copy; from_dlpack shares an array")
    with tg.using(context):
        if isinstance(obj, list | tuple) and _holds_tensors(obj):
            numbers = dtype or _dtype_of_all(_leaves(obj))
            return stack([asarray(item, dtype=numbers) for item in obj])
        return tg.tensor(obj, dtype)


def _leaves(obj: Any) -> list[Any]:
    """With a zero of Python's for each size and scalar."""
    if isinstance(obj, list | tuple):
        return [leaf for item in obj for leaf in _leaves(item)]
    return [0 if isinstance(obj, Size) else obj.dtype.type(0).item() if is_scalar(obj) else obj]


def _dtype_of_all(leaves: list[Any]) -> Any:
    return tg.tensor(leaves).dtype if all(map(is_plain, leaves)) else tg.array_api.result_type(*leaves)


@_creates
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Any:
    """Copies unless told not to, since the source may change before the tensor is computed."""
    if isinstance(x, Tensor | Complex):
        return asarray(x, device=device, copy=copy)
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} has no __dlpack__")
    with on(device):
        if copy is not False:
            return tg.tensor(x)
        shared = tg.from_dlpack(x)
    if not np.may_share_memory(shared.numpy(), np.from_dlpack(x)):
        raise BufferError("only a real, row-major array of over 1024 elements is shared")
    return shared


@_creates
def full(shape: Any, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Any:
    with on(device, fill_value):
        value = asarray(fill_value, dtype=dtype)
        return by_parts(lambda part: part.broadcast_to(shape).copy(), value)


@_creates
def _filled(make: Any, shape: Any, dtype: Any, device: Any) -> Any:
    dtype = float32 if dtype is None else dtype_of(dtype)
    with on(device):
        return make(shape, np.finfo(dtype).dtype).astype(dtype) if dtype.kind == "c" else make(shape, dtype)


def zeros(shape: Any, *, dtype: Any = None, device: Any = None) -> Any:
    return _filled(tg.zeros, shape, dtype, device)


def ones(shape: Any, *, dtype: Any = None, device: Any = None) -> Any:
    return _filled(tg.ones, shape, dtype, device)


def empty(shape: Any, *, dtype: Any = None, device: Any = None) -> Any:
    return zeros(shape, dtype=dtype, device=device)


def full_like(x: AnyTensor, /, fill_value: Any, *, dtype: Any = None, device: Any = None) -> Any:
    with on(device, x):
        return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype)


def zeros_like(x: AnyTensor, /, *, dtype: Any = None, device: Any = None) -> Any:
    with on(device, x):
        return zeros(x.shape, dtype=x.dtype if dtype is None else dtype)


def ones_like(x: AnyTensor, /, *, dtype: Any = None, device: Any = None) -> Any:
    with on(device, x):
        return ones(x.shape, dtype=x.dtype if dtype is None else dtype)


def empty_like(x: AnyTensor, /, *, dtype: Any = None, device: Any = None) -> Any:
    return zeros_like(x, dtype=dtype, device=device)


@_creates
def arange(start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, device: Any = None) -> Any:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = (x.item() if isinstance(x, Tensor) else x for x in bounds)
    if not isinstance(step, Size) and step == 0:
        raise ValueError("the step of arange() is 0")
    dtype = None if dtype is None else dtype_of(dtype)
    with on(device):
        if all(isinstance(x, Size) or (isinstance(x, Integral) and abs(int(x)) < 2**62) for x in bounds):
            return tg.arange(start, stop, step).astype(dtype or int64, copy=False)
        if all(isinstance(x, Integral) for x in (start, stop, step)):  # of which i64 may not hold the span
            steps = tg.arange(len(range(start, stop, step))).astype("u64")
            return (steps * (int(step) % 2**64) + int(start) % 2**64).astype(dtype or int64)
        start, stop = float(start), float(stop)
        steps = tg.arange(max(math.ceil((stop - start) / step), 0)).astype(float64)
        return (start + steps * step).astype(dtype or float32)


@_creates
def linspace(
    start: Any, stop: Any, /, num: Any, *, dtype: Any = None, device: Any = None, endpoint: bool = True
) -> Any:
    with on(device, start):
        if is_complex(start) or is_complex(stop):
            ends = [asarray(x, dtype=dtype or complex64) for x in (start, stop)]
            first, last = promoted(*ends)
            parts = zip((first.real, first.imag), (last.real, last.imag), strict=True)
            return Complex(*(linspace(a, b, num, dtype=a.dtype, endpoint=endpoint) for a, b in parts))
        if isinstance(num, Integral) and int(num) < 0:
            raise ValueError(f"linspace() cannot give {num} numbers")
        first, last = (asarray(x, dtype=float64) for x in (start, stop))
        steps, count = tg.arange(num).astype(float64), tg.maximum(num - 1 if endpoint else num, 1)
        spaced = tg.where(steps == count, last, first + steps * ((last - first) / count))
        return spaced.astype(float32 if dtype is None else dtype)


@_creates
def eye(n_rows: Any, n_cols: Any = None, /, *, k: Any = 0, dtype: Any = None, device: Any = None) -> Any:
    with on(device):
        is_diagonal = tg.arange(n_rows)[:, None] + k == tg.arange(n_rows if n_cols is None else n_cols)
        return is_diagonal.astype(float32 if dtype is None else dtype)


def meshgrid(*arrays: AnyTensor, indexing: str = "xy") -> tuple[Any, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"the indexing must be 'xy' or 'ij', and is {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [x.reshape(-1, *[1] * (len(axes) - 1 - axis)) for x, axis in zip(arrays, axes, strict=True)]
    return tuple(grid.copy() for grid in broadcast_arrays(*lines))


def tril(x: AnyTensor, /, *, k: Any = 0) -> Any:
    return by_parts(lambda part: part.tril(k), x)


def triu(x: AnyTensor, /, *, k: Any = 0) -> Any:
    return by_parts(lambda part: part.triu(k), x)
