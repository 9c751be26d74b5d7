"""Whole layers of torch.nn, which PyTorch traces as one operator when no gradient is wanted."""

import math

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import widened
from tgjit.torch._table import Unsupported, Use, lowers

_PADDING_MASK = 1  # of [batch, keys]; other kinds broadcast as they are
_LSTM = 2


def _split_heads(x: Tensor, heads: int) -> Tensor:
    batch, length, width = x.shape
    return x.reshape([batch, length, heads, width // heads]).swap_axes(1, 2)


@lowers("_native_multi_head_attention")
def multi_head_attention(
    use: Use,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    width: int,
    heads: int,
    in_weights: Tensor,
    in_bias: Tensor,
    out_weights: Tensor,
    out_bias: Tensor,
    mask: Tensor | None,
    needs_shares: bool,
    averages_shares: bool,
    mask_kind: int | None,
) -> list[Tensor | None]:
    """As in PyTorch's kernel, any value but 0 in the mask hides a key."""
    parts = zip((queries, keys, values), in_weights.split_evenly(3), in_bias.split_evenly(3), strict=True)
    q, k, v = (_split_heads(widened(x.linear(weights, bias)), heads) for x, weights, bias in parts)
    scores = q @ k.mT * (width // heads) ** -0.5
    if mask is not None:
        is_padding = mask_kind == _PADDING_MASK and mask.ndim == 2
        scores = tgjit.where(mask[:, None, None] if is_padding else mask, -math.inf, scores)
    shares = scores.softmax()
    y = (shares @ v).swap_axes(1, 2).reshape(queries.shape).linear(out_weights, out_bias)
    return [y, (shares.mean(1) if averages_shares else shares) if needs_shares else None]


@lowers("_transformer_encoder_layer_fwd")
def encoder_layer(
    use: Use,
    x: Tensor,
    width: int,
    heads: int,
    in_weights: Tensor,
    in_bias: Tensor,
    out_weights: Tensor,
    out_bias: Tensor,
    uses_gelu: bool,
    norms_first: bool,
    epsilon: float,
    scale1: Tensor,
    shift1: Tensor,
    scale2: Tensor,
    shift2: Tensor,
    weights1: Tensor,
    bias1: Tensor,
    weights2: Tensor,
    bias2: Tensor,
    mask: Tensor | None,
    mask_kind: int | None,
) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        projections = in_weights, in_bias, out_weights, out_bias
        y, _ = multi_head_attention(use, x, x, x, width, heads, *projections, mask, False, False, mask_kind)
        assert y is not None
        return y

    def feed_forward(x: Tensor) -> Tensor:
        hidden = x.linear(weights1, bias1)
        return (hidden.gelu() if uses_gelu else hidden.relu()).linear(weights2, bias2)

    for block, scale, shift in ((attend, scale1, shift1), (feed_forward, scale2, shift2)):
        if norms_first:
            x = x + block(x.layer_norm(scale, shift, epsilon=epsilon))
        else:
            x = (x + block(x)).layer_norm(scale, shift, epsilon=epsilon)
    return x


def _in_our_order(gates: Tensor) -> Tensor:
    into, forget, cell, out = gates.split_evenly(4)
    return tgjit.concat([into, out, forget, cell])


@lowers("mkldnn_rnn_layer")
def lstm(
    use: Use,
    x: Tensor,
    input_weights: Tensor,
    recurrent_weights: Tensor,
    input_bias: Tensor,
    recurrent_bias: Tensor,
    hidden: Tensor,
    cell: Tensor,
    reverse: bool,
    batch_sizes: list[int],
    mode: int,
    width: int,
    layers: int,
    has_biases: bool,
    *_: bool,
) -> list[Tensor | None]:
    if mode != _LSTM or batch_sizes or use.wants(3):
        raise Unsupported("it is no plain LSTM, or its gradient is wanted")
    biases = [_in_our_order(each) if has_biases else None for each in (input_bias, recurrent_bias)]
    hidden, cell = (state.reshape([x.shape[1], width]) for state in (hidden, cell))
    weights = _in_our_order(input_weights), _in_our_order(recurrent_weights)
    return [*widened(x).lstm(*weights, biases[0], biases[1], None, hidden, cell, reverse=reverse), None]
