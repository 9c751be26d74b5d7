"""Sizes that depend on symbols. One is the text of an expression, which the library simplifies."""

import operator
from collections.abc import Callable
from numbers import Integral
from typing import Any, NoReturn, SupportsIndex

from tgjit import _core
from tgjit._context import current


def _arithmetic(form: str, on_tensors: Callable[[Any, Any], Any]) -> Callable[["Size", Any], Any]:
    def method(self: "Size", other: Any) -> Any:
        if form and isinstance(other, Size | Integral):
            return _simplified(form.format(a=f"({self})", b=f"({size_text(other)})"), self._context)
        from tgjit._tensor import apply  # which imports this module

        return on_tensors(apply("from_expr", (), {"value": str(self)}, self._context), other)

    return method


class Size:
    """A size such as `n + 1`. With integers and other sizes, +, -, *, // and % give a size, or an int where
    no symbol is left. All other arithmetic gives a scalar tensor."""

    __slots__ = ("_context", "_text")
    __array_priority__ = 100

    def __init__(self, text: str, context: _core.Context) -> None:
        self._text = text
        self._context = context

    __add__ = __radd__ = _arithmetic("{a} + {b}", operator.add)
    __mul__ = __rmul__ = _arithmetic("{a} * {b}", operator.mul)
    __sub__ = _arithmetic("{a} - {b}", operator.sub)
    __rsub__ = _arithmetic("{b} - {a}", lambda a, b: b - a)
    __floordiv__ = _arithmetic("{a} / {b}", operator.floordiv)
    __rfloordiv__ = _arithmetic("{b} / {a}", lambda a, b: b // a)
    __mod__ = _arithmetic("{a} % {b}", operator.mod)
    __rmod__ = _arithmetic("{b} % {a}", lambda a, b: b % a)
    __truediv__ = _arithmetic("", operator.truediv)
    __rtruediv__ = _arithmetic("", lambda a, b: b / a)
    __pow__ = _arithmetic("", operator.pow)
    __lt__ = _arithmetic("", operator.lt)
    __le__ = _arithmetic("", operator.le)
    __gt__ = _arithmetic("", operator.gt)
    __ge__ = _arithmetic("", operator.ge)

    def __neg__(self) -> "int | Size":
        return _simplified(f"-({self})", self._context)

    def __eq__(self, other: object) -> bool:
        """Whether both are the same expression."""
        return self._text == other._text if isinstance(other, Size) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    def __bool__(self) -> NoReturn:
        raise TypeError(f"the size {self} has no value until a call gives it one")

    __int__ = __float__ = __bool__

    def __repr__(self) -> str:
        return self._text


SizeLike = SupportsIndex | Size | str


def wrap_size(value: int | str, context: _core.Context) -> int | Size:
    return Size(value, context) if isinstance(value, str) else value


def _simplified(text: str, context: _core.Context) -> int | Size:
    return wrap_size(_core.simplify(context, text), context)


def size(text: str) -> int | Size:
    """A size from text such as "n" or "min(seq, 512)", in which every name is a symbol."""
    return _simplified(text, current())


def size_text(value: Any) -> str:
    if isinstance(value, Size | str):
        return str(value)
    if not hasattr(type(value), "__index__"):
        raise TypeError(f"expected an integer or a size, got a {type(value).__name__}; sizes divide with //")
    return str(operator.index(value))
