"""Prints the stubs of the operations of the tgjit that it imports. After changing the table, build, and run

python tools/write_stubs.py > tools/python/tgjit/_ops.pyi
"""

from tgjit._table import OPERATIONS, REQUIRED, SEVERAL_RESULTS, Operation
from tgjit._tensor import Tensor

HEAD = """# Written by tools/write_stubs.py from the library's table of operations.
# fmt: off
# ruff: noqa: E501, RUF022, RUF100

from collections.abc import Sequence
from typing import Literal

from numpy.typing import DTypeLike

from tgjit._sizes import SizeLike
from tgjit._tensor import Operand, Tensor
"""


def declaration(operation: Operation, as_method: bool) -> str:
    shown = []
    for name, annotation, default, _ in operation.parameters.values():
        if default is not REQUIRED:
            shown.append(f"{name}: {annotation} = {default!r}")
        else:  # an alias can stand in for it
            shown.append(f"{name}: {annotation}{' = ...' if name in operation.aliases.values() else ''}")
    if operation.aliases:
        shown += [
            "*",
            *(
                f"{alias}: {operation.parameters[name].annotation} = ..."
                for alias, name in operation.aliases.items()
            ),
        ]
    if as_method:
        shown[0] = "self"
    result = "list[Tensor]" if operation.name in SEVERAL_RESULTS else "Tensor"
    if operation.name == "nonzero":
        result = "tuple[Tensor, ...]"
    return f"def {operation.name}({', '.join(shown)}) -> {result}: ..."


def stubs() -> str:
    functions = [declaration(each, as_method=False) for each in OPERATIONS.values()]
    methods = [
        f"    {declaration(each, as_method=True)}"
        for name, each in OPERATIONS.items()
        if each.is_method and getattr(Tensor, name).__qualname__ == name
    ]
    names = [f"    {name!r}," for name in OPERATIONS]
    return "\n".join([HEAD, "__all__ = [", *names, "]", "", *functions, "", "class Methods:", *methods, ""])


if __name__ == "__main__":
    print(stubs(), end="")
