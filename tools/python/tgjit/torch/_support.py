"""Whether a node can be lowered. The only sure way to know is to try."""

import operator
from collections.abc import Hashable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node
from torch.utils._pytree import tree_leaves

import tgjit
from tgjit.torch import _aten  # noqa: F401 (it fills the table)
from tgjit.torch._layouts import layout_of
from tgjit.torch._sizes import SYMBOLIC, Sizes, expression, symbols_in
from tgjit.torch._table import DTYPES, RULES, Unsupported, lower, operator_name, placeholder, traced


def is_view(node: Node) -> bool:
    if node.target is operator.getitem:
        return is_view(node.all_input_nodes[0])
    return isinstance(node.target, torch._ops.OpOverload) and node.target.is_view


def _refuse_tensor(tensor: torch.Tensor) -> str | None:
    if tensor.device.type != "cpu":
        return f"a tensor is on {tensor.device.type}"
    if tensor.dtype not in DTYPES:
        return f"a tensor is of {tensor.dtype}"
    if tensor.layout != torch.strided or tensor.is_nested or type(tensor) not in (FakeTensor, torch.Tensor):
        return "a tensor is sparse, nested or of a subclass"
    return None


def _shows_its_storage(node: Node) -> bool:
    return any(
        operator_name(user.target).startswith("as_strided") or (is_view(user) and _shows_its_storage(user))
        for user in node.users
    )


def _has_gaps(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not (
        layout_of(value).is_dense and not symbols_in(value.storage_offset()) and value.storage_offset() == 0
    )


def _description(value: Any) -> Hashable:
    if isinstance(value, torch.Tensor):
        sizes = *value.shape, *value.stride(), value.storage_offset(), value.untyped_storage().nbytes()
        return value.dtype, *map(_description, sizes)
    return expression(value) if isinstance(value, SYMBOLIC) else repr(value)


class Trials:
    """Lowers nodes one at a time, on inputs of their own. Equal layers are tried once."""

    def __init__(self) -> None:
        self._context, self._sizes = tgjit.Context(), Sizes()
        self._kinds: dict[Hashable, int] = {}
        self._verdicts: dict[str, str | None] = {}

    def refusal(self, node: Node) -> str | None:
        """Why the node must run in PyTorch, or None."""
        if operator_name(node.target) not in RULES or not isinstance(node.target, torch._ops.OpOverload):
            is_random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
            return "it draws PyTorch's random numbers" if is_random else "tgjit lacks it"
        values = tree_leaves(traced([node, *node.all_input_nodes]))
        for value in values:
            if isinstance(value, torch.Tensor) and (reason := _refuse_tensor(value)):
                return reason
        if not is_view(node) and _shows_its_storage(node) and _has_gaps(traced(node)):
            return "as_strided reads its storage, which has gaps"
        parts = [user.args[1] for user in node.users if user.target is operator.getitem]
        key = f"{node.target} {parts} {torch.fx.node.map_arg((node, node.args, node.kwargs), self._kind)}"
        if key not in self._verdicts:
            self._verdicts[key] = self._try(node)
        return self._verdicts[key]

    def _kind(self, node: Node) -> int:
        """A number for all that a rule can know of the node's value."""
        return self._kinds.setdefault(tuple(map(_description, tree_leaves(traced(node)))), len(self._kinds))

    def _stand_in(self, node: Node) -> Any:
        value = traced(node)
        if isinstance(value, int | float):
            return value
        return (
            self._sizes(value)
            if isinstance(value, torch.SymInt)
            else placeholder(node.name, value, self._sizes)
        )

    def _try(self, node: Node) -> str | None:
        try:
            with tgjit.using(self._context):
                lower(node, self._stand_in, self._sizes)
        except (Unsupported, tgjit.Error) as refusal:
            return str(refusal)
        except (TypeError, OverflowError) as refusal:  # a symbol, or a huge number, where we take a constant
            return f"its arguments are out of our reach: {refusal}"
        return None
