"""Pictures of models for notebooks, which show the best kind that they know."""

import os
import pickle
from collections.abc import Sequence

from tgjit import _core
from tgjit._context import Context
from tgjit._errors import Error
from tgjit._origin import Origin
from tgjit._tensor import Tensor, handles

_MOST_EDGES = 500  # Mermaid's own limit, and Graphviz slows down beyond it
_LAYOUT_SECONDS = 10


def _svg(dot: str) -> str | None:
    """None without Graphviz."""
    import subprocess  # which is slow to load

    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=dot.encode(), capture_output=True, check=True, timeout=_LAYOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode()


def pictures(outputs: Sequence[Tensor]) -> dict[str, str]:
    """By MIME type: the table of layers, and a diagram unless that would be too large."""
    context, shown = handles(outputs)
    formats = _core.list_formats(context)

    def show(kind: str) -> str:
        return _core.display(context, shown, formats.index(kind), (), 0, False, False, None)

    bundle, dot = {"text/plain": show("table")}, show("dot")
    if dot.count(" -> ") > _MOST_EDGES:
        return bundle
    svg = _svg(dot)
    return {**bundle, "image/svg+xml": svg} if svg else {**bundle, "text/vnd.mermaid": show("mermaid")}


def pictures_of_file(origin: Origin) -> dict[str, str]:
    """There are none of a model whose file has gone, or whose graph depends on what a call brings."""
    folder = None if origin.data_folder is None else os.fsencode(origin.data_folder)
    try:
        with origin.on_disk() as path:
            _, outputs, _ = _core.load_onnx(Context(), os.fsencode(path), folder, ())
            return pictures([Tensor(handle) for handle in outputs])
    except (Error, pickle.PickleError):
        return {}
