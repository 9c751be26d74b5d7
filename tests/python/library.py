"""The shared library through ctypes, for the parts of the C API that the package does not expose."""

import ctypes

import numpy as np

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64".split()  # noqa: SIM905


class Array(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", ctypes.c_int64 * 12),
        ("strides", ctypes.c_int64 * 12),
        ("release", ctypes.c_void_p),
        ("owner", ctypes.c_void_p),
    )


def borrow(array: np.ndarray):
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return Array(array.ctypes.data, DTYPES.index(array.dtype.name), array.ndim, array.shape, strides)
