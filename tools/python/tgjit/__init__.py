"""Compiles tensor code once, and runs it at any batch size, length or image size.

>>> session = tgjit.Session("model.onnx")
>>> (y,) = session.run(None, {"x": x})

>>> x = tgjit.input("x", "batch, 784")
>>> predict = tgjit.compile([x], tgjit.softmax(x @ tgjit.randn((784, 10))))
"""

try:
    from tgjit._core import __version__
except ImportError as error:
    from tgjit._loading import explained

    raise explained(error) from None

from tgjit import _ops
from tgjit._complex import Complex
from tgjit._context import Context, seed, stats, using
from tgjit._control import cond, fori_loop, scan, switch, vmap, while_loop
from tgjit._custom import custom_op
from tgjit._device import DeviceArray, devices
from tgjit._errors import Error, Status
from tgjit._files import (
    Fault,
    Model,
    check_onnx,
    load_checkpoint,
    load_json,
    load_npy,
    load_onnx,
    load_safetensors,
    safetensors_metadata,
    save_checkpoint,
    save_json,
    save_npy,
    save_onnx,
    save_safetensors,
    show,
)
from tgjit._function import Function, compile
from tgjit._gradients import grad, hessian, jacobian, value_and_grad, vjp
from tgjit._indexing import dynamic_slice, dynamic_update_slice
from tgjit._jit import Jitted, jit
from tgjit._ops import *  # noqa: F403
from tgjit._optimizers import SGD, Adam, AdamW, Optimizer
from tgjit._ranks import Ranks
from tgjit._session import Port, Session
from tgjit._sizes import Size, size
from tgjit._special import arange, constant, einsum, split, variable, with_effects
from tgjit._stream import Stream
from tgjit._tensor import Tensor, from_dlpack, inputs_of, realize, tensor, variables_of
from tgjit._trees import tree_leaves, tree_map

# isort: split
from tgjit import array_api  # which is made of the above

__all__ = [
    "SGD",
    "Adam",
    "AdamW",
    "Complex",
    "Context",
    "DeviceArray",
    "Error",
    "Fault",
    "Function",
    "Jitted",
    "Model",
    "Optimizer",
    "Port",
    "Ranks",
    "Session",
    "Size",
    "Status",
    "Stream",
    "Tensor",
    "__version__",
    "arange",
    "array_api",
    "check_onnx",
    "compile",
    "cond",
    "constant",
    "custom_op",
    "devices",
    "dynamic_slice",
    "dynamic_update_slice",
    "einsum",
    "fori_loop",
    "from_dlpack",
    "grad",
    "hessian",
    "inputs_of",
    "jacobian",
    "jit",
    "load_checkpoint",
    "load_json",
    "load_npy",
    "load_onnx",
    "load_safetensors",
    "realize",
    "safetensors_metadata",
    "save_checkpoint",
    "save_json",
    "save_npy",
    "save_onnx",
    "save_safetensors",
    "scan",
    "seed",
    "show",
    "size",
    "split",
    "stats",
    "switch",
    "tensor",
    "tree_leaves",
    "tree_map",
    "using",
    "value_and_grad",
    "variable",
    "variables_of",
    "vjp",
    "vmap",
    "while_loop",
    "with_effects",
]
__all__ += _ops.__all__
