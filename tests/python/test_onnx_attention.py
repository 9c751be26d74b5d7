"""Attention and RotaryEmbedding at symbolic batch and lengths."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from onnx_peer import Input, check, check_all, weights

SIZES = [{"b": 1, "q": 1, "k": 1}, {"b": 2, "q": 5, "k": 9}, {"b": 3, "q": 17, "k": 20}]
CROSS = [Input("b", 4, "q", 8), Input("b", 2, "k", 8), Input("b", 2, "k", 6)]
PACKED = [Input("b", "q", 32), Input("b", "q", 16), Input("b", "q", 16)]
PAST = Input("b", 2, "k", 8)
HEADS = {"q_num_heads": 4, "kv_num_heads": 2}


@pytest.mark.parametrize(
    ("operands", "attributes"),
    [
        (CROSS, {}),
        (CROSS, {"is_causal": 1, "scale": 0.2}),
        (CROSS, {"softcap": 1.5}),
        ([*CROSS, Input("b", 1, "q", "k")], {}),
        ([*CROSS, Input("q", "k", dtype=bool, low=-0.2)], {}),
        (PACKED, HEADS),
        ([*PACKED, None, PAST, PAST], {**HEADS, "is_causal": 1, "outputs": 3}),
    ],
)
def test_attention(operands, attributes):
    check("Attention", operands, SIZES, opset=23, **attributes)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_embedding(interleaved):
    positions = Input("b", "q", dtype=np.int64, low=0, high=30)
    tables = [weights(30, 2), weights(30, 2, low=0)]
    options = {"opset": 23, "interleaved": interleaved}
    check("RotaryEmbedding", [CROSS[0], *tables, positions], SIZES, rotary_embedding_dim=4, **options)
    check(
        "RotaryEmbedding", [PACKED[0], Input("b", "q", 4), Input("b", "q", 4)], SIZES, num_heads=4, **options
    )


def test_scores_caps_and_short_masks():
    queries, keys = Input("n", 2, "q", 4), Input("n", 2, "k", 4)
    given, sizes = [queries, keys, keys], [{"n": 2, "q": 3, "k": 5}, {"n": 1, "q": 9, "k": 3}]
    capped = [
        ("Attention", [*given, Input("q", "k")], {"softcap": 1.5, "qk_matmul_output_mode": mode}, 4)
        for mode in range(4)
    ]
    others = [("Attention", [*given, Input("q", 2)], {}), ("Attention", given, {"scale": 0.0})]
    check_all(capped[:1], sizes, opset=24)  # the reference caps even the raw products
    check_all(capped[1:] + others, sizes, opset=24, peer=ReferenceEvaluator)
    lengths = Input("n", dtype=np.int64, low=1, high=4)
    hidden = [
        ("Attention", [*given, None, None, None, lengths], {}),
        ("Attention", given, {"softcap": 1.5, "is_causal": 1}),
    ]
    check_all(hidden, sizes, opset=24)


def test_windows_and_causal_rows_of_a_padded_cache():
    lengths = Input("b", dtype=np.int64, low=0, high=9)
    cached = [Input("b", 4, "q", 8), Input("b", 2, 8, 8), Input("b", 2, 8, 6), None, None, None, lengths]
    windows = [{"is_causal": 1}, {"left_window_size": 2, "right_window_size": 1}]
    windows += [{"left_window_size": 0, "is_causal": 1}, {"right_window_size": 0}]
    cases = [("Attention", operands, window) for window in windows for operands in (cached, CROSS)]
    cases += [("Attention", [*PACKED, None, PAST, PAST], HEADS | window, 3) for window in windows]
    check_all(cases, SIZES, opset=25, peer=ReferenceEvaluator)
