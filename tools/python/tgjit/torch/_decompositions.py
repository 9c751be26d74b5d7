"""The operators that AOTAutograd spells in simpler ones, since we have no rule for them."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, decomposition_table

from tgjit.torch._layouts import layout_of
from tgjit.torch._table import RULES, operator_name

aten = torch.ops.aten

# Beside those that leave ATen's core operators.
_FURTHER = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional addmv batch_norm_backward dist
    grid_sampler_2d narrow_copy new_empty_strided permute_copy unbind_copy.int
    upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d view_copy
"""
# PyTorch's own kernels draw other numbers than these spellings would, or find faults that they miss.
_KEPT = """
    bernoulli binary_cross_entropy max_unpool2d max_unpool3d multi_margin_loss multilabel_margin_loss_forward
"""


def _dropout(x: torch.Tensor, rate: float, is_training: bool | None) -> Any:
    """The mask is drawn as in eager mode, but waits for nothing, so it is drawn before the segment."""
    if is_training is False:
        return x.clone(), torch.ones_like(x, dtype=torch.bool)
    layout = layout_of(x)
    in_memory_order = x.new_empty([x.shape[axis] for axis in layout.order], dtype=torch.bool)
    mask = aten.bernoulli.p(in_memory_order, 1 - rate).permute(layout.inverse)
    return x * mask * (0.0 if rate == 1 else 1 / (1 - rate)), mask


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    further = {op: rule for op, rule in decomposition_table.items() if operator_name(op) in _FURTHER.split()}
    table = {**core_aten_decompositions(), **further, aten.native_dropout.default: _dropout}
    return {op: rule for op, rule in table.items() if operator_name(op) not in {*RULES, *_KEPT.split()}}
