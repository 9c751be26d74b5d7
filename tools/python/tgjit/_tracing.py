"""What is being traced: the user's function runs once, and what it builds must serve later calls too."""

import contextlib
import itertools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tgjit._core import Handle
    from tgjit._trace import Trace

ticks = itertools.count(1)
"""Numbers tensors and bodies in the order of their making."""
body_start: ContextVar[int] = ContextVar("tgjit.body", default=0)
"""The tick at which the innermost function of a jit, a loop, a branch, a map or a gradient began; or 0."""
open_trace: ContextVar["Trace | None"] = ContextVar("tgjit.trace", default=None)
differentiated: ContextVar["set[Handle] | None"] = ContextVar("tgjit.differentiated", default=None)
"""In the function of a gradient, the floats that follow from its arguments."""


@contextlib.contextmanager
def body() -> Iterator[None]:
    token = body_start.set(next(ticks))
    try:
        yield
    finally:
        body_start.reset(token)
