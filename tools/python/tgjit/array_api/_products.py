"""The linear algebra of the main namespace."""

import math
from numbers import Integral
from typing import Any

from tgjit._complex import AnyTensor
from tgjit._sizes import Size
from tgjit.array_api._elementwise import conj, matmul
from tgjit.array_api._manipulation import axis_numbers, moveaxis


def matrix_transpose(x: AnyTensor, /) -> Any:
    return x.mT


def _check_sizes(first: list[Any], second: list[Any]) -> None:
    pairs = zip(first, second, strict=False)
    if len(first) != len(second) or any(type(a) is type(b) is int and a != b for a, b in pairs):
        raise ValueError(f"the axes that are summed over have the sizes {first} and {second}")


def tensordot(x1: AnyTensor, x2: AnyTensor, /, *, axes: Any = 2) -> Any:
    if isinstance(axes, Integral | Size):
        axes = range(-int(axes), 0), range(int(axes))
    inner1, inner2 = axis_numbers(axes[0], x1.ndim), axis_numbers(axes[1], x2.ndim)
    _check_sizes([x1.shape[axis] for axis in inner1], [x2.shape[axis] for axis in inner2])
    count = len(inner1)
    left, right = moveaxis(x1, inner1, range(-count, 0)), moveaxis(x2, inner2, range(count))
    rows, columns = left.shape[: left.ndim - count], right.shape[count:]
    left = left.reshape(math.prod(rows), math.prod(left.shape[len(rows) :]))
    right = right.reshape(math.prod(right.shape[:count]), math.prod(columns))
    return matmul(left, right).reshape((*rows, *columns)).copy()


def vecdot(x1: AnyTensor, x2: AnyTensor, /, *, axis: int = -1) -> Any:
    left, right = moveaxis(x1, axis, -1), moveaxis(x2, axis, -1)
    _check_sizes([left.shape[-1]], [right.shape[-1]])
    return matmul(conj(left)[..., None, :], right[..., None])[..., 0, 0].copy()
