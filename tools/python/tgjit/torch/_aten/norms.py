"""The norms. Beside its result, each gives the statistics that its backward pass reads."""

from collections.abc import Sequence
from typing import Any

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


@lowers("_weight_norm_interface_backward")
def weight_norm_backward(
    use: Use, dy: Tensor, direction: Tensor, length: Tensor, norm: Tensor, axis: int
) -> list[Tensor]:
    others = [each for each in range(dy.ndim) if each != axis]
    dy, unit = widened(dy), widened(direction) / norm
    d_length = (dy * unit).sum(others, True) if others else dy * unit
    return [(dy - unit * d_length) * (widened(length) / norm), d_length]


@lowers("_native_batch_norm_legit_functional")
def batch_norm(
    use: Use,
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    mean: Tensor | None,
    variance: Tensor | None,
    is_training: bool,
    momentum: float,
    epsilon: float,
) -> list[Tensor | None]:
    """After the statistics come the next running mean and variance."""
    x = widened(x)
    if not is_training:
        assert mean is not None and variance is not None
        unused = [tgjit.zeros(use.shape_of(result)) for result in (1, 2)]
        return [x.batch_norm(mean, variance, scale, bias, epsilon), *unused, mean, variance]
    axes = [0, *range(2, x.ndim)]
    own_mean, own_variance = x.mean(axes), x.variance(axes)
    y = x.batch_norm_training(scale=scale, bias=bias, epsilon=epsilon)
    moved = [
        None if old is None else widened(old) * (1 - momentum) + new * momentum
        for old, new in ((mean, own_mean), (variance, x.variance(axes, correction=1)))
    ]
    return [y, own_mean, (own_variance + epsilon).rsqrt(), *moved]


@lowers("_native_batch_norm_legit_no_training")
def batch_norm_of_known(use: Use, *arguments: Any) -> list[Tensor | None]:
    x, scale, bias, mean, variance, momentum, epsilon = arguments
    return batch_norm(use, x, scale, bias, mean, variance, False, momentum, epsilon)[:3]


@lowers("_native_batch_norm_legit.no_stats")
def batch_norm_of_own(
    use: Use, x: Tensor, scale: Tensor | None, bias: Tensor | None, *options: Any
) -> list[Tensor | None]:
    return batch_norm(use, x, scale, bias, None, None, *options)[:3]
