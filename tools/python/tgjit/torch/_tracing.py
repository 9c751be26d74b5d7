"""Has Dynamo trace a function once for all sizes, where dynamic=True asks for that.

Left to itself, it makes constants of the sizes 0 and 1, and one symbol of sizes that happen to be equal. It
also traces everything twice, to find that a module's floats are constants. Its settings for these are global,
so they are changed only while it traces for us.
"""

import contextlib
import inspect
from typing import Any

import torch
from torch._dynamo import callback_handler
from torch._dynamo.eval_frame import innermost_backend
from torch.fx.experimental import _config as shapes_config

try:
    from tgjit.torch._size_one import symbols_from_one
except (AttributeError, ImportError):  # another PyTorch, which then traces a size of 1 apart
    symbols_from_one = contextlib.nullcontext  # type: ignore[assignment]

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
    _settings.enter_context(shapes_config.patch(use_duck_shape=False))
    _settings.enter_context(symbols_from_one())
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
