"""The devices that programs run on, and arrays that stay there."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tgjit import _core
from tgjit._arrays import Array, as_array
from tgjit._dtypes import dtype_name, numpy_dtype


def devices() -> dict[str, str]:
    """Each device's name, such as "opencl:0", with a description for people."""
    return dict(_core.list_devices())


class DeviceArray(_core.DeviceArray):
    """Elements in a device's memory. A run reads it there if it is fed, and writes it if `into` names it."""

    device: str

    def __new__(cls, values: ArrayLike | None = None, device: str | None = None) -> "DeviceArray":
        """A copy of `values`, or an empty one for runs to fill. The device is named as for a Session."""
        array = np.empty(0, np.float32) if values is None else as_array(values)
        name, found = dtype_name(array.dtype.newbyteorder("=")), _core.find_device(device)
        self = super().__new__(cls, found, np.require(array, numpy_dtype(name), "A"), name)
        self.device = found
        return self

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._describe()[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return self._describe()[1]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a device array reaches NumPy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return DeviceArray, (self.numpy(), self.device)

    def __repr__(self) -> str:
        return f"<DeviceArray {self._describe()[0]}{list(self.shape)} on {self.device}>"
