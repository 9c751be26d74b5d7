"""Compiles a model once, and runs it at any batch size, length or image size.

>>> session = tgjit.Session("model.onnx")
>>> (y,) = session.run(None, {"x": x})
"""

from tgjit._core import __version__
from tgjit._errors import Error, Status
from tgjit._session import Port, Session

__all__ = ["Error", "Port", "Session", "Status", "__version__"]
