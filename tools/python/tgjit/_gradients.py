"""Gradients of tensors, and of functions."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

import numpy as np

from tgjit._control import in_context_of, is_scalar, parts_of
from tgjit._tensor import Operand, Tensor, apply, apply_all, as_tensor
from tgjit._tracing import body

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


def _own(x: Tensor) -> Tensor:
    """The same values with a gradient of their own, apart from that of any other use of `x`."""
    if x.dtype.kind in "biu":
        raise TypeError(f"gradients are taken with respect to floats, and an argument holds {x.dtype}")
    return x.astype(np.float32 if is_scalar(x) else x.dtype)


def value_and_grad(function: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Makes a function give its value, and its gradients for the arguments with these numbers.

    A gradient is a tree like its argument. With `has_aux`, the value is a pair whose first is differentiated.
    """
    numbers = [argnums] if isinstance(argnums, int) else list(argnums)

    @functools.wraps(function, updated=())
    def both(*arguments: Any, **keywords: Any) -> Any:
        if not all(-len(arguments) <= number < len(arguments) for number in numbers):
            raise TypeError(f"argnums is {argnums}, and there are {len(arguments)} positional arguments")
        with in_context_of(arguments), body():
            wanted = parts_of({at % len(arguments): arguments[at] for at in numbers})
            xs = [_own(x) for x in wanted.tensors]
            value = function(*(dict(enumerate(arguments)) | wanted.holding(xs)).values(), **keywords)
            if has_aux and not (isinstance(value, tuple | list) and len(value) == 2):
                raise TypeError("with has_aux, the function must return a pair")
            if not has_aux and isinstance(value, tuple | list | dict):
                raise TypeError("the function must return one number; for more, use has_aux=True")
            found = wanted.holding(_differentiate("grad", (as_tensor(value[0] if has_aux else value),), xs))
        gradients = tuple(found[at % len(arguments)] for at in numbers)
        return value, gradients[0] if isinstance(argnums, int) else gradients

    return both
