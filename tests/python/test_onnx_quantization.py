"""Quantised operators. Their integers must be exact."""

import numpy as np
import pytest

import tgjit
from onnx_peer import Input, check_all, node_model, weights

SIZES = [{"n": 2, "m": 19, "k": 300}, {"n": 1, "m": 1, "k": 1}]


def u8(*sizes):
    return Input(*sizes, dtype=np.uint8, low=0, high=256)


def i8(*sizes):
    return Input(*sizes, dtype=np.int8, low=-128, high=128)


def scales(*sizes):
    return Input(*sizes, low=0.005, high=0.02)


def stored(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def test_quantizing_and_back():
    x, halves = Input("n", 5, "m"), np.arange(-4, 4, 0.5, np.float32)
    check_all(
        [
            ("QuantizeLinear", [x, scales()], {}),
            ("QuantizeLinear", [halves, np.float32(1), i8()], {}),
            ("QuantizeLinear", [x, scales("m"), i8("m")], {"axis": -1}),
            ("QuantizeLinear", [x, scales("n", 3, "m")], {"block_size": 2, "output_dtype": 5}),
            ("DequantizeLinear", [u8("m"), scales(1), u8(1)], {}),
            ("DequantizeLinear", [Input("n", 5, dtype=np.int32, low=-1e9, high=1e9), scales(5)], {}),
            ("DequantizeLinear", [i8("n", 5), scales("n", 2), i8("n", 2)], {"block_size": 4}),
            ("DynamicQuantizeLinear", [x], {}, 3),
            ("DynamicQuantizeLinear", [Input("m", low=1, high=2)], {}, 3),
            ("DynamicQuantizeLinear", [Input("m", low=0, high=0)], {}, 3),
        ],
        [*SIZES, {"n": 0, "m": 2}],
    )


def test_products():
    one = np.float32(1.5)
    check_all(
        [
            ("MatMulInteger", [u8("n", "m", 600), stored(np.uint8, 600, 40), u8(), stored(np.uint8, 40)], {}),
            ("MatMulInteger", [u8("m", "k"), u8("n", "k", 3), u8(), u8()], {}),
            ("MatMulInteger", [u8("k"), u8("k", "m")], {}),
            ("QLinearMatMul", [u8("m", 20), scales(), u8(), u8(20, 6), scales(6), u8(6), scales(), u8()], {}),
            (
                "ConvInteger",
                [u8("n", 4, "m", 5), stored(np.uint8, 6, 2, 3, 3), u8(), u8()],
                {"group": 2, "pads": [1] * 4},
            ),
            ("ConvInteger", [u8("n", 48, "m", 5), stored(np.uint8, 48, 48, 3, 3), u8()], {"pads": [1] * 4}),
            (
                "QLinearConv",
                [
                    u8("n", 3, "m"),
                    one,
                    u8(),
                    u8(4, 3, 3),
                    weights(4, low=1e-3, high=2e-3),
                    np.full(4, 120, np.uint8),
                    one,
                    u8(),
                    stored(np.int8, 4).astype(np.int32),
                ],
                {"auto_pad": "SAME_UPPER", "strides": [2]},
            ),
        ],
        SIZES,
    )


@pytest.mark.parametrize("depth", [1537, 9000])
def test_the_largest_sums_are_exact(depth):
    right = np.tile(np.array([-128, 127, -127], np.int8), (depth, 1))
    zeros = np.array([0, 1], np.uint8)
    model = node_model("MatMulInteger", [u8("m", depth), right, zeros])
    left = np.full((2, depth), 255, np.uint8)
    (got,) = tgjit.Session(model.SerializeToString()).run(None, {"x0": left})
    np.testing.assert_array_equal(got, (left - zeros[:, None]).astype(np.int64) @ right)
