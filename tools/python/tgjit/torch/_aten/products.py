"""Matrix products. Half floats go in as they are, so that packed weights stay narrow."""

from tgjit import Tensor
from tgjit.torch._aten.operands import Operand, cast, widened, working_dtype
from tgjit.torch._table import Use, lowers

lowers("mm bmm mv dot")(lambda use, a, b: a @ b)


def _times(use: Use, x: Tensor, factor: Operand) -> Tensor:
    is_one = isinstance(factor, int | float) and factor == 1
    return widened(x) if is_one else widened(x) * cast(factor, working_dtype(use.dtype))


@lowers("addmm baddbmm")
def add_product(use: Use, bias: Tensor, a: Tensor, b: Tensor, beta: Operand, alpha: Operand) -> Tensor:
    product = _times(use, a @ b, alpha)
    ignores_bias = isinstance(beta, int | float) and beta == 0  # and any NaN in it
    return product if ignores_bias else product + _times(use, bias, beta)
