"""The library's errors, as an exception."""

import enum


class Status(enum.IntEnum):
    """What kind of thing went wrong. The numbers are those of the C API's tg_status."""

    ARGUMENT = 1
    SHAPE = 2
    DTYPE = 3
    GUARD = 4
    INDEX = 5
    UNSUPPORTED = 6
    FORMAT = 7
    IO = 8
    MEMORY = 9
    LIMIT = 10
    CANCELLED = 11
    VARIANT = 12
    INTERNAL = 13
    MISMATCH = 14
    RANK = 15


class Error(RuntimeError):
    """An operation, a file or a call was refused. Everything stays usable after one."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = Status(code)
        self.message = message

    def __str__(self) -> str:
        return self.message


class NeedsReal(TypeError):
    """A complex operand reached an operation of the library, which has none."""
