"""How a tensor's elements lie in memory. A program sees each tensor as a view of a row-major array."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch.utils._sympy.functions import Max

import tgjit
from tgjit import Tensor
from tgjit.torch._sizes import Dimension, Expr, expression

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


def _typical(size: Any, scale: int) -> int:
    if isinstance(size, int):
        return size
    expr, traced = expression(size), size.node.shape_env.backed_var_to_val
    return int(
        expr.xreplace({symbol: traced.get(symbol, sympy.S.One) * scale for symbol in expr.free_symbols})
    )


def _scale_for(traced: torch.Tensor) -> int:
    """A size of 1 hides its axis's place, so the traced sizes are enlarged, unless that empties another."""
    symbolic = [size for size in traced.shape if expression(size).free_symbols]
    return _LARGE if all(_typical(size, _LARGE) > 0 for size in symbolic) else 1


def layout_of(traced: torch.Tensor) -> Layout:
    """A guess, which the speed of a call depends on, and never its values."""
    scale = _scale_for(traced)
    sizes, strides = (
        [_typical(each, scale) for each in listed] for listed in (traced.shape, traced.stride())
    )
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
        step *= Max(size, 1)
    return strides


def strided_places(shape: Sequence[Dimension], strides: Sequence[Dimension], start: Dimension = 0) -> Tensor:
    """They are a formula, so taking them from a vector computes offsets, and needs no array of indices."""
    places = tgjit.zeros([], "i64") + start
    for size, stride in zip(shape, strides, strict=True):
        places = places[..., None] + tgjit.arange(size) * stride
    return places
