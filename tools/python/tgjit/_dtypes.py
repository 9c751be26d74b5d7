"""The library's element types, in NumPy's and ONNX's terms."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tgjit._errors import Error, Status

_NUMPY_NAMES = {
    "bool": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
}
_ONNX_NAMES = _NUMPY_NAMES | {"bf16": "bfloat16", "f32": "float", "f64": "double"}
_SHORT_NAMES = {long: short for short, long in _NUMPY_NAMES.items()} | {"bfloat16": "bf16"}
NAMES = ("bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64")
"""In the order of the C API's numbers."""


def dtype_name(dtype: DTypeLike) -> str:
    """The library's name for a dtype, which counts bits. NumPy's short names count bytes."""
    if isinstance(dtype, str) and dtype in ("i8", "u8"):
        in_bits, in_bytes = _NUMPY_NAMES[dtype], np.dtype(dtype).name
        raise Error(
            Status.DTYPE, f'"{dtype}" is "{in_bytes}" to NumPy and "{in_bits}" to tgjit: write one of those'
        )
    if isinstance(dtype, str) and dtype in NAMES:
        return dtype
    name = np.dtype(dtype).name
    if name not in _SHORT_NAMES:
        raise Error(Status.DTYPE, f"the dtype {name} is not supported: only bool, integers and floats are")
    return _SHORT_NAMES[name]


def is_complex_dtype(dtype: DTypeLike | None) -> bool:
    return (
        dtype is not None and not (isinstance(dtype, str) and dtype in NAMES) and np.dtype(dtype).kind == "c"
    )


def numpy_dtype(name: str) -> np.dtype[Any]:
    """The dtype for a name such as "f32"."""
    if name != "bf16":
        return np.dtype(_NUMPY_NAMES[name])
    try:
        import ml_dtypes
    except ImportError:
        message = "an array of bf16 needs the ml_dtypes package, since NumPy has no such dtype"
        raise Error(Status.UNSUPPORTED, message) from None
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


def onnx_type(name: str) -> str:
    """The type as onnxruntime spells it: "tensor(float)" for "f32"."""
    return f"tensor({_ONNX_NAMES[name]})"
