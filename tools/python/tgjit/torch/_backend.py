"""From Dynamo's graph to a function, by way of AOTAutograd."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node

from tgjit.torch._decompositions import decompositions
from tgjit.torch._options import Options, read_options
from tgjit.torch._partition import Partition, Run
from tgjit.torch._segment import Segment
from tgjit.torch._sizes import symbols_in
from tgjit.torch._table import traced
from tgjit.torch._tracing import follow_dynamo


def _weights_of(module: GraphModule) -> set[Node]:
    """The parameters and buffers that the graph only reads, and its constants."""
    context = torch._guards.TracingContext.try_get()
    if context is None or (known := context.fw_metadata) is None:
        return set()
    inputs = module.graph.find_nodes(op="placeholder")[len(known.tokens) :]
    changed = {at for at, each in enumerate(known.input_info) if each.mutates_data}
    fixed = [node for at, node in enumerate(inputs) if at in known.static_input_indices and at not in changed]
    return {
        node for node in [*fixed, *module.graph.find_nodes(op="get_attr")] if not symbols_in(traced(node))
    }


class Backend:
    """What torch.compile takes as its `backend`."""

    __name__ = "tgjit"
    _dynamo_backend_init = staticmethod(follow_dynamo)

    def __call__(
        self,
        module: GraphModule,
        examples: Sequence[Any],
        *,
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,  # Inductor's modes only tune it
        name: str | None = None,
    ) -> Any:
        chosen = read_options(options)
        in_training = functools.partial(self._compile, chosen, False)
        return aot_autograd(
            fw_compiler=in_training,
            bw_compiler=in_training,
            inference_compiler=functools.partial(self._compile, chosen, True),
            partition_fn=min_cut_rematerialization_partition,
            decompositions=decompositions(),
        )(module, examples)

    def _compile(self, options: Options, packs: bool, module: GraphModule, _: Sequence[Any]) -> Any:
        weights = _weights_of(module) if packs else set()
        partition, segments = Partition(module), list[Segment]()

        def make_segment(run: Run) -> Segment:
            segments.append(Segment(run, weights, options))
            return segments[-1]

        stitched = partition.stitch(make_segment)
        self.observe(partition, segments)
        return make_boxed_func(stitched.forward)

    def observe(self, partition: Partition, segments: list[Segment]) -> None:
        """For `explain` to override."""


backend = Backend()
