"""Spells a key as the subscripts of the library's `index` and `put_at`, which have NumPy's rules."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import tgjit as tg
from tgjit._arrays import as_array
from tgjit._complex import Complex, as_complex, by_parts
from tgjit._context import using
from tgjit._measured import true_positions
from tgjit._sizes import Size, SizeLike, size_text
from tgjit._tensor import Tensor, apply, as_tensor, is_complex


def _regular(entry: Any) -> Any:
    """None, ..., a slice, an int, a size, or indices or a mask as a tensor or an array."""
    if entry is None or entry is ... or isinstance(entry, slice | Size) or type(entry) is int:
        return entry
    indices = entry if isinstance(entry, Tensor | Complex) else as_array(entry)
    if isinstance(indices, np.ndarray) and isinstance(entry, list) and not indices.size:
        indices = indices.astype(np.int64)
    if indices.dtype.kind not in "biu":
        raise IndexError(
            "an index must be an integer, a size, a slice, None, ..., integers or a mask, "
            f"and is {indices.dtype}"
        )
    is_number = isinstance(indices, np.ndarray) and not indices.ndim and indices.dtype != bool
    return indices.item() if is_number else indices


def _gathers(entry: Any) -> bool:
    return isinstance(entry, Tensor | np.ndarray)


def _subscript(entry: Any) -> str:
    if isinstance(entry, slice):
        return ":".join(
            "" if part is None else f"({size_text(part)})" for part in (entry.start, entry.stop, entry.step)
        )
    return "..." if entry is ... else "@" if _gathers(entry) else str(entry)


def _is_mask(entry: Any) -> bool:
    return _gathers(entry) and entry.dtype == bool


def _is_flag(entry: Any) -> bool:
    return _is_mask(entry) and not entry.ndim


class Key:
    """What stands between the brackets."""

    def __init__(self, key: Any, like: Any) -> None:
        self._entries = [_regular(entry) for entry in (key if isinstance(key, tuple) else (key,))]
        self._context = like.device.context

    def _spelt(self, entry: Any, measures: bool) -> tuple[str, list[Any]]:
        """A mask that can be computed now becomes its positions, so that the result's size is an integer."""
        if measures and _is_mask(entry):
            with using(self._context):
                positions = true_positions(as_tensor(entry))
            if positions:
                return ", ".join(f"@({size})" for size in entry.shape), positions
        return _subscript(entry), [entry] if _gathers(entry) else []

    def _spelling(self, measures: bool) -> tuple[str, list[Any]]:
        parts = [self._spelt(entry, measures) for entry in self._entries]
        return ", ".join(text for text, _ in parts), [each for _, indices in parts for each in indices]

    def _with_axes_for_flags(self, x: Any) -> tuple["Key", Any]:
        """A mask of rank 0 is one of size 1 on a new axis."""
        axes: list[Any] = []
        for entry in self._entries:
            covered = 0 if entry is None else entry.ndim if _is_mask(entry) else 1
            axes += [entry] if entry is ... else [None] if _is_flag(entry) else [slice(None)] * covered
        key = Key(tuple(entry[None] if _is_flag(entry) else entry for entry in self._entries), x)
        return key, x[tuple(axes)]

    def gave(self, x: Tensor, value: Any) -> bool:
        """Whether the value is the view of x that this key takes."""
        view = value._view if isinstance(value, Tensor) else None
        if not view or view.base is not x or view.op != "index" or view.indices:
            return False
        return bool(view.attributes["subscripts"] == ", ".join(map(_subscript, self._entries)))

    def get(self, x: Any) -> Any:
        if any(map(_is_flag, self._entries)):
            key, wider = self._with_axes_for_flags(x)
            return key.get(wider)
        subscripts, indices = self._spelling(measures=True)
        return by_parts(lambda part: apply("index", (part, *indices), {"subscripts": subscripts}), x)

    def put(self, x: Tensor, values: Any, mode: str) -> Tensor:
        if any(map(_is_flag, self._entries)):
            key, wider = self._with_axes_for_flags(x)
            return key.put(wider, values, mode).reshape(x.shape).copy()
        # One value under one mask is a choice, which needs no positions.
        is_choice = (isinstance(values, Size) or not np.ndim(values)) and len(self._entries) == 1
        subscripts, indices = self._spelling(measures=not is_choice)
        return apply("put_at", (x, values, *indices), {"subscripts": subscripts, "mode": mode})


