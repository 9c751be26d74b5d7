"""Each operation as a function, and as a method of its first operand. _ops.pyi lists them."""

from tgjit._table import OPERATIONS
from tgjit._tensor import Tensor

__all__ = list(OPERATIONS)

for _name, _operation in OPERATIONS.items():
    globals()[_name] = _operation.function()
    if _operation.is_method and not hasattr(Tensor, _name):
        setattr(Tensor, _name, globals()[_name])
