"""Other libraries' arrays as NumPy's, and NumPy's as the extension takes them."""

from typing import Any

import numpy as np

import tgjit as tg
from tgjit import _core
from tgjit._dtypes import NAMES, dtype_name
from tgjit._errors import Error, Status

Array = np.ndarray[Any, np.dtype[Any]]


def _with_numbers(array: Array) -> Array:
    """NumPy takes sizes for objects."""
    if array.dtype != object or not any(isinstance(item, tg.Size) for item in array.flat):
        return array
    return np.reshape([int(item) if isinstance(item, tg.Size) else item for item in array.flat], array.shape)


def as_array(value: Any) -> Array:
    """Shares the memory of an array, a DLPack capsule, or whatever has __dlpack__."""
    if type(value).__name__ == "PyCapsule":
        return _core.numpy_from_capsule(value)
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return _with_numbers(np.asarray(value))
    if hasattr(value, "resolve_neg"):  # PyTorch may hold a sign back, and DLPack cannot say so
        value = value.resolve_neg()
    try:
        capsule = value.__dlpack__(max_version=(1, 0))
    except TypeError:  # a producer from before DLPack 1
        capsule = value.__dlpack__()
    return _core.numpy_from_capsule(capsule)


def lend(array: Array) -> tuple[Array, int]:
    """The array, aligned and in this machine's byte order, and the number of its dtype."""
    number = NAMES.index(dtype_name(array.dtype))
    if array.ndim > _core.MAX_RANK:
        raise Error(Status.LIMIT, f"the rank is {array.ndim}, and the limit is {_core.MAX_RANK}")
    return np.require(array, array.dtype.newbyteorder("="), "A"), number
