"""Elementwise functions: the library's operation for real operands, and tgjit._complex_math's for others."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Protocol

import tgjit as tg
from tgjit import _complex_math
from tgjit._complex import AnyTensor, Complex, as_complex, promoted
from tgjit._tensor import as_tensor, is_complex


class _Unary(Protocol):
    def __call__(self, x: Any, /) -> Any: ...


class _Binary(Protocol):
    def __call__(self, x1: Any, x2: Any, /) -> Any: ...


def _named(function: Any, name: str, op: Callable[..., Any]) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = op.__doc__
    return function


def _unary(name: str, op: Callable[..., Any] | None = None) -> _Unary:
    real, of_complex = op or getattr(tg, name), getattr(_complex_math, name, None)

    def function(x: Any, /) -> Any:
        return of_complex(as_complex(x)) if of_complex and is_complex(x) else real(x)

    named: _Unary = _named(function, name, real)
    return named


def _binary(name: str, op: Callable[..., Any] | None = None) -> _Binary:
    real, of_complex = op or getattr(tg, name), getattr(_complex_math, name, None)

    def function(x1: Any, x2: Any, /) -> Any:
        if of_complex and (is_complex(x1) or is_complex(x2)):
            return of_complex(*promoted(x1, x2, keep_real=True))
        return real(x1, x2)

    named: _Binary = _named(function, name, real)
    return named


acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_invert = _unary("bitwise_invert", tg.bitwise_not)
ceil = _unary("ceil")
cos = _unary("cos")
cosh = _unary("cosh")
exp = _unary("exp")
expm1 = _unary("expm1")
floor = _unary("floor")
isfinite = _unary("isfinite", tg.is_finite)
isinf = _unary("isinf", tg.is_inf)
isnan = _unary("isnan", tg.is_nan)
log = _unary("log")
log1p = _unary("log1p")
log2 = _unary("log2")
log10 = _unary("log10")
logical_not = _unary("logical_not")
negative = _unary("negative", tg.neg)
reciprocal = _unary("reciprocal")
round = _unary("round")
sign = _unary("sign")
signbit = _unary("signbit", tg.sign_bit)
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

add = _binary("add")
atan2 = _binary("atan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift", tg.shift_left)
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift", tg.shift_right)
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign", tg.copy_sign)
divide = _binary("divide", tg.div)
equal = _binary("equal")
floor_divide = _binary("floor_divide", tg.floor_div)
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp", tg.log_add_exp)
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
matmul = _binary("matmul")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply", tg.mul)
nextafter = _binary("nextafter", tg.next_after)
not_equal = _binary("not_equal")
remainder = _binary("remainder", tg.mod)
subtract = _binary("subtract", tg.sub)


def abs(x: Any, /) -> Any:
    return as_complex(x).abs() if is_complex(x) else tg.abs(x)


def positive(x: Any, /) -> Any:
    return as_tensor(x).copy()


def real(x: Any, /) -> Any:
    return as_tensor(x).real


def imag(x: Any, /) -> Any:
    return as_tensor(x).imag


def conj(x: Any, /) -> Any:
    return _complex_math.conj(as_complex(x)) if is_complex(x) else positive(x)


def pow(x1: Any, x2: Any, /) -> Any:
    if isinstance(x1, Complex) and isinstance(x2, Integral) and -100 < int(x2) < 100:
        return _complex_math.integer_power(x1, int(x2))
    return _complex_math.pow(*promoted(x1, x2)) if is_complex(x1) or is_complex(x2) else tg.pow(x1, x2)


def clip(x: AnyTensor, /, min: Any = None, max: Any = None) -> Any:
    """The result has the dtype of `x`, whose range a bound may exceed."""
    if x.dtype.kind in "iu":
        limits = tg.array_api.iinfo(x.dtype)
        min = None if isinstance(min, int) and min < limits.min else min
        max = None if isinstance(max, int) and max > limits.max else max
    return tg.clip(x, min, max).astype(x.dtype, copy=False)
