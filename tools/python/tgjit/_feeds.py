"""Turns whatever a caller feeds into arrays that the extension can read in place, or says why not."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np
from numpy import dtype

from tgjit._arrays import Array, as_array
from tgjit._core import MAX_RANK, DeviceArray
from tgjit._errors import Error, Status


def _listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names))


def _from_numbers(value: object, wanted: dtype[Any]) -> Array:
    """Python's numbers have no width, so they take the input's, unless that changes an integer."""
    given = np.asarray(value)
    if given.dtype.kind not in "biuf":
        return given
    with np.errstate(invalid="ignore"):
        converted = given.astype(wanted)
    if wanted.kind in "biu" and not np.array_equal(converted, given):
        raise ValueError(f"{wanted} cannot hold all of its values")
    return converted


def _from_narrow(array: Array) -> Array:
    """The values of ml_dtypes' narrow types, in the dtype that holds them for a model."""
    name = array.dtype.name
    if name.startswith(("float8_", "float4_")):
        return array.astype(np.float32)
    if name in ("int4", "int2", "uint4", "uint2"):
        return array.astype(np.uint8 if name.startswith("u") else np.int8)
    return array


def _regular_array(name: str, value: object, wanted: dtype[Any]) -> Array:
    try:
        plain = type(value) in (list, tuple, bool, int, float)
        array = _from_numbers(value, wanted) if plain else _from_narrow(as_array(value))
    except (BufferError, TypeError, ValueError) as cause:
        raise Error(Status.ARGUMENT, f"input {name!r}: {cause}") from cause
    if not np.can_cast(array.dtype, wanted, "equiv"):
        given = type(value).__name__ if array.dtype == object and array.ndim == 0 else array.dtype
        raise Error(Status.DTYPE, f"input {name!r}: expected {wanted}, got {given}")
    if array.ndim > MAX_RANK:
        raise Error(Status.SHAPE, f"input {name!r}: the rank is {array.ndim}, and the limit is {MAX_RANK}")
    return np.require(array, wanted, "A")


def regular_feeds(
    feeds: object, dtypes: Mapping[str, dtype[Any]], optional: Container[str] = ()
) -> dict[str, Any]:
    """An aligned array of the right dtype, in this machine's byte order, for each input that is fed.

    A DeviceArray stays as it is, unless its input is optional.
    """
    if not isinstance(feeds, Mapping):
        raise TypeError(f"input_feed must map names to arrays, and is a {type(feeds).__name__}")
    faults = []
    if missing := [name for name in dtypes if name not in feeds and name not in optional]:
        faults.append(f"missing input {_listed(missing)}")
    if unknown := [name for name in feeds if name not in dtypes]:
        faults.append(f"unknown input {_listed(unknown)} (the model takes {_listed(dtypes) or 'none'})")
    if faults:
        raise Error(Status.ARGUMENT, "; ".join(faults))
    return {
        name: feeds[name]
        if isinstance(feeds[name], DeviceArray) and name not in optional
        else _regular_array(name, feeds[name], wanted)
        for name, wanted in dtypes.items()
        if name in feeds
    }
