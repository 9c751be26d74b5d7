"""Convolutions and pools."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import along, cast, each_axis, gradients, is_float, widened
from tgjit.torch._sizes import Dimension
from tgjit.torch._table import Unsupported, Use, dtype_of, lowers

Integers = Sequence[int]


@lowers("convolution")
def convolution(
    use: Use,
    image: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    strides: Integers,
    padding: Integers,
    dilations: Integers,
    is_transposed: bool,
    output_padding: Integers,
    groups: int,
) -> Tensor:
    rank = filters.ndim - 2
    padding, strides, dilations = (each_axis(each, rank) for each in (padding, strides, dilations))
    if not is_transposed:
        return image.conv(filters, bias, strides, dilations, "explicit", padding, padding, groups)
    extra = each_axis(output_padding, rank)
    return image.conv_transpose(
        filters, bias, strides, dilations, "explicit", padding, padding, groups, extra
    )


@lowers("convolution_backward")
def convolution_backward(
    use: Use, dy: Tensor, image: Tensor, filters: Tensor, bias_shape: Any, *options: Any
) -> list[Tensor]:
    dy, image, filters = widened(dy), widened(image).stop_gradient(), widened(filters).stop_gradient()
    y = convolution(use, image, filters, None, *options[:-1])
    return [*gradients(y, dy, [image, filters]), dy.sum([0, *range(2, dy.ndim)])]


# ---- Pools ----


class _Window(NamedTuple):
    sizes: list[int]
    strides: list[int]
    padding: list[int]
    dilations: list[int]

    @staticmethod
    def of(
        rank: int, sizes: Integers, strides: Integers, padding: Integers, dilations: Integers
    ) -> "_Window":
        return _Window(*(each_axis(each, rank) for each in (sizes, strides or sizes, padding, dilations)))

    def options(self) -> dict[str, Any]:
        spacing = {"strides": self.strides, "dilations": self.dilations}
        return {"window": self.sizes, "before": self.padding, "after": self.padding, **spacing}

    def places(self, axis: int, count: Dimension, size: Dimension) -> Tensor:
        """[windows, taps]. A tap that falls outside the image repeats the nearest one inside."""
        starts = tgjit.arange(count)[:, None] * self.strides[axis] - self.padding[axis]
        step = self.dilations[axis]
        taps = tgjit.arange(self.sizes[axis]).maximum((step - 1 - starts) // step)
        return starts + taps.minimum((-starts + size - 1) // step) * step


def _rank(use: Use) -> int:
    """The number of spatial axes, which is in the operator's name."""
    return 3 if "3d" in str(use.node.target) else 2


def _batched(x: Tensor, rank: int) -> Tensor:
    return x if x.ndim == rank + 2 else x[None]


def _positions_of_largest(x: Tensor, places: list[Tensor]) -> Tensor:
    """Takes each spatial axis's [windows, taps], and counts positions through the whole of a channel."""
    rank, flat = len(places), tgjit.zeros([], "i64")
    for axis, each in enumerate(places):
        shape = [size if at == axis else 1 for size in each.shape for at in range(rank)]
        flat = flat * x.shape[axis - rank] + each.reshape(shape)
    flat = flat.flatten(rank)
    chosen = x.flatten(x.ndim - rank).take(flat, -1).argmax(-1, True)
    return (
        flat.reshape([1] * (chosen.ndim - flat.ndim) + [*flat.shape]).take_along_axis(chosen, -1).squeeze(-1)
    )


@lowers("max_pool2d_with_indices max_pool3d_with_indices")
def max_pool(
    use: Use,
    x: Tensor,
    sizes: Integers,
    strides: Integers,
    padding: Integers,
    dilations: Integers,
    ceil: bool,
) -> list[Tensor | None]:
    rank = _rank(use)
    window = _Window.of(rank, sizes, strides, padding, dilations)
    largest = _batched(x, rank).max_pool(**window.options(), ceil_mode=ceil)
    if not use.wants(1):
        return [largest, None]
    if any(pad and step > 1 for pad, step in zip(window.padding, window.dilations, strict=True)):
        raise Unsupported("a window may have no tap inside the image")
    places = [window.places(axis, use.shape[axis - rank], x.shape[axis - rank]) for axis in range(rank)]
    return [largest, _positions_of_largest(x, places)]


