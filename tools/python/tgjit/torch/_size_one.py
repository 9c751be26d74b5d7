"""Has a symbolic size stand for 1 too, and keeps the trace right there.

With `backed_size_oblivious`, PyTorch makes a symbol of any size, and takes the general case, without a guard,
wherever it cannot prove a special one. That goes too far for 0, for squeeze and for signed indices. And it
does not reach the operators that ask about sizes only to choose a layout, whose guards would exclude a batch
of 1.
"""

import contextlib
import inspect
import sys
from collections.abc import Iterator, Sequence
from typing import Any
from unittest.mock import patch

import torch
from torch._dynamo.variables import builder
from torch._subclasses import fake_impls
from torch.fx import Interpreter
from torch.fx.experimental import _config, symbolic_shapes
from torch.fx.experimental.sym_node import SymNode
from torch.fx.experimental.symbolic_shapes import ShapeEnv, has_guarding_hint
from torch.utils._sympy.value_ranges import ValueRanges

_create_symbol, _default_range = ShapeEnv.create_symbol, ShapeEnv._default_value_range
_learn, _is_int_specialised = ShapeEnv._maybe_guard_rel, builder.is_int_specialization_case
_guard_or, _guard_bool = symbolic_shapes._guard_or, SymNode.guard_bool
_slice_index, _run_node = fake_impls._compute_slice_index, torch._dynamo.utils.run_node

# ---- What stays a constant ----


def _symbol_unless_empty(shapes: ShapeEnv, value: Any, *arguments: Any, **keywords: Any) -> Any:
    """PyTorch's algebra takes the symbols of sizes to be positive."""
    if keywords.get("positive", True) and type(value) is int and value == 0:
        keywords.pop("do_not_specialize_zero_one", None)
    return _create_symbol(shapes, value, *arguments, **keywords)


def _range_from_one(shapes: ShapeEnv, includes_one: bool = False) -> Any:
    bounds = _default_range(shapes, includes_one)
    return ValueRanges(1, bounds.upper) if includes_one else bounds


def _learn_with_constants(shapes: ShapeEnv, guard: Any) -> None:
    """A symbol that a guard holds to 1 becomes 1. Kept, it would leave sizes such as 9 // s."""
    with _config.patch(backed_size_oblivious=False):
        _learn(shapes, guard)


def _is_constant_integer(value: int, source: Any) -> bool:
    """As an argument, such a number is mostly a switch, as in x[:, -keep:] or view(rows, -1)."""
    return value in (-1, 0, 1) or bool(_is_int_specialised(value, source))


# ---- Where the special case has another result ----


# Dynamo's handlers ask for the user's code, of which we know nothing.
_NEED_GUARDS = {"squeeze", "meta_select", "handle_guard_or_false", "handle_guard_or_true"}


def _guard_where_it_matters(question: Any, default: bool) -> bool:
    if isinstance(question, torch.SymBool) and has_guarding_hint(question):
        asker = sys._getframe(2)  # past guard_or_false or guard_or_true
        asker = asker.f_back if asker.f_code.co_name == "<genexpr>" and asker.f_back else asker
        is_about_sizes = any(symbol.is_positive for symbol in question.node.expr.free_symbols)
        if not is_about_sizes or asker.f_code.co_name in _NEED_GUARDS:
            return bool(question)
    return bool(_guard_or(question, default))


def _broadcast(first: Sequence[Any], second: Sequence[Any]) -> Any:
    """Unlike this, the fast way to a broadcast's shape would refuse a symbol that stands for 1."""
    return tuple(torch._refs._broadcast_shapes(first, second))


def _run_node_or_guard(*arguments: Any) -> Any:
    """An operator that fails in the general case gets another try, with guards."""
    try:
        return _run_node(*arguments)
    except RuntimeError:
        with _config.patch(backed_size_oblivious=False):
            return _run_node(*arguments)


def _index_of_known_sign(size: Any, index: Any) -> Any:
    """PyTorch would make up a size that depends on data."""
    known = _slice_index(size, index)
    if known is None and has_guarding_hint(index):
        return torch.sym_min(index, size) if index >= 0 else torch.sym_max(index + size, 0)
    return known


# ---- Where it has the same ----

# What these functions, and these nodes of a backward pass, do at other sizes is right at 1 too.
_INDIFFERENT = """
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d avg_pool1d avg_pool2d avg_pool3d contiguous
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d dropout flatten linear matmul
    max_pool1d max_pool2d max_pool3d multi_head_attention_forward reshape scaled_dot_product_attention
    AddmmBackward0 AsStridedBackward0 AsStridedBackward1 BmmBackward0 ConvolutionBackward0 MmBackward0
    NativeGroupNormBackward0 RepeatBackward0 UnsafeViewBackward0 ViewBackward0
"""
# The functions that evaluate a node of Dynamo's graph, first for Dynamo and then for AOTAutograd.
_EVALUATORS = {_run_node.__code__: "node", Interpreter.run_node.__code__: "n"}


def _is_asked_by_indifferent() -> bool:
    frame = inspect.currentframe()
    while frame and frame.f_code not in _EVALUATORS:
        if frame.f_code is SymNode.expect_true.__code__:  # a check, and no choice
            return False
        if frame.f_code is torch.autograd.graph._engine_run_backward.__code__:
            node = torch._C._current_autograd_node()
            return node is not None and node.name() in _INDIFFERENT.split()
        frame = frame.f_back
    target = frame.f_locals[_EVALUATORS[frame.f_code]].target if frame else None
    return getattr(target, "__name__", target) in _INDIFFERENT.split()


def _answer_above_one(question: SymNode) -> Any:
    """The answer if it is the same for all sizes from 2, else None."""
    shapes, above_one = question.shape_env, []
    for symbol in question.expr.free_symbols:
        bounds = shapes.var_to_range[symbol]
        is_size = symbol in shapes.backed_var_to_val and bounds.is_int and bounds.lower == 1 < bounds.upper
        above_one.append((symbol, ValueRanges(2, bounds.upper) if is_size else bounds))
    return shapes._maybe_evaluate_static(question.expr, var_to_range=tuple(above_one))


def _guard_unless_indifferent(question: SymNode, file: str, line: int) -> bool:
    is_open = _config.backed_size_oblivious and question.shape_env is not None and question.expr.free_symbols
    answer = _answer_above_one(question) if is_open and _is_asked_by_indifferent() else None
    return bool(_guard_bool(question, file, line) if answer is None else answer)


@contextlib.contextmanager
def symbols_from_one() -> Iterator[None]:
    with (
        _config.patch(backed_size_oblivious=True),
        patch.multiple(ShapeEnv, create_symbol=_symbol_unless_empty, _default_value_range=_range_from_one),
        patch.object(ShapeEnv, "_maybe_guard_rel", _learn_with_constants),
        patch.object(builder, "is_int_specialization_case", _is_constant_integer),
        patch.object(symbolic_shapes, "_guard_or", _guard_where_it_matters),
        patch.multiple(fake_impls, _compute_slice_index=_index_of_known_sign, infer_size=_broadcast),
        patch.object(torch._dynamo.utils, "run_node", _run_node_or_guard),
        patch.object(SymNode, "guard_bool", _guard_unless_indifferent),
    ):
        yield
