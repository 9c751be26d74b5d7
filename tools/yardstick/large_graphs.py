"""Graphs of any number of nodes, in the forms that make compilers quadratic.

Each takes a library (tgjit, or NumPy for the right answer), a function that makes inputs of shape [batch, 6],
and roughly how many operations to use. It returns its outputs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Source = Callable[[], Any]


def concat(library: Any, parts: list[Any], axis: int) -> Any:
    return np.concatenate(parts, axis) if library is np else library.concat(parts, axis)


def total(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


def row(index: int) -> Any:
    """Unlike a number, it is no part of a kernel's code."""
    return (np.arange(6, dtype=np.float32) + index) / 4096


def chain(library: Any, source: Source, count: int) -> list[Any]:
    x = source()
    for _ in range(count // 2):
        x = 1 - abs(x)
    return [x]


def constants(library: Any, source: Source, count: int) -> list[Any]:
    """A chain in which no two stretches are alike."""
    x = source()
    for i in range(count // 2):
        x = (1 + i / count) - abs(x)
    return [x]


def skips(library: Any, source: Source, count: int) -> list[Any]:
    """Every value is read twice, and the input all along."""
    x = first = source()
    for _ in range(count // 4):
        x = (x + abs(x)) * 0.25 + first
    return [x]


def layers(library: Any, source: Source, count: int) -> list[Any]:
    x, random = source(), np.random.default_rng(0)
    for _ in range(count // 4):
        x = library.tanh(x @ random.uniform(-0.3, 0.3, (6, 6)).astype(np.float32) + 0.5)
    return [x]


def reductions(library: Any, source: Source, count: int) -> list[Any]:
    x = source()
    for _ in range(count // 3):
        x = x.max(axis=1, keepdims=True) - abs(x)
    return [x]


def inputs(library: Any, source: Source, count: int) -> list[Any]:
    return [total([source() for _ in range(count // 2)])]


def outputs(library: Any, source: Source, count: int) -> list[Any]:
    x = source()
    return [x + row(i) for i in range(count // 2)]


def branches(library: Any, source: Source, count: int) -> list[Any]:
    x = source()
    return [total([abs(x - i / count) for i in range(count // 4)])]


def pairs(library: Any, source: Source, count: int) -> list[Any]:
    """As many separate graphs as inputs."""
    return [-source() for _ in range(count // 2)]


def joined(library: Any, source: Source, count: int) -> list[Any]:
    x = source()
    return [abs(concat(library, [x * row(i) for i in range(count // 2)], 1))]


def parted(library: Any, source: Source, count: int) -> list[Any]:
    """Many readers of a concatenation of many parts."""
    x = source()
    whole = concat(library, [x * row(i) for i in range(count // 5)], 1)
    return [whole[:, 6 * i + 3 : 6 * i + 9] + row(i) for i in range(count // 5 - 1)]


def appended(library: Any, source: Source, count: int) -> list[Any]:
    """Concatenations of concatenations, cut back so that the data does not grow."""
    x = first = source()
    for _ in range(count // 2):
        x = concat(library, [x, first], 1)[:, 1:8]
    return [x]


def reshapes(library: Any, source: Source, count: int) -> list[Any]:
    x = source()
    for i in range(count):
        x = x.reshape([(-1, 2, 3), (-1,), (3, -1), (-1, 6)][i % 4])
    return [x]


def shuffles(library: Any, source: Source, count: int) -> list[Any]:
    """Reshapes and permutations whose indices do not simplify."""
    x = source()
    for i in range(count // 2):
        x = x.reshape((-1, 2 + i % 2)).T
    return [x]


def slices(library: Any, source: Source, count: int) -> list[Any]:
    """Each is a little shorter than a size that is only known in the call."""
    x = source()
    x = concat(library, [x, np.ones((count, 6), np.float32)], 0)
    for i in range(count):
        x = x[1:, ::-1] if i % 2 else x[:-1]
    return [x]


GRAPHS = {
    graph.__name__: graph
    for graph in (
        *(chain, constants, skips, layers, reductions),
        *(inputs, outputs, branches, pairs, joined, parted),
        *(appended, reshapes, shuffles, slices),
    )
}


def record(name: str, library: Any, make: Callable[[int], Any], count: int) -> tuple[list[Any], list[Any]]:
    """The inputs, each from `make(index)`, and the outputs."""
    made: list[Any] = []

    def source() -> Any:
        made.append(make(len(made)))
        return made[-1]

    return made, GRAPHS[name](library, source, count)


def sample(index: int) -> Any:
    return ((np.arange(18, dtype=np.float32) * 5 + index) % 17 / 16).reshape(3, 6)
