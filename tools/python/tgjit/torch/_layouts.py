"""How a tensor's elements lie in memory. A program sees each tensor as a row-major array, and a view of it."""

import math
from typing import Any, NamedTuple

import sympy
import torch

import tgjit
from tgjit import Tensor
from tgjit.torch._sizes import Dimension, Expr, expression

# Stands for any symbol. It is so large that no size is 1 by chance, which would hide its axis's place.
_LARGE = 1 << 20


class Layout(NamedTuple):
    order: tuple[int, ...]  # the axes, from the outermost in memory
    is_dense: bool  # no gaps, and no element twice

    @property
    def is_row_major(self) -> bool:
        return self.is_dense and self.order == tuple(range(len(self.order)))

    @property
    def inverse(self) -> list[int]:
        return [self.order.index(axis) for axis in range(len(self.order))]


def _typical(size: Any) -> int:
    if isinstance(size, int):
        return size
    expr = expression(size)
    return int(expr.xreplace(dict.fromkeys(expr.free_symbols, sympy.Integer(_LARGE))))


def layout_of(traced: torch.Tensor) -> Layout:
    """A guess, which the speed of a call depends on, and never its values."""
    sizes, strides = [_typical(size) for size in traced.shape], [_typical(each) for each in traced.stride()]
    moving = [axis for axis, size in enumerate(sizes) if size > 1 and 0 not in sizes]
    by_stride = sorted(moving, key=lambda axis: -strides[axis])
    is_dense = all(
        strides[axis] == math.prod(sizes[inner] for inner in by_stride[at + 1 :])
        for at, axis in enumerate(by_stride)
    )
    placed = iter(by_stride)
    return Layout(tuple(next(placed) if axis in moving else axis for axis in range(traced.ndim)), is_dense)


def dense_strides(traced: torch.Tensor, layout: Layout) -> list[Expr]:
    """Those of a tensor in the layout's order. An axis of size 1 may have any, and keeps the traced one."""
    strides, step = [expression(stride) for stride in traced.stride()], sympy.Integer(1)
    known = set().union(*(expression(size).free_symbols for size in traced.shape))
    for axis in reversed(layout.order):
        size = expression(traced.shape[axis])
        if size != 1 or not strides[axis].free_symbols <= known:
            strides[axis] = step
        step *= torch.utils._sympy.functions.Max(size, 1)
    return strides


def strided(flat: Tensor, shape: list[Dimension], strides: list[Dimension], start: Dimension = 0) -> Tensor:
    """A view of a vector. The places are a formula, so they become offsets, and no array of indices."""
    places = tgjit.zeros([], "i64") + start
    for size, stride in zip(shape, strides, strict=True):
        places = places[..., None] + tgjit.arange(size) * stride
    return flat.take(places, axis=0)
