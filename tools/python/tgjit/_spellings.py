"""What real and complex tensors share: the array API's protocol, and NumPy's methods."""

import operator
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

import tgjit as tg
from tgjit import _core

if TYPE_CHECKING:
    from typing_extensions import Self

    from tgjit._indexing import Indexer

REVISIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


class Device:
    """A context, as the array API sees it: the place of tensors that can be combined."""

    def __init__(self, context: _core.Context) -> None:
        self.context = context

    def __eq__(self, other: object) -> bool:
        return self.context is other.context if isinstance(other, Device) else other == str(self)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return getattr(self.context, "_device", None) or "cpu"


def in_place(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`x += y` is `x = x + y`, unless an array's view or base must see it. Then x keeps its dtype."""

    def method(x: Any, other: Any) -> Any:
        result = operation(x, other)
        if not x._shares_memory() or result.dtype.kind != x.dtype.kind or _grows(x.shape, result.shape):
            return result
        x[...] = result
        return x

    return method


def _grows(shape: tuple[Any, ...], result: tuple[Any, ...]) -> bool:
    pairs = zip(shape, result, strict=False)
    return len(shape) != len(result) or any(
        type(a) is int and (type(b) is int or a == 1) and repr(a) != repr(b) for a, b in pairs
    )


class Spellings:
    __slots__ = ()

    __iadd__ = in_place(operator.add)
    __isub__ = in_place(operator.sub)
    __imul__ = in_place(operator.mul)
    __itruediv__ = in_place(operator.truediv)
    __ipow__ = in_place(operator.pow)
    __imatmul__ = in_place(operator.matmul)

    if TYPE_CHECKING:

        @property
        def dtype(self) -> np.dtype[Any]: ...
        @property
        def size(self) -> int | tg.Size: ...
        def __copy__(self) -> Self: ...

    def _as_array(self) -> "Self":
        raise NotImplementedError

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version not in (None, *REVISIONS):
            raise ValueError(f"the array API's revision must be one of {REVISIONS}, and is {api_version!r}")
        self._as_array()
        return tg.array_api

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        from tgjit._numpy import apply_ufunc  # which needs the whole package

        return apply_ufunc(ufunc, method, inputs, keywords)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        from tgjit._numpy import apply_function

        return apply_function(function, arguments, keywords)

    def to_device(self, device: Device | str, /, *, stream: None = None) -> Any:
        """Another context gets the present values, and no history."""
        if stream is not None:
            raise ValueError("a tensor has no stream")
        return tg.array_api.asarray(self, device=device)

    @property
    def at(self) -> "Indexer":
        """`x.at[key].set(values)` and its kind give a new tensor, and leave this one as it is."""
        from tgjit._indexing import Indexer  # which imports the tensors

        return Indexer(self)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> "int | tg.Size":
        total: int | tg.Size = self.size * self.dtype.itemsize
        return total

    def copy(self) -> "Self":
        """The same values and history, which assignments to this object do not reach. It costs nothing."""
        return self.__copy__()

    def _as_numpy(self, function: Any, *arguments: Any) -> "Self":
        result: Self = function(self, *arguments)
        return result

    def conj(self) -> "Self":
        return self._as_numpy(np.conjugate)

    conjugate = conj

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "Self":
        return self._as_numpy(np.diagonal, offset, axis1, axis2)

    def dot(self, other: Any) -> Any:
        return self._as_numpy(np.dot, other)

    def prod(self, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> "Self":
        return self._as_numpy(np.prod, axis, dtype, None, keepdims)

    def round(self, decimals: int = 0) -> "Self":
        """Halves go to the even digit."""
        return self._as_numpy(np.round, decimals)

    def swapaxes(self, axis1: int, axis2: int) -> "Self":
        return self._as_numpy(np.swapaxes, axis1, axis2)

    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "Self":
        return self._as_numpy(np.trace, offset, axis1, axis2)
