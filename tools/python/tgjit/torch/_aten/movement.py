"""Views, and what only moves elements."""

from collections.abc import Sequence
from typing import Any

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import Operand, along, at_least_vector, cast, gradients, widened
from tgjit.torch._layouts import Layout, layout_of, strided_places
from tgjit.torch._sizes import Dimension, expression
from tgjit.torch._table import Unsupported, Use, lowers, traced

_NO_END = 2**63 - 1

lowers("alias clone detach lift_fresh_copy")(lambda use, x, *_: x)
lowers("view _unsafe_view unsqueeze squeeze squeeze.dim squeeze.dims")(
    lambda use, x, *_: x.reshape(use.shape)
)
lowers("expand")(lambda use, x, *_: x.broadcast_to(use.shape))
lowers("t")(lambda use, x: x.T)
lowers("transpose.int")(lambda use, x, a, b: at_least_vector(x).swap_axes(a, b))
lowers("permute")(lambda use, x, order: x.transpose(order))
lowers("flip")(lambda use, x, axes: at_least_vector(x).flip(axes) if axes else x)
lowers("repeat")(lambda use, x, counts: x.tile(counts) if counts else x)
lowers("tril")(lambda use, x, diagonal: x.tril(diagonal))
lowers("triu")(lambda use, x, diagonal: x.triu(diagonal))


@lowers("slice.Tensor")
def part(
    use: Use, x: Tensor, axis: int, start: Dimension | None, end: Dimension | None, step: Dimension
) -> Tensor:
    return x.slice(axis, start, None if end == _NO_END else end, step)


def _from_start(index: Dimension, size: Dimension) -> Dimension:
    """An index that may count from the end."""
    return tgjit.size(f"select(({index}) < 0, ({index}) + ({size}), {index})")


@lowers("select.int")
def select(use: Use, x: Tensor, axis: int, index: Dimension) -> Tensor:
    start = _from_start(index, x.shape[axis])
    return x.split([start, 1, x.shape[axis] - start - 1], axis)[1].squeeze(axis)


@lowers("split_with_sizes")
def split(use: Use, x: Tensor, sizes: Sequence[Dimension], axis: int) -> list[Tensor]:
    return x.split(sizes, axis)


@lowers("cat")
def concatenate(use: Use, parts: Sequence[Tensor], axis: int) -> Tensor:
    kept = [cast(each, use.dtype) for each in parts if each.ndim == len(use.shape)]  # an empty vector is none
    return tgjit.concat(kept, axis)


@lowers("slice_scatter")
def replace_part(
    use: Use,
    x: Tensor,
    new: Tensor,
    axis: int,
    start: Dimension | None,
    end: Dimension | None,
    step: Dimension,
) -> Tensor:
    new, size = cast(new, use.dtype), x.shape[axis]
    first = tgjit.size(f"max(0, min({_from_start(0 if start is None else start, size)}, {size}))")
    if step != 1:
        return x.put(tgjit.arange(new.shape[axis]) * step + first, new, axis)
    before, _, after = x.split([first, new.shape[axis], size - first - new.shape[axis]], axis)
    return tgjit.concat([before, new, after], axis)


@lowers("select_scatter")
def replace_slice(use: Use, x: Tensor, new: Tensor, axis: int, index: Dimension) -> Tensor:
    is_chosen = tgjit.arange(x.shape[axis]) == _from_start(index, x.shape[axis])
    return tgjit.where(along(is_chosen, axis, x.ndim), cast(new, use.dtype).unsqueeze(axis), x)


@lowers("roll")
def roll(use: Use, x: Tensor, shifts: Sequence[Dimension], axes: Sequence[int]) -> Tensor:
    x = at_least_vector(x) if axes else x.flatten()
    for shift, axis in zip(shifts, axes or [0], strict=True):
        moved = shift % x.shape[axis] if x.shape[axis] != 0 else 0
        x = tgjit.concat(x.split([x.shape[axis] - moved, moved], axis)[::-1], axis)
    return x.reshape(use.shape)


