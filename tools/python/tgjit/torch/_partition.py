"""Splits a graph of ATen's operators into segments, which we compile, and what runs in PyTorch between them.

Views, and arithmetic on sizes, belong to neither side: each repeats those that it needs. So only whole
tensors pass between the two, and a result that is a view in eager mode is one here too.
"""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, GraphModule, Node

from tgjit.torch._sizes import SYMBOLIC, Expr, evaluator, expression, symbols_in
from tgjit.torch._support import Trials, is_view
from tgjit.torch._table import operator_name, source_of, traced

# These read a tensor's sizes, and none of its elements.
_QUERIES = {"sym_size.int", "sym_stride.int", "sym_numel", "sym_storage_offset"}
_ALLOCATIONS = {"empty.memory_format", "empty_strided", "empty_permuted"}
_CHECKS = {"_assert_scalar", "sym_constrain_range", "sym_constrain_range_for_size"}


class Fallback(NamedTuple):
    """One use of an operator that runs in PyTorch."""

    operator: str
    reason: str
    source: str  # "file:line", or empty


@dataclass(eq=False)
class Run:
    """The nodes of one segment."""

    nodes: list[Node] = field(default_factory=list)  # in order, with the views that they read
    inputs: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)
    symbols: list[Expr] = field(default_factory=list)


class Partition:
    def __init__(self, module: GraphModule) -> None:
        self.module = module
        self.fallbacks: list[Fallback] = []
        self._steps: list[Node | Run] = []
        self._shared: set[Node] = set()  # what belongs to neither side
        self._homes: dict[Node, Run] = {}
        self._sources: dict[Expr, tuple[Node, int | None]] = {}  # a symbol is that node, or a size of it
        self._open, self._trials = Run(), Trials()
        for node in module.graph.nodes:
            self._place(node)
        del self._trials
        self._connect()

    # ---- Which side runs what ----

    def _place(self, node: Node) -> None:
        if node.op == "output":
            self._close()
            self._steps.append(node)
        elif node.op in ("placeholder", "get_attr"):
            self._run_in_pytorch(node)
        elif node.target is operator.getitem:
            self._follow(node, node.all_input_nodes[0])
        elif self._is_arithmetic(node):
            self._shared.add(node)
        elif reason := self._refusal(node):
            self._note(node, reason)
            self._run_in_pytorch(node)
        elif is_view(node) or operator_name(node.target) in _ALLOCATIONS:
            self._shared.add(node)
        else:
            self._homes[node] = self._open
            self._open.nodes.append(node)

    def _follow(self, part: Node, whole: Node) -> None:
        if whole in self._homes:
            self._homes[part] = self._homes[whole]
            self._homes[part].nodes.append(part)
        elif whole in self._shared:
            self._shared.add(part)
        else:
            self._run_in_pytorch(part)

    def _is_arithmetic(self, node: Node) -> bool:
        value = traced(node)
        reads_tensors = any(isinstance(traced(each), torch.Tensor) for each in node.all_input_nodes)
        return (
            isinstance(value, (*SYMBOLIC, int, float))
            and (not reads_tensors or operator_name(node.target) in _QUERIES)
            and symbols_in(value) <= self._sources.keys()
        )

    def _refusal(self, node: Node) -> str | None:
        if reason := self._trials.refusal(node):
            return reason
        are_known = symbols_in(traced([node, *node.all_input_nodes])) <= self._sources.keys()
        return None if are_known else "one of its sizes is known only once it has run"

    def _note(self, node: Node, reason: str) -> None:
        name, source = operator_name(node.target), source_of(node)
        if name not in _CHECKS:
            self.fallbacks.append(Fallback(name, reason, "{}:{}".format(*source) if source else ""))

    def _run_in_pytorch(self, node: Node) -> None:
        """If it can, it goes before the open segment, which so stays whole."""
        changes_memory = isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable
        if changes_memory or any(self._homes.get(each) is self._open for each in self._reads(node)):
            self._close()
        self._steps.append(node)
        value = traced(node)
        if isinstance(value, SYMBOLIC):
            self._sources.setdefault(expression(value), (node, None))
        elif isinstance(value, torch.Tensor) and not value.is_nested:
            for axis, size in enumerate(value.shape):
                self._sources.setdefault(expression(size), (node, axis))

    def _close(self) -> None:
        if self._open.nodes:
            self._steps.append(self._open)
            self._open = Run()

    # ---- What passes between them ----

    def _reads(self, node: Node) -> Iterator[Node]:
        """The nodes whose values it needs, through any views."""
        for each in node.all_input_nodes:
            if each not in self._shared:
                yield each
            elif operator_name(each.target) not in _QUERIES:
                yield from self._reads(each)

    def _connect(self) -> None:
        for step in self._steps:
            if isinstance(step, Run):
                self._complete(step)
            for node in step.inputs if isinstance(step, Run) else self._reads(step):
                if node in self._homes and node not in self._homes[node].outputs:
                    self._homes[node].outputs.append(node)

    def _complete(self, run: Run) -> None:
        nodes, inputs, symbols = dict[Node, None](), dict[Node, None](), set[Expr]()

        def visit(node: Node) -> None:
            if node in nodes or node in inputs:
                return
            value = traced(node)
            symbols.update(symbols_in(value))
            is_number = isinstance(value, (*SYMBOLIC, int, float))
            if self._homes.get(node) is run or (node in self._shared and not is_number):
                for each in node.all_input_nodes:
                    visit(each)
                nodes[node] = None
            elif not isinstance(value, int | float | torch.SymInt):
                inputs[node] = None

        for node in run.nodes:
            visit(node)
        run.nodes, run.inputs, run.symbols = list(nodes), list(inputs), sorted(symbols, key=str)

    # ---- The graph that calls both ----

    def stitch(self, make_segment: Callable[[Run], Callable[..., Any]]) -> GraphModule:
        """Each segment is called with a tuple of its symbols' values, and a tuple of its inputs."""
        graph, copies = Graph(), dict[Node, Node]()

        def symbol(name: Expr) -> Node:
            node, axis = self._sources[name]
            return copy(node) if axis is None else graph.call_method("size", (copy(node), axis))

        def copy(node: Node) -> Node:
            if node in copies:
                return copies[node]
            if node in self._shared and operator_name(node.target) in _QUERIES:
                names = list(symbols_in(traced(node)))
                size = _opaque(evaluator(names, [[expression(traced(node))]]), only=True)
                copies[node] = graph.call_function(size, tuple(map(symbol, names)))
            else:
                copies[node] = graph.node_copy(node, copy)
                if node.target is operator.truediv and node.meta.get("partitioner_tag") == "is_backward":
                    copies[node].target = _divide
            return copies[node]

        for step in self._steps:
            if isinstance(step, Node):
                copy(step)
            elif step.outputs:
                arguments = tuple(map(symbol, step.symbols)), tuple(map(copy, step.inputs))
                results = graph.call_function(_opaque(make_segment(step)), arguments)
                for index, node in enumerate(step.outputs):
                    copies[node] = graph.call_function(operator.getitem, (results, index))
        return GraphModule(self.module, graph)


def _divide(a: float, b: float) -> float:
    """As the gradient formulas do in C++. That of a variance divides by 0 where a size is 1."""
    return a / b if b else a * math.inf


def _opaque(function: Callable[..., Any], only: bool = False) -> Callable[..., Any]:
    """A graph can call nothing but a function with a name."""

    def call(*arguments: Any) -> Any:
        return function(*arguments)[0][0] if only else function(*arguments)

    return call
