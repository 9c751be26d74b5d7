"""Gathers and scatters. An index out of range fails the call."""

from collections.abc import Sequence
from typing import Any, Literal

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import Operand, at_least_vector, cast, is_float, widened
from tgjit.torch._sizes import Dimension
from tgjit.torch._table import Unsupported, Use, dtype_of, lowers

Mode = Literal["replace", "add", "mul", "min", "max"]
_MODES: dict[str | None, Mode] = {
    None: "replace",
    **dict.fromkeys(("add", "sum", "mean"), "add"),
    **dict.fromkeys(("multiply", "prod"), "mul"),
    "amin": "min",
    "amax": "max",
}


def _not_negative(indices: Tensor, count: Dimension) -> Tensor:
    """Only subscripts may count from the end. Any other negative index becomes one that is out of range."""
    return tgjit.where(indices < 0, cast(count, "i64"), cast(indices, "i64"))


def _is_empty(x: Tensor) -> bool:
    return 0 in x.shape


lowers("embedding")(lambda use, table, ids, *_: tgjit.embedding(table, ids))


@lowers("embedding_dense_backward")
def embedding_backward(
    use: Use, dy: Tensor, ids: Tensor, rows: int, padding: int, by_frequency: bool
) -> Tensor:
    dy = tgjit.where((ids != padding)[..., None], widened(dy), 0)
    sums = tgjit.zeros(use.shape, dtype_of(dy)).put(ids, dy, 0, "add")
    if by_frequency:
        return sums / tgjit.zeros([rows], dtype_of(dy)).put(ids, 1, 0, "add").maximum(1)[:, None]
    return sums


