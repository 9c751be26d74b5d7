"""Devices, and what the namespace says of itself."""

import contextlib
from typing import Any

from tgjit import _core
from tgjit._complex import Complex
from tgjit._context import Context, current, using
from tgjit._spellings import Device
from tgjit._tensor import Tensor
from tgjit.array_api import _dtypes
from tgjit.array_api._dtypes import DType

_STANDARD = ["bool", "float32", "float64", "complex64", "complex128"]
_STANDARD += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


def context_at(device: Any, like: Any = None) -> _core.Context:
    """Without a device, the context of `like`, or else the current one."""
    own = like.device if isinstance(like, Tensor | Complex) else Device(current())
    if isinstance(device, Device):
        return device.context
    if device is not None and own != device:
        raise ValueError(
            f"the device must be a tensor's, or {str(own)!r}, and is {device!r}: "
            f"for another, work in a {Context.__name__} that has it"
        )
    return own.context


def on(device: Any, like: Any = None) -> contextlib.AbstractContextManager[None]:
    return using(context_at(device, like))


class Info:
    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": _core.MAX_RANK}

    def default_device(self) -> Device:
        return Device(current())

    def devices(self) -> tuple[Device, ...]:
        return (self.default_device(),)

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        context_at(device)
        return {
            "real floating": _dtypes.float32,
            "complex floating": _dtypes.complex64,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        context_at(device)
        every = {name: _dtypes.dtype_of(name) for name in _STANDARD}
        return {name: each for name, each in every.items() if kind is None or _dtypes.isdtype(each, kind)}


def __array_namespace_info__() -> Info:
    return Info()