def _window(x: Any, starts: Sequence[Any], sizes: Sequence[Any]) -> tuple[Any, ...]:
    """The key of a block. Only the axes up to the last that it can move along are gathered."""
    if not len(starts) == len(sizes) == x.ndim:
        raise ValueError(f"{len(starts)} starts and {len(sizes)} sizes do not fit the shape {x.shape}")
    moving = [axis for axis, size in enumerate(sizes) if size_text(size) != size_text(x.shape[axis])]
    if not moving:
        return (...,)
    key: list[Any] = [slice(None)] * moving[0]
    for axis in range(moving[0], moving[-1] + 1):
        start, length, size = as_tensor(starts[axis]), x.shape[axis], sizes[axis]
        start = start.astype(np.int64) if start.dtype.kind in "iu" else start
        first = tg.where(start < 0, start + length, start).minimum(length - size).maximum(0)
        key.append((first + tg.arange(size))[(..., *[None] * (moving[-1] - axis))])
    return tuple(key)


def dynamic_slice(x: Any, starts: Sequence[Any], sizes: Sequence[SizeLike]) -> Any:
    """The block of these sizes at `starts`, which may be tensors. One that sticks out is moved inside."""
    x = as_tensor(x)
    return x[_window(x, starts, sizes)]


def dynamic_update_slice(x: Any, update: Any, starts: Sequence[Any]) -> Any:
    """`x` with `update` in place of the block that dynamic_slice would take."""
    x = as_tensor(x)
    return x.at[_window(x, starts, np.shape(update))].set(update)


class Indexer:
    """`x.at`."""

    def __init__(self, x: Any) -> None:
        self._x = x

    def __getitem__(self, key: Any) -> "Selection":
        return Selection(self._x, Key(key, self._x))


class Selection:
    """`x.at[key]`. Values broadcast to the shape of `x[key]`, and take the dtype of `x`. Where an index
    repeats, each of its updates is applied, in order."""

    def __init__(self, x: Any, key: Key) -> None:
        self._x, self._key = x, key

    def _updated(self, values: Any, mode: str) -> Any:
        x, put = self._x, self._key.put
        if isinstance(x, Tensor):
            return put(x, values, mode)
        if mode in ("min", "max"):
            raise TypeError("complex numbers have no order")
        z = as_complex(values, x.dtype)
        if mode != "mul":
            return Complex(put(x.real, z.real, mode), put(x.imag, z.imag, mode))
        if not is_complex(values):
            return by_parts(lambda part: put(part, values, mode), x)
        zeros = x.real.imag
        sizes, angles = put(zeros + 1, z.abs(), "mul"), put(zeros, z.imag.atan2(z.real), "add")
        return x * Complex(sizes * angles.cos(), sizes * angles.sin())

    def get(self) -> Any:
        return self._key.get(self._x)

    def set(self, values: Any) -> Any:
        return self._updated(values, "replace")

    def add(self, values: Any) -> Any:
        return self._updated(values, "add")

    def subtract(self, values: Any) -> Any:
        # Unsigned integers wrap, once they have the dtype of x.
        return self._updated(-self._x.__array_namespace__().asarray(values, dtype=self._x.dtype), "add")

    def multiply(self, values: Any) -> Any:
        return self._updated(values, "mul")

    def min(self, values: Any) -> Any:
        return self._updated(values, "min")

    def max(self, values: Any) -> Any:
        return self._updated(values, "max")
