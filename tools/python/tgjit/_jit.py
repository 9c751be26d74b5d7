"""Plain functions, compiled at their first call for all sizes."""

import functools
import inspect
import os
import types
from _thread import RLock
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, overload

import numpy as np

from tgjit._calls import Call, Static, inlined, is_unfinished, stand_in, unwrapped
from tgjit._context import current
from tgjit._errors import Error, Status
from tgjit._trace import Trace
from tgjit._tracing import body_start
from tgjit._trees import Structure, flatten, paths, tree_map, unflatten
from tgjit._variants import Variant, Variants

_OPTIONS = ("threads", "cpu", "device", "memory_limit", "quantize")
_MOST_SIGNATURES = 256


class _Tracing:
    """A context has one set of examples, so traces take turns."""

    lock = RLock()


os.register_at_fork(after_in_child=lambda: setattr(_Tracing, "lock", RLock()))


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, int | str) else list(given)


class Jitted:
    """What `jit` makes of a function. Threads may call it at once."""

    def __init__(
        self,
        function: Callable[..., Any],
        numbers: Sequence[int],
        names: Sequence[str],
        options: dict[str, Any],
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._recipe = function, numbers, names, options
        self._parameters = _positional_names(function)
        self._static = _static_arguments(function, self._parameters, numbers, names)
        self._variants: dict[Hashable, Variants] = {}
        self._compilations = 0

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its function, which the pickler sends by name or by value as it sees fit."""
        function, name = self._recipe[0], getattr(self, "__qualname__", "")
        if _named(function, name) is self:
            function.__qualname__ = f"{name}.__wrapped__"  # its own name leads here now
        return _unpickled, (name, *self._recipe)

    def stats(self) -> dict[str, int]:
        """How many times machine code was made for it, and how many "variants" it holds."""
        variants = [variant for each in list(self._variants.values()) for variant in each.all]
        further = sum(each.function.stats()["compilations"] - 1 for each in variants if each.function)
        return {"compilations": self._compilations + further, "variants": len(variants)}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        if self._static:
            arguments = tuple(Static(x) if at in self._static else x for at, x in enumerate(arguments))
            keywords = {name: Static(x) if name in self._static else x for name, x in keywords.items()}
        leaves, structure = flatten((arguments, keywords))
        if body_start.get() or any(type(leaf) is not np.ndarray and is_unfinished(leaf) for leaf in leaves):
            return self._call_with(structure, [inlined(leaf) for leaf in leaves])
        call = Call(leaves, structure)
        variants = self._variants.get(call.signature) or self._begin_signature(call.signature)
        tried = variants.all
        for variant in variants.candidates(call):
            try:
                results = variant.run(call)
            except Error as error:
                if error.code not in (Status.SHAPE, Status.GUARD):
                    raise
            else:
                variants.note_success(call, variant)
                return results
        with _Tracing.lock:
            if variants.all is tried:
                return self._run_new_variant(call, variants)
        given, named = unflatten(structure, leaves)  # another thread has added one meanwhile
        return self(*map(unwrapped, given), **{name: unwrapped(x) for name, x in named.items()})

    def _begin_signature(self, signature: Hashable) -> Variants:
        """There may be no end to them, as when each call brings a new lambda."""
        with _Tracing.lock:
            if len(self._variants) >= _MOST_SIGNATURES:
                del self._variants[next(iter(self._variants))]
            return self._variants.setdefault(signature, Variants())

    def _call_with(self, structure: Structure, leaves: Iterable[Any]) -> Any:
        arguments, keywords = unflatten(structure, leaves)
        return self._recipe[0](*arguments, **keywords)

    def _named_path(self, path: Sequence[Any]) -> list[Any]:
        is_keyword, place, *rest = path
        is_named = not is_keyword and place < len(self._parameters)
        return [place if is_keyword else self._parameters[place] if is_named else f"argument{place}", *rest]

    def _run_new_variant(self, call: Call, variants: Variants) -> Any:
        """One that fails its first call is not kept: the call is at fault."""
        trace = Trace(current())
        places = zip(paths(call.structure), call.leaves, strict=True)
        stand_ins = [stand_in(trace, self._named_path(path), leaf) for path, leaf in places]
        with trace.opened():
            returned = tree_map(call.result, self._call_with(call.structure, stand_ins))
        variant = Variant(trace, call, returned, self._recipe[3])
        self._compilations += 1
        results = variant.run(call)
        variants.add(variant)
        variants.note_success(call, variant)
        return results


def _named(function: Callable[..., Any], name: str) -> Any:
    """What has that name in the function's module, or None."""
    found: Any = inspect.getmodule(function)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _unpickled(name: str, function: Callable[..., Any], *settings: Any) -> Jitted:
    """The receiver's own if it has one, which keeps its variants from one task to the next."""
    own = _named(function, name)
    return (
        own
        if isinstance(own, Jitted) and own._recipe == (function, *settings)
        else Jitted(function, *settings)
    )


def _positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # one that is written in C
        return []
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _static_arguments(
    function: Callable[..., Any], positional: Sequence[str], numbers: Sequence[int], names: Sequence[str]
) -> set[int | str]:
    """Each by its number and by its name, since a call may give it either way."""
    if any(number < 0 for number in numbers):
        raise ValueError(f"static_argnums must not be negative, and are {list(numbers)}")
    if names:
        inspect.signature(function).bind_partial(**dict.fromkeys(set(names) - set(positional)))
    static: set[int | str] = {*numbers, *names}
    for number, name in enumerate(positional):
        if number in static or name in static:
            static |= {number, name}
    return static


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(function: None = None, /, **options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    static_argnums: int | Iterable[int] = (),
    static_argnames: str | Iterable[str] = (),
    **options: Any,
) -> Any:
    """Compiles a function of arrays and numbers, in any nest of lists, tuples, dicts and dataclasses.

    It is traced at its first call, with every size and every int a symbol, so other sizes compile nothing.
    What Python asks of a size becomes a guard, and a call that answers otherwise gets a variant. So does each
    value of a static argument. It returns NumPy arrays; inside another traced function, it returns tensors.
    The options are Function's `threads`, `cpu`, `device`, `memory_limit` and `quantize`.
    """
    for name in options.keys() - _OPTIONS:
        raise TypeError(
            f"jit() has no option {name!r}: it takes static_argnums, static_argnames, {', '.join(_OPTIONS)}"
        )

    def decorate(plain: Callable[..., Any]) -> Jitted:
        if not callable(plain):
            raise TypeError(f"jit takes a function, and got a {type(plain).__name__}")
        return Jitted(plain, _listed(static_argnums), _listed(static_argnames), options)

    return decorate if function is None else decorate(function)
