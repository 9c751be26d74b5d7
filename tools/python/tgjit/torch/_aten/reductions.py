"""Reductions, scans and sorts."""

from collections.abc import Sequence
from typing import Any

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import Number, at_least_vector, cast, is_float, widened
from tgjit.torch._sizes import Dimension
from tgjit.torch._table import Use, lowers

Axes = int | Sequence[int] | None


def _axes(axes: Axes) -> Axes:
    """To PyTorch, an empty list means all."""
    return axes if isinstance(axes, int) or axes else None


def _accumulating(names: str, reduce: Any) -> None:
    """These first convert to the result's dtype. Those that take all axes have at most that argument."""

    def rule(use: Use, x: Tensor, *rest: Any) -> Tensor:
        axes, keep = rest[:2] if len(rest) > 1 else (None, False)
        result: Tensor = reduce(at_least_vector(widened(cast(x, use.dtype))), _axes(axes), keep)
        return result

    lowers(names)(rule)


_accumulating("sum sum.dim_IntList", tgjit.sum)
_accumulating("prod prod.dim_int", tgjit.product)
_accumulating("mean mean.dim", tgjit.mean)
_accumulating("amax max", tgjit.max)
_accumulating("amin min", tgjit.min)


def _logical(names: str, reduce: Any) -> None:
    def rule(use: Use, x: Tensor, axes: Axes = None, keep: bool = False) -> Tensor:
        x = cast(x, "bool")
        return x if axes is not None and _axes(axes) is None else reduce(at_least_vector(x), axes, keep)

    lowers(names)(rule)


_logical("any any.dim any.dims", tgjit.any)
_logical("all all.dim all.dims", tgjit.all)

lowers("argmax")(lambda use, x, axis, keep: at_least_vector(x).argmax(axis, keep and axis is not None))
lowers("argmin")(lambda use, x, axis, keep: at_least_vector(x).argmin(axis, keep and axis is not None))


@lowers("max.dim")
def largest(use: Use, x: Tensor, axis: int, keep: bool) -> list[Tensor]:
    x = at_least_vector(widened(x))
    return [x.max(axis, keep), x.argmax(axis, keep)]


@lowers("min.dim")
def smallest(use: Use, x: Tensor, axis: int, keep: bool) -> list[Tensor]:
    x = at_least_vector(widened(x))
    return [x.min(axis, keep), x.argmin(axis, keep)]


@lowers("var_mean.correction")
def variance_and_mean(use: Use, x: Tensor, axes: Axes, correction: Number | None, keep: bool) -> list[Tensor]:
    x, axes = at_least_vector(widened(x)), _axes(axes)
    count = tgjit.ones([], "f64")
    for axis in range(x.ndim) if axes is None else [axes] if isinstance(axes, int) else axes:
        count = count * x.shape[axis]
    freedom = (count - (1 if correction is None else correction)).maximum(0)
    squares = (x - x.mean(axes, True)).square().sum(axes, keep)
    return [squares / freedom.cast("f64" if use.dtype == "f64" else "f32"), x.mean(axes, keep)]


lowers("var.correction")(lambda use, *arguments: variance_and_mean(use, *arguments)[0])


def _scanned(use: Use, x: Tensor) -> Tensor:
    """PyTorch keeps a running total in f64."""
    return at_least_vector(cast(cast(x, use.dtype), "f64" if is_float(use.dtype) else "i64"))


lowers("cumsum")(lambda use, x, axis, dtype: _scanned(use, x).cumsum(axis))
lowers("cumprod")(lambda use, x, axis, dtype: _scanned(use, x).cumprod(axis))


@lowers("sort")
def sort(use: Use, x: Tensor, axis: int, descending: bool) -> list[Tensor]:
    x = at_least_vector(x)
    order = x.argsort(axis, descending)
    return [x.take_along_axis(order, axis), order]


lowers("sort.stable")(lambda use, x, stable, axis, descending: sort(use, x, axis, descending))


@lowers("topk")
def top_k(use: Use, x: Tensor, count: Dimension, axis: int, largest: bool, is_sorted: bool) -> list[Tensor]:
    return at_least_vector(x).top_k(count, axis, largest)
