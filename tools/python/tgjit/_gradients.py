"""Gradients of tensors, and of functions."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

import numpy as np

import tgjit as tg
from tgjit._control import in_context_of, parts_of, scalars_like, vmap, without_scalar
from tgjit._tensor import Operand, Tensor, apply, apply_all, as_tensor
from tgjit._tracing import body, differentiated
from tgjit._trees import tree_map

Key = TypeVar("Key")
Function = Callable[..., Any]
Argnums = int | Sequence[int]


def _differentiate(op: str, first: tuple[Operand, ...], xs: Any) -> Any:
    if isinstance(first[0], np.ndarray | np.generic):
        raise TypeError(f"{op}() needs a tensor, and an array has no history: use value_and_grad(function)")
    if isinstance(xs, Tensor):
        return apply(op, (*first, xs))
    if isinstance(xs, Mapping):
        return dict(zip(xs, _differentiate(op, first, xs.values()), strict=True))
    listed = list(xs)
    if not all(isinstance(x, Tensor) for x in listed):
        raise TypeError(f"{op}() differentiates with respect to tensors")
    return apply_all(op, (*first, *listed)) if listed else []


@overload
def grad(y: Tensor, xs: Tensor) -> Tensor: ...
@overload
def grad(y: Tensor, xs: Sequence[Tensor]) -> list[Tensor]: ...
@overload
def grad(y: Tensor, xs: Mapping[Key, Tensor]) -> dict[Key, Tensor]: ...
@overload
def grad(y: Function, xs: Argnums = 0, *, argnums: Argnums = 0, has_aux: bool = False) -> Function: ...
def grad(y: Any, xs: Any = None, *, argnums: Argnums = 0, has_aux: bool = False) -> Any:
    """The gradients of `y`, which has one element, for a tensor, or a sequence or mapping of them.

    Of a function, it is the function that gives the gradients, as value_and_grad's does without the value.
    """
    if not callable(y):
        return _differentiate("grad", (y,), xs)
    both = value_and_grad(y, argnums if xs is None else xs, has_aux)

    @functools.wraps(y, updated=())
    def gradient(*arguments: Any, **keywords: Any) -> Any:
        value, gradients = both(*arguments, **keywords)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


@overload
def vjp(y: Tensor, weights: Operand, xs: Tensor) -> Tensor: ...
@overload
def vjp(y: Tensor, weights: Operand, xs: Sequence[Tensor]) -> list[Tensor]: ...
@overload
def vjp(y: Tensor, weights: Operand, xs: Mapping[Key, Tensor]) -> dict[Key, Tensor]: ...
def vjp(y: Tensor, weights: Operand, xs: Any) -> Any:
    """The gradients of sum(y * weights), with the weights held fixed."""
    return _differentiate("vjp", (y, weights), xs)


class _Arguments:
    """Those that are differentiated have gradients of their own, apart from that of any other use."""

    def __init__(self, arguments: Sequence[Any], argnums: Argnums) -> None:
        numbers = [argnums] if isinstance(argnums, int) else list(argnums)
        if not all(-len(arguments) <= number < len(arguments) for number in numbers):
            raise TypeError(f"argnums is {argnums}, and there are {len(arguments)} positional arguments")
        self._numbers, self._is_single = [at % len(arguments) for at in numbers], isinstance(argnums, int)
        self._wanted = parts_of({at: arguments[at] for at in self._numbers})
        for dtype in (x.dtype for x in self._wanted.tensors if x.dtype.kind in "biu"):
            raise TypeError(f"gradients are taken with respect to floats, and an argument holds {dtype}")
        self._xs = [x.astype(x.dtype) for x in self._wanted.tensors]
        self._arguments = dict(enumerate(arguments))

    def call(self, function: Function, keywords: Mapping[str, Any]) -> Any:
        followed = differentiated.get() or set()
        followed.update(x._handle for x in self._xs)
        token = differentiated.set(followed)
        try:
            return function(*(self._arguments | self._holding(self._xs)).values(), **keywords)
        finally:
            differentiated.reset(token)

    def _holding(self, tensors: Sequence[Tensor]) -> Any:
        return self._wanted.holding(scalars_like(self._wanted.tensors, tensors))

    def gradients(self, op: str, *first: Tensor) -> Any:
        """By grad or vjp: a tree like the argument, or a tuple of them."""
        found = self._holding(_differentiate(op, first, self._xs))
        return found[self._numbers[0]] if self._is_single else tuple(found[at] for at in self._numbers)


def value_and_grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Makes a function give its value, and its gradients for the arguments with these numbers.

    A gradient is a tree like its argument. With `has_aux`, the value is a pair whose first is differentiated.
    """

    @functools.wraps(function, updated=())
    def both(*arguments: Any, **keywords: Any) -> Any:
        with in_context_of(arguments), body():
            given = _Arguments(arguments, argnums)
            value = given.call(function, keywords)
            if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
                raise TypeError("with has_aux, the function must return a pair")
            if not has_aux and isinstance(value, tuple | list | dict):
                raise TypeError("the function must return one number; for more, use has_aux=True")
            return value, given.gradients("grad", without_scalar(as_tensor(value[0] if has_aux else value)))

    return both


def jacobian(function: Function, argnums: Argnums = 0) -> Function:
    """Makes a function give, for each of its results, the gradients of all the elements, in its shape."""

    @functools.wraps(function, updated=())
    def derivatives(*arguments: Any, **keywords: Any) -> Any:
        def of(result: Any) -> Any:
            y = without_scalar(as_tensor(result))
            units = tg.eye(y.size, dtype=y.dtype)
            rows = vmap(
                lambda unit: tree_map(without_scalar, given.gradients("vjp", y, unit.reshape(y.shape)))
            )
            return tree_map(lambda stack: stack.reshape((*y.shape, *stack.shape[1:])), rows(units))

        with in_context_of(arguments), body():
            given = _Arguments(arguments, argnums)
            return tree_map(of, given.call(function, keywords))

    return derivatives


def hessian(function: Function, argnums: Argnums = 0) -> Function:
    """Makes a function give its second derivatives: the jacobian of its jacobian."""
    return jacobian(jacobian(function, argnums), argnums)
