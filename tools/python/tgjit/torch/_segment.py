"""A run of lowered nodes, as programs that take and give PyTorch's tensors."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils._python_dispatch import _disable_current_modes

import tgjit
from tgjit.torch._options import Options
from tgjit.torch._partition import Run
from tgjit.torch._ports import DenseInput, Output, input_for
from tgjit.torch._sizes import Sizes, evaluator
from tgjit.torch._table import lower, traced
from tgjit.torch._weights import Packer

_FEWEST_ROUNDED = 4096  # elements of a weight that quantising can touch


class IndexOutOfRange(tgjit.Error, IndexError):
    """PyTorch raises an IndexError for some operators, and a RuntimeError for others."""


class Program:
    """The segment compiled, with some of its inputs as constants."""

    def __init__(self, segment: "Segment", constants: dict[int, torch.Tensor]) -> None:
        run, sizes = segment.run, Sizes()
        self._inputs = [(at, port) for at, port in enumerate(segment.inputs) if at not in constants]
        self._outputs = segment.outputs
        with _disable_current_modes(), tgjit.using(tgjit.Context()):
            self.function = tgjit.Function(
                *self._build(segment, constants, sizes),
                threads=segment.options.threads or torch.get_num_threads(),
                quantize=segment.options.quantize if constants else None,
                picklable=False,  # so that only the packed weights are kept
            )
        self._symbols = self.function._symbols()
        meanings = [sizes.meanings.get(name, 0) for name in self._symbols]
        layouts = [each for port in self._outputs for each in (port.shape, port.strides)]
        self._evaluate = evaluator(run.symbols, [meanings, *layouts])

    def _build(
        self, segment: "Segment", constants: dict[int, torch.Tensor], sizes: Sizes
    ) -> tuple[list[tgjit.Tensor], list[tgjit.Tensor]]:
        run, sources, values = segment.run, [], dict[Node, Any]()
        for at, (node, port) in enumerate(zip(run.inputs, segment.inputs, strict=True)):
            if at in constants and isinstance(port, DenseInput):
                values[node] = port.constant(constants[at])
            else:
                source, values[node] = port.build(sizes)
                sources.append(source)

        def value_of(node: Node) -> Any:
            if node in values:
                return values[node]
            return sizes(number) if isinstance(number := traced(node), torch.SymInt) else number

        for node in run.nodes:
            values[node] = lower(node, value_of, sizes)
        return sources, [
            port.build(values[node]) for node, port in zip(run.outputs, self._outputs, strict=True)
        ]

    def __call__(self, symbols: tuple[Any, ...], arguments: Sequence[Any]) -> list[torch.Tensor]:
        values, *layouts = self._evaluate(*symbols)
        strides: dict[str, int] = {}
        inputs = [port.memory(arguments[at], strides).resolve_neg() for at, port in self._inputs]
        if strides:
            values = [strides.get(name, value) for name, value in zip(self._symbols, values, strict=True)]
        outputs = [
            port.allocate(layouts[2 * at], layouts[2 * at + 1]) for at, port in enumerate(self._outputs)
        ]
        try:
            self.function._run_at(values, _extents(inputs), _extents(outputs))
        except tgjit.Error as error:
            if error.code == tgjit.Status.INDEX:
                raise IndexOutOfRange(error.code, error.message) from None
            raise
        return outputs


def _extents(tensors: list[torch.Tensor]) -> list[int]:
    return [number for each in tensors for number in (each.const_data_ptr(), each.nbytes)]


class Segment:
    """It is compiled at its first call, when the weights are at hand."""

    def __init__(self, run: Run, weights: Collection[Node], options: Options) -> None:
        self.run, self.options = run, options
        self.inputs = [input_for(node.name, traced(node)) for node in run.inputs]
        self.outputs = [Output(node.name, traced(node)) for node in run.outputs]
        counts = {
            at: traced(node).numel()
            for at, node in enumerate(run.inputs)
            if node in weights and isinstance(self.inputs[at], DenseInput)
        }
        self._weights = sorted(counts, key=lambda at: -counts[at])
        rounded = [index for index, at in enumerate(self._weights) if counts[at] >= _FEWEST_ROUNDED]
        self.packer = Packer(self._compile, urgent=rounded if options.quantize else ())
        self.compilations = 0

    def _compile(self, weights: dict[int, torch.Tensor]) -> Program:
        self.compilations += 1
        constants = {self._weights[index]: weight for index, weight in weights.items()}
        return Program(self, {at: weight for at, weight in constants.items() if self._fits(at, weight)})

    def _fits(self, at: int, weight: torch.Tensor) -> bool:
        port = self.inputs[at]
        return isinstance(port, DenseInput) and port.can_be_constant(weight)

    def __call__(self, symbols: tuple[Any, ...], arguments: Sequence[Any]) -> list[torch.Tensor]:
        return self.packer.program_for([arguments[at] for at in self._weights])(symbols, arguments)
