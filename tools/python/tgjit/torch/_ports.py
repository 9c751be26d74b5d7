"""How PyTorch's tensors enter and leave a program, with no copy."""

from typing import Any

import numpy as np
import torch

import tgjit
from tgjit import Tensor
from tgjit._dtypes import dtype_name, numpy_dtype
from tgjit.torch._layouts import dense_strides, layout_of, strided_places
from tgjit.torch._sizes import Expr, Sizes, expression
from tgjit.torch._table import DTYPES, number_dtype, placeholder

_allocate = torch._C._dynamo.guards._empty_strided_cpu  # it heeds no default device, and no mode


def _carrier(dtype: torch.dtype) -> str:
    """A program's ports have NumPy's dtypes, so bf16 passes as its bits."""
    return "i16" if dtype == torch.bfloat16 else DTYPES[dtype]


def _from_carrier(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.bitcast("bf16") if dtype == torch.bfloat16 else x


class _Memory:
    """Shows NumPy a dense tensor's elements in their order, and does not keep them alive."""

    def __init__(self, tensor: torch.Tensor, order: tuple[int, ...]) -> None:
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.const_data_ptr(), True),
            "shape": tuple(tensor.shape[axis] for axis in order),
            "typestr": numpy_dtype(dtype_name(_carrier(tensor.dtype))).str,
        }


class DenseInput:
    """A tensor with no gaps, in any order of its axes."""

    def __init__(self, name: str, traced: torch.Tensor) -> None:
        self.name, self.traced, self.layout = name, traced, layout_of(traced)
        self._order = None if self.layout.is_row_major else self.layout.order

    def _restored(self, x: Tensor) -> Tensor:
        return x.transpose(self.layout.inverse) if self._order else x

    def build(self, sizes: Sizes) -> tuple[Tensor, Tensor]:
        """The program's input, and the tensor that it stands for."""
        shape = [sizes(self.traced.shape[axis]) for axis in self.layout.order]
        source = tgjit.input(self.name, shape, _carrier(self.traced.dtype))
        return source, self._restored(_from_carrier(source, self.traced.dtype))

    def can_be_constant(self, tensor: torch.Tensor) -> bool:
        return bool(tensor.numel() and tensor.permute(self.layout.order).is_contiguous())

    def constant(self, tensor: torch.Tensor) -> Tensor:
        """It shares the tensor's memory."""
        x = tgjit.from_dlpack(np.asarray(_Memory(tensor, self.layout.order)))
        return self._restored(x.bitcast("bf16").realize() if tensor.dtype == torch.bfloat16 else x)

    def memory(self, tensor: torch.Tensor, strides: dict[str, int]) -> torch.Tensor:
        """A row-major tensor for the program's input. It is a copy only if the trace was wrong."""
        return (tensor.permute(self._order) if self._order else tensor).contiguous()


class StridedInput:
    """A slice or a broadcast. The program reads all that it spans, with strides that each call gives."""

    def __init__(self, name: str, traced: torch.Tensor) -> None:
        self.name, self.traced = name, traced
        units = [axis for axis, stride in enumerate(traced.stride()) if expression(stride) == 1]
        self._unit_axis = next(
            (axis for axis in reversed(units) if expression(traced.shape[axis]) != 1), None
        )

    def build(self, sizes: Sizes) -> tuple[Tensor, Tensor]:
        source = tgjit.input(self.name, f"{self.name}.span", _carrier(self.traced.dtype))
        strides = [
            1 if axis == self._unit_axis else tgjit.size(f"{self.name}.stride{axis}")
            for axis in range(self.traced.ndim)
        ]
        shape = [sizes(size) for size in self.traced.shape]
        return source, _from_carrier(source, self.traced.dtype).take(strided_places(shape, strides), 0)

    def memory(self, tensor: torch.Tensor, strides: dict[str, int]) -> torch.Tensor:
        if self._unit_axis is not None and tensor.stride(self._unit_axis) != 1:
            tensor = tensor.movedim(self._unit_axis, -1).contiguous().movedim(-1, self._unit_axis)
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
        span = strides[f"{self.name}.span"] = last + 1 if tensor.numel() else 0
        strides.update((f"{self.name}.stride{axis}", stride) for axis, stride in enumerate(tensor.stride()))
        return tensor.as_strided((span,), (1,))


class NumberInput:
    """A float or a bool that changes from call to call."""

    def __init__(self, name: str, traced: Any) -> None:
        self.name, self.traced = name, traced

    def build(self, sizes: Sizes) -> tuple[Tensor, Tensor]:
        source = placeholder(self.name, self.traced, sizes)
        return source, source

    def memory(self, number: Any, strides: dict[str, int]) -> torch.Tensor:
        return torch.tensor(number, dtype=number_dtype(self.traced), device="cpu")


Input = DenseInput | StridedInput | NumberInput


def input_for(name: str, traced: Any) -> Input:
    if not isinstance(traced, torch.Tensor):
        return NumberInput(name, traced)
    return (DenseInput if layout_of(traced).is_dense else StridedInput)(name, traced)


class Output:
    """A new tensor of PyTorch's own, whose axes lie in the traced order."""

    def __init__(self, name: str, traced: torch.Tensor) -> None:
        self.name, self.dtype, self.layout = name, traced.dtype, layout_of(traced)
        self.shape: list[Expr] = [expression(size) for size in traced.shape]
        self.strides = dense_strides(traced, self.layout)

    def build(self, x: Tensor) -> Tensor:
        x = x.transpose(self.layout.order) if x.ndim > 1 else x
        x = x.bitcast("i16") if self.dtype == torch.bfloat16 else x
        return x.named(f"{self.name}.out")

    def allocate(self, shape: list[int], strides: list[int]) -> torch.Tensor:
        return _allocate(tuple(shape), tuple(strides), self.dtype)
