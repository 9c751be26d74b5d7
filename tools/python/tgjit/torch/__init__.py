"""The back end of torch.compile(model, backend="tgjit"), which PyTorch finds by its entry point.

A graph goes this way: _tracing sets Dynamo up, _backend has AOTAutograd turn its graph into ATen's operators,
_partition finds the runs of those that _aten can lower, and each run becomes a _segment.
"""

from tgjit.torch._backend import backend
from tgjit.torch._explain import Explanation, explain
from tgjit.torch._partition import Fallback

__all__ = ["Explanation", "Fallback", "backend", "explain"]
