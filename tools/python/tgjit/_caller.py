"""The code that called into this package: where it stands, and what it is doing."""

import dis
import functools
import sys
from contextvars import ContextVar
from types import CodeType, FrameType

_PACKAGES = ("tgjit", "tgjit.array_api")


def _frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__package__") in _PACKAGES:
        frame = frame.f_back
    return frame


given_position: ContextVar[tuple[str, int] | None] = ContextVar("tgjit.position", default=None)
"""Set by code that builds on behalf of a program that it has traced."""


def position() -> tuple[str, int]:
    """Its file and line, which errors name."""
    if given := given_position.get():
        return given
    frame = _frame()
    return frame.f_code.co_filename, frame.f_lineno or 0


@functools.lru_cache(maxsize=64)
def _percent_signs(code: CodeType) -> set[int]:
    return {
        each.offset
        for each in dis.get_instructions(code)
        if each.opname.endswith("_MODULO") or (each.opname == "BINARY_OP" and "%" in each.argrepr)
    }


def is_formatting() -> bool:
    """Whether it runs `"%f" % x`, as logging does, which reaches x just as float(x) would."""
    frame = _frame()
    return frame.f_lasti in _percent_signs(frame.f_code)
