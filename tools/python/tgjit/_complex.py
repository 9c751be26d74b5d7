"""Complex tensors, as pairs of real ones. tgjit._complex_math has their arithmetic."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

import tgjit as tg
from tgjit._arrays import Array, as_array
from tgjit._dtypes import is_complex_dtype
from tgjit._sizes import Size
from tgjit._spellings import Device, Spellings
from tgjit._tensor import (
    Tensor,
    context_of,
    have_one_shape,
    inputs_of,
    is_complex,
    is_plain,
    realize,
    tensor,
    variables_of,
    widest_float,
)

AnyTensor: TypeAlias = "Tensor | Complex"


def _operators(name: str) -> tuple[Callable[["Complex", Any], Any], Callable[["Complex", Any], Any]]:
    def forward(a: Any, b: Any) -> Any:
        return NotImplemented if b is None or isinstance(b, str) else getattr(tg.array_api, name)(a, b)

    return forward, lambda a, b: forward(b, a)


def _linear(name: str) -> Callable[..., "Complex"]:
    """A method that treats both parts alike."""

    def method(self: "Complex", *arguments: Any, **keywords: Any) -> "Complex":
        return self._map(lambda part: getattr(part, name)(*arguments, **keywords))

    method.__name__ = name
    return method


class Complex(Spellings):
    """A lazy tensor of complex numbers. Gradients pass through its parts, which are ordinary tensors."""

    __slots__ = ("__weakref__", "_imag", "_real")
    __array_priority__ = 200

    def __init__(self, real: Tensor, imag: Tensor) -> None:
        if not (isinstance(real, Tensor) and isinstance(imag, Tensor)):
            raise TypeError("Complex takes two real tensors; tgjit.tensor(values) takes complex values")
        if real.dtype != imag.dtype or real.dtype not in (np.float32, np.float64):
            raise TypeError(f"the parts must both be f32 or both f64, and are {real.dtype} and {imag.dtype}")
        if not have_one_shape(real, imag):
            sizes = zip(real.shape, imag.shape, strict=False)
            if real.ndim != imag.ndim or any(type(a) is type(b) is int and a != b for a, b in sizes):
                raise ValueError(f"the parts must have one shape, and have {real.shape} and {imag.shape}")
            imag = imag.broadcast_to(real.shape)  # which each call checks
        self._real, self._imag = real.copy(), imag.copy()

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Complex":
        """Keeps the function's own objects, so that views of the parts make a view of the whole."""
        result = object.__new__(Complex)
        result._real, result._imag = function(self._real), function(self._imag)
        return result

    @property
    def real(self) -> Tensor:
        return self._real

    @property
    def imag(self) -> Tensor:
        return self._imag

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.complex64 if self._real.dtype == np.float32 else np.complex128)

    @property
    def shape(self) -> tuple[int | Size, ...]:
        return self._real.shape

    @property
    def ndim(self) -> int:
        return self._real.ndim

    @property
    def size(self) -> int | Size:
        return self._real.size

    @property
    def device(self) -> Device:
        return self._real.device

    @property
    def T(self) -> "Complex":
        return self._map(lambda part: part.T)

    @property
    def mT(self) -> "Complex":
        return self._map(lambda part: part.mT)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> AnyTensor:
        if is_complex_dtype(dtype):
            return self if not copy and self.dtype == dtype else as_complex(self, dtype)
        if dtype in ("bool", bool, np.bool_):
            return tg.logical_or(self._real, self._imag)
        raise TypeError(f"a cast to {dtype} would lose the imaginary part: take .real or abs() first")

    broadcast_to = _linear("broadcast_to")
    cumsum = _linear("cumsum")
    diff = _linear("diff")
    flatten = _linear("flatten")
    flip = _linear("flip")
    mean = _linear("mean")
    repeat = _linear("repeat")
    reshape = _linear("reshape")
    roll = _linear("roll")
    sliding_windows = _linear("sliding_windows")
    squeeze = _linear("squeeze")
    stop_gradient = _linear("stop_gradient")
    sum = _linear("sum")
    take = _linear("take")
    transpose = _linear("transpose")
    unsqueeze = _linear("unsqueeze")

    def ravel(self) -> "Complex":
        return self._map(Tensor.ravel)

    def abs(self) -> Tensor:
        return tg.hypot(self._real, self._imag)

    def var(self, *arguments: Any, **keywords: Any) -> Tensor:
        return self._real.var(*arguments, **keywords) + self._imag.var(*arguments, **keywords)

    def std(self, *arguments: Any, **keywords: Any) -> Tensor:
        return tg.hypot(self._real.std(*arguments, **keywords), self._imag.std(*arguments, **keywords))

    # ---- Values ----

    def realize(self, /, **symbols: int) -> "Complex":
        """A constant with the present values, and no history."""
        return Complex(*realize([self._real, self._imag], **symbols))

    def _read(self, assigns: bool = True) -> Array:
        return to_pairs(self)._read(assigns).view(self.dtype)[..., 0]

    def numpy(self) -> Array:
        """The values, read-only. np.array(tensor) is a writable copy."""
        return self._read()

    def item(self) -> Any:
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("the parts of a complex tensor lie apart, so it has no values to share")
        return self.numpy().astype(self.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        if copy is False:
            raise BufferError("the parts of a complex tensor lie apart, so it has no values to share")
        return np.array(self).__dlpack__(**{name: x for name, x in options.items() if x is not None})

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._real.__dlpack_device__()

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __complex__(self) -> complex:
        return complex(self.item())

    def _text(self) -> str | None:
        if inputs_of([self._real, self._imag]) or any(isinstance(size, Size) for size in self.shape):
            return None
        return str(self._read(assigns=False))

    def __str__(self) -> str:
        return self._text() or repr(self)

    def __format__(self, spec: str) -> str:
        return format(self._read(assigns=False).item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        head = f"<Complex {self._real._describe()[0]}[{', '.join(map(str, self.shape))}]"
        try:
            values = None if variables_of([self._real, self._imag]) else self._text()
        except Exception:
            values = None
        return f"{head}>" if values is None else f"{head}:{chr(10) if chr(10) in values else ' '}{values}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Complex, (self._real, self._imag)

    def __copy__(self) -> "Complex":
        return self._map(Tensor.copy)

    # ---- Operators ----

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __eq__ = _operators("equal")[0]
    __ne__ = _operators("not_equal")[0]
    __hash__ = object.__hash__
    __abs__ = abs
    __pos__ = __copy__

    def __neg__(self) -> "Complex":
        return self._map(tg.neg)

    def __getitem__(self, key: Any) -> "Complex":
        from tgjit._indexing import Key  # which imports this module

        taken: Complex = Key(key, self).get(self)
        return taken

    def __setitem__(self, key: Any, value: Any) -> None:
        changed = self.at[key].set(value)
        self._real._assign(changed.real)
        self._imag._assign(changed.imag)

    def _as_array(self) -> "Complex":
        self._map(Tensor._as_array)
        return self

    def _shares_memory(self) -> bool:
        return self._real._shares_memory()

    def __len__(self) -> int:
        return len(self._real)

    def __iter__(self) -> Iterator["Complex"]:
        return (self[row] for row in range(len(self)))


def by_parts(function: Callable[[Tensor], Tensor], x: Any) -> Any:
    """Applies a function that is linear, to a real or a complex tensor."""
    return x._map(function) if isinstance(x, Complex) else function(x)


def to_pairs(z: Complex) -> Tensor:
    """With a last axis of 2, as the library's Fourier transforms have them."""
    return tg.stack([z.real, z.imag], -1)


def from_pairs(pairs: Tensor) -> Complex:
    return Complex(pairs[..., 0], pairs[..., 1])


def as_complex(value: Any, dtype: Any = None) -> Complex:
    """Without a dtype, only arrays and tensors of double precision become complex128."""
    if isinstance(value, Size):
        value = tensor(value)
    values = value if isinstance(value, Tensor | Complex) else _numbers(value)
    if dtype is None:
        dtype = np.complex128 if _is_double(values) and not is_plain(value) else np.complex64
    part = np.finfo(dtype).dtype
    with np.errstate(over="ignore"):
        return Complex(tensor(values.real.astype(part)), tensor(values.imag.astype(part)))


def _numbers(value: Any) -> Array:
    """The library's reader of DLPack knows no complex numbers."""
    is_foreign = is_complex(value) and hasattr(value, "resolve_conj")  # PyTorch may hold a conjugate back
    return np.from_dlpack(value.resolve_conj()) if is_foreign else as_array(value)


def _is_double(x: Any) -> bool:
    return x.dtype in (np.float64, np.complex128)


def promoted(*values: Any, keep_real: bool = False) -> list[Any]:
    """Operands, of which one is complex, as tensors of one precision, in which numbers have no say."""
    parts = [x.real for x in values if isinstance(x, Tensor | Complex)]
    is_double = widest_float(parts) == np.float64 or any(
        isinstance(x, np.ndarray) and _is_double(x) for x in values
    )
    dtype, part = (np.complex128, np.float64) if is_double else (np.complex64, np.float32)
    with tg.using(context_of(parts)):
        return [tensor(x, part if keep_real and not is_complex(x) else dtype) for x in values]
