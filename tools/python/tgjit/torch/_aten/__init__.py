"""The rules that lower ATen's operators, a file a family. Importing one enters its rules in the table."""

from tgjit.torch._aten import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    creation,
    images,
    indexing,
    layers,
    movement,
    norms,
    products,
    reductions,
)
