"""PyTorch's symbolic sizes, which are SymPy's expressions, as ours."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sympy
import torch
from torch.utils._sympy import functions
from torch.utils._sympy.printers import PythonPrinter

import tgjit

Expr = Any  # SymPy has no types
Dimension = int | tgjit.Size
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_INFIX = {
    sympy.Add: " + ",
    sympy.Mul: " * ",
    sympy.Mod: " % ",
    functions.FloorDiv: " / ",
    functions.Mod: " % ",
    functions.PythonMod: " % ",
}
_CALLS = {sympy.Min: "min", sympy.Max: "max", functions.Min: "min", functions.Max: "max"}


def expression(value: Any) -> Expr:
    return value.node.expr if isinstance(value, SYMBOLIC) else sympy.sympify(value)


def symbols_in(value: Any) -> set[Expr]:
    """Those of a traced value: a number, a tensor's sizes, or a list of either."""
    if isinstance(value, SYMBOLIC):
        return set(expression(value).free_symbols)
    if isinstance(value, torch.Tensor):
        value = value.shape
    return set().union(*map(symbols_in, value)) if isinstance(value, list | tuple) else set()


def _spell(expr: Expr, name: Callable[[Expr], str]) -> str:
    """In our syntax, with `name` for each symbol and each part that it has no word for."""
    if expr.is_Integer:
        return str(expr)
    parts = expr.args
    if isinstance(expr, sympy.Pow | functions.PowByNatural) and parts[1].is_Integer and parts[1] > 0:
        return " * ".join([f"({_spell(parts[0], name)})"] * int(parts[1]))
    if all(part.is_integer for part in parts):
        for kind, sign in _INFIX.items():
            if isinstance(expr, kind):
                return sign.join(f"({_spell(part, name)})" for part in parts)
        if type(expr) in _CALLS:
            return f"{_CALLS[type(expr)]}({', '.join(_spell(part, name) for part in parts)})"
    return name(expr)


class Sizes:
    """Translates the sizes of one program, and remembers what each of its symbols stands for."""

    def __init__(self) -> None:
        self.meanings: dict[str, Expr] = {}
        self._translated: dict[Expr, Dimension] = {}

    def _symbol(self, meaning: Expr) -> str:
        self.meanings[str(meaning)] = meaning
        return f'"{meaning}"'

    def _atom(self, atom: Expr, bounds: Callable[[Expr], Any]) -> str:
        """Our symbols are never negative, so an argument or an item() that may be takes two."""
        if atom.is_nonnegative or bounds(atom).lower >= 0:
            return self._symbol(atom)
        return f"{self._symbol(functions.Max(atom, 0))} - {self._symbol(functions.Max(-atom, 0))}"

    def __call__(self, size: int | torch.SymInt) -> Dimension:
        if isinstance(size, int):
            return size
        expr, bounds = expression(size), size.node.shape_env.bound_sympy
        if expr not in self._translated:
            self._translated[expr] = tgjit.size(_spell(expr, lambda atom: self._atom(atom, bounds)))
        return self._translated[expr]


def evaluator(symbols: Sequence[Expr], lists: Iterable[Iterable[Expr]]) -> Callable[..., list[list[Any]]]:
    """A function from the symbols' values to those of the lists of expressions."""
    printer = PythonPrinter()
    body = ", ".join(f"[{', '.join(printer.doprint(sympy.sympify(e)) for e in each)}]" for each in lists)
    function = eval(f"lambda {', '.join(map(str, symbols))}: [{body}]", {"math": math, "torch": torch})
    return functools.lru_cache(maxsize=256)(function)
