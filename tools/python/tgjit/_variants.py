"""Compiled traces, and which of them serves a call."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tgjit import _core
from tgjit._arrays import Array
from tgjit._calls import Call
from tgjit._complex import Complex, to_pairs
from tgjit._function import Function
from tgjit._sizes import Size
from tgjit._tensor import Tensor, as_tensor, is_scalar
from tgjit._trace import NumberGuard, SizeGuard, Trace
from tgjit._trees import flatten, unflatten

MOST_VARIANTS = 64  # of one signature
MANY_VARIANTS = 8
MOST_REMEMBERED_SIZES = 4096


def _as_output(leaf: Any) -> tuple[Tensor, Callable[[Array], Any]] | None:
    """The tensor to compute, and what turns its array into the result. None for a constant of Python's."""
    if isinstance(leaf, Complex):
        dtype = leaf.dtype
        return to_pairs(leaf), lambda pairs: pairs.view(dtype)[..., 0]
    if not isinstance(leaf, Tensor | Size):
        return None
    tensor = as_tensor(leaf)
    is_number = is_scalar(tensor)
    return tensor, lambda array: array.item() if is_number else array


def _joined(conditions: Sequence[str]) -> list[str]:
    """Each evaluation binds all symbols, and a long text is slow to simplify."""
    groups = (conditions[at : at + 16] for at in range(0, len(conditions), 16))
    return [" && ".join(f"({condition})" for condition in group) for group in groups]


class _Result(NamedTuple):
    constant: Any
    convert: Callable[[Array], Any] | None


class Variant:
    """A trace, compiled."""

    def __init__(self, trace: Trace, call: Call, returned: Any, options: Mapping[str, Any]) -> None:
        leaves, self.structure = flatten(returned)
        outputs = [_as_output(leaf) for leaf in leaves]
        self.results = [
            _Result(None, output[1]) if output else _Result(leaf, None)
            for leaf, output in zip(leaves, outputs, strict=True)
        ]
        tensors = {f"result_{at}": output[0] for at, output in enumerate(outputs) if output}
        self.function = (
            Function(trace.inputs, tensors, facts=trace.facts(), picklable=False, **options)
            if tensors
            else None
        )
        self.context, self.inputs = trace.context, [str(each.name) for each in trace.inputs]
        self.sizes, self.integers = list(trace.sizes), list(trace.integers)
        self.used = set(self.function._symbols() if self.function else ())
        self.size_guards, self.number_guards = list(trace.size_guards.values()), trace.number_guards
        self.conditions = _joined(
            [f"({text}) == {value}" for text, value, _ in self.size_guards] + trace.broadcasts
        )
        # Variables are told apart by their addresses.
        self.held = [
            leaf.value._handle for leaf in call.leaves if isinstance(getattr(leaf, "value", 0), Tensor)
        ]

    def _symbols(self, call: Call) -> dict[str, int]:
        sizes = [size for leaf in call.leaves if isinstance(leaf, np.ndarray) for size in leaf.shape]
        return dict(zip(self.sizes + self.integers, sizes + call.integers, strict=True))

    def meets_sizes(self, call: Call) -> bool:
        symbols = list(self._symbols(call).items()) if self.conditions else []
        return all(_core.evaluate(self.context, text, symbols) for text in self.conditions)

    def meets_numbers(self, call: Call) -> bool:
        if not self.number_guards:
            return True
        feeds, symbols = dict(zip(self.inputs, call.arrays, strict=True)), self._symbols(call)
        return all(guard.holds(feeds, symbols) for guard in self.number_guards)

    def run(self, call: Call) -> Any:
        feeds = dict(zip(self.inputs, call.arrays, strict=True))
        symbols = {name: x for name, x in zip(self.integers, call.integers, strict=True) if name in self.used}
        arrays = iter(self.function.run(None, feeds, symbols=symbols) if self.function else ())
        leaves = [convert(next(arrays)) if convert else constant for constant, convert in self.results]
        return unflatten(self.structure, leaves)


class Variants:
    """Those of one signature, the latest first."""

    def __init__(self) -> None:
        self.all: list[Variant] = []
        self.by_sizes: dict[Hashable, Variant] = {}

    def candidates(self, call: Call) -> Iterable[Variant]:
        known = self.by_sizes.get(call.sizes)
        if known and known.meets_numbers(call):
            yield known
        for variant in self.all:
            if variant is not known and variant.meets_sizes(call) and variant.meets_numbers(call):
                yield variant

    def note_success(self, call: Call, variant: Variant) -> None:
        if len(self.by_sizes) >= MOST_REMEMBERED_SIZES:
            self.by_sizes = {}
        self.by_sizes[call.sizes] = variant

    def add(self, variant: Variant) -> None:
        if len(self.all) == MOST_VARIANTS:
            self.by_sizes = {}
        self.all = [variant, *self.all[: MOST_VARIANTS - 1]]
        if len(self.all) == MANY_VARIANTS:
            _warn_of_variants(self.all)


def _warn_of_variants(variants: Sequence[Variant]) -> None:
    """Names the line whose answers have differed most."""
    answers: dict[tuple[str, int], set[str]] = {}
    for variant in variants:
        guards: list[SizeGuard | NumberGuard] = [*variant.size_guards, *variant.number_guards]
        for place in {guard.asked_at for guard in guards}:
            answers.setdefault(place, set()).add(
                str([each.value for each in guards if each.asked_at == place])
            )
    if answers:
        message = (
            f"jit has compiled {len(variants)} variants, since this line needs a size or an argument as a "
            "Python number: x.shape[0] in place of len(x), or tgjit.fori_loop in place of range, needs none"
        )
        warnings.warn_explicit(message, RuntimeWarning, *max(answers, key=lambda place: len(answers[place])))
