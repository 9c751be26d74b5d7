"""The standard's extension for Fourier transforms."""

from collections.abc import Sequence
from typing import Any

import tgjit as tg
from tgjit._complex import AnyTensor, Complex, as_complex, from_pairs, to_pairs
from tgjit._tensor import Tensor
from tgjit.array_api._dtypes import float32, float64
from tgjit.array_api._elementwise import conj
from tgjit.array_api._info import on
from tgjit.array_api._manipulation import axis_number, axis_numbers

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

_Axes = Sequence[int] | None
_OPPOSITE = {"backward": "forward", "forward": "backward"}


def fft(x: AnyTensor, /, *, n: Any = None, axis: int = -1, norm: Any = "backward") -> Complex:
    return from_pairs(tg.fft(to_pairs(as_complex(x)), n=n, axis=axis_number(axis, x.ndim), norm=norm))


def ifft(x: AnyTensor, /, *, n: Any = None, axis: int = -1, norm: Any = "backward") -> Complex:
    return from_pairs(tg.ifft(to_pairs(as_complex(x)), n=n, axis=axis_number(axis, x.ndim), norm=norm))


def rfft(x: Tensor, /, *, n: Any = None, axis: int = -1, norm: Any = "backward") -> Complex:
    wide = x if x.dtype in (float32, float64) else x.astype(float32)
    return from_pairs(tg.rfft(wide, n=n, axis=axis_number(axis, x.ndim), norm=norm))


def irfft(x: AnyTensor, /, *, n: Any = None, axis: int = -1, norm: Any = "backward") -> Tensor:
    return tg.irfft(to_pairs(as_complex(x)), n=n, axis=axis_number(axis, x.ndim), norm=norm)


def hfft(x: AnyTensor, /, *, n: Any = None, axis: int = -1, norm: Any = "backward") -> Tensor:
    return irfft(conj(x), n=n, axis=axis, norm=_OPPOSITE.get(norm, norm))


def ihfft(x: Tensor, /, *, n: Any = None, axis: int = -1, norm: Any = "backward") -> Complex:
    half = rfft(x, n=n, axis=axis, norm=_OPPOSITE.get(norm, norm))
    return Complex(half.real, -half.imag)


def _lengths(x: AnyTensor, sizes: Sequence[Any] | None, axes: _Axes) -> list[tuple[Any, int]]:
    """Each axis with its length, which is None where it is the default."""
    if sizes is None:
        return [(None, axis) for axis in (range(x.ndim) if axes is None else axes)]
    pairs = zip(sizes, range(-len(sizes), 0) if axes is None else axes, strict=True)
    return [(x.shape[axis] if type(n) is int and n == -1 else n, axis) for n, axis in pairs]


def _along(transform: Any, x: Any, lengths: list[tuple[Any, int]], norm: Any) -> Any:
    for n, axis in reversed(lengths):
        x = transform(x, n=n, axis=axis, norm=norm)
    return x


def fftn(x: AnyTensor, /, *, s: Any = None, axes: _Axes = None, norm: Any = "backward") -> Any:
    return _along(fft, as_complex(x), _lengths(x, s, axes), norm)


def ifftn(x: AnyTensor, /, *, s: Any = None, axes: _Axes = None, norm: Any = "backward") -> Any:
    return _along(ifft, as_complex(x), _lengths(x, s, axes), norm)


def rfftn(x: Tensor, /, *, s: Any = None, axes: _Axes = None, norm: Any = "backward") -> Any:
    *others, (n, axis) = _lengths(x, s, axes)
    return _along(fft, rfft(x, n=n, axis=axis, norm=norm), others, norm)


def irfftn(x: AnyTensor, /, *, s: Any = None, axes: _Axes = None, norm: Any = "backward") -> Tensor:
    *others, (n, axis) = _lengths(x, s, axes)
    return irfft(_along(ifft, x, others, norm), n=n, axis=axis, norm=norm)


def _frequencies(cycles: Tensor, n: Any, d: Any, dtype: Any) -> Tensor:
    return tg.div(cycles.astype(float64) / n, d).astype(float32 if dtype is None else dtype)


def fftfreq(n: Any, /, *, d: Any = 1.0, dtype: Any = None, device: Any = None) -> Tensor:
    with on(device):
        bins = tg.arange(n)
        return _frequencies(tg.where(bins < (n + 1) // 2, bins, bins - n), n, d, dtype)


def rfftfreq(n: Any, /, *, d: Any = 1.0, dtype: Any = None, device: Any = None) -> Tensor:
    with on(device):
        return _frequencies(tg.arange(n // 2 + 1), n, d, dtype)


def _shifted(x: AnyTensor, axes: Any, direction: int) -> Any:
    numbers = axis_numbers(axes, x.ndim)
    return x.roll([direction * (x.shape[axis] // 2) for axis in numbers], numbers) if numbers else x.copy()


def fftshift(x: AnyTensor, /, *, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


def ifftshift(x: AnyTensor, /, *, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)
