"""New tensors. Random ones are left to PyTorch, so that a seed gives what it does in eager mode."""

from typing import Any

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import Operand, cast, is_float
from tgjit.torch._table import Use, lowers


def _filled(use: Use, value: Operand) -> Tensor:
    return cast(value, use.dtype).broadcast_to(use.shape)


lowers("empty.memory_format empty_strided empty_permuted zeros zeros_like new_zeros _efficientzerotensor")(
    lambda use, *_: _filled(use, 0)
)
lowers("ones ones_like new_ones")(lambda use, *_: _filled(use, 1))
lowers("scalar_tensor")(lambda use, value, *_: _filled(use, value))
lowers("full full_like fill.Scalar fill.Tensor copy")(lambda use, like, value, *_: _filled(use, value))
lowers("new_full")(lambda use, like, shape, value, *_: _filled(use, value))


@lowers("arange.start_step")
def arange(use: Use, start: Operand, end: Operand, step: Operand, *_: Any) -> Tensor:
    are_whole = not any(isinstance(each, float | Tensor) for each in (start, step))
    dtype = "i64" if are_whole or not is_float(use.dtype) else "f64"
    return tgjit.arange(use.shape[0], dtype=dtype) * cast(step, dtype) + cast(start, dtype)


lowers("arange")(lambda use, end, *_: arange(use, 0, end, 1))
lowers("arange.start")(lambda use, start, end, *_: arange(use, start, end, 1))
