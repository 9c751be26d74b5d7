"""Spells a key as the subscripts of the library's `index`, which has NumPy's rules."""

from typing import Any

import numpy as np

from tgjit._arrays import as_array
from tgjit._sizes import Size, size_text
from tgjit._tensor import Tensor, apply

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
    return "..." if entry is ... else "@" if _gathers(entry) else str(entry)


def index(x: Tensor, key: Any) -> Tensor:
    entries = [_regular(entry) for entry in (key if isinstance(key, tuple) else (key,))]
    return apply(
        "index", (x, *filter(_gathers, entries)), {"subscripts": ", ".join(map(_subscript, entries))}
    )
