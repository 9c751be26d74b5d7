"""What torch.compile(options=...) may say."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Options(NamedTuple):
    quantize: str | None = None
    threads: int | None = None  # default: torch.get_num_threads()


def read_options(given: Mapping[str, Any] | None) -> Options:
    for name in given or ():
        if name not in Options._fields:
            raise ValueError(f"tgjit has no option {name!r}: it takes {', '.join(Options._fields)}")
    options = Options(**(given or {}))
    if options.quantize not in (None, "int8", "int4"):
        raise ValueError(f'the option quantize must be "int8" or "int4", and is {options.quantize!r}')
    if options.threads is not None and (type(options.threads) is not int or options.threads < 1):
        raise ValueError(f"the option threads must be a positive integer, and is {options.threads!r}")
    return options
