"""scaled_dot_product_attention, as PyTorch traces it on the CPU."""

import math
from typing import NamedTuple

import tgjit
from tgjit import Tensor
from tgjit.torch._aten.operands import cast, widened
from tgjit.torch._table import Unsupported, Use, dtype_of, lowers


class _Scoring(NamedTuple):
    """Operands are [batch, heads, length, depth], and each key head serves a run of heads."""

    is_causal: bool
    mask: Tensor | None
    scale: float | None

    def factor(self, queries: Tensor) -> Tensor:
        dtype = dtype_of(queries)
        return cast(queries.shape[-1], dtype).rsqrt() if self.scale is None else cast(self.scale, dtype)

    def full_mask(self, queries: Tensor, keys: Tensor) -> Tensor | None:
        """PyTorch lines the first query up with the first key, where we take the last of each."""
        if not self.is_causal:
            return self.mask
        is_seen = tgjit.arange(keys.shape[2]) <= tgjit.arange(queries.shape[2])[:, None]
        return is_seen if self.mask is None else tgjit.where(is_seen, self.mask, -math.inf)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        scores, mask = (
            queries @ _for_each_head(keys, queries).mT * self.factor(queries),
            self.full_mask(queries, keys),
        )
        if mask is None:
            return scores
        return tgjit.where(mask, scores, -math.inf) if dtype_of(mask) == "bool" else scores + widened(mask)


def _for_each_head(x: Tensor, queries: Tensor) -> Tensor:
    heads, own = queries.shape[1], x.shape[1]
    return x if heads == own else x.repeat(heads // own, 1).split([heads, heads // own * own - heads], 1)[0]


def _for_each_key_head(x: Tensor, keys: Tensor) -> Tensor:
    batch, heads, length, depth = x.shape
    own = keys.shape[1]
    return x if heads == own else x.reshape([batch, own, heads // own, length, depth]).sum(2)


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    use: Use,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    dropout: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> list[Tensor | None]:
    if dropout or scale == 0:
        raise Unsupported("it has dropout, or a scale of 0")
    queries, keys, values = widened(queries), widened(keys), widened(values)
    scoring = _Scoring(is_causal, mask, scale)
    if queries.shape[2] == keys.shape[2]:
        result = tgjit.attention(queries, keys, values, mask, is_causal, scale or 0)
    else:
        result = tgjit.attention(queries, keys, values, scoring.full_mask(queries, keys), scale=scale or 0)
    if not use.wants(1):
        return [result, None]
    log_total = scoring.scores(queries, keys).log_sum_exp(-1)
    return [result, tgjit.where(log_total == -math.inf, 0, log_total)]


@lowers("_scaled_dot_product_flash_attention_for_cpu_backward")
def attention_backward(
    use: Use,
    dy: Tensor,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    y: Tensor,
    log_total: Tensor,
    dropout: float,
    is_causal: bool,
    mask: Tensor | None,
    scale: float | None,
) -> list[Tensor]:
    dy, queries, keys, values, y = map(widened, (dy, queries, keys, values, y))
    scoring = _Scoring(is_causal, mask, scale)
    shares = (scoring.scores(queries, keys) - log_total[..., None]).exp()
    d_shares = dy @ _for_each_head(values, queries).mT
    d_products = shares * (d_shares - (dy * y).sum(-1, True)) * scoring.factor(queries)
    return [
        d_products @ _for_each_head(keys, queries),
        _for_each_key_head(d_products.mT @ queries, keys),
        _for_each_key_head(shares.mT @ dy, values),
    ]
