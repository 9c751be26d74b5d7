"""Contexts, which own tensors."""

import contextlib
import os
import weakref
from collections.abc import Iterator
from contextvars import ContextVar

from tgjit import _core
from tgjit._session import byte_limit


class Context(_core.Context):
    """A graph of its own, with its own random numbers. Threads take turns in one context."""

    _device: str | None

    def __new__(
        cls, *, memory_limit: int | None = None, threads: int | None = None, device: str | None = None
    ) -> "Context":
        found = None if device is None else _core.find_device(device)
        context = super().__new__(cls, byte_limit(memory_limit), threads or 0, found)
        context._device = found
        _contexts.add(weakref.ref(context, _contexts.discard))
        return context


_contexts: set[weakref.ref[Context]] = set()
_paused: ContextVar[list[Context]] = ContextVar("tgjit.paused")  # by the thread that forks


def _live_contexts() -> list[Context]:
    return sorted((context for each in _contexts.copy() if (context := each())), key=id)


def _before_fork() -> None:
    """Takes a turn in every context, so that the child finds none in another thread's hands."""
    _paused.set([context for context in _live_contexts() if context._pause()])


def _after_fork() -> None:
    for context in _paused.get([]):
        context._resume()
    _paused.set([])


def _in_child() -> None:
    _after_fork()
    for context in _live_contexts():
        context._inherit()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)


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
