"""Arrays, variables and graphs to and from files, and pictures of graphs. Every save is atomic."""

import os
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from tgjit import _core
from tgjit._arrays import as_array, lend
from tgjit._context import current
from tgjit._function import Function, Outputs, listed, sources_of
from tgjit._notebook import pictures
from tgjit._pickling import Graph
from tgjit._tensor import Operand, Tensor, context_of, handles, realize

Path = str | os.PathLike[str]


def load_npy(path: Path) -> Tensor:
    return Tensor(_core.load_npy(current(), os.fsencode(path)))


def save_npy(path: Path, values: Operand) -> None:
    _core.save_npy(current(), os.fsencode(path), lend(as_array(values)))


def load_safetensors(path: Path) -> dict[str, Tensor]:
    return {name: Tensor(each) for name, each in _core.load_safetensors(current(), os.fsencode(path))}


def safetensors_metadata(path: Path) -> dict[str, str]:
    return dict(_core.load_metadata(current(), os.fsencode(path)))


def save_safetensors(
    path: Path, values: Mapping[str, Operand], metadata: Mapping[str, str] | None = None
) -> None:
    """The tensors among the values are computed in one run."""
    lazy = {name: value for name, value in values.items() if isinstance(value, Tensor)}
    ready = {**values, **dict(zip(lazy, realize(lazy.values()), strict=True))}
    arrays = tuple(lend(as_array(value)) for value in ready.values())
    notes = metadata or {}
    _core.save_safetensors(
        current(), os.fsencode(path), list(ready), arrays, list(notes), list(notes.values())
    )


def save_checkpoint(path: Path, variables: Iterable[Tensor]) -> None:
    """The variables under their names, and the state of their context's random numbers."""
    context, given = handles(variables)
    _core.checkpoint(context, os.fsencode(path), given, True)


def load_checkpoint(path: Path, variables: Iterable[Tensor]) -> None:
    """Sets all the variables or none, from any safetensors file with their names, dtypes and shapes."""
    context, given = handles(variables)
    _core.checkpoint(context, os.fsencode(path), given, False)


class Model(SimpleNamespace):
    """A graph from a file: its tensors by name, in the file's order."""

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    variables: dict[str, Tensor]

    def compile(self, **options: Any) -> Function:
        return Function(self.inputs, self.outputs, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        graph = Graph([*self.inputs.values(), *self.outputs.values(), *self.variables.values()])
        return _restored_model, (graph, [list(self.inputs), list(self.outputs), list(self.variables)])

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return pictures(list(self.outputs.values()))


def _restored_model(graph: Graph, names: list[list[str]]) -> Model:
    tensors = iter(graph.tensors)
    inputs, outputs, variables = ({name: next(tensors) for name in part} for part in names)
    return Model(inputs=inputs, outputs=outputs, variables=variables)


def _model(lists: list[list[_core.Handle]]) -> Model:
    inputs, outputs, variables = (
        {each.name or f"output_{at}": each for at, each in enumerate(map(Tensor, part))} for part in lists
    )
    return Model(inputs=inputs, outputs=outputs, variables=variables)


def load_onnx(path: Path, *, variables: Sequence[str] = (), data_folder: Path | None = None) -> Model:
    """Weights are read when they are needed, which fails if the file has been written to since. `variables`
    names initializers that become variables; a name that ends in * stands for all that begin so."""
    folder = None if data_folder is None else os.fsencode(data_folder)
    return _model(
        _core.load_onnx(
            current(), os.fsencode(path), folder, [variables] if isinstance(variables, str) else variables
        )
    )


def save_onnx(path: Path, inputs: Outputs, outputs: Outputs, *, external_data: bool = False) -> None:
    """The outputs as a function of the inputs, with the variables' present values."""
    sources = sources_of(inputs)
    context, both = handles([*sources, *listed(outputs)])
    _core.save_onnx(context, os.fsencode(path), both[: len(sources)], both[len(sources) :], external_data)


class Fault(SimpleNamespace):
    message: str
    is_warning: bool


def check_onnx(path: Path) -> list[Fault]:
    """All that is wrong with a model, found without compiling it. It imports if these are all warnings."""
    faults = _core.check_onnx(current(), os.fsencode(path))
    return [Fault(message=message, is_warning=is_warning) for message, is_warning in faults]


def load_json(path: Path) -> Model:
    return _model(_core.load_json(current(), os.fsencode(path), ()))


def save_json(path: Path, outputs: Outputs) -> None:
    """The graph, with large weights in a .safetensors file beside it."""
    context, given = handles(listed(outputs))
    _core.save_json(context, os.fsencode(path), given)


def show(
    outputs: Outputs | Model | None = None,
    format: str = "table",
    *,
    sizes: Mapping[str, int] | None = None,
    width: int | None = None,
    left_to_right: bool = False,
    box_kernels: bool = False,
    after: str | None = None,
) -> str:
    """A picture of what the outputs descend from, or of the whole current context. `sizes` fixes symbols,
    and `after` names the one pass that the format "passes" shows."""
    shown = listed(outputs.outputs if isinstance(outputs, Model) else () if outputs is None else outputs)
    formats = _core.list_formats(context_of(shown))
    if format not in formats:
        raise ValueError(f"the format {format!r} is none of {', '.join(formats)}")
    symbols = list((sizes or {}).items())
    return _core.display(
        *handles(shown), formats.index(format), symbols, width or 0, left_to_right, box_kernels, after
    )
