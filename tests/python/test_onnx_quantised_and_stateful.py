"""Packed codes, GGUF's blocks, layers with a state and mixtures of experts, beside ONNX's reference."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

import tgjit
from onnx_peer import Input, check_all, node_model, weights

WITH_CODEBOOKS = {f"gguf:iq{name}" for name in ("1_s", "1_m", "2_xxs", "2_xs", "2_s", "3_xxs", "3_s")}


def session_of(op, operands, **attributes):
    return tgjit.Session(node_model(op, operands, opset=29, **attributes).SerializeToString())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", sorted(GGUF_FORMATS))
def test_blocks_are_decoded_exactly_or_refused_by_name(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    operands, attributes = [Input("n", dtype=np.uint8)], {"format": name, "shape": [150, 2 * elements]}
    if name in WITH_CODEBOOKS:
        with pytest.raises(tgjit.Error, match=name):
            session_of("DequantizePacked", operands, **attributes)
        return
    feeds = {"x0": np.random.default_rng(0).integers(0, 256, 300 * size, np.uint8)}
    feeds["x0"][: 256 * size : size] = np.arange(256)
    peer = ReferenceEvaluator(node_model("DequantizePacked", operands, opset=29, **attributes))
    session = session_of("DequantizePacked", operands, **attributes)
    np.testing.assert_array_equal(session.run(None, feeds)[0], peer.run(None, feeds)[0])
    with pytest.raises(tgjit.Error, match="the blocks"):
        session.run(None, {"x0": feeds["x0"][1:]})


@pytest.mark.parametrize("words", [2, 12], ids=["u8", "u32"])
@pytest.mark.parametrize(("radix", "digits"), [(2, 1), (8, 1), (256, 1), (3, 5), (3, 39), (255, 7)])
def test_codes_are_packed_and_come_back(radix, digits, words):
    grouping = {"radix": radix, "group_size": digits, "axis": 0}
    model = node_model("Pack", [Input("n", "m", dtype=np.uint8)], opset=29, output_type=words, **grouping)
    pack, peer = tgjit.Session(model.SerializeToString()), ReferenceEvaluator(model)
    stored = Input("w", "m", dtype=np.uint8 if words == 2 else np.uint32)
    unpack = session_of("Unpack", [stored, Input(dtype=np.int64)], **grouping)
    for count in (0, 1, 40, 101):
        codes = np.random.default_rng(count).integers(0, radix, (count, 3), np.uint8)
        (packed,) = pack.run(None, {"x0": codes})
        np.testing.assert_array_equal(packed, peer.run(None, {"x0": codes})[0], strict=True)
        (again,) = unpack.run(None, {"x0": packed, "x1": np.array(count)})
        np.testing.assert_array_equal(again, codes, strict=True)


def test_layers_with_a_state():
    def tokens(width):
        return Input("b", "t", width, low=-0.5, high=0.5)

    def rule(name, **heads):
        return {"update_rule": name, "q_num_heads": 4, "kv_num_heads": 2} | heads

    given, past = [tokens(12), tokens(6), tokens(10)], Input("b", 2, 3, 5)
    widened = [tokens(6), tokens(6), tokens(20), None, tokens(4), tokens(4)]
    signal = [Input("b", 5, "t"), weights(5, 1, 4), weights(5), Input("b", 5, 6)]
    cases = [
        ("LinearAttention", given, rule("linear"), 2),
        ("LinearAttention", [*given, past, tokens(6)], rule("gated", scale=0.5), 3),
        ("LinearAttention", [*given, past, None, tokens(1)], rule("delta"), 2),
        ("LinearAttention", widened, rule("gated_delta", q_num_heads=2, v_num_heads=4), 3),
        ("CausalConvWithState", signal, {"dilation": 2, "activation": "silu"}, 2),
        ("CausalConvWithState", signal[:2], {}, 2),
    ]
    check_all(cases, [{"b": 2, "t": 0}, {"b": 1, "t": 1}, {"b": 3, "t": 19}], 29, ReferenceEvaluator)


def test_gates_experts_and_means():
    x, groups = Input("n", 6), Input("n", 2, dtype=np.int64, low=0, high=3)
    counts = Input("n", 6, dtype=np.int8, low=-128, high=127)
    cases = [
        ("SwiGLU", [x, x], {"alpha": 1.5}),
        ("GeGLU", [x, x], {"approximate": "tanh"}),
        ("GroupedMatMul", [x, weights(3, 6, 20), groups, weights(3, 20)], {}),
        ("GroupedMatMul", [x, weights(3, 20, 6), groups], {"transB": 1}),
        ("LogCumSumExp", [Input(3, "n", low=-300, high=300)], {"axis": -1}),
        ("ScatterElements", [x, groups, Input("n", 2)], {"axis": 1, "reduction": "mean"}),
        (
            "ScatterElements",
            [counts, groups, Input("n", 2, dtype=np.int8, low=100, high=127)],
            {"axis": 1, "reduction": "mean"},
        ),
    ]
    check_all(cases, [{"n": 1}, {"n": 37}], 29, ReferenceEvaluator)


def test_experts_are_not_copied_for_each_token():
    operands = [Input("n", 256), weights(4, 256, 256), Input("n", 2, dtype=np.int64)]
    model = node_model("GroupedMatMul", operands, opset=29).SerializeToString()
    feeds = {"x0": np.ones((100, 256), np.float32), "x2": np.ones((100, 2), np.int64)}
    (y,) = tgjit.Session(model, 1, memory_limit=4 << 20).run(None, feeds)
    np.testing.assert_allclose(y[-1, 1], operands[1][1].sum(0), atol=1e-4)


def test_broadcasting_before_opset_7():
    x, bias = weights(2, 3, 3), np.float32([1, 2, 3])
    for op, attributes, expected in (
        ("Add", {"broadcast": 1, "axis": 1}, x + bias[:, None]),
        ("PRelu", {}, np.where(x < 0, x * bias[:, None], x)),
    ):
        model = node_model(op, [Input(2, 3, 3), bias], opset=6, **attributes)
        np.testing.assert_array_equal(
            tgjit.Session(model.SerializeToString()).run(None, {"x0": x})[0], expected
        )
