"""NumPy's functions on tensors: a tensor where tgjit has the operation, so fusion and gradients go on."""

import functools
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import tgjit as tg
from tgjit._complex import Complex
from tgjit._errors import NeedsReal
from tgjit._numpy_forms import (
    FUNCTIONS,
    POSITIONAL,
    REDUCTIONS,
    SCANS,
    UFUNCS,
    UPDATES,
    Form,
    reduction,
    scan,
)
from tgjit._tensor import Tensor, as_tensor, refuse_to_lose_gradient, variables_of

_signature = functools.cache(inspect.signature)


def _attempt(form: Form | None, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """NotImplemented unless the form takes all the arguments, and complex ones if there are any."""
    if form is None:
        return NotImplemented
    try:
        _signature(form).bind(*arguments, **keywords)
    except TypeError:
        return NotImplemented
    try:
        return form(*arguments, **keywords)
    except NeedsReal:
        return NotImplemented


def _by_name(function: Form, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Less those that only repeat a default."""
    parameters = _signature(function).parameters
    given = dict(zip(parameters, arguments, strict=False), **keywords)
    return {
        name: x for name, x in given.items() if name not in parameters or x is not parameters[name].default
    }


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _values(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_values, value))
    return value.numpy() if isinstance(value, Tensor | Complex) else value


def _on_values(name: str, function: Form, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Leaves the work to NumPy, unless that would silently cut floats off from a variable's gradient."""
    given = list(_leaves([arguments, keywords]))
    tensors = [x for x in given if isinstance(x, Tensor)]
    tensors += [part for z in given if isinstance(z, Complex) for part in (z.real, z.imag)]

    def check(results: Any) -> None:
        has_floats = any(
            isinstance(x, np.ndarray | np.generic) and x.dtype.kind in "fc" for x in _leaves(results)
        )
        for x in tensors if has_floats else ():
            refuse_to_lose_gradient(x, f"the result of NumPy's {name}")
        if has_floats and any(variables_of([x]) for x in tensors):
            raise TypeError(
                f"tgjit has no {name} with these arguments, and NumPy's result would have no gradient: "
                "pass tensor.numpy() to work on the values"
            )

    check(keywords.get("out"))
    try:
        values, named = _values(tuple(arguments)), {key: _values(x) for key, x in keywords.items()}
    except TypeError as error:  # in a traced function
        raise TypeError(f"tgjit has no {name} with these arguments, and for NumPy's, {error}") from None
    results = function(*values, **named)
    check(results)
    return results


def apply_function(function: Form, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    if function in FUNCTIONS:
        result = _attempt(FUNCTIONS[function], (), _by_name(function, arguments, keywords))
    else:
        result = _attempt(POSITIONAL.get(function), arguments, keywords)
    return (
        _on_values(function.__name__, function, arguments, keywords) if result is NotImplemented else result
    )


def _elementwise(name: str) -> Form | None:
    homes = (module for module in (tg.array_api, tg) if name in module.__all__)
    return UFUNCS.get(name) or next((getattr(module, name) for module in homes), None)


@functools.cache
def _ufunc_form(name: str, method: str) -> Form | None:
    elementwise = _elementwise(name)

    def update(a: Any, indices: Any, b: Any) -> Any:
        if not isinstance(a, Tensor | Complex):
            return NotImplemented
        a[...] = getattr(a.at[indices], UPDATES[name])(b)
        return None

    if elementwise and method == "__call__":
        return lambda *inputs: elementwise(*inputs)
    if elementwise and method == "outer":
        return lambda a, b: elementwise(as_tensor(a)[(..., *[None] * np.ndim(b))], b)
    if method == "reduce" and name in REDUCTIONS:
        return functools.partial(reduction(REDUCTIONS[name]), axis=0)
    if method == "accumulate" and name in SCANS:
        return functools.partial(scan(SCANS[name]), axis=0)
    return update if method == "at" and name in UPDATES else None


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    name = ufunc.__name__
    result = _attempt(_ufunc_form(name, method), inputs, keywords)
    if result is NotImplemented and method == "at" and isinstance(inputs[0], Tensor | Complex):
        # NumPy's would write to the values, even though they are read-only.
        raise TypeError(f"tgjit has no {name}.at: use x.at[key].set(values)")
    return _on_values(name, getattr(ufunc, method), inputs, keywords) if result is NotImplemented else result
