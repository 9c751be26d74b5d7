"""Operators that rearrange, pick or place elements, with sizes from shapes and from data."""

import numpy as np
import pytest

import tgjit
from onnx_peer import Input, check, compare, floats, ints, node_model, text_model

SIZES = [{"n": 3, "m": 4}, {"n": 5, "m": 18}, {"n": 4, "m": 3}]
X = Input("n", "m", 6)
LOWEST, HIGHEST = -(2**63), 2**63 - 1


def indices(*sizes):
    return Input(*sizes, dtype=np.int64, low=-3.9, high=3)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Reshape", [X, ints(0, -1, 3)], {}),
        ("Flatten", [X], {"axis": 0}),
        ("Flatten", [X], {"axis": -1}),
        ("Flatten", [X], {"axis": 3}),
        ("Squeeze", [Input("n", 1, "m", 1)], {}),
        ("Squeeze", [Input("n", 1, "m", 1)], {"axes": [-1], "opset": 11}),
        ("Unsqueeze", [X, ints(-1, 0)], {}),
        ("Transpose", [X], {}),
        ("Expand", [Input("n", 1, "m"), ints(2, 1, 3, 1)], {}),
        ("Tile", [X, ints(2, 1, 3)], {}),
        ("DepthToSpace", [Input(2, 8, "n", "m")], {"blocksize": 2}),
        ("DepthToSpace", [Input(2, 8, "n", "m")], {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", [Input("n", "m", 4, 6)], {"blocksize": 2}),
        ("Slice", [X], {"starts": [1, -3], "ends": [100, -1], "opset": 9}),
        ("Concat", [X, Input("n", 2, 6), X], {"axis": -2}),
        ("Split", [X, ints(1, 0, 5)], {"axis": 2, "outputs": 3}),
        ("Split", [X], {"axis": 2, "outputs": 3, "opset": 11}),
        ("Split", [X], {"num_outputs": 2, "outputs": 2}),
        ("Pad", [X], {"pads": [0, 1, 2, 1, 0, 0], "value": 3.0, "opset": 7}),
        ("Pad", [X, ints(2, -1, 0, 1), np.float32(7), ints(-1, 0)], {}),
        ("Gather", [X, indices(2, "n")], {"axis": 1}),
        ("Gather", [X, np.int64(-1)], {"axis": 1}),
        ("GatherElements", [X, indices("n", 2, 5)], {"axis": 1}),
        ("GatherND", [X, indices("m", 2)], {}),
        ("GatherND", [X, indices("n", 4, 1)], {"batch_dims": 1}),
        ("ScatterElements", [X, indices("n", 1, 6), Input("n", 1, 6)], {"axis": 1}),
        ("ScatterElements", [X, indices("n", 5, 6), Input("n", 5, 6)], {"axis": 1, "reduction": "add"}),
        ("ScatterND", [X, indices(7, 2), Input(7, 6)], {"reduction": "max"}),
        ("Trilu", [X, np.int64(-1)], {}),
        ("Trilu", [X, indices()], {"upper": 0}),
        ("EyeLike", [Input("n", "m")], {"k": 1}),
        ("OneHot", [indices("n", "m"), np.int64(3), floats(-1, 5)], {"axis": 1}),
        ("Shape", [X], {"start": -2, "end": 9}),
        ("Size", [X], {}),
    ],
)
def test_operator(op, operands, attributes):
    check(op, operands, SIZES, **attributes)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pad_modes(mode):
    check("Pad", [X, ints(1, 2, 0, 2, 0, 3)], SIZES, mode=mode)


@pytest.mark.parametrize(
    "bounds",
    [
        (1, HIGHEST, 2),
        (-4, -1, 1),
        (-1, LOWEST, -1),
        (6, 1, -2),
        (-4, LOWEST, -1),
        (LOWEST, LOWEST, -1),
        (4, 2, 1),
    ],
)
def test_slices_clamp_at_every_size(bounds):
    start, end, step = map(ints, bounds)
    check("Slice", [Input("n"), start, end, ints(0), step], [{"n": n} for n in range(1, 9)])


def vector(length):
    return Input(length, dtype=np.int64)


@pytest.mark.parametrize(
    ("op", "operands", "values"),
    [
        ("Reshape", [vector(2)], [[[6, 2]], [[-1, 3]], [[0, -1]], [[12, 1]]]),
        ("Expand", [vector(3)], [[[2, 3, 4]], [[5, 1, 1]]]),
        ("Tile", [vector(2)], [[[2, 3]], [[1, 1]]]),
        ("Pad", [vector(4)], [[[1, 0, 2, 3]], [[0, -1, 0, 0]]]),
        ("Slice", [vector(1), vector(1)], [[[1], [100]], [[-2], [-1]], [[0], [HIGHEST]]]),
        ("TopK", [vector(1)], [[[1]], [[3]]]),
    ],
)
def test_sizes_that_come_from_data(op, operands, values):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    calls = [{"x0": x} | {f"x{i}": ints(*v) for i, v in enumerate(call, 1)} for call in values]
    compare(node_model(op, [Input("n", "m"), *operands], outputs=1 + (op == "TopK")), calls)


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_range_from_data(dtype):
    bounds = [(0, 5, 1), (10, 3.5, -2.5), (4, 2, 1)]
    calls = [{f"x{i}": np.array(value).astype(dtype) for i, value in enumerate(call)} for call in bounds]
    compare(node_model("Range", [Input(dtype=dtype)] * 3), calls)


def test_a_computed_zero_in_a_reshape_copies_the_size():
    model = text_model(
        """(float[A, B] x, float[C] like) => (float[?, ?] y) <int64[1] rest = {-1}>
        { c = Shape(like) shape = Concat<axis = 0>(c, rest) y = Reshape(x, shape) }"""
    )
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    compare(model, [{"x": x, "like": np.zeros(c, np.float32)} for c in (6, 0, 2)])


def test_squeezing_all_without_variants_refuses_a_size_that_would_change_the_rank():
    session = tgjit.Session(
        node_model("Squeeze", [Input("n", 1, 3)]).SerializeToString(), forbid_variants=True
    )
    with pytest.raises(tgjit.Error, match="Squeeze"):
        session.run(None, {"x0": np.zeros((1, 1, 3), np.float32)})
    assert session.run(None, {"x0": np.zeros((2, 1, 3), np.float32)})[0].shape == (2, 3)