@lowers(
    "max_pool2d_with_indices_backward max_pool3d_with_indices_backward "
    "adaptive_max_pool2d_backward adaptive_max_pool3d_backward"
)
def max_pool_backward(use: Use, dy: Tensor, x: Tensor, *options: Any) -> Tensor:
    first, dy, positions = x.ndim - _rank(use), widened(dy), options[-1]
    zeros = tgjit.zeros(x.shape, dtype_of(dy)).flatten(first)
    return zeros.put_along_axis(positions.flatten(first), dy.flatten(first), -1, "add").reshape(x.shape)


@lowers("avg_pool2d avg_pool3d")
def average_pool(
    use: Use,
    x: Tensor,
    sizes: Integers,
    strides: Integers,
    padding: Integers,
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Tensor:
    if not is_float(use.dtype):
        raise Unsupported("it averages integers")
    rank = _rank(use)
    window, x = _Window.of(rank, sizes, strides, padding, [1]), _batched(widened(x), rank)
    if divisor is None:
        return x.average_pool(**window.options(), ceil_mode=ceil, count_include_pad=counts_padding)
    # With zeros under any overhang, all windows are whole.
    options = window.options()
    options["after"] = [pad + step for pad, step in zip(window.padding, window.strides, strict=True)]
    means = x.average_pool(**options, count_include_pad=True)
    return means[(..., *(slice(size) for size in use.shape[-rank:]))] * (math.prod(window.sizes) / divisor)


def _adaptive_places(size: Dimension, count: Dimension) -> tuple[Tensor, Tensor]:
    """[windows, taps], where a window that is short repeats its last tap, and the windows' lengths."""
    windows = tgjit.arange(count)[:, None]
    starts, ends = windows * size // count, ((windows + 1) * size + count - 1) // count
    divides = isinstance(size, int) and isinstance(count, int) and count and size % count == 0
    taps = tgjit.arange(size // count if divides else (size + count - 1) // count + 1)
    return (starts + taps).minimum(ends - 1), ends - starts


@lowers("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_average_pool(use: Use, x: Tensor, counts: Sequence[Dimension]) -> Tensor:
    x = widened(x)
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        places, lengths = _adaptive_places(x.shape[axis], count)
        is_new = (tgjit.arange(places.shape[1]) < lengths).reshape(
            [*places.shape] + [1] * (x.ndim - axis - 1)
        )
        sums = tgjit.where(is_new, x.take(places, axis), 0).sum(axis + 1)
        x = sums / along(cast(lengths.flatten(), dtype_of(x)), axis, x.ndim)
    return x


@lowers("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(use: Use, x: Tensor, counts: Sequence[Dimension]) -> list[Tensor]:
    first = x.ndim - len(counts)
    places = [_adaptive_places(x.shape[axis], count)[0] for axis, count in enumerate(counts, first)]
    positions = _positions_of_largest(x, places)
    return [x.flatten(first).take_along_axis(positions.flatten(first), -1).reshape(use.shape), positions]


@lowers("avg_pool2d_backward avg_pool3d_backward")
def average_pool_backward(use: Use, dy: Tensor, x: Tensor, *options: Any) -> Tensor:
    x = widened(x).stop_gradient()
    return gradients(average_pool(use.forward(), x, *options).reshape(dy.shape), dy, [x])[0]


@lowers("_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward")
def adaptive_average_pool_backward(use: Use, dy: Tensor, x: Tensor) -> Tensor:
    x = widened(x).stop_gradient()
    return gradients(adaptive_average_pool(use, x, dy.shape[-_rank(use) :]), dy, [x])[0]
