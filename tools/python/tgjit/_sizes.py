"""Sizes that depend on symbols. One is the text of an expression, which the library simplifies."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import Any, SupportsIndex

from tgjit import _core
from tgjit._context import current
from tgjit._tracing import open_trace


def _arithmetic(form: str, on_tensors: Callable[[Any, Any], Any]) -> Callable[["Size", Any], Any]:
    def method(self: "Size", other: Any) -> Any:
        if form and isinstance(other, Size | Integral):
            return self._derived(form.format(a=f"({self})", b=f"({size_text(other)})"), other)
        return on_tensors(self._tensor(), other)

    return method


def _of_tensor(name: str) -> Callable[["Size"], Any]:
    return lambda self: getattr(self._tensor(), name)()


class Size:
    """A size such as `n + 1`. With integers and other sizes, +, -, *, //, %, shifts and whole powers give a
    size, or an int where no symbol is left. All other arithmetic gives a scalar tensor. Only `jit` can say
    what number it is."""

    __slots__ = ("_context", "_owners", "_text")
    __array_priority__ = 100

    def __init__(self, text: str, context: _core.Context, owners: frozenset[object] = frozenset()) -> None:
        self._text = text
        self._context = context
        self._owners = owners  # the tensors that it was measured from, without which its names mean nothing

    def _derived(self, text: str, other: object = None) -> "int | Size":
        owners = self._owners | other._owners if isinstance(other, Size) else self._owners
        return wrap_size(_core.simplify(self._context, text), self._context, owners)

    __add__ = __radd__ = _arithmetic("{a} + {b}", operator.add)
    _times = _arithmetic("{a} * {b}", operator.mul)
    __sub__ = _arithmetic("{a} - {b}", operator.sub)
    __rsub__ = _arithmetic("{b} - {a}", lambda a, b: b - a)
    __floordiv__ = _arithmetic("{a} / {b}", operator.floordiv)
    __rfloordiv__ = _arithmetic("{b} / {a}", lambda a, b: b // a)
    __mod__ = _arithmetic("{a} % {b}", operator.mod)
    __rmod__ = _arithmetic("{b} % {a}", lambda a, b: b % a)
    __truediv__ = _arithmetic("", operator.truediv)
    __rtruediv__ = _arithmetic("", lambda a, b: b / a)
    __and__ = __rand__ = _arithmetic("", operator.and_)
    __or__ = __ror__ = _arithmetic("", operator.or_)
    __xor__ = __rxor__ = _arithmetic("", operator.xor)
    __lt__ = _arithmetic("", operator.lt)
    __le__ = _arithmetic("", operator.le)
    __gt__ = _arithmetic("", operator.gt)
    __ge__ = _arithmetic("", operator.ge)

    def __mul__(self, other: Any) -> Any:
        """In a jitted function, a list or a tuple repeats, as it would for an int."""
        repeats = open_trace.get() and isinstance(other, list | tuple | str)
        return NotImplemented if repeats else self._times(other)

    __rmul__ = __mul__

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, Size) and open_trace.get():
            exponent = int(exponent)
        if not isinstance(exponent, Integral):
            return self._tensor() ** exponent
        count = int(exponent)
        return self._tensor() ** float(count) if count < 0 else math.prod(itertools.repeat(self, count))

    def __rpow__(self, base: Any) -> Any:
        """A power of an int may be a float, or pass 64 bits."""
        return base ** (int(self) if isinstance(base, int) and open_trace.get() else self._tensor())

    def __lshift__(self, count: Any) -> Any:
        return self * (1 << count)

    def __rshift__(self, count: Any) -> Any:
        return self // (1 << count)

    def __rlshift__(self, other: Any) -> Any:
        return other << int(self)

    def __rrshift__(self, other: Any) -> Any:
        return other >> int(self)

    def __invert__(self) -> Any:
        return -1 - self

    def __round__(self, digits: int | None = None) -> "int | Size":
        return round(int(self), digits) if digits and digits < 0 else self

    def bit_length(self) -> int:
        return int(self).bit_length()

    def __neg__(self) -> "int | Size":
        return self._derived(f"-({self})")

    def __pos__(self) -> "Size":
        return self

    __floor__ = __ceil__ = __trunc__ = __pos__

    def __abs__(self) -> "int | Size":
        return self._derived(f"max({self}, -({self}))")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def _tensor(self) -> Any:
        from tgjit._tensor import apply  # which imports this module

        return apply("from_expr", (), {"value": str(self)}, self._context)

    # NumPy's functions call the methods of their names.
    sqrt, exp, log, log2, log10 = map(_of_tensor, ("sqrt", "exp", "log", "log2", "log10"))

    def _value_of(self, expression: str) -> int:
        trace = open_trace.get()
        if trace is None:
            raise TypeError(f"the size {self} has no value until a call gives it one")
        return trace.value_of(expression)

    def __eq__(self, other: object) -> Any:
        """Whether both are the same expression; or in a jitted function, the same number, which is a tensor
        if data decides it."""
        if isinstance(other, Size) and self._text == other._text:
            return True
        is_measured = any(isinstance(size, Size) and size._owners for size in (self, other))
        if open_trace.get() and is_measured and isinstance(other, Size | Real):
            return self._tensor() == other
        if open_trace.get() and isinstance(other, Size | Integral):
            return bool(self._value_of(f"({self}) == ({size_text(other)})"))
        if open_trace.get() and isinstance(other, Real):
            return bool(self._tensor() == other)
        return False if isinstance(other, Size) else NotImplemented

    def __ne__(self, other: object) -> Any:
        equal = self.__eq__(other)
        return not equal if isinstance(equal, bool) else equal if equal is NotImplemented else ~equal

    def __hash__(self) -> int:
        """In a jitted function it is a key like any int."""
        return hash(int(self) if open_trace.get() else self._text)

    def __bool__(self) -> bool:
        return bool(self._value_of(f"({self}) != 0"))

    def __index__(self) -> int:
        return self._value_of(self._text)

    def __float__(self) -> float:
        return float(int(self))

    def __format__(self, spec: str) -> str:
        return format(int(self), spec) if spec else self._text

    def __repr__(self) -> str:
        return self._text


SizeLike = SupportsIndex | Size | str


def wrap_size(value: int | str, context: _core.Context, owners: Iterable[object] = ()) -> int | Size:
    if not isinstance(value, str):
        return value
    return Size(value, context, frozenset(owners if "measured_" in value else ()))


def size(text: str) -> int | Size:
    """A size from text such as "n" or "min(seq, 512)", in which every name is a symbol."""
    return wrap_size(_core.simplify(current(), text), current())


def size_text(value: Any) -> str:
    if isinstance(value, Size | str):
        return str(value)
    if not hasattr(type(value), "__index__"):
        raise TypeError(f"expected an integer or a size, got a {type(value).__name__}; sizes divide with //")
    return str(operator.index(value))
