"""Loops, branches and maps over functions of trees, as JAX spells them. The library has their bodies."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tgjit as tg
from tgjit._complex import Complex
from tgjit._context import using
from tgjit._sizes import Size, SizeLike
from tgjit._tensor import Tensor, apply, apply_all, as_tensor, context_of, is_complex, is_scalar
from tgjit._tracing import body
from tgjit._trees import Structure, flatten, leaves_like, spread, tree_leaves, unflatten


class Parts(NamedTuple):
    """A tree as real tensors, of which a complex leaf has two."""

    structure: Structure
    are_complex: list[bool]
    tensors: list[Tensor]

    def holding(self, tensors: Iterable[Tensor]) -> Any:
        """The same tree of other tensors. It takes as many as it needs."""
        each = iter(tensors)
        leaves = [
            Complex(next(each), next(each)) if is_pair else next(each).copy() for is_pair in self.are_complex
        ]
        return unflatten(self.structure, leaves)

    def split(self, leaves: Iterable[Any]) -> list[Tensor]:
        """The tensors of a like tree's leaves, of which a real one may stand for a complex one."""
        return _split([_operand(leaf) for leaf in leaves], self.are_complex)


def _operand(leaf: Any) -> Any:
    """Python's numbers stay scalars, which take the dtype that they meet."""
    if type(leaf) in (int, float):
        return apply("scalar" if type(leaf) is float else "integer", (), {"value": leaf})
    return as_tensor(leaf)


def _shared(leaf: Any) -> Any:
    """For a function that may index it with a tensor."""
    return as_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf


def _split(leaves: Sequence[Any], are_complex: Sequence[bool]) -> list[Tensor]:
    pairs = zip(leaves, are_complex, strict=True)
    return [part for leaf, is_pair in pairs for part in ((leaf.real, leaf.imag) if is_pair else (leaf,))]


def _complex_if(leaf: Any, other: Any) -> Any:
    """The leaf, as a complex one if the other is."""
    if not is_complex(other) or is_complex(leaf):
        return leaf
    return _operand(leaf) + tg.tensor(0j, as_tensor(other).dtype)


def parts_of(tree: Any) -> Parts:
    leaves, structure = flatten(tree)
    operands = [_operand(leaf) for leaf in leaves]
    are_complex = [isinstance(leaf, Complex) for leaf in operands]
    return Parts(structure, are_complex, _split(operands, are_complex))


def without_scalar(x: Tensor) -> Tensor:
    """A scalar with all its bits, which the library would settle as f32."""
    return x.astype(x.dtype) if is_scalar(x) else x


def scalars_like(models: Iterable[Tensor], tensors: Iterable[Tensor]) -> list[Tensor]:
    """Scalars again where their models are. It takes one tensor for each model."""
    return [tg.as_scalar(x) if is_scalar(model) else x for model, x in zip(models, tensors, strict=False)]


def in_context_of(*trees: Any) -> Any:
    """Has new tensors join those that the trees hold."""
    return using(context_of(getattr(leaf, "real", leaf) for leaf in tree_leaves(trees)))


# ---- Loops ----


class _Iteration(NamedTuple):
    initial: Parts
    states: list[Tensor]
    nexts: list[Tensor]
    extra: Any

    def state(self, tensors: Iterable[Tensor]) -> Any:
        return self.initial.holding(scalars_like(self.initial.tensors, tensors))


def _iterate(init: Any, step: Callable[[Callable[[], Any]], tuple[Any, Any]]) -> _Iteration:
    """Traces `step`, which calls its argument for the state, until that has the dtypes that it gives."""
    leaves, structure = flatten(init)
    starts = given = [_operand(leaf) for leaf in leaves]
    while True:
        initial = parts_of(unflatten(structure, starts))
        begun = _Iteration(
            initial, [apply("loop_state", (without_scalar(x),)) for x in initial.tensors], [], None
        )
        with body():
            following, extra = step(functools.partial(begun.state, begun.states))
        nexts = [_operand(leaf) for leaf in leaves_like(structure, following, "the next state")]
        widened = list(map(_widened, given, starts, nexts))
        if all(map(operator.is_, widened, starts)):
            return begun._replace(nexts=initial.split(nexts), extra=extra)
        starts = widened


def _widened(given: Tensor, start: Tensor, following: Tensor) -> Tensor:
    """The given value in the dtype that a loop of Python's would come to, or `start` if that has it."""
    old, new = start.dtype, following.dtype
    if is_scalar(following):
        becomes_float = is_scalar(start) and (old.kind, new.kind) == ("i", "f")
        return tg.as_scalar(given.astype(new)) if becomes_float else start
    if is_scalar(start):
        return start if new.kind in ("biu" if old.kind == "f" else "b") else given.astype(new)
    if old != new and np.can_cast(old, new):
        return given.astype(new)
    return _complex_if(start, following)  # type: ignore[no-any-return]


