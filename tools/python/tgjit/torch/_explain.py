"""Says what of a model we compile."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from tgjit.torch._backend import Backend
from tgjit.torch._partition import Fallback, Partition
from tgjit.torch._segment import Segment


@dataclass
class Explanation:
    graphs: int = 0  # from PyTorch: one more for each graph break, and each backward pass
    programs: int = 0  # ours: a graph has one more wherever a fallback splits it
    packed_weights: int = 0
    unpacked_weights: int = 0  # they cannot be watched for writes
    fallbacks: list[Fallback] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"graphs: {self.graphs}, programs: {self.programs}, fallbacks: {len(self.fallbacks)}"]
        if self.packed_weights or self.unpacked_weights:
            lines.append(f"weights: {self.packed_weights} packed, {self.unpacked_weights} read at each call")
        for (operator, reason, source), count in Counter(self.fallbacks).items():
            lines.append(f"  {count} x {operator}: {reason}" + (f" ({source})" if source else ""))
        return "\n".join(lines)


class Observer(Backend):
    def __init__(self) -> None:
        self.explanation = Explanation()
        self.segments: list[Segment] = []

    def observe(self, partition: Partition, segments: list[Segment]) -> None:
        self.explanation.graphs += 1
        self.explanation.programs += len(segments)
        self.explanation.fallbacks += partition.fallbacks
        self.segments += segments


def explain(
    model: Callable[..., Any],
    /,
    *args: Any,
    dynamic: bool | None = True,
    options: Mapping[str, Any] | None = None,
    **kwargs: Any,
) -> Explanation:
    """Compiles a module or a function, calls it once, and lists the operators that ran in PyTorch.

    If the call records gradients, the backward pass is listed too, though it does not run.
    """
    observer = Observer()
    compiled = torch.compile(
        model, backend=observer, dynamic=dynamic, options=dict(options or {}), isolate_recompiles=True
    )
    with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
        compiled(*args, **kwargs)
    explanation = observer.explanation
    for owner in (owner for segment in observer.segments for owner in segment.packer.owners.values()):
        explanation.packed_weights += len(owner.packed)
        explanation.unpacked_weights += len(owner.snapshot.stamps) - len(owner.packed)
    return explanation
