"""Data types, which are NumPy's, and their promotion, which is the library's."""

import builtins
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import tgjit as tg
from tgjit._complex import AnyTensor, Complex, promoted
from tgjit._dtypes import dtype_name, is_complex_dtype, numpy_dtype
from tgjit._tensor import Tensor, is_complex

DType: TypeAlias = np.dtype[Any]

bool = np.dtype("bool")
int8, int16, int32, int64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float32, float64 = np.dtype("float32"), np.dtype("float64")
complex64, complex128 = np.dtype("complex64"), np.dtype("complex128")

# NumPy's letters for each kind. bf16 is a "V".
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "fV",
    "complex floating": "c",
    "numeric": "iufVc",
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def dtype_of(given: Any) -> DType:
    """From a tensor or an array, or any spelling of a dtype."""
    if isinstance(given, Tensor | Complex | np.ndarray | np.generic):
        return given.dtype
    return np.dtype(given) if is_complex_dtype(given) else numpy_dtype(dtype_name(given))


def finfo(type: Any, /) -> FloatInfo:
    dtype = dtype_of(type)
    if dtype.name == "bfloat16":
        import ml_dtypes

        info: Any = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call, unused-ignore]
    else:
        info = np.finfo(dtype)
    limits = (float(each) for each in (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo._make((info.bits, *limits, info.dtype))


def iinfo(type: Any, /) -> IntegerInfo:
    info = np.iinfo(dtype_of(type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return dtype_of(dtype) == dtype_of(kind)
    if kind not in _KINDS:
        raise ValueError(f"{kind!r} is no kind of dtype: those are {', '.join(map(repr, _KINDS))}")
    return dtype_of(dtype).kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """It asks the library, and so is what an operation gives."""
    numbers = [x for x in arrays_and_dtypes if type(x) in (builtins.bool, int, float, complex)]
    dtypes = [dtype_of(x) for x in arrays_and_dtypes if type(x) not in (builtins.bool, int, float, complex)]
    if not dtypes:
        raise ValueError("result_type() needs an array or a dtype")
    if not numbers and len(set(dtypes)) == 1:
        return dtypes[0]
    # With floats first, integers that have no common dtype do not meet.
    dtypes.sort(key=lambda dtype: dtype.kind in "biu")
    examples: list[Any] = [tg.tensor(0, dtype) for dtype in dtypes]
    first, *others = examples + numbers
    if any(map(is_complex, [first, *others])):
        return dtype_of(promoted(first, *others)[0])
    for other in others:
        first = tg.where(True, first, other)
    return dtype_of(first)


def can_cast(from_: Any, to: Any, /) -> builtins.bool:
    """Whether promotion leads there, within the kinds that the standard lets meet."""
    source, target = dtype_of(from_), dtype_of(to)
    are_akin = any(source.kind in kinds and target.kind in kinds for kinds in ("b", "iu", "fVc"))
    return are_akin and np.can_cast(source, target)


def astype(x: AnyTensor, dtype: Any, /, *, copy: builtins.bool = True, device: Any = None) -> Any:
    return (x if device is None else x.to_device(device)).astype(dtype, copy=copy)
