"""Small ONNX models, written in ONNX's text form."""

import numpy as np
import onnx.parser
from onnx import helper

DOUBLE = "(float[batch, 3] x) => (float[batch, 3] y) { y = Add(x, x) }"
PAIR = "(float[n] a, float[n] b) => (float[n] sum, float[n] product) { sum = Add(a, b) product = Mul(a, b) }"
LOOKUP = "(float[n] table, int64[m] at) => (float[m] y) { y = Gather(table, at) }"
DENSE = """(float[batch, 64] x, float[64, 64] w) => (float[batch, 64] y)
    { [first] h = MatMul(x, w) [squash] t = Tanh(h) [second] g = MatMul(t, w) [share] y = Softmax(g) }"""
DTYPES = [
    "bool",
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64"),  # onnx imports ml_dtypes, which names bfloat16
]


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> model {graph}')


def identity(dtype, shape, outputs=("y",)):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [helper.make_node("Identity", ["x"], [name]) for name in outputs],
        "identity",
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_tensor_value_info(name, element, shape) for name in outputs],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
