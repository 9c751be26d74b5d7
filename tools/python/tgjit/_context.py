"""Contexts, which own tensors, and the caller's position, which errors name."""

import contextlib
import sys
from collections.abc import Iterator
from contextvars import ContextVar

from tgjit import _core
from tgjit._session import byte_limit


class Context(_core.Context):
    """A graph of its own, with its own random numbers. Threads take turns in one context."""

    def __new__(cls, *, memory_limit: int | None = None, threads: int | None = None) -> "Context":
        return super().__new__(cls, byte_limit(memory_limit), threads or 0)


_current: ContextVar[_core.Context] = ContextVar("tgjit.context")
_default = Context()


def current() -> _core.Context:
    return _current.get(_default)


@contextlib.contextmanager
def using(context: _core.Context) -> Iterator[None]:
    """Has this thread make its new tensors in `context`. An operation stays in that of its operands."""
    token = _current.set(context)
    try:
        yield
    finally:
        _current.reset(token)


def seed(value: int) -> None:
    """Restarts the current context's random numbers, dropout's included."""
    _core.seed(current(), value)


def stats() -> dict[str, int]:
    """Figures about the current context, such as "live_tensors", "bytes" and "compilations"."""
    return dict(_core.statistics(current()))


def position() -> tuple[str, int]:
    """The file and line of the nearest caller outside this package."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno or 0