def _widths(pairs: Sequence[Dimension], rank: int) -> list[list[Dimension]]:
    """PyTorch lists a pair for each of the last axes, backwards."""
    return [[0] * (rank - len(pairs) // 2) + list(pairs[side::2])[::-1] for side in (0, 1)]


@lowers("constant_pad_nd")
def pad(use: Use, x: Tensor, pairs: Sequence[Dimension], value: Operand) -> Tensor:
    if not pairs:
        return x
    before, after = _widths(pairs, x.ndim)
    if isinstance(value, int | float) and (use.dtype == "f32" or value == 0):
        return x.pad(before, after, value=value)
    return tgjit.where(
        tgjit.ones(x.shape, "bool").pad(before, after), x.pad(before, after), cast(value, use.dtype)
    )


@lowers(
    "replication_pad1d replication_pad2d replication_pad3d reflection_pad1d reflection_pad2d reflection_pad3d"
)
def pad_with_itself(use: Use, x: Tensor, pairs: Sequence[Dimension]) -> Tensor:
    before, _ = _widths(pairs, x.ndim)
    for axis in range(x.ndim - len(pairs) // 2, x.ndim):
        places, last = tgjit.arange(use.shape[axis]) - before[axis], x.shape[axis] - 1
        if "reflection" in str(use.node.target):
            places = places.maximum(-places).minimum(-places + 2 * last)
        x = x.take(places.maximum(0).minimum(last), axis)
    return x


@lowers("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward")
def pad_with_itself_backward(use: Use, dy: Tensor, x: Tensor, pairs: Sequence[Dimension]) -> Tensor:
    x = widened(x).stop_gradient()
    return gradients(pad_with_itself(use.forward(), x, pairs), dy, [x])[0]


@lowers("unfold")
def windows(use: Use, x: Tensor, axis: int, size: Dimension, step: Dimension) -> Tensor:
    if not x.ndim:
        return x.broadcast_to(use.shape)
    axis %= x.ndim
    places = tgjit.arange(use.shape[axis])[:, None] * step + tgjit.arange(size)
    return x.take(places, axis).transpose(
        [*(each for each in range(x.ndim + 1) if each != axis + 1), axis + 1]
    )


def _diagonal_last(rank: int, rows: int, columns: int) -> list[int]:
    last = [rows % rank, columns % rank]
    return [axis for axis in range(rank) if axis not in last] + last


@lowers("diagonal")
def diagonal(use: Use, x: Tensor, offset: int, rows: int, columns: int) -> Tensor:
    x = x.transpose(_diagonal_last(x.ndim, rows, columns))
    places = tgjit.arange(use.shape[-1])
    return x[..., places + max(-offset, 0), places + max(offset, 0)]


@lowers("diagonal_scatter")
def replace_diagonal(use: Use, x: Tensor, new: Tensor, offset: int, rows: int, columns: int) -> Tensor:
    order = _diagonal_last(x.ndim, rows, columns)
    x, (count,) = x.transpose(order), new.shape[-1:]
    places = tgjit.arange(count) * (x.shape[-1] + 1) + max(-offset, 0) * x.shape[-1] + max(offset, 0)
    result = x.flatten(-2).put(places, new, -1).reshape(x.shape)
    return result.transpose([order.index(axis) for axis in range(x.ndim)])


def _storage(use: Use, x: Tensor) -> tuple[Tensor, Layout]:
    """The first argument, with its axes in the order of its memory."""
    source = traced(use.node.args[0])
    layout, held = layout_of(source), source.untyped_storage().nbytes()
    if not x.ndim or not layout.is_dense or expression(held) != expression(source.numel() * source.itemsize):
        raise Unsupported("it may reach beyond its operand")
    return x.transpose(layout.order), layout


@lowers("as_strided as_strided_copy")
def as_strided(use: Use, x: Tensor, shape: list[Dimension], strides: list[Dimension], start: Any) -> Tensor:
    return _storage(use, x)[0].flatten().take(strided_places(shape, strides, start or 0), 0)


@lowers("as_strided_scatter")
def replace_strided(
    use: Use, x: Tensor, new: Tensor, shape: list[Dimension], strides: list[Dimension], start: Any
) -> Tensor:
    stored, layout = _storage(use, x)
    result = stored.flatten().put(strided_places(shape, strides, start or 0), new, 0)
    return result.reshape(stored.shape).transpose(layout.inverse)
