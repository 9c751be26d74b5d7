"""Loops, branches and maps over functions of trees, as JAX spells them. The library has their bodies."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import tgjit as tg
from tgjit import _core
from tgjit._complex import Complex
from tgjit._context import using
from tgjit._sizes import Size, SizeLike
from tgjit._tensor import Tensor, apply, apply_all, as_tensor, context_of
from tgjit._tracing import body
from tgjit._trees import Structure, flatten, leaves_like, spread, tree_leaves, unflatten


class Parts(NamedTuple):
    """A tree as real tensors, of which a complex leaf has two."""

    structure: Structure
    is_complex: list[bool]
    tensors: list[Tensor]

    def holding(self, tensors: Iterable[Tensor]) -> Any:
        """The same tree of other tensors. It takes as many as it needs."""
        each = iter(tensors)
        leaves = [
            Complex(next(each), next(each)) if is_pair else next(each).copy() for is_pair in self.is_complex
        ]
        return unflatten(self.structure, leaves)

    def matching(self, tree: Any, role: str) -> list[Tensor]:
        """The tensors of another tree, which must be like this one."""
        leaves = [_operand(leaf) for leaf in leaves_like(self.structure, tree, role)]
        if any(
            isinstance(leaf, Complex) > is_pair for leaf, is_pair in zip(leaves, self.is_complex, strict=True)
        ):
            raise TypeError(f"{role} has complex numbers in place of real ones")
        return _split(leaves, self.is_complex)


def _operand(leaf: Any) -> Any:
    """Python's numbers stay scalars, which take the dtype that they meet."""
    if type(leaf) in (int, float):
        return apply("scalar" if type(leaf) is float else "integer", (), {"value": leaf})
    return as_tensor(leaf)


def _split(leaves: Sequence[Any], is_complex: Sequence[bool]) -> list[Tensor]:
    pairs = zip(leaves, is_complex, strict=True)
    return [part for leaf, is_pair in pairs for part in ((leaf.real, leaf.imag) if is_pair else (leaf,))]


def parts_of(tree: Any) -> Parts:
    leaves, structure = flatten(tree)
    operands = [_operand(leaf) for leaf in leaves]
    is_complex = [isinstance(leaf, Complex) for leaf in operands]
    return Parts(structure, is_complex, _split(operands, is_complex))


def is_scalar(x: Tensor) -> bool:
    return _core.is_scalar(x._handle.context, x._handle)


def in_context_of(*trees: Any) -> Any:
    """Has new tensors join those that the trees hold."""
    return using(context_of(getattr(leaf, "real", leaf) for leaf in tree_leaves(trees)))


# ---- Loops ----


class _Iteration(NamedTuple):
    states: list[Tensor]
    nexts: list[Tensor]
    extra: Any


def _iterate(initial: Parts, step: Callable[[list[Tensor]], tuple[Any, Any]]) -> _Iteration:
    """A state that starts as a Python number takes the dtype that the body gives it, in a second trace."""
    starts = initial.tensors
    for _ in range(len(starts) + 1):
        states = [apply("loop_state", (start,)) for start in starts]
        with body():
            following, extra = step(states)
        nexts = initial.matching(following, "the next state")
        widened = list(map(_widened, initial.tensors, starts, states, nexts))
        if all(new is old for new, old in zip(widened, starts, strict=True)):
            break
        starts = widened
    return _Iteration(states, nexts, extra)


def _widened(given: Tensor, start: Tensor, state: Tensor, following: Tensor) -> Tensor:
    dtype = np.dtype(np.float32) if is_scalar(following) and following.dtype.kind == "f" else following.dtype
    is_kept = state.dtype == dtype or (is_scalar(following) and state.dtype.kind == "f")
    if is_kept or not is_scalar(given) or (given.dtype.kind == "f" and dtype.kind in "biu"):
        return start
    return given.astype(dtype)


def scan(
    function: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: SizeLike | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Goes through the rows of `xs`, or `length` times, with `state, y = function(state, x)`.

    Gives the last state and the ys, stacked. All are trees, and the state keeps its dtypes and shapes.
    """
    with in_context_of(init, xs):
        initial, sequences = parts_of(init), parts_of(xs)
        if length is None and not sequences.tensors:
            raise TypeError("scan() needs xs or a length")
        rows = [
            apply("each_row", (x,))
            for x in sequences.tensors + ([] if length is None else [tg.arange(length)])
        ]

        def step(states: list[Tensor]) -> tuple[Any, Parts]:
            answer = function(initial.holding(states), sequences.holding(rows))
            if not isinstance(answer, tuple | list) or len(answer) != 2:
                raise TypeError("the function of a scan must return a pair: the next state, and y or None")
            return answer[0], parts_of(answer[1])

        states, nexts, ys = _iterate(initial, step)
        counts = {"states": len(states), "rows": len(rows), "reverse": int(reverse)}
        ends = nexts + ys.tensors
        results = iter(apply_all("scan", states + rows + ends, counts) if ends else ())
        return initial.holding(results), ys.holding(results)


def while_loop(condition: Callable[[Any], Any], function: Callable[[Any], Any], init: Any) -> Any:
    """Replaces the state, a tree, by `function(state)` while `condition(state)` holds, and gives the last."""
    with in_context_of(init):
        initial = parts_of(init)
        if not initial.tensors:
            raise TypeError("while_loop() needs a state")

        def step(states: list[Tensor]) -> tuple[Any, Any]:
            goes_on = as_tensor(condition(initial.holding(states)))
            return function(initial.holding(states)), goes_on

        states, nexts, goes_on = _iterate(initial, step)
        return initial.holding(apply_all("while_loop", [*states, goes_on, *nexts]))


def fori_loop(lower: Any, upper: Any, function: Callable[[Tensor, Any], Any], init: Any) -> Any:
    """`state = function(i, state)` for i in range(lower, upper). The bounds may be sizes or tensors."""
    with in_context_of(lower, upper, init):
        if all(isinstance(bound, int | np.integer | Size) for bound in (lower, upper)):
            return scan(lambda state, i: (function(i, state), None), init, tg.arange(lower, upper))[0]
        first = _operand(lower)
        return while_loop(lambda s: s[0] < upper, lambda s: (s[0] + 1, function(*s)), (first, init))[1]


# ---- Branches ----


def cond(condition: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """The result of one of the functions on the operands. Both are traced, and must give like trees."""
    if isinstance(condition, bool | np.bool_):
        return (if_true if condition else if_false)(*operands)
    with in_context_of(condition, operands):
        given = tg.tree_map(lambda x: as_tensor(x) if isinstance(x, np.ndarray) else x, operands)
        branch = apply("branch_on", (condition,))
        with body():
            first = parts_of(if_true(*given))
        with body():
            second = first.matching(if_false(*given), "the second branch's result")
        return first.holding(apply_all("cond", [branch, *first.tensors, *second]) if second else ())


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


def _shared(leaf: Any) -> Any:
    return as_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf


def _stacked(rows: list[Tensor], returned: Any, out_axes: Any) -> Any:
    leaves, structure = flatten(returned)
    axes = spread(structure, out_axes, "out_axes")
    ys = parts_of([None if axis is None else leaf for leaf, axis in zip(leaves, axes, strict=True)])
    stacks = ys.holding(apply_all("vmap", rows + ys.tensors, {"rows": len(rows)}) if ys.tensors else ())
    placed = zip(stacks, leaves, axes, strict=True)
    return unflatten(structure, [leaf if axis is None else _moved(x, 0, axis) for x, leaf, axis in placed])
