"""The table of ATen's operators that we lower, and how a rule is applied to a node.

A rule takes a Use, and then all of the operator's arguments in the order of its schema. Tensors and sizes
come as ours. Its results are given the dtypes and the sizes that PyTorch traced.
"""

import operator
import re
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.fx import Node

import tgjit
from tgjit import Tensor
from tgjit._caller import given_position
from tgjit.torch._sizes import Dimension, Sizes

DTYPES = {
    torch.bool: "bool",
    torch.int8: "int8",
    torch.uint8: "uint8",
    **{getattr(torch, f"int{bits}"): f"i{bits}" for bits in (16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): f"u{bits}" for bits in (16, 32, 64)},
    **{getattr(torch, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    torch.bfloat16: "bf16",
}
_LONG_NAMES = {"i8": "int8", "u8": "uint8"}


class Unsupported(Exception):
    """Has a node run in PyTorch. The message says why, for `explain`."""


def traced(node: Any) -> Any:
    """What a node's value was while tracing: a tensor without elements, a symbolic number or a list."""
    return torch.fx.node.map_arg(node, lambda each: each.meta.get("val"))


class Use:
    """What PyTorch has found out about one use of an operator. `dtype` and `shape` are its first result's."""

    def __init__(self, node: Node, sizes: Sizes) -> None:
        self.node, self.sizes = node, sizes
        value = traced(node)
        self.results = list(value) if isinstance(value, list | tuple) else [value]

    @property
    def dtype(self) -> str:
        return DTYPES[self.results[0].dtype]

    @property
    def shape(self) -> list[Dimension]:
        return self.shape_of(0)

    def shape_of(self, result: int) -> list[Dimension]:
        return [self.sizes(size) for size in self.results[result].shape]

    def forward(self) -> "Use":
        """The use that a backward operator belongs to, whose result was like this one's first argument."""
        use = Use(self.node, self.sizes)
        use.results = [traced(self.node.args[0])]
        return use

    def wants(self, result: int) -> bool:
        """Whether one of several results is read. A rule may give None for another."""
        return any(user.args[1] == result for user in self.node.users if user.target is operator.getitem)


RULES: dict[str, Callable[..., Any]] = {}
Rule = TypeVar("Rule", bound=Callable[..., Any])


def lowers(names: str) -> Callable[[Rule], Rule]:
    """Takes names such as "add.Tensor relu", without "aten." and ".default"."""

    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), rule))
        return rule

    return register


def operator_name(target: Any) -> str:
    if isinstance(target, torch._ops.OpOverload):
        return str(target).removeprefix("aten.").removesuffix(".default")
    return str(getattr(target, "__name__", target))


def source_of(node: Node) -> tuple[str, int] | None:
    """The innermost line of the user's that the node came from."""
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    return (frames[-1][0], int(frames[-1][1])) if frames else None


def dtype_of(x: Tensor) -> str:
    """Its name. NumPy's dtype would need another package for bf16."""
    name = x._describe()[0]
    return _LONG_NAMES.get(name, name)


def _arguments(node: Node) -> list[Any]:
    assert isinstance(node.target, torch._ops.OpOverload)
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


def _conform(x: Tensor | None, like: torch.Tensor | None, sizes: Sizes) -> Tensor | None:
    """Where both sides spell one size differently, PyTorch's spelling wins, and each call checks it."""
    if x is None or like is None:
        return None
    if dtype_of(x) != DTYPES[like.dtype]:
        x = x.cast(DTYPES[like.dtype])
    ours, theirs = x.shape, [sizes(size) for size in like.shape]
    if len(ours) != len(theirs):
        return x.reshape(theirs)
    for axis, (own, size) in enumerate(zip(ours, theirs, strict=True)):
        if own != size:
            if isinstance(own, int) and isinstance(size, int):
                raise Unsupported(f"we find the shape {list(ours)}, and PyTorch {theirs}")
            x = x.split([size, own - size], axis)[0]
    return x


def lower(node: Node, value_of: Callable[[Node], Any], sizes: Sizes) -> Any:
    """The node's value as our tensor, or a list of them."""
    if node.target is operator.getitem:
        parts, index = torch.fx.node.map_arg(node.args, value_of)
        return parts[index]
    use, token = Use(node, sizes), given_position.set(source_of(node))
    try:
        made = RULES[operator_name(node.target)](use, *torch.fx.node.map_arg(_arguments(node), value_of))
        if isinstance(made, Tensor):
            return _conform(made, use.results[0], sizes)
        return [_conform(each, like, sizes) for each, like in zip(made, use.results, strict=True)]
    finally:
        given_position.reset(token)


def placeholder(name: str, value: Any, sizes: Sizes) -> Tensor:
    """An input like a traced tensor, or a scalar for a traced number."""
    if isinstance(value, torch.Tensor):
        return tgjit.input(name, [sizes(size) for size in value.shape], DTYPES[value.dtype])
    return tgjit.input(name, [], DTYPES[number_dtype(value)])


def number_dtype(value: Any) -> torch.dtype:
    return torch.bool if isinstance(value, torch.SymBool) else torch.float64
