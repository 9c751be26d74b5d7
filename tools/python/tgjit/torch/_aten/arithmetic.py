"""Arithmetic, comparisons and logic, element by element."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx.experimental.symbolic_shapes import statically_known_true

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import Operand, cast, is_float, working_dtype
from tgjit.torch._table import DTYPES, Unsupported, Use, dtype_of, lowers, traced

Function = Callable[..., Tensor]


def pointwise(names: str, function: Function) -> None:
    """For an operator whose arguments are all promoted to its result's dtype."""
    lowers(names)(lambda use, *operands: function(*_promoted(use, *operands)))


def _promoted(use: Use, *operands: Operand) -> list[Tensor]:
    return [cast(each, working_dtype(use.dtype)) for each in operands]


def _in_dtype(dtype: Callable[[Use], str], names: str, function: Function) -> None:
    lowers(names)(lambda use, *operands: function(*(cast(each, dtype(use)) for each in operands)))


def _common_dtype(use: Use) -> str:
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    return DTYPES[elementwise_dtypes(*traced(use.node.args), type_promotion_kind=kind)[1]]


def _is_negative(x: Tensor) -> Tensor:
    """By its sign bit."""
    bits = {"f64": "i64", "f32": "i32", "f16": "i16", "bf16": "i16"}.get(dtype_of(x))
    return x.bitcast(bits) < 0 if bits else x.cast("f32") < 0


_SAME_NAMES = """abs acos acosh asin asinh atan atan2 atanh cos cosh erf exp exp2 expm1 hypot log log10 log1p
    log2 maximum minimum neg reciprocal rsqrt sin sinh sqrt tan tanh"""
for _name in _SAME_NAMES.split():
    pointwise(_name, getattr(tgjit, _name))
for _name in ("ceil", "floor", "round", "trunc"):
    pointwise(_name, lambda x, name=_name: getattr(tgjit, name)(x) if is_float(dtype_of(x)) else x)
for _name in ("and", "or", "xor"):
    _names = f"bitwise_{_name}.Tensor bitwise_{_name}.Scalar bitwise_{_name}.Scalar_Tensor"
    _in_dtype(lambda use: use.dtype, _names, getattr(tgjit, f"bitwise_{_name}"))
    _in_dtype(lambda use: "bool", f"logical_{_name}", getattr(tgjit, f"logical_{_name}"))
for _name, _ours in {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}.items():
    _in_dtype(_common_dtype, f"{_name}.Tensor {_name}.Scalar", getattr(tgjit, _ours))

pointwise("mul.Tensor mul.Scalar", tgjit.mul)
pointwise("div.Tensor div.Scalar true_divide.Tensor", tgjit.div)
pointwise("prims.fma", lambda a, b, c: a * b + c)
pointwise("logaddexp", tgjit.log_add_exp)
pointwise("sign", lambda x: (x > 0).cast(dtype_of(x)) - (x < 0).cast(dtype_of(x)))
pointwise("fmax", lambda a, b: tgjit.where((a >= b) | (b != b), a, b))
pointwise("fmin", lambda a, b: tgjit.where((a <= b) | (b != b), a, b))
pointwise("copysign.Tensor copysign.Scalar", lambda a, b: tgjit.where(_is_negative(b), -abs(a), abs(a)))
pointwise("bitwise_left_shift.Tensor bitwise_left_shift.Tensor_Scalar", tgjit.shift_left)
pointwise("bitwise_right_shift.Tensor bitwise_right_shift.Tensor_Scalar", tgjit.shift_right)
pointwise("__lshift__.Tensor __lshift__.Scalar", tgjit.shift_left)
pointwise("__rshift__.Tensor __rshift__.Scalar", tgjit.shift_right)
_in_dtype(lambda use: use.dtype, "bitwise_not", tgjit.bitwise_not)
_in_dtype(lambda use: "bool", "logical_not", tgjit.logical_not)
_in_dtype(_common_dtype, "isnan", lambda x: x != x)
_in_dtype(_common_dtype, "isinf", lambda x: abs(x.cast("f64" if dtype_of(x) == "f64" else "f32")) == math.inf)
_in_dtype(_common_dtype, "signbit", _is_negative)


def _scaled(use: Use, x: Operand, factor: Operand) -> Tensor:
    is_one = isinstance(factor, int | float) and factor == 1
    return _promoted(use, x)[0] if is_one else tgjit.mul(*_promoted(use, x, factor))


@lowers("add.Tensor add.Scalar")
def add(use: Use, a: Operand, b: Operand, alpha: Operand) -> Tensor:
    return _scaled(use, a, 1) + _scaled(use, b, alpha)


@lowers("sub.Tensor sub.Scalar")
def sub(use: Use, a: Operand, b: Operand, alpha: Operand) -> Tensor:
    return _scaled(use, a, 1) - _scaled(use, b, alpha)


def _dividing(use: Use, a: Operand, b: Operand) -> list[Tensor]:
    divisor = traced(use.node.args[1])
    if not is_float(use.dtype) and (isinstance(b, Tensor) or not statically_known_true(divisor != 0)):
        raise Unsupported("PyTorch reports an integer's division by 0, for which we give 0")
    return _promoted(use, a, b)


@lowers("div.Tensor_mode div.Scalar_mode floor_divide floor_divide.Scalar")
def divide(use: Use, a: Operand, b: Operand, rounding: str | None = "floor") -> Tensor:
    x, y = _dividing(use, a, b)
    if rounding != "trunc":
        return x // y if rounding else x / y
    return cast(x / y, use.dtype).trunc() if is_float(use.dtype) else (x - x.fmod(y)) // y


@lowers("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor")
def remainder(use: Use, a: Operand, b: Operand) -> Tensor:
    return tgjit.mod(*_dividing(use, a, b))


@lowers("fmod.Tensor fmod.Scalar")
def fmod(use: Use, a: Operand, b: Operand) -> Tensor:
    return tgjit.fmod(*_dividing(use, a, b))


@lowers("round.decimals")
def round_to_decimals(use: Use, x: Tensor, decimals: int) -> Tensor:
    x, unit = _promoted(use, x, 10.0 ** abs(decimals))
    return (x / unit).round() * unit if decimals < 0 else (x * unit).round() / unit


_POWERS: dict[float, Function] = {
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: tgjit.sqrt,
    -0.5: tgjit.rsqrt,
    -1: tgjit.reciprocal,
    -2: lambda x: (x * x).reciprocal(),
}


@lowers("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar")
def power(use: Use, base: Operand, exponent: Operand) -> Tensor:
    x, y = _promoted(use, base, exponent)
    if isinstance(exponent, int | float) and exponent < 0 and not is_float(use.dtype):
        raise Unsupported("PyTorch refuses a negative power of an integer")
    return _POWERS[exponent](x) if isinstance(exponent, int | float) and exponent in _POWERS else x**y


@lowers("clamp clamp.Tensor hardtanh")
def clamp(use: Use, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    (x,) = _promoted(use, x)
    x = x if low is None else x.maximum(*_promoted(use, low))
    return x if high is None else x.minimum(*_promoted(use, high))


@lowers("where.self")
def where(use: Use, condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return tgjit.where(cast(condition, "bool"), cast(a, use.dtype), cast(b, use.dtype))


@lowers("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(use: Use, x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return where(use, mask, value, x)


@lowers("_to_copy prims.convert_element_type")
def convert(use: Use, x: Tensor, *_: Any) -> Tensor:
    return cast(x, use.dtype)


@lowers("view.dtype")
def view_as_dtype(use: Use, x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.bitcast(use.dtype)
