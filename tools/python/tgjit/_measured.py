"""Results whose sizes depend on data. Where that data can never change, it is computed now, so that the sizes
are integers. Only positions are realized, and gradients pass through the gathers that use them."""

from collections.abc import Callable, Sequence
from typing import Any

from tgjit._context import using
from tgjit._errors import Error, Status
from tgjit._tensor import Tensor, apply, apply_all, as_tensor, context_of, inputs_of, realize, variables_of

_Attributes = dict[str, int | float | str]


def _realized(tensors: list[Tensor]) -> list[Tensor] | None:
    """None if they wait for an input or a symbol, or if a variable could change them."""
    if inputs_of(tensors) or variables_of(tensors):
        return None
    try:
        return realize(tensors)
    except Error as error:
        if error.code != Status.ARGUMENT:
            raise
        return None


def true_positions(mask: Tensor) -> list[Tensor] | None:
    return _realized(apply_all("nonzero", (mask,)))


def _nonzero(x: Tensor, _: Sequence[Any], attributes: _Attributes) -> list[Tensor] | None:
    return true_positions(x)


def _unique(x: Tensor, _: Sequence[Any], attributes: _Attributes) -> list[Tensor] | None:
    found = _realized(apply_all("unique", (x,), attributes)[1:])
    return found and [x.reshape(-1)[found[0]], *found]


def _bincount(x: Tensor, weights: Sequence[Any], attributes: _Attributes) -> list[Tensor] | None:
    counts = None if "length" in attributes else _realized(apply_all("bincount", (x,), attributes))
    if counts is None or weights[0] is None:
        return counts
    return apply_all("bincount", (x, *weights), {"length": str(counts[0].size)})


def _repeat_each(x: Tensor, counts: Sequence[Any], attributes: _Attributes) -> list[Tensor] | None:
    axis = attributes["axis"]
    if isinstance(axis, str):
        x, axis = x.reshape(-1), 0
    if not -x.ndim <= axis < x.ndim:
        return None
    numbers = apply("arange", (), {"start": 0, "stop": str(x.shape[int(axis)])})
    sources = _realized(apply_all("repeat_each", (numbers, *counts), {"axis": 0}))
    return sources and apply_all("take", (x, *sources), {"axis": axis})


MEASURED: dict[str, Callable[[Tensor, Sequence[Any], _Attributes], list[Tensor] | None]] = {
    "bincount": _bincount,
    "nonzero": _nonzero,
    "repeat_each": _repeat_each,
    "unique": _unique,
}


def apply_measured(op: str, operands: Sequence[Any], attributes: _Attributes) -> list[Tensor]:
    with using(context_of(operands)):
        settled = MEASURED[op](as_tensor(operands[0]), operands[1:], attributes)
    return settled or apply_all(op, operands, attributes)
