"""Builds small ONNX models with symbolic sizes, and compares tgjit's answers with onnxruntime's."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import tgjit


class Input:
    """An input whose sizes are numbers or names, filled with seeded values in [low, high)."""

    def __init__(self, *sizes, dtype=np.float32, low=-2, high=2):
        self.sizes, self.dtype, self.low, self.high = sizes, np.dtype(dtype), low, high

    def draw(self, random, symbols):
        shape = [symbols.get(size, size) for size in self.sizes]
        values = random.uniform(self.low, self.high, shape)
        return np.asarray(values > 0 if self.dtype == bool else values).astype(self.dtype)


def weights(*shape, low=-0.5, high=0.5):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def node_model(op, operands, outputs=1, opset=21, **attributes):
    """One node. An operand is an Input, an array for an initializer, or None where it is omitted."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    named = list(zip(names, operands, strict=True))
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.sizes)
            for name, x in named
            if isinstance(x, Input)
        ],
        [onnx.ValueInfoProto(name=name) for name in results],
        [
            numpy_helper.from_array(np.asarray(x), name)
            for name, x in named
            if name and not isinstance(x, Input)
        ],
    )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)])


def text_model(text, opset=21):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}]> test {text}')


def peer_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def compare(model, calls):
    """Every call must agree with the peer's, in one session."""
    ours, theirs = tgjit.Session(model.SerializeToString()), peer_session(model)
    for feeds in calls:
        for got, expected in zip(ours.run(None, feeds), theirs.run(None, feeds), strict=True):
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)
            else:
                np.testing.assert_array_equal(got, expected)


def check(op, operands, sizes, **options):
    """Compares one node at each set of values for its symbols."""
    random = np.random.default_rng(0)
    calls = [
        {f"x{i}": x.draw(random, symbols) for i, x in enumerate(operands) if isinstance(x, Input)}
        for symbols in sizes
    ]
    compare(node_model(op, operands, **options), calls)


def bundle(cases, opset):
    """Many nodes side by side, so that one compilation serves all.

    A case is (operator, operands, attributes) or that and a number of outputs. Returns the model and its
    Inputs by name.
    """
    graphs, inputs = [], {}
    for number, (op, operands, attributes, *outputs) in enumerate(cases):
        model = node_model(op, operands, *outputs, **attributes)
        graphs.append(onnx.compose.add_prefix_graph(model.graph, f"{op}{number}_"))
        inputs |= {f"{op}{number}_x{i}": x for i, x in enumerate(operands) if isinstance(x, Input)}
    whole = graphs[0]
    for graph in graphs[1:]:
        whole.MergeFrom(graph)
    return helper.make_model(whole, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]), inputs


def check_all(cases, sizes, opset=21, peer=peer_session, atol=1e-5):
    """Compares the cases of `bundle` at each set of values for their symbols, on one compilation."""
    model, inputs = bundle(cases, opset)
    ours, theirs, random = tgjit.Session(model.SerializeToString()), peer(model), np.random.default_rng(0)
    for symbols in sizes:
        feeds = {name: x.draw(random, symbols) for name, x in inputs.items()}
        results = zip(model.graph.output, ours.run(None, feeds), theirs.run(None, feeds), strict=True)
        for output, got, expected in results:
            where = f"{output.name} at {symbols}"
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), where
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, expected, rtol=1e-4, atol=atol, err_msg=where)
            else:
                np.testing.assert_array_equal(got, expected, err_msg=where)
