"""Functions of complex tensors, with C99's branch cuts and its results at infinities and NaN.

A special value is chosen only where the formula is not finite, so that gradients are the formula's.
"""

import math
from collections.abc import Callable
from typing import Any

import tgjit as tg
from tgjit._complex import Complex
from tgjit._tensor import Tensor, have_one_shape

_INF, _NAN = math.inf, math.nan


def _pair(real: Tensor, imag: Tensor) -> Complex:
    """Broadcasts a part that only one operand has shaped."""
    return Complex(real, imag if have_one_shape(real, imag) else imag.broadcast_to(real.shape))


def where(condition: Any, then: Complex, otherwise: Complex) -> Complex:
    return Complex(
        tg.where(condition, then.real, otherwise.real), tg.where(condition, then.imag, otherwise.imag)
    )


def _sign(x: Tensor) -> Tensor:
    return tg.where(x.sign_bit() & ~x.is_nan(), -1, 1).astype(x.dtype)


def _times(a: Tensor, b: Tensor) -> Tensor:
    """a * b, in which a zero prevails over infinity and NaN."""
    product = a * b
    return tg.where(product.is_nan() & ((a == 0) | (b == 0)), 0 * _sign(a) * _sign(b), product)


def _by_size(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Whether `a` is the larger, the larger, and the smaller."""
    leads = abs(a) >= abs(b)
    return leads, tg.where(leads, a, b), tg.where(leads, b, a)


# ---- Arithmetic, in which one operand may be real ----


def add(a: Any, b: Any) -> Complex:
    imag = b.imag if isinstance(a, Tensor) else a.imag if isinstance(b, Tensor) else a.imag + b.imag
    return _pair(a.real + b.real, imag)


def subtract(a: Any, b: Any) -> Complex:
    return _pair(a.real - b.real, a.imag if isinstance(b, Tensor) else a.imag - b.imag)


def _bilinear(product: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Any, Any], Complex]:
    def function(a: Any, b: Any) -> Complex:
        both_real = product(a.real, b.real)
        if isinstance(a, Tensor):
            return Complex(both_real, product(a, b.imag))
        if isinstance(b, Tensor):
            return Complex(both_real, product(a.imag, b))
        return Complex(both_real - product(a.imag, b.imag), product(a.real, b.imag) + product(a.imag, b.real))

    return function


multiply = _bilinear(tg.mul)
matmul = _bilinear(tg.matmul)


def divide(a: Any, b: Any) -> Complex:
    """Smith's way, in which no square overflows."""
    if isinstance(b, Tensor):
        return Complex(a.real / b, a.imag / b)
    real_leads, larger, smaller = _by_size(b.real, b.imag)
    ratio = smaller / tg.where(larger == 0, 1, larger)
    scale = tg.where(larger == 0, 0, larger + smaller * ratio)
    real = tg.where(real_leads, a.real + a.imag * ratio, a.real * ratio + a.imag)
    imag = tg.where(real_leads, a.imag - a.real * ratio, a.imag * ratio - a.real)
    return Complex(real / scale, imag / scale)


def equal(a: Any, b: Any) -> Tensor:
    return tg.equal(a.real, b.real) & tg.equal(a.imag, b.imag)


def not_equal(a: Any, b: Any) -> Tensor:
    return ~equal(a, b)


def _number(value: complex, like: Complex) -> Complex:
    zero = like.real.imag
    return Complex(zero + value.real, zero + value.imag)


def pow(a: Any, b: Any) -> Complex:
    a, b = Complex(a.real, a.imag), Complex(b.real, b.imag)
    power = exp(multiply(b, log(a)))
    at_zero = where(equal(b, _number(0, b)), _number(1, b), where(b.real > 0, _number(0, b), power))
    return where(equal(a, _number(0, a)) | (equal(b, _number(0, b)) & ~isfinite(power)), at_zero, power)


def integer_power(z: Complex, exponent: int) -> Complex:
    if exponent < 0:
        return reciprocal(integer_power(z, -exponent))
    if exponent < 2:
        return z.copy() if exponent else _number(1, z)
    even = square(integer_power(z, exponent // 2))
    return multiply(even, z) if exponent % 2 else even


negative = Complex.__neg__
positive = Complex.copy


def conj(z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def square(z: Complex) -> Complex:
    return multiply(z, z)


def reciprocal(z: Complex) -> Complex:
    return divide(_number(1, z), z)


def round(z: Complex) -> Complex:
    return z._map(tg.round)


def sign(z: Complex) -> Complex:
    size = tg.where(isnan(z), _NAN, z.abs())
    return divide(z, tg.where(size == 0, 1, size))


def isfinite(z: Complex) -> Tensor:
    return z.real.is_finite() & z.imag.is_finite()


def isinf(z: Complex) -> Tensor:
    return z.real.is_inf() | z.imag.is_inf()


def isnan(z: Complex) -> Tensor:
    return z.real.is_nan() | z.imag.is_nan()


# ---- Roots, exponentials and logarithms ----


def sqrt(z: Complex) -> Complex:
    x, y = z.real, z.imag
    larger = (tg.where(x < 0, -x, x) / 2 + z.abs() / 2).sqrt()
    smaller = y / tg.where(larger == 0, 1, 2 * larger)
    root = where(x < 0, Complex(smaller * _sign(y), larger * _sign(y)), Complex(larger, smaller))
    return Complex(tg.where(y.is_inf(), _INF, root.real), tg.where(y.is_inf(), y, root.imag))


def exp(z: Complex) -> Complex:
    x, y = z.real, z.imag
    half = (x / 2).exp()  # the whole may overflow where a part does not
    real, imag = _times(half, half * y.cos()), _times(half, _times(half, y.sin()))
    has_no_angle = ~y.is_finite()
    real = tg.where(has_no_angle, tg.where(x.is_inf(), half, _NAN), real)
    return Complex(real, tg.where(has_no_angle, tg.where(x == -_INF, 0 * _sign(y), _NAN), imag))


def expm1(z: Complex) -> Complex:
    x, y, whole = z.real, z.imag, exp(z)
    near = x.expm1() * y.cos() - 2 * (y / 2).sin().square()
    return Complex(tg.where(abs(x) < 1, near, whole.real - 1), whole.imag)


def log(z: Complex) -> Complex:
    size, (_, larger, smaller) = z.abs(), _by_size(z.real, z.imag)
    near_one = ((larger - 1) * (larger + 1) + smaller * smaller).log1p() / 2
    return Complex(tg.where((size > 0.7) & (size < 2), near_one, size.log()), tg.atan2(z.imag, z.real))


def log1p(z: Complex) -> Complex:
    x, y = z.real, z.imag
    whole = log(Complex(x + 1, y))
    return Complex(tg.where(z.abs() < 0.5, (x * (2 + x) + y * y).log1p() / 2, whole.real), whole.imag)


def log2(z: Complex) -> Complex:
    return log(z)._map(lambda part: part / math.log(2))


def log10(z: Complex) -> Complex:
    return log(z)._map(lambda part: part / math.log(10))


# ---- Hyperbolic functions, and the circular ones by a turn or a mirror ----


def _scaled(hyperbolic: Callable[[Tensor], Tensor], x: Tensor, factor: Tensor) -> Tensor:
    """hyperbolic(x) * factor, of which the first may overflow where the product does not."""
    half, side = (abs(x) / 2).exp(), _sign(x) if hyperbolic is tg.sinh else 1
    return tg.where(abs(x) > 80, _times(half, _times(side * half / 2, factor)), _times(hyperbolic(x), factor))


def sinh(z: Complex) -> Complex:
    x, y = z.real, z.imag
    real = tg.where(x.is_inf() & ~y.is_finite(), x, _scaled(tg.sinh, x, y.cos()))
    return Complex(real, _scaled(tg.cosh, x, y.sin()))


def cosh(z: Complex) -> Complex:
    x, y = z.real, z.imag
    real = tg.where(x.is_inf() & ~y.is_finite(), _INF, _scaled(tg.cosh, x, y.cos()))
    return Complex(real, _scaled(tg.sinh, x, y.sin()))


def tanh(z: Complex) -> Complex:
    """Kahan's formula, up to where the real part is 1 in any precision."""
    x, y = z.real, z.imag
    tangent, rise = y.tan(), x.sinh()
    stretch = 1 + tangent * tangent
    inverse = 1 / (1 + stretch * rise * rise)
    near = Complex(_times(rise, stretch * x.cosh() * inverse), _times(tangent, inverse))
    is_far = (abs(x) > 20) & (y.is_finite() | x.is_inf())
    return where(is_far, Complex(_sign(x), _times(2 * (2 * y).sin(), (-2 * abs(x)).exp())), near)


def _mirrored(z: Complex) -> Complex:
    return Complex(z.imag, z.real)


def sin(z: Complex) -> Complex:
    return _mirrored(sinh(_mirrored(z)))


def cos(z: Complex) -> Complex:
    return cosh(Complex(-z.imag, z.real))


def tan(z: Complex) -> Complex:
    return _mirrored(tanh(_mirrored(z)))


# ---- Their inverses, by Kahan's products of roots ----


def _roots(z: Complex) -> tuple[Complex, Complex, Tensor]:
    """Those of 1 - z and 1 + z, and the imaginary part of asin(z)."""
    below, above = sqrt(Complex(1 - z.real, -z.imag)), sqrt(Complex(1 + z.real, z.imag))
    height = (below.real * above.imag - below.imag * above.real).asinh()
    return below, above, tg.where(isinf(z), _INF * _sign(z.imag), height)


def asin(z: Complex) -> Complex:
    below, above, height = _roots(z)
    width = tg.where(isinf(z), abs(z.imag), below.real * above.real - below.imag * above.imag)
    return Complex(tg.where((z.real == 0) & z.imag.is_nan(), z.real, tg.atan2(z.real, width)), height)


def acos(z: Complex) -> Complex:
    below, above, height = _roots(z)
    angle = tg.where(isinf(z), tg.atan2(abs(z.imag), z.real), 2 * tg.atan2(below.real, above.real))
    return Complex(tg.where((z.real == 0) & z.imag.is_nan(), math.pi / 2, angle), -height)


def asinh(z: Complex) -> Complex:
    return _mirrored(asin(_mirrored(z)))


def acosh(z: Complex) -> Complex:
    turned, side = acos(z), _sign(z.imag)
    return Complex(-side * turned.imag, side * turned.real)


def atanh(z: Complex) -> Complex:
    side, y, size = _sign(z.real), z.imag, z.abs()
    x = z.real * side
    gap = tg.hypot(1 - x, y)
    real = tg.where(gap < 0.5, (tg.hypot(1 + x, y) / gap).log() / 2, (4 * x / gap / gap).log1p() / 4)
    angle = tg.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2
    is_far = size > 1e9
    real = tg.where(size.is_inf() | ((x == 0) & y.is_nan()), 0, tg.where(is_far, x / size / size, real))
    return Complex(side * real, tg.where(is_far & ~y.is_nan(), _sign(y) * (math.pi / 2), angle))


def atan(z: Complex) -> Complex:
    return _mirrored(atanh(_mirrored(z)))


def product(
    z: Complex, of_sizes: Callable[[Tensor], Tensor], of_angles: Callable[[Tensor], Tensor]
) -> Complex:
    """Sizes multiply and angles add, in f64 since the error of an angle grows with it."""
    wide = z._map(lambda part: part.astype("f64"))
    size, angle = of_sizes(wide.abs()), of_angles(tg.atan2(wide.imag, wide.real))
    return Complex(size * angle.cos(), size * angle.sin())._map(lambda part: part.astype(z.real.dtype))
