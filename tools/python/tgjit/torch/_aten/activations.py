"""Activations. Their gradients reach us as arithmetic."""

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.arithmetic import pointwise
from tgjit.torch._aten.operands import at_least_vector, cast, widened, working_dtype
from tgjit.torch._table import Use, lowers

pointwise("relu", tgjit.relu)
pointwise("sigmoid", tgjit.sigmoid)
pointwise("silu", tgjit.silu)
pointwise("mish", tgjit.mish)
pointwise("hardsigmoid", tgjit.hard_sigmoid)
pointwise("hardswish", tgjit.hard_swish)
pointwise("leaky_relu", tgjit.prelu)
pointwise("elu", lambda x, alpha, scale, inner: tgjit.where(x > 0, x, (x * inner).expm1() * alpha) * scale)


@lowers("gelu")
def gelu(use: Use, x: Tensor, approximation: str) -> Tensor:
    return widened(x).gelu_tanh() if approximation == "tanh" else widened(x).gelu()


def _scores(use: Use, x: Tensor) -> Tensor:
    return at_least_vector(cast(x, working_dtype(use.dtype)))


@lowers("_softmax")
def softmax(use: Use, x: Tensor, axis: int, half_to_float: bool) -> Tensor:
    return _scores(use, x).softmax(axis)


@lowers("_log_softmax")
def log_softmax(use: Use, x: Tensor, axis: int, half_to_float: bool) -> Tensor:
    return _scores(use, x).log_softmax(axis)
