"""NumPy's indexing. The library takes the basic part as text, and arrays of indices become a gather."""

from typing import Any

import numpy as np

from tgjit._arrays import as_array
from tgjit._sizes import Size, size_text
from tgjit._tensor import Tensor, apply, handles

_MASKS = "a boolean index is not supported, since the result's size would depend on values: use where"


def _regular(entry: Any) -> Any:
    """None, ..., a slice, an int, a size, or integer indices as a tensor or an array."""
    if entry is None or entry is ... or isinstance(entry, slice | Size) or type(entry) is int:
        return entry
    indices = entry if isinstance(entry, Tensor) else as_array(entry)
    if isinstance(indices, np.ndarray) and isinstance(entry, list) and not indices.size:
        indices = indices.astype(np.int64)
    if indices.dtype.kind == "b":
        raise IndexError(_MASKS)
    if indices.dtype.kind not in "iu":
        raise IndexError(
            f"an index must be an integer, a size, a slice, None, ... or integers, and is {indices.dtype}"
        )
    return int(indices) if isinstance(indices, np.ndarray) and not indices.ndim else indices


def _gathers(entry: Any) -> bool:
    return isinstance(entry, Tensor | np.ndarray)


def _subscript(entry: Any) -> str:
    if isinstance(entry, slice):
        return ":".join(
            "" if part is None else f"({size_text(part)})" for part in (entry.start, entry.stop, entry.step)
        )
    return "..." if entry is ... else ":" if _gathers(entry) else str(entry)


def _gather(x: Tensor, axes: list[int], indices: list[Any], place: int) -> Tensor:
    """Replaces `axes` by those of the broadcast indices, which go to `place` among the rest."""
    if axes == [place]:
        return apply("take", (x, indices[0]), {"axis": place})
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    columns = [Tensor(handle).astype("i64") for handle in handles([x, *indices])[1][1:]]
    zeros = sum(column * 0 for column in columns)
    coordinates = apply("stack", [column + zeros for column in columns], {"axis": -1})
    found = apply("gather_nd", (x.transpose(axes + rest), coordinates))
    rank = coordinates.ndim - 1
    return found.transpose([*range(rank, rank + place), *range(rank), *range(rank + place, found.ndim)])


def index(x: Tensor, key: Any) -> Tensor:
    entries = [_regular(entry) for entry in (key if isinstance(key, tuple) else (key,))]
    view = apply("index", (x,), {"subscripts": ", ".join(map(_subscript, entries))})
    if not any(map(_gathers, entries)):
        return view
    unmentioned = x.ndim - sum(entry is not None and entry is not ... for entry in entries)
    axis, axes, picks = 0, [], []
    for at, entry in enumerate(entries):
        is_number = isinstance(entry, int | Size)
        if _gathers(entry):
            axes.append(axis)
        if _gathers(entry) or is_number:
            picks.append(at)
        axis += unmentioned if entry is ... else 0 if is_number else 1
    # As in NumPy, indices that stand apart, plain numbers included, send their axes to the front.
    together = picks[-1] - picks[0] + 1 == len(picks)
    return _gather(view, axes, [entry for entry in entries if _gathers(entry)], axes[0] if together else 0)
