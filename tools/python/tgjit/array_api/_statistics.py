"""Reductions, scans and differences."""

from typing import Any

import tgjit as tg
from tgjit import _complex_math
from tgjit._complex import AnyTensor, Complex, by_parts
from tgjit._tensor import Tensor
from tgjit.array_api._creation import asarray, full
from tgjit.array_api._dtypes import uint64
from tgjit.array_api._manipulation import axis_number, concat


def _summand(x: AnyTensor, dtype: Any) -> Any:
    """The library sums narrow unsigned integers as i64, and the standard as u64."""
    if dtype is None:
        return x.astype(uint64, copy=False) if x.dtype.kind == "u" else x
    return x.astype(dtype, copy=False)


def _as(dtype: Any, x: Any) -> Any:
    return x if dtype is None else x.astype(dtype, copy=False)


def sum(x: AnyTensor, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    return _as(dtype, _summand(x, dtype).sum(axis, keepdims))


def prod(x: AnyTensor, /, *, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
    x = _summand(x, dtype)
    if isinstance(x, Complex):
        return _complex_math.product(x, lambda y: y.product(axis, keepdims), lambda y: y.sum(axis, keepdims))
    return _as(dtype, x.product(axis, keepdims))


def _scanned(x: AnyTensor, axis: int | None, dtype: Any, initial: int | None) -> tuple[Any, int]:
    """What to scan, and along which axis."""
    if axis is None and x.ndim > 1:
        raise ValueError(f"an array of rank {x.ndim} needs an axis to accumulate along")
    x = _summand(x if x.ndim else x[None], dtype)
    axis = axis_number(axis or 0, x.ndim)
    if initial is None:
        return x, axis
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    return concat([full(shape, initial, dtype=x.dtype, device=x.device), x], axis=axis), axis


def cumulative_sum(
    x: AnyTensor, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    x, axis = _scanned(x, axis, dtype, 0 if include_initial else None)
    return _as(dtype, x.cumsum(axis))


def cumulative_prod(
    x: AnyTensor, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Any:
    x, axis = _scanned(x, axis, dtype, 1 if include_initial else None)
    if isinstance(x, Complex):
        return _complex_math.product(x, lambda y: y.cumprod(axis), lambda y: y.cumsum(axis))
    return _as(dtype, x.cumprod(axis))


def max(x: Tensor, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    return tg.max(x, axis, keepdims)


def min(x: Tensor, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    return tg.min(x, axis, keepdims)


def mean(x: AnyTensor, /, *, axis: Any = None, keepdims: bool = False) -> Any:
    return by_parts(lambda part: tg.mean(part, axis, keepdims), x)


def var(x: AnyTensor, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    return x.var(axis, keepdims, correction)


def std(x: AnyTensor, /, *, axis: Any = None, correction: float = 0.0, keepdims: bool = False) -> Tensor:
    return x.std(axis, keepdims, correction)


def truth(x: Any) -> Any:
    """The library takes any real value but 0 for true."""
    return x.astype(bool) if isinstance(x, Complex) else x


def all(x: AnyTensor, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    return tg.all(truth(x), axis, keepdims)


def any(x: AnyTensor, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    return tg.any(truth(x), axis, keepdims)


def count_nonzero(x: AnyTensor, /, *, axis: Any = None, keepdims: bool = False) -> Tensor:
    return tg.sum(x.astype(bool), axis, keepdims)


def diff(x: AnyTensor, /, *, axis: int = -1, n: int = 1, prepend: Any = None, append: Any = None) -> Any:
    """A number before or after stands for one element along the axis."""
    axis = axis_number(axis, x.ndim)
    edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    parts = [each for each in (prepend, x, append) if each is not None]
    if len(parts) > 1 and n:
        dtype = tg.array_api.result_type(x, *(each for each in parts if not isinstance(each, list | tuple)))
        parts = [asarray(each, dtype=dtype, device=x.device) for each in parts]
        x = concat([each if each.ndim else each.broadcast_to(edge) for each in parts], axis=axis)
    return x.diff(n, axis)