def scan(
    function: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: SizeLike | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Goes through the rows of `xs`, or `length` times, with `state, y = function(state, x)`.

    Gives the last state and the ys, stacked. All are trees, and the state keeps its shapes.
    """
    with in_context_of(init, xs):
        sequences = parts_of(xs)
        if length is None and not sequences.tensors:
            raise TypeError("scan() needs xs or a length")
        rows = [
            apply("each_row", (x,))
            for x in sequences.tensors + ([] if length is None else [tg.arange(length)])
        ]

        def step(state: Callable[[], Any]) -> tuple[Any, Parts]:
            answer = function(state(), sequences.holding(rows))
            if not isinstance(answer, tuple | list) or len(answer) != 2:
                raise TypeError("the function of a scan must return a pair: the next state, and y or None")
            return answer[0], parts_of(answer[1])

        _, states, nexts, ys = traced = _iterate(init, step)
        counts = {"states": len(states), "rows": len(rows), "reverse": int(reverse)}
        ends = nexts + ys.tensors
        results = iter(apply_all("scan", states + rows + ends, counts) if ends else ())
        return traced.state(results), ys.holding(results)


def while_loop(condition: Callable[[Any], Any], function: Callable[[Any], Any], init: Any) -> Any:
    """Replaces the state, a tree, by `function(state)` while `condition(state)` holds, and gives the last."""
    if not tree_leaves(init):
        raise TypeError("while_loop() needs a state")

    def step(state: Callable[[], Any]) -> tuple[Any, Any]:
        goes_on = as_tensor(condition(state()))
        return function(state()), goes_on

    with in_context_of(init):
        _, states, nexts, goes_on = traced = _iterate(init, step)
        return traced.state(apply_all("while_loop", [*states, goes_on, *nexts]))


def fori_loop(lower: Any, upper: Any, function: Callable[[Tensor, Any], Any], init: Any) -> Any:
    """`state = function(i, state)` for i in range(lower, upper). The bounds may be sizes or tensors."""

    def step(i: Tensor, state: Any) -> Any:
        return function(tg.as_scalar(i), state)

    with in_context_of(lower, upper, init):
        if all(isinstance(bound, int | np.integer | Size) for bound in (lower, upper)):
            return scan(lambda state, i: (step(i, state), None), init, tg.arange(lower, upper))[0]
        if any(as_tensor(bound).dtype.kind not in "iu" for bound in (lower, upper)):
            raise TypeError("the bounds of a fori_loop must be integers")
        first = as_tensor(lower).astype(np.int64)
        return while_loop(lambda s: s[0] < upper, lambda s: (s[0] + 1, step(*s)), (first, init))[1]


# ---- Branches ----


def cond(condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """The result of one of the functions on the operands. Both are traced, and must give like trees."""
    if isinstance(condition, bool | np.bool_):
        return (if_true if condition else if_false)(*operands)
    with in_context_of(condition, operands):
        given = tg.tree_map(_shared, operands)
        branch = apply("branch_on", (condition,))
        with body():
            leaves, structure = flatten(if_true(*given))
        with body():
            others = leaves_like(structure, if_false(*given), "the second branch's result")
        first = parts_of(unflatten(structure, map(_complex_if, leaves, others)))
        second = first.split(others)
        numbers = [is_scalar(a) and is_scalar(b) for a, b in zip(first.tensors, second, strict=True)]
        ends = [
            without_scalar(x) if number else x
            for x, number in zip(first.tensors + second, numbers * 2, strict=True)
        ]
        results = zip(apply_all("cond", [branch, *ends]) if ends else (), numbers, strict=True)
        return first.holding(tg.as_scalar(x) if number else x for x, number in results)


def switch(index: Any, branches: Sequence[Callable[..., Any]], *operands: Any) -> Any:
    """The result of `branches[index]` on the operands. An index out of range takes the first or the last."""
    if not branches:
        raise ValueError("switch() needs a branch")

    def choose(first: int, end: int, *given: Any) -> Any:
        if end - first == 1:
            return branches[first](*given)
        middle = (first + end) // 2
        halves = functools.partial(choose, first, middle), functools.partial(choose, middle, end)
        return cond(index < middle, *halves, *given)

    return choose(0, len(branches), *tg.tree_map(_shared, operands))


# ---- Maps ----


def _moved(x: Any, source: int, destination: int) -> Any:
    if not -x.ndim <= min(source, destination) <= max(source, destination) < x.ndim:
        raise ValueError(f"vmap: there is no axis {source or destination} in the shape {x.shape}")
    return tg.array_api.moveaxis(x, source, destination) if source != destination else x


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Makes a function of one example into one of a batch.

    `in_axes` is the axis to map over, or has one for each argument, or for each part of one; None is for what
    all examples share. Keywords are mapped over their first axes. `out_axes` says where the results have it.
    """

    @functools.wraps(function, updated=())
    def mapped(*arguments: Any, **keywords: Any) -> Any:
        leaves, structure = flatten((arguments, keywords))
        axes = spread(structure, (in_axes, 0), "in_axes")
        if all(axis is None for axis in axes):
            raise ValueError("vmap needs an argument to map over")
        with in_context_of(leaves):
            moved = [
                None if axis is None else _moved(as_tensor(x), axis, 0)
                for x, axis in zip(leaves, axes, strict=True)
            ]
            batches = parts_of(moved)
            rows = [apply("each_row", (x,)) for x in batches.tensors]
            with body():
                mixed = zip(batches.holding(rows), leaves, strict=True)
                given, named = unflatten(structure, [_shared(x) if row is None else row for row, x in mixed])
                return _stacked(rows, function(*given, **named), out_axes)

    return mapped


def _stacked(rows: list[Tensor], returned: Any, out_axes: Any) -> Any:
    leaves, structure = flatten(returned)
    axes = spread(structure, out_axes, "out_axes")
    ys = parts_of([None if axis is None else leaf for leaf, axis in zip(leaves, axes, strict=True)])
    stacks = ys.holding(apply_all("vmap", rows + ys.tensors, {"rows": len(rows)}) if ys.tensors else ())
    placed = zip(stacks, leaves, axes, strict=True)
    return unflatten(structure, [leaf if axis is None else _moved(x, 0, axis) for x, leaf, axis in placed])