@lowers("index_select")
def index_select(use: Use, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    x = at_least_vector(x)
    return x.take(_not_negative(at_least_vector(indices), x.shape[axis]), axis)


def _leading_part(x: Tensor, like: Tensor, but: int | None = None) -> Tensor:
    for axis, (size, wanted) in enumerate(zip(x.shape, like.shape, strict=True)):
        if size != wanted and axis != but:
            x = x.split([wanted, size - wanted], axis)[0]
    return x


@lowers("gather")
def gather(use: Use, x: Tensor, axis: int, indices: Tensor, sparse_gradient: bool) -> Tensor:
    if _is_empty(indices):
        return tgjit.zeros(use.shape, use.dtype)
    x, indices = at_least_vector(x), at_least_vector(indices)
    return _leading_part(x, indices, axis % x.ndim).take_along_axis(
        _not_negative(indices, x.shape[axis]), axis
    )


def _scatter(x: Tensor, axis: int, indices: Tensor, updates: Operand, mode: Mode) -> Tensor:
    """Unlike NumPy's, these indices do not broadcast, and may cover a part of `x` and of the updates."""
    if _is_empty(indices):
        return x
    x, indices = at_least_vector(x), at_least_vector(indices)
    x = x if mode == "replace" else widened(x)
    axis, updates = axis % x.ndim, cast(updates, dtype_of(x))
    updates = _leading_part(updates, indices) if updates.ndim else updates
    indices = _not_negative(indices, x.shape[axis])
    if all(size == indices.shape[each] for each, size in enumerate(x.shape) if each != axis):
        return x.put_along_axis(indices, updates, axis, mode)
    places = [
        indices if each == axis else tgjit.arange(size).reshape([size] + [1] * (x.ndim - each - 1))
        for each, size in enumerate(indices.shape)
    ]
    return x.scatter_nd(tgjit.stack([each.broadcast_to(indices.shape) for each in places], -1), updates, mode)


@lowers("scatter.src scatter.value scatter.reduce scatter.value_reduce")
def scatter(
    use: Use, x: Tensor, axis: int, indices: Tensor, updates: Operand, how: str | None = None
) -> Tensor:
    return _scatter(x, axis, indices, updates, _MODES[how])


lowers("scatter_add")(lambda use, x, axis, indices, updates: _scatter(x, axis, indices, updates, "add"))


@lowers("scatter_reduce.two")
def scatter_reduce(
    use: Use, x: Tensor, axis: int, indices: Tensor, updates: Tensor, how: str, includes_self: bool
) -> Tensor:
    mode = _MODES[how]
    if not includes_self:
        neutral: Operand = {"add": 0, "mul": 1}.get(mode, updates)  # an extreme may meet an update twice
        x = _scatter(x, axis, indices, neutral, "replace")
    result = _scatter(x, axis, indices, updates, mode)
    if how != "mean":
        return result
    counts = _scatter(tgjit.full(x.shape, includes_self, "i64"), axis, indices, 1, "add").maximum(1)
    return result / counts if is_float(use.dtype) else result // counts


@lowers("index_add")
def index_add(use: Use, x: Tensor, axis: int, indices: Tensor, updates: Tensor, alpha: Operand) -> Tensor:
    x = widened(at_least_vector(x))
    indices = _not_negative(at_least_vector(indices), x.shape[axis])
    return x.put(indices, widened(updates) * cast(alpha, dtype_of(x)), axis, "add")


@lowers("masked_scatter")
def masked_scatter(use: Use, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The source gets a first element, which stands for none."""
    mask = mask.broadcast_to(use.shape)
    places = tgjit.where(mask, mask.flatten().cumsum(0).reshape(use.shape), 0)
    return tgjit.where(mask, source.flatten().pad([1], [0]).take(places, 0), x)


def _is_mask(indices: Tensor | None) -> bool:
    return indices is not None and dtype_of(indices) in ("bool", "uint8")


@lowers("index.Tensor _unsafe_index.Tensor")
def index(use: Use, x: Tensor, subscripts: Sequence[Tensor | None]) -> Tensor:
    if any(map(_is_mask, subscripts)):
        raise Unsupported("the size of its result depends on a mask")
    return x[tuple(slice(None) if each is None else each for each in subscripts)]


def _put_under_mask(x: Tensor, subscripts: Sequence[Tensor | None], values: Tensor, adds: bool) -> Tensor:
    *whole, mask = subscripts
    if mask is None or any(each is not None for each in whole) or any(size != 1 for size in values.shape):
        raise Unsupported("where its values go depends on a mask")
    mask = cast(mask, "bool").reshape([*mask.shape] + [1] * (x.ndim - len(whole) - mask.ndim))
    return tgjit.where(mask, x + values.reshape([]) if adds else values.reshape([]), x)


@lowers("index_put _unsafe_index_put")
def index_put(use: Use, x: Tensor, subscripts: Sequence[Any], values: Tensor, adds: bool) -> Tensor:
    x = widened(x) if adds else x
    values, mode = cast(values, dtype_of(x)), _MODES["add" if adds else None]
    if any(map(_is_mask, subscripts)):
        return _put_under_mask(x, subscripts, values, adds)
    axes = [axis for axis, each in enumerate(subscripts) if each is not None]
    read = index(use, x, subscripts)
    values = values.reshape(values.shape[max(values.ndim - read.ndim, 0) :]).broadcast_to(read.shape)
    if len(axes) == 1:
        return x.put(subscripts[axes[0]], values, axes[0], mode)
    # The subscripts' axes stand where the first was if they are neighbours, and otherwise in front.
    first, rank = axes[0] if axes[-1] - axes[0] < len(axes) else 0, read.ndim - x.ndim + len(axes)
    values = values.transpose([*range(first, first + rank), *range(first), *range(first + rank, read.ndim)])
    places = [cast(subscripts[axis], "i64").broadcast_to(values.shape[:rank]) for axis in axes]
    order = axes + [axis for axis in range(x.ndim) if axis not in axes]
    result = x.transpose(order).scatter_nd(tgjit.stack(places, -1), values, mode)
    return result.transpose([order.index(axis) for axis in range(x.ndim)])
