"""What the families share: PyTorch's conventions for dtypes and axes."""

from collections.abc import Sequence
from typing import Any

import tgjit
from tgjit import Size, Tensor
from tgjit.torch._table import dtype_of

Number = bool | int | float | Size
Operand = Tensor | Number
HALVES = ("f16", "bf16")


def is_float(dtype: str) -> bool:
    return dtype in (*HALVES, "f32", "f64")


def cast(x: Operand, dtype: str) -> Tensor:
    """A tensor or a number, as a tensor of the dtype."""
    if isinstance(x, Size):
        return tgjit.from_expr(x).cast(dtype)
    if not isinstance(x, Tensor):
        return (tgjit.scalar(x) if isinstance(x, float) else tgjit.integer(x)).cast(dtype)
    if is_float(dtype_of(x)) and dtype in ("int8", "uint8", "i16"):
        x = x.cast("i64")  # so that it wraps, where we would saturate
    return x if dtype_of(x) == dtype else x.cast(dtype)


def working_dtype(dtype: str) -> str:
    """That in which PyTorch computes a result. It adds and multiplies bools as numbers."""
    return "f32" if dtype in HALVES else "i32" if dtype == "bool" else dtype


def widened(x: Tensor) -> Tensor:
    return cast(x, working_dtype(dtype_of(x)))


def at_least_vector(x: Tensor) -> Tensor:
    """PyTorch lets a scalar have an axis 0. The result is given its traced rank again."""
    return x if x.ndim else x.reshape([1])


def each_axis(values: Sequence[Any], count: int) -> list[Any]:
    """One value may stand for all spatial axes."""
    return list(values) * count if len(values) == 1 else list(values)


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """Lined up with an axis, to broadcast."""
    return vector.reshape([vector.shape[0] if each == axis % rank else 1 for each in range(rank)])


def gradients(y: Tensor, dy: Tensor, xs: Sequence[Tensor]) -> list[Tensor]:
    """For the operators of a backward pass, which repeat their forward one to use our own gradient of it."""
    return tgjit.vjp(y, cast(dy, dtype_of(y)), xs)
