"""The arguments of a jitted function: arrays, numbers and constants, and what stands in for each."""

import enum
import types
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from tgjit._arrays import Array, as_array
from tgjit._complex import Complex
from tgjit._context import current
from tgjit._sizes import Size
from tgjit._tensor import Tensor, as_tensor, inputs_of, variables_of
from tgjit._trace import Trace
from tgjit._trees import Structure, tree_leaves

_LARGEST_SYMBOL = 2**60
# Values that cannot change, so that the trace for one stays right.
_CONSTANTS = (bool, int, complex, str, bytes, range, frozenset, enum.Enum, np.dtype, type, types.FunctionType,
              types.BuiltinFunctionType, types.ModuleType, np.ufunc, type(...))  # fmt: skip


class Static:
    """An argument that is given to the function as it is."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def key(self) -> Hashable:
        if isinstance(self.value, Tensor):
            return id(self.value._handle)
        try:
            hash(self.value)
        except TypeError:
            raise TypeError(
                f"a static argument must be hashable, and is a {type(self.value).__name__}"
            ) from None
        # 1 equals 1.0 and True, and 0.0 equals -0.0.
        return self.value, tuple(
            repr(x) if isinstance(x, int | float | complex) else 0 for x in tree_leaves(self.value)
        )


def _is_constant(leaf: Any) -> bool:
    return (isinstance(leaf, _CONSTANTS) and not isinstance(leaf, np.number)) or hasattr(leaf, "__wrapped__")


def _regular(leaf: Any) -> Any:
    """An array, an int, a float, or a Static."""
    if type(leaf) is np.int64:  # as from `for n in array`
        leaf = int(leaf)
    if type(leaf) is int:  # as a size, -1 means what is left over
        return leaf if abs(leaf) < _LARGEST_SYMBOL and leaf != -1 else Static(leaf)
    if isinstance(leaf, Static) or type(leaf) is float:
        return leaf
    if isinstance(leaf, Tensor | Complex):
        return Static(leaf) if getattr(leaf, "is_variable", False) else leaf.numpy()
    if _is_constant(leaf):
        return Static(leaf)
    if isinstance(leaf, np.ndarray) and hasattr(leaf, "mask"):
        raise TypeError("jit would lose the mask of a masked array: pass its filled() values, and its mask")
    if hasattr(leaf, "__dlpack__") or hasattr(leaf, "__array__"):
        return as_array(leaf)
    raise TypeError(
        f"jit cannot tell when a {type(leaf).__name__} changes: pass arrays and numbers in lists, dicts or "
        "dataclasses, or name the argument in static_argnums or static_argnames"
    )


def _as_pairs(array: Array) -> Array:
    return (
        np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        .view(array.real.dtype)
        .reshape(*array.shape, 2)
    )


class Call:
    """The arguments, taken apart."""

    def __init__(self, leaves: list[Any], structure: Structure) -> None:
        self.leaves, self.structure = leaves, structure
        self.arrays: list[Array] = []
        self.integers: list[int] = []
        kinds: list[Hashable] = [structure, current()]
        for at, given in enumerate(leaves):
            leaf = leaves[at] = given if type(given) is np.ndarray else _regular(given)
            if isinstance(leaf, np.ndarray):
                kinds.append((leaf.dtype, leaf.ndim))
                self.arrays.append(_as_pairs(leaf) if leaf.dtype.kind == "c" else leaf)
            elif type(leaf) is int:
                kinds.append("negative" if leaf < 0 else "int")
                self.integers.append(abs(leaf))
            elif type(leaf) is float:
                kinds.append("float")
                self.arrays.append(np.asarray(leaf))
            else:
                kinds.append(leaf.key())
        self.signature = tuple(kinds)
        self.sizes = (*[array.shape for array in self.arrays], *self.integers)

    def result(self, leaf: Any) -> Any:
        """A leaf of what the function returns: a tensor, a size, or what every call can return as it is."""
        if isinstance(leaf, Tensor | Complex | Size | float | np.generic) or _is_constant(leaf):
            return leaf
        if any(isinstance(given, Static) and given.value is leaf for given in self.leaves):
            return leaf
        if hasattr(leaf, "__dlpack__"):
            return as_tensor(leaf)
        raise TypeError(
            f"jit cannot look into a {type(leaf).__name__}: return arrays and numbers in lists, dicts or "
            "dataclasses"
        )


def stand_in(trace: Trace, path: Sequence[Any], leaf: Any) -> Any:
    if isinstance(leaf, Static):
        return leaf.value
    if type(leaf) is int:
        return trace.add_integer(path, leaf)
    if type(leaf) is float:
        return trace.add_float(path, np.asarray(leaf))
    if leaf.dtype.kind != "c":
        return trace.add_array(path, leaf)
    pairs = trace.add_array(path, _as_pairs(leaf), fixed_axes=1)
    return Complex(pairs[..., 0], pairs[..., 1])


def is_unfinished(leaf: Any) -> bool:
    """Whether it is part of a graph, which the function should then add to."""
    if isinstance(leaf, Complex):
        return is_unfinished(leaf.real) or is_unfinished(leaf.imag)
    if not isinstance(leaf, Tensor):
        return isinstance(leaf, Size)
    if leaf.is_variable or leaf.op == "constant":
        return False
    return any(isinstance(size, Size) for size in leaf.shape) or bool(
        inputs_of([leaf]) or variables_of([leaf])
    )


def unwrapped(argument: Any) -> Any:
    return argument.value if isinstance(argument, Static) else argument


def inlined(leaf: Any) -> Any:
    return as_tensor(leaf) if isinstance(leaf, np.ndarray) else unwrapped(leaf)
