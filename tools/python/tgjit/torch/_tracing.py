"""Has Dynamo trace a function once for all sizes, where dynamic=True asks for that.

Left to itself, it makes constants of the sizes 0 and 1, and one symbol of sizes that happen to be equal. It also
traces everything twice, to find that a module's floats are constants. Its settings for these are global, so they
are changed only while it traces for us.
"""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch._dynamo import callback_handler
from torch._dynamo.eval_frame import innermost_backend
from torch._dynamo.exc import TensorifyScalarRestartAnalysis
from torch.fx import GraphModule, Node
from torch.fx.experimental import _config as shapes_config
from torch.fx.experimental.symbolic_shapes import guarding_hint_or_throw, has_guarding_hint

_settings = contextlib.ExitStack()  # Dynamo traces under a lock


def _compiler_in_use() -> Any:
    """Dynamo does not tell its callbacks."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not torch._dynamo.convert_frame._compile.__code__:
        frame = frame.f_back
    compiler = frame.f_locals.get("compiler_fn") if frame else None
    compiler = getattr(getattr(compiler, "__self__", None), "backend_compile_fn", compiler)  # under DDP
    return getattr(innermost_backend(compiler), "compiler_fn", None) if compiler else None


def _begin(_: object) -> None:
    is_ours = getattr(_compiler_in_use(), "_dynamo_backend_init", None) is follow_dynamo
    if not is_ours or torch._dynamo.config.assume_static_by_default:
        return
    _settings.enter_context(shapes_config.patch(backed_size_oblivious=True, use_duck_shape=False))
    # A float that does change brings a second trace, in which it is a symbol.
    attempt = torch._guards.CompileContext.current_compile_id()
    if attempt and not attempt.frame_compile_id:
        _settings.enter_context(torch._dynamo.config.patch(specialize_float=True))


def _end(_: object) -> None:
    _settings.close()


def follow_dynamo() -> None:
    """Each torch.compile calls this, and torch.compiler.reset undoes it."""
    if _begin not in callback_handler.start_callbacks:
        callback_handler.register_start_callback(_begin)
        callback_handler.register_end_callback(_end)


def _squeezed_sizes(module: GraphModule) -> Iterator[torch.SymInt]:
    graphs = [each.graph for each in module.modules() if isinstance(each, GraphModule)]
    for node in (node for graph in graphs for node in graph.nodes):
        name = str(getattr(node.target, "__name__", node.target))
        if node.op.startswith("call") and name.startswith("squeeze") and node.all_input_nodes:
            yield from _named_sizes(node)


def _named_sizes(squeeze: Node) -> list[torch.SymInt]:
    shape = squeeze.all_input_nodes[0].meta["example_value"].shape
    given = torch.utils._pytree.tree_leaves((squeeze.args, squeeze.kwargs))
    named = [shape[axis] for axis in given if isinstance(axis, int) and -len(shape) <= axis < len(shape)]
    return [size for size in named if isinstance(size, torch.SymInt) and has_guarding_hint(size)]


def guard_squeezes(module: GraphModule) -> None:
    """With those settings, squeeze(axis) keeps an axis of symbolic size, which is wrong where that is 1."""
    if not shapes_config.backed_size_oblivious:
        return
    for size in _squeezed_sizes(module):
        if guarding_hint_or_throw(size) == 1:
            _settings.enter_context(shapes_config.patch(backed_size_oblivious=False))
            raise TensorifyScalarRestartAnalysis  # the only restart that a back end may ask for
        bool(size != 1)  # which leaves a guard
