"""Tensors in pickles: constants and variables as their values, and others as the JSON graph that makes them.

All that shared an input or a variable share one after loading, if they were in one pickle.
"""

import os
import pickle
import weakref
from collections.abc import Sequence
from typing import Any

from tgjit import _core
from tgjit._arrays import Array
from tgjit._context import current
from tgjit._errors import Error
from tgjit._tensor import Tensor, handles, inputs_of, tensor, variables_of

_GRAPH = "graph.json"


class _Place:
    """Stands for an input or a variable. A pickle has it once, and empty; the first graph fills it."""

    def __init__(self, source: Tensor | None = None) -> None:
        self.source = source

    def __reduce__(self) -> tuple[Any, ...]:
        return _Place, ()


_places: weakref.WeakValueDictionary[object, _Place] = (
    weakref.WeakValueDictionary()
)  # while a pickler has them


def _place_of(source: Tensor) -> _Place:
    """Inputs of one name and type count as one, since no function can take both."""
    context = source._handle.context
    key = _core.variable_identity(context, source._handle) or (id(context), repr(source._describe()))
    return _places.setdefault(key, _Place(source))


def _cause(error: Error, folder: str) -> str:
    return error.message.removeprefix(f"{os.path.join(folder, _GRAPH)}: ")


class Graph:
    """Tensors that are pickled together, with all that they descend from."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = list(tensors)

    def __getstate__(self) -> tuple[dict[str, bytes], list[_Place]]:
        import tempfile  # which is slow to load

        sources = [*inputs_of(self.tensors), *variables_of(self.tensors)]
        context, outputs = handles([*sources, *self.tensors])
        files = {}
        with tempfile.TemporaryDirectory() as folder:
            try:
                _core.save_json(context, os.fsencode(os.path.join(folder, _GRAPH)), outputs)
            except Error as error:
                raise pickle.PicklingError(_cause(error, folder)) from error
            for name in os.listdir(folder):
                with open(os.path.join(folder, name), "rb") as file:
                    files[name] = file.read()
        return files, [_place_of(each) for each in sources]

    def __setstate__(self, state: tuple[dict[str, bytes], list[_Place]]) -> None:
        import tempfile

        files, places = state
        shared = [None if place.source is None else place.source._handle for place in places]
        with tempfile.TemporaryDirectory() as folder:
            for name, contents in files.items():
                with open(os.path.join(folder, name), "wb") as file:
                    file.write(contents)
            try:
                _, outputs, _ = _core.load_json(current(), os.fsencode(os.path.join(folder, _GRAPH)), shared)
            except Error as error:
                raise pickle.UnpicklingError(_cause(error, folder)) from error
        for place, handle in zip(places, outputs, strict=False):
            place.source = Tensor(handle)
        self.tensors = [Tensor(handle) for handle in outputs[len(places) :]]


def _constant(values: Array, name: str | None) -> Tensor:
    return tensor(values) if name is None else tensor(values).named(name)


def _only_tensor(graph: Graph) -> Tensor:
    return graph.tensors[0]


def reduced_tensor(given: Tensor) -> tuple[Any, ...]:
    """It computes nothing, and so takes no step of training."""
    if given.op == "constant" and given._describe()[0] != "bf16":  # which NumPy lacks
        return _constant, (given.numpy(), given.name)
    return _only_tensor, (Graph([given]),)
