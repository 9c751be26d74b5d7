"""Operators through torch.compile. tools/yardstick/torch_opinfo.py has PyTorch's own samples, which take too
long for here; these are the rules that those miss, and values and sizes that they avoid."""

import math
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

import tgjit.torch
from tgjit.torch._table import RULES
from torch_peer import ALL_SIZES, Compiled, agrees

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
aten = torch.ops.aten
EXTREMES = torch.tensor(
    [math.nan, -math.inf, math.inf, -0.0, 0.0, 1e-7, -1e30, 0.5, -1.0, 1.0, 2.5, -3.5, 89.0]
)


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def test_each_rule_names_an_operator():
    for name in RULES:
        space, _, rest = name.partition(".") if name.startswith("prims.") else ("aten", "", name)
        packet, _, overload = rest.partition(".")
        assert (overload or "default") in getattr(getattr(torch.ops, space), packet).overloads(), name


def test_extreme_values_alone():
    names = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp exp2 expm1 floor isinf isnan log
        log10 log1p log2 neg reciprocal relu round rsqrt sigmoid sign signbit sin sinh sqrt tan tanh trunc"""
    activations = "elu hardsigmoid hardswish hardtanh leaky_relu mish silu softplus logsigmoid"
    functions = {name: getattr(torch, name) for name in names.split()}
    functions |= {name: getattr(functional, name) for name in activations.split()}
    functions |= {f"power {n}": lambda x, n=n: x**n for n in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.5)}
    agrees(lambda x: {name: each(x) for name, each in functions.items()}, EXTREMES, dynamic=False)


def test_extreme_values_in_pairs():
    names = (
        "add sub mul div atan2 hypot maximum minimum fmax fmin logaddexp pow fmod eq ne lt le gt ge copysign"
    )
    functions = {name: getattr(torch, name) for name in names.split()}
    agrees(lambda x: {name: each(x[:, None], x) for name, each in functions.items()}, EXTREMES, dynamic=False)


def test_extreme_values_in_reductions():
    def reduce(x):
        extremes = x.max(1), x.min(1), x.amax(1), x.argmin(1), x.sort(stable=True), x.sort(descending=True)[0]
        return *extremes, x.sum(1), x.softmax(1), x.logsumexp(1), functional.max_pool1d(x, 2)

    agrees(reduce, torch.cartesian_prod(EXTREMES[:5], EXTREMES[[0, 1, 7]]))


def test_bits_and_scalars_on_the_left():
    def compute(x, n):
        bits = [
            each(a, b)
            for each in (aten.bitwise_and, aten.bitwise_or, aten.bitwise_xor)
            for a, b in ((x, n), (x, 6), (6, x))
        ]
        shifts = [
            each(x, by) for each in (aten.bitwise_left_shift, aten.bitwise_right_shift) for by in (n, 2)
        ]
        others = aten.div.Scalar_mode(x, 3, rounding_mode="floor"), aten.floor_divide.Scalar(x, 3)
        floats = aten.remainder.Scalar_Tensor(7.5, x + 0.5), x.float().view(torch.int32) + 1
        return (
            bits,
            shifts,
            x << n,
            x >> n,
            others,
            floats,
            aten.fill.Tensor(x, n[1]),
            aten.all.dims(x[None], [0, 1]),
        )

    agrees(compute, torch.tensor([-9, 0, 5, 1000]), torch.tensor([0, 1, 3, 70]))


@ALL_SIZES
def test_scatters(dynamic):
    def scatter(x, places, rows):
        y = x.clone()
        y[rows, :, rows % 2] += 1
        y[:, rows[:, None], rows % 2] = x[0, 0, 0]
        return (
            y,
            aten.scatter.value(x, 1, places, 2.0),
            aten.scatter.value_reduce(x, 1, places, 2.0, reduce="multiply"),
            x.index_put((rows * 0,), x[:2], accumulate=True),
            x.masked_scatter(x > 0, x.flip(0)),
        )

    agrees(
        scatter, torch.randn(3, 4, 2), torch.randint(0, 4, (2, 3, 2)), torch.tensor([2, -3]), dynamic=dynamic
    )


def test_windows_of_changing_sizes():
    def windows(x):
        return (
            functional.adaptive_avg_pool2d(x, (3, 4)),
            functional.adaptive_max_pool2d(x, 2, return_indices=True),
            functional.max_pool2d(x, 3, 2, 1, return_indices=True),
            functional.pad(x, (2, 1, 0, 3), "reflect") + functional.pad(x, (2, 1, 0, 3), "replicate"),
            functional.interpolate(x, scale_factor=1.5, mode="bilinear"),
            functional.interpolate(x, scale_factor=2),
            x.roll((2, -1), (2, 3)),
            x.unfold(3, 3, 2) * 2,
        )

    function = Compiled(windows)
    for shape in [(2, 3, 9, 7), (2, 2, 5, 12), (3, 2, 6, 8)]:
        function.check(torch.randn(shape))
    assert function.fallbacks == [] and function.graphs == 1


@pytest.mark.parametrize("kind", ["causal", "bools", "floats"])
def test_attention_with_fewer_queries_than_keys(kind):
    seen = torch.rand(2, 1, 3, 7) > 0.4
    seen[0, 0, 1] = False
    options = {
        "causal": {"is_causal": True},
        "bools": {"attn_mask": seen},
        "floats": {"attn_mask": torch.randn(3, 7).masked_fill(~seen[0, 0], -math.inf), "scale": 0.3},
    }[kind]
    q, k, v = torch.randn(2, 4, 3, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 8)
    agrees(lambda *qkv: functional.scaled_dot_product_attention(*qkv, enable_gqa=True, **options), q, k, v)


@pytest.mark.parametrize("norm_first", [False, True])
def test_fused_layers_of_torch_nn(norm_first):
    layer = nn.TransformerEncoderLayer(
        16, 2, 24, activation="gelu", batch_first=True, norm_first=norm_first
    ).eval()
    attention = layer.self_attn

    def layers(x, padding, hidden):
        fused = x, x, x, 16, 2, *attention.parameters()
        return (
            layer(x, src_key_padding_mask=padding),
            layer(x, src_mask=hidden),
            layer(x, hidden, padding),
            aten._native_multi_head_attention(*fused, padding, True, norm_first, 1),
        )

    padding = torch.arange(5) >= torch.tensor([[5], [3], [4], [2], [1]])
    agrees(layers, torch.randn(5, 5, 16), padding, torch.ones(5, 5, dtype=torch.bool).triu(1))


def test_lstm_where_dynamo_is_allowed_to_trace_it():
    model = Compiled(nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True).eval())
    with torch._dynamo.config.patch(allow_rnn=True):
        for batch, length in [(2, 5), (3, 9)]:
            model.check(torch.randn(batch, length, 6))
    assert model.graphs == 1 and model.fallbacks == []


def test_a_cache_of_keys_that_grows():
    project = nn.Linear(8, 24)

    def decode(x, keys, values):
        q, k, v = project(x).chunk(3, -1)
        keys, values = torch.cat([keys, k], 2), torch.cat([values, v], 2)
        return functional.scaled_dot_product_attention(q, keys, values), keys, values

    step, state = Compiled(decode), (torch.randn(2, 1, 1, 8), *torch.randn(2, 2, 1, 1, 8))
    for _ in range(5):
        state = step.check(*(each.clone() for each in state))
    assert (step.graphs, step.compilations) == (1, 1)


# ---- What we lack ----


@torch.library.custom_op("tgjit_tests::transposed", mutates_args=())
def transposed(x: torch.Tensor) -> torch.Tensor:
    return x.T.contiguous().T


transposed.register_fake(lambda x: x.new_empty(x.shape))  # with the wrong strides


@torch.library.custom_op("tgjit_tests::count", mutates_args=["total"])
def count(total: torch.Tensor, x: torch.Tensor) -> None:
    total += x.sum()


def test_operators_of_ones_own():
    def compute(x, total):
        before = total * 2
        count(total, x.exp())
        return transposed(x + 1) * total + before

    Compiled(compute, fullgraph=True).check(torch.randn(3, 4), torch.ones(()))


def test_branches_and_items():
    def compute(x):
        y = torch.cond(x.sum() > 0, lambda x: x.exp(), lambda x: x * 2, (x + 1,))
        return y * x.max().item() + x.long().min().item()

    function = Compiled(compute, fullgraph=True)
    for sign in (1, -1):
        function.check(sign * torch.tensor([3.5, 1.0]))


def test_explain():
    def model(x):
        return torch.linalg.inv(x.exp()).relu().median(0).values * 2

    report = tgjit.torch.explain(model, torch.randn(4, 4))
    assert (report.graphs, report.programs) == (1, 3)
    assert "median.dim" in [each.operator for each in report.fallbacks]
    assert f"1 x linalg_inv_ex: tgjit lacks it ({__file__}:{model.__code__.co_firstlineno + 1})" in str(
        report
    )
    with torch.enable_grad():
        report = tgjit.torch.explain(torch.lgamma, torch.rand(3, requires_grad=True))
    assert [each.operator for each in report.fallbacks] == ["lgamma", "digamma"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantise": "int8"}, "no option 'quantise'"),
        ({"quantize": "int3"}, "int3"),
        ({"threads": 0}, "positive"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(Exception, match=message):
        Compiled(torch.exp, options=options)(torch.ones(2))


def test_the_docs_run_with_the_back_end_found_by_name(root, tmp_path):
    page = (root / "docs/torch.md").read_text()
    (tmp_path / "page.py").write_text(
        "\n".join(part.split("```")[0] for part in page.split("```python\n")[1:])
    )
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True, timeout=240)
