"""Shapes, joins and gathers."""

import functools
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import tgjit as tg
from tgjit._complex import AnyTensor, Complex, by_parts, promoted
from tgjit._sizes import Size
from tgjit._tensor import Tensor, is_complex


def axis_number(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise IndexError(f"an array of rank {rank} has no axis {axis}")
    return axis % rank


def axis_numbers(axes: Any, rank: int) -> list[int]:
    """All of them for None."""
    listed: Any = range(rank) if axes is None else [axes] if isinstance(axes, Integral | Size) else axes
    numbers = [axis_number(axis, rank) for axis in listed]
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"an axis is repeated in {axes}")
    return numbers


def _joined(join: Callable[..., Tensor], arrays: Sequence[Any], axis: int | None) -> Any:
    if not any(map(is_complex, arrays)):
        return join(list(arrays), axis)
    parts = promoted(*arrays)
    return Complex(join([z.real for z in parts], axis), join([z.imag for z in parts], axis))


def concat(arrays: Sequence[Any], /, *, axis: int | None = 0) -> Any:
    return _joined(tg.concat, arrays, axis)


def stack(arrays: Sequence[Any], /, *, axis: int = 0) -> Any:
    return _joined(tg.stack, arrays, axis)


def unstack(x: AnyTensor, /, *, axis: int = 0) -> tuple[Any, ...]:
    return tuple(moveaxis(x, axis, 0))


def _broadcast_size(a: Any, b: Any) -> Any:
    if isinstance(a, Size) or isinstance(b, Size):
        with tg.using((a if isinstance(a, Size) else b)._context):
            return (tg.zeros([a]) + tg.zeros([b])).shape[0]
    if a != b and 1 not in (a, b):
        raise ValueError(f"the sizes {a} and {b} do not broadcast")
    return b if a == 1 else a


def broadcast_shapes(*shapes: Sequence[Any]) -> tuple[Any, ...]:
    rank = max(map(len, shapes), default=0)
    columns = zip(*((1,) * (rank - len(shape)) + tuple(shape) for shape in shapes), strict=True)
    return tuple(functools.reduce(_broadcast_size, sizes) for sizes in columns)


def broadcast_to(x: AnyTensor, /, shape: Any) -> Any:
    return x.broadcast_to(shape)


def broadcast_arrays(*arrays: AnyTensor) -> tuple[Any, ...]:
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(x if str(x.shape) == str(shape) else x.broadcast_to(shape) for x in arrays)


def expand_dims(x: AnyTensor, /, axis: Any) -> Any:
    axes = [axis] if isinstance(axis, Integral | Size) else list(axis)
    numbers = axis_numbers(axes, x.ndim + len(axes))
    return x[tuple(None if each in numbers else slice(None) for each in range(x.ndim + len(axes)))]


def squeeze(x: AnyTensor, /, axis: Any) -> Any:
    axes = axis_numbers(axis, x.ndim)
    if any(type(x.shape[each]) is int and x.shape[each] != 1 for each in axes):
        raise ValueError(f"only an axis of size 1 can be squeezed, and not {axis} of {x.shape}")
    return x.squeeze(axes) if axes else x[...]


def flip(x: AnyTensor, /, *, axis: Any = None) -> Any:
    axes = axis_numbers(axis, x.ndim)
    return x.flip(axes) if axes else x[...]


def permute_dims(x: AnyTensor, /, axes: Sequence[int]) -> Any:
    return x.transpose(axes)


def moveaxis(x: AnyTensor, source: Any, destination: Any, /) -> Any:
    sources, places = axis_numbers(source, x.ndim), axis_numbers(destination, x.ndim)
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources, strict=True)):
        order.insert(place, axis)
    return x.transpose(order)


def reshape(x: AnyTensor, /, shape: Any, *, copy: bool | None = None) -> Any:
    reshaped = x.reshape(shape)
    return reshaped.copy() if copy else reshaped


def repeat(x: AnyTensor, repeats: Any, /, *, axis: int | None = None) -> Any:
    if isinstance(repeats, Integral | Size):
        return x.repeat(repeats, axis)
    return by_parts(lambda part: part.repeat_each(repeats, axis), x)


def roll(x: AnyTensor, /, shift: Any, *, axis: Any = None) -> Any:
    return x.roll(shift, axis)


def tile(x: AnyTensor, repetitions: Any, /) -> Any:
    return by_parts(lambda part: part.tile(repetitions), x)


def take(x: AnyTensor, indices: Any, /, *, axis: int | None = None) -> Any:
    if axis is None and x.ndim != 1:
        raise ValueError(f"take() needs an axis for an array of rank {x.ndim}")
    return x.take(indices, axis or 0)


def take_along_axis(x: AnyTensor, indices: Tensor, /, *, axis: int = -1) -> Any:
    return by_parts(lambda part: part.take_along_axis(indices, axis), x)
