"""Reductions, norms and products."""

import numpy as np
import pytest

from onnx_peer import Input, check, ints, weights

SIZES = [{"n": 1, "m": 3}, {"n": 3, "m": 17}, {"n": 2, "m": 40}]
X = Input("n", 6, "m")
WHOLE = Input("n", 6, "m", dtype=np.int32, low=-4, high=4)
SCALE, BIAS = weights(6, low=0.5, high=2), weights(6)


@pytest.mark.parametrize(
    "kind", ["Sum", "Prod", "Min", "Max", "Mean", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]
)
def test_reductions(kind):
    x = Input("n", 6, "m", low=0.5, high=1.5) if kind in ("LogSum", "Prod") else X
    check(f"Reduce{kind}", [x, ints(-1, 0)], SIZES, keepdims=0)
    check(f"Reduce{kind}", [x], SIZES, axes=[1], opset=11)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("ReduceMax", [X], {}),
        ("ReduceSum", [X, ints()], {"noop_with_empty_axes": 1}),
        ("ReduceMean", [WHOLE, ints(2)], {}),
        ("ArgMax", [WHOLE], {"axis": 2}),
        ("ArgMin", [WHOLE], {"axis": -1, "keepdims": 0, "select_last_index": 1}),
        ("CumSum", [X, np.int32(2)], {}),
        ("CumSum", [WHOLE, np.int64(-2)], {"exclusive": 1, "reverse": 1}),
        ("TopK", [WHOLE, ints(3)], {"outputs": 2}),
        ("TopK", [X, ints(2)], {"outputs": 2, "axis": 1, "largest": 0}),
        ("TopK", [X], {"outputs": 2, "k": 2, "opset": 9}),
        ("LayerNormalization", [Input("n", "m", 6), SCALE, BIAS], {"outputs": 3}),
        ("LayerNormalization", [X, Input(6, "m")], {"axis": 1, "epsilon": 0.1}),
        ("RMSNormalization", [Input("n", "m", 6), SCALE], {"opset": 23}),
        ("BatchNormalization", [X, SCALE, BIAS, BIAS, SCALE], {}),
        ("InstanceNormalization", [X, SCALE, BIAS], {}),
        ("GroupNormalization", [X, SCALE, BIAS], {"num_groups": 2}),
        ("LpNormalization", [X], {"axis": 1, "p": 1}),
        ("LpNormalization", [X], {}),
        ("MeanVarianceNormalization", [Input("n", 3, "m", 4)], {}),
        ("LRN", [Input("n", 6, "m", 2)], {"size": 3, "alpha": 0.5}),
        ("MatMul", [Input("n", 1, 5, "m"), Input(3, "m", 4)], {}),
        ("MatMul", [Input("m"), Input("n", "m", 4)], {}),
        ("Gemm", [Input("n", 6), weights(5, 6), weights(5)], {"transB": 1}),
        ("Gemm", [Input("m", "n"), Input("m", 5), Input("n", 1)], {"transA": 1, "alpha": 0.5, "beta": 2.0}),
    ],
)
def test_operator(op, operands, attributes):
    check(op, operands, SIZES, **attributes)


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_changes_its_meaning_at_opset_13(op, opset):
    check(op, [X], SIZES, opset=opset)
    check(op, [X], SIZES, opset=opset, axis=1)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [("n", 2, "m", 8), ("n", 2, 5, 8)]),
        ("...ij, ...jk", [("n", 1, 3, "m"), (1, 2, "m", 4)]),
        ("i,j->ji", [("n",), ("m",)]),
        ("ba", [("n", "m")]),
        ("ii->i", [("m", "m")]),
        ("bii", [("n", "m", "m")]),
        ("ab,bc,cd->da", [("n", "m"), ("m", 3), (3, 4)]),
        ("abc,cbd->d", [("n", "m", 3), (3, "m", 4)]),
        ("i,i", [("m",), ("m",)]),
    ],
)
def test_einsum(equation, shapes):
    check("Einsum", [Input(*shape) for shape in shapes], SIZES, equation=equation)
