"""Elementwise operators and activations."""

import numpy as np
import pytest
from onnx import TensorProto

import tgjit
from onnx_peer import Input, check, node_model, weights

SIZES = [{"n": 1, "m": 1}, {"n": 3, "m": 17}, {"n": 2, "m": 64}]
X = Input("n", "m")
WHOLE = Input("n", "m", dtype=np.int32, low=-50, high=50)
BITS = Input("n", "m", dtype=np.uint8, low=0, high=256)
TRUTH = Input("n", "m", dtype=bool)


@pytest.mark.parametrize(
    "op",
    [
        "Abs",
        "Neg",
        "Floor",
        "Ceil",
        "Round",
        "Sqrt",
        "Exp",
        "Log",
        "Tanh",
        "Erf",
        "Sin",
        "Cos",
        "Sign",
        "Reciprocal",
        "IsNaN",
        "IsInf",
        "Relu",
        "Sigmoid",
        "Softplus",
        "Softsign",
        "Mish",
        "HardSwish",
        "HardSigmoid",
        "LeakyRelu",
        "ThresholdedRelu",
        "Elu",
        "Celu",
        "Selu",
        "Gelu",
        "Shrink",
        "Identity",
        "Dropout",
    ],
)
def test_unary(op):
    check(op, [X], SIZES)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("HardSigmoid", {"alpha": 0.4, "beta": 0.3}),
        ("LeakyRelu", {"alpha": 1.5}),
        ("Selu", {"alpha": 2.0, "gamma": 3.0}),
        ("Gelu", {"approximate": "tanh"}),
        ("Shrink", {"bias": 0.2, "lambd": 1.0}),
        ("Clip", {"min": -0.5, "opset": 7}),
        ("Cast", {"to": TensorProto.INT32}),
        ("Cast", {"to": TensorProto.FLOAT16}),
    ],
)
def test_attributes(op, attributes):
    check(op, [X], SIZES, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("op", ["Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"])
def test_inverse_and_hyperbolic_functions_over_their_whole_range(op, dtype):
    steps = np.geomspace(1e-7, 0.9, 100)
    far = [] if op == "Tan" else [*np.geomspace(1, 1e38, 200), 89.2]
    x = np.array(
        [0, 1, np.inf, np.nan, *np.geomspace(1e-30, 30, 300), *(1 - steps), *(1 + steps), *far], dtype
    )
    x = np.concatenate([x, -x])
    session = tgjit.Session(node_model(op, [Input("n", dtype=dtype)]).SerializeToString())
    with np.errstate(all="ignore"):
        expected = getattr(np, op.lower().replace("a", "arc", op[0] == "A"))(x.astype(np.float64)).astype(
            dtype
        )
    np.testing.assert_allclose(session.run(None, {"x0": x})[0], expected, rtol=16 * np.finfo(dtype).eps)


@pytest.mark.parametrize("x", [X, WHOLE], ids=["f32", "i32"])
@pytest.mark.parametrize(
    "op",
    ["Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"],
)
def test_binary(op, x):
    check(op, [x, Input("m", dtype=x.dtype, low=1, high=5)], SIZES)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Sum", [X, Input("m"), Input("n", 1)], {}),
        ("Mean", [X, X, X], {}),
        ("Mod", [WHOLE, np.int32(-7)], {}),
        ("Mod", [WHOLE, np.int32(-7)], {"fmod": 1}),
        ("Mod", [X, np.float32(0.75)], {"fmod": 1}),
        ("Pow", [X, np.int64(3)], {}),
        ("Pow", [Input("n", "m", low=0), X], {}),
        ("Pow", [WHOLE, np.float32(2)], {}),
        ("Xor", [TRUTH, TRUTH], {}),
        ("Not", [TRUTH], {}),
        ("BitwiseAnd", [BITS, BITS], {}),
        ("BitShift", [BITS, np.uint8(3)], {"direction": "RIGHT"}),
        ("Where", [TRUTH, Input("m"), np.float32(-np.inf)], {}),
        ("Clip", [X, None, np.float32(0.5)], {}),
        ("Clip", [X, Input(), Input()], {}),
        ("PRelu", [Input("n", 3, "m"), weights(3, 1)], {}),
        ("CastLike", [WHOLE, X], {}),
    ],
)
def test_several_operands(op, operands, attributes):
    check(op, operands, SIZES, **attributes)
