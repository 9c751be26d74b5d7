"""The operations whose arguments Python spells in its own way."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tgjit._dtypes import dtype_name
from tgjit._sizes import Size, SizeLike, size_text
from tgjit._tensor import Operand, Tensor, apply, apply_all, sizes_text, tensor

constant = tensor


def arange(
    start: SizeLike, stop: SizeLike | None = None, step: SizeLike = 1, dtype: DTypeLike = "i64"
) -> Tensor:
    """Python's range."""
    bounds = {"start": 0, "stop": start} if stop is None else {"start": start, "stop": stop}
    texts = {name: size_text(bound) for name, bound in bounds.items()}
    return apply("arange", (), {**texts, "step": size_text(step), "dtype": dtype_name(dtype)})


def einsum(equation: str, *operands: Operand) -> Tensor:
    """Sums of products in Einstein's notation, such as "ij,jk->ik"."""
    return apply("einsum", operands, {"equation": equation})


def split(
    x: Operand,
    sections: SizeLike | Sequence[SizeLike] | None = None,
    axis: int = 0,
    *,
    sizes: SizeLike | Sequence[SizeLike] | None = None,
    indices: Iterable[SizeLike] | None = None,
) -> list[Tensor]:
    """Cuts an axis into a number of equal sections, into parts of these `sizes`, or at these `indices`.
    A list in the place of the number is of sizes, unless it rises, as NumPy's indices would."""
    if sum(given is not None for given in (sections, sizes, indices)) != 1:
        raise TypeError("split() takes one of a number of sections, sizes= and indices=")
    if indices is not None:
        cuts = ["0", *map(size_text, indices)]
        bounds = [{"start": start, "stop": stop} for start, stop in pairwise(cuts)] + [{"start": cuts[-1]}]
        return [apply("slice", (x,), {"axis": axis, **each}) for each in bounds]
    if isinstance(sections, Integral | Size):
        return apply_all("split_evenly", (x,), {"count": int(sections), "axis": axis})
    if sections is not None and _rises(sections):
        raise TypeError(
            f"split() needs sizes={sections} for the parts' sizes, or indices={sections} as in NumPy"
        )
    return apply_all(
        "split", (x,), {"sizes": sizes_text(sizes if sections is None else sections), "axis": axis}
    )


def _rises(numbers: Any) -> bool:
    return np.asarray(numbers).dtype.kind in "iu" and bool((np.diff(numbers) > 0).all())


def variable(initial: Operand, name: str | None = None) -> Tensor:
    """Storage that programs share and update, which starts with these values. Checkpoints use the name."""
    values = initial.realize() if isinstance(initial, Tensor) else tensor(initial)
    return apply("variable", (values,), {} if name is None else {"name": name})


def with_effects(value: Operand, *effects: Tensor) -> Tensor:
    """`value`, and with it the assignments that the effects descend from."""
    return apply("with", (value, *effects))
