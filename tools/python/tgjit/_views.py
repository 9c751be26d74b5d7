"""NumPy's views, on values that never change: an assignment gives a new value to each Python object that
would have shared the memory."""

import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import tgjit as tg
from tgjit._sizes import Size
from tgjit._tracing import body_start

if TYPE_CHECKING:
    from tgjit._tensor import Tensor

_RESHAPES = {"reshape", "squeeze", "unsqueeze"}
_REPEATS = {"broadcast_to", "sliding_windows"}
VIEWS = _RESHAPES | _REPEATS | {"flip", "index", "slice", "split", "split_evenly", "swap_axes", "transpose"}


class View(NamedTuple):
    """How a tensor is made of its base."""

    base: "Tensor"
    op: str
    indices: Sequence["Tensor"]
    attributes: Mapping[str, Any]
    result: int
    needs_no_gaps: bool = False  # as ravel does, to be a view

    def of(self, base: "Tensor") -> "Tensor":
        from tgjit._tensor import apply_all  # which imports this module

        return apply_all(self.op, (base.copy(), *self.indices), self.attributes)[self.result]


def link(results: Sequence["Tensor"], op: str, operands: Sequence[Any], attributes: Any) -> None:
    """Notes the results of one of VIEWS with their base. As in NumPy, an element or a gather is a copy."""
    base, *indices = operands
    if not isinstance(base, tg.Tensor) or not results[0].ndim:
        return
    if not all(isinstance(each, tg.Tensor) and not each.ndim and each.dtype != bool for each in indices):
        return
    if base._views is None:
        base._views = weakref.WeakValueDictionary()
    for number, result in enumerate(results):
        result._view = View(base, op, [each.copy() for each in indices], attributes or {}, number)
        base._views[id(result)] = result


def _numbered(x: "Tensor") -> "Tensor":
    return tg.arange(x.size).reshape(x.shape)


def _positions(x: "Tensor") -> "Tensor":
    """Where NumPy would have each element in memory."""
    views = []
    while view := _shared_view(x):
        views.append(view)
        x = view.base
    positions = _numbered(x)
    for view in reversed(views):
        positions = view.of(positions)
    return positions


def _is_row_major(x: "Tensor") -> bool:
    while x._view and x._view.op in _RESHAPES:
        x = x._view.base
    return x._view is None


def _has_strides(positions: "Tensor", needs_no_gaps: bool) -> bool:
    if any(isinstance(size, Size) for size in positions.shape):
        raise TypeError(
            "whether NumPy would have copied in this reshape depends on sizes that are symbolic: "
            "copy() its result before assigning, or use x.at[key].set(value)"
        )
    numbers = positions.numpy()
    steps = (np.diff(numbers, axis=axis) for axis in range(numbers.ndim))
    return all((step == (1 if needs_no_gaps else step.flat[:1])).all() for step in steps if step.size)


def _shared_view(x: "Tensor") -> View | None:
    """A reshape that no strides can describe has been a copy all along."""
    view = x._view
    if view and view.op == "reshape" and not _is_row_major(x):
        x._view = view if _has_strides(view.of(_positions(view.base)), view.needs_no_gaps) else None
    return x._view


def _base_with(view: View, value: "Tensor") -> "Tensor":
    base = view.base
    if view.op in _REPEATS:
        raise ValueError(f"the result of {view.op} is read-only, since elements repeat in it: copy() it")
    if view.op in _RESHAPES:
        return value.reshape(base.shape)
    if view.op == "index":
        return tg.put_at(base, value, view.attributes["subscripts"], view.indices)
    places = view.of(_numbered(base)).reshape(-1)
    return base.reshape(-1).put(places, value.reshape(-1)).reshape(base.shape)


def shares_memory(x: "Tensor") -> bool:
    """Whether it is a view or has one, and `+=` assigns to it. The user's inputs and variables stay."""
    root = x
    while view := _shared_view(root):
        if view.op in _REPEATS:
            return False
        root = view.base
    is_declared = (root.is_variable or root.op == "input") and not root._is_copy
    return (x._is_array or root._is_array) and not is_declared and (root is not x or bool(x._views))


def assign(x: "Tensor", value: "Tensor") -> None:
    """Gives `x` a value of its shape and dtype. If that fails, no object has changed."""
    given = {id(x): value}
    while view := _shared_view(x):
        x, value = view.base, _base_with(view, value)
        given[id(x)] = value
    if x.is_variable and not x._is_copy:
        raise TypeError("a variable changes only as a whole: use w.write(w.at[key].set(value)), or assign")
    if x._tick < body_start.get():
        raise TypeError(
            "a traced function runs once, so it cannot change its arguments or a tensor from outside: "
            "copy() the tensor, or use x.at[key].set(value)"
        )
    changes = [(x, value)]
    for base, new in changes:  # which grow meanwhile
        for each in list(base._views.values()) if base._views else ():
            if view := _shared_view(each):
                changes.append((each, given[id(each)] if id(each) in given else view.of(new)))
    for each, new in changes:
        each._handle, each._constant = new._handle, None
