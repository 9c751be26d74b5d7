"""The norms. Beside its result, each gives the statistics that its backward pass reads."""

from collections.abc import Sequence

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import widened
from tgjit.torch._sizes import Dimension
from tgjit.torch._table import Use, lowers


def _statistics(use: Use, x: Tensor, axes: Sequence[int], epsilon: float) -> list[Tensor | None]:
    """The mean, and the inverse of the deviation."""
    if not use.wants(1) and not use.wants(2):
        return [None, None]
    mean = x.mean(axes, True)
    return [mean, ((x - mean).square().mean(axes, True) + epsilon).rsqrt()]


@lowers("native_layer_norm")
def layer_norm(
    use: Use, x: Tensor, shape: Sequence[Dimension], scale: Tensor | None, bias: Tensor | None, epsilon: float
) -> list[Tensor | None]:
    x, first = widened(x), x.ndim - len(shape)
    return [x.layer_norm(scale, bias, first, epsilon), *_statistics(use, x, range(first, x.ndim), epsilon)]


@lowers("native_group_norm")
def group_norm(
    use: Use,
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    batch: Dimension,
    channels: Dimension,
    pixels: Dimension,
    groups: int,
    epsilon: float,
) -> list[Tensor | None]:
    x = widened(x)
    grouped = x.reshape([x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    statistics = _statistics(use, grouped, range(2, grouped.ndim), epsilon)
    return [x.group_norm(groups, scale, bias, epsilon), *statistics]


@lowers("_native_batch_norm_legit_no_training")
def batch_norm(
    use: Use,
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    epsilon: float,
) -> list[Tensor]:
    unused = [tgjit.zeros(use.shape_of(result)) for result in (1, 2)]
    return [widened(x).batch_norm(mean, variance, scale, bias, epsilon), *unused]
