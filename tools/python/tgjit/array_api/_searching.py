"""Searching, sorting and sets."""

from typing import Any, NamedTuple

import tgjit as tg
from tgjit import _complex_math
from tgjit._complex import AnyTensor, Complex, promoted
from tgjit._tensor import Tensor, is_complex
from tgjit.array_api._manipulation import concat
from tgjit.array_api._statistics import truth


class UniqueAll(NamedTuple):
    values: Any
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Any
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Any
    inverse_indices: Tensor


def argmax(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return tg.argmax(x, axis, keepdims)


def argmin(x: Tensor, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    return tg.argmin(x, axis, keepdims)


def nonzero(x: AnyTensor, /) -> tuple[Tensor, ...]:
    if not x.ndim:
        raise ValueError("nonzero() needs an array with an axis")
    return tg.nonzero(truth(x))


def searchsorted(x1: Tensor, x2: Any, /, *, side: Any = "left", sorter: Tensor | None = None) -> Tensor:
    return tg.searchsorted(x1 if sorter is None else tg.take(x1, sorter), x2, side=side)


def where(condition: Any, x1: Any, x2: Any, /) -> Any:
    if is_complex(x1) or is_complex(x2):
        return _complex_math.where(truth(condition), *promoted(x1, x2))
    return tg.where(truth(condition), x1, x2)


def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """It is always stable."""
    return tg.argsort(x, axis, descending)


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    return tg.sort(x, axis, descending)


def _codes(z: Complex) -> Tensor:
    """Integers that are equal where the elements are."""
    real, imag = (tg.unique(part, equal_nan=False)[2] for part in (z.real, z.imag))
    return real * z.size + imag


def unique_all(x: AnyTensor, /) -> UniqueAll:
    """The values rise, and each NaN is one of its own."""
    _, first, inverse, counts = tg.unique(_codes(x) if isinstance(x, Complex) else x, equal_nan=False)
    return UniqueAll(x.reshape(-1).take(first), first, inverse.reshape(x.shape), counts)


def unique_counts(x: AnyTensor, /) -> UniqueCounts:
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: AnyTensor, /) -> UniqueInverse:
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: AnyTensor, /) -> Any:
    return unique_all(x).values


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Tensor:
    if is_complex(x1) or is_complex(x2):
        x1, x2 = promoted(x1, x2)
        codes = _codes(concat([x1, x2], axis=None))
        x1, x2 = codes[: x1.size].reshape(x1.shape), codes[x1.size :]
    found = tg.is_in(x1, x2)
    return ~found if invert else found
