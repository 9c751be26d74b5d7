"""ONNX's backend interface, and a selection of ONNX's own tests through it."""

import importlib
import unittest

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper
from onnx.backend.test.case import node as node_cases

from models import PAIR, floats, parse
from tgjit import backend

SELECTION = {
    "add": "add",
    "gemm_all_attributes": "gemm",
    "if": "if_",
    "loop11": "loop",
    "scan_sum": "scan",
    "scan9_sum": "scan",
    "unsqueeze_two_axes": "unsqueeze",
}


@pytest.mark.parametrize("name", SELECTION)
def test_onnx_runner(name, monkeypatch):
    # Importing a module makes its cases, and all modules together take seconds.
    importlib.import_module(f"{node_cases.__name__}.{SELECTION[name]}")
    cases = [case for case in node_cases._NodeTestCases if case.name == f"test_{name}"]
    monkeypatch.setattr("onnx.backend.test.runner.load_model_tests", lambda kind: cases * (kind == "node"))
    result = unittest.TestResult()
    onnx.backend.test.BackendTest(backend).include("_cpu").test_suite.run(result)
    assert result.errors + result.failures == []
    assert result.testsRun - len(result.skipped) == 1


def test_inputs_and_outputs_go_by_position_or_name():
    model, a, b = backend.prepare(parse(PAIR), threads=1), floats(3), floats(3, seed=1)
    np.testing.assert_array_equal(model.run([a, b])["product"], a * b)
    np.testing.assert_array_equal(model.run({"b": b, "a": a})[0], a + b)
    with pytest.raises(ValueError, match="takes the inputs"):
        model.run(a)


def test_one_node():
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert backend.run_node(node, [np.float32([1, 5]), np.float32(2)])[0].tolist() == [1, 2]


def test_what_is_supported():
    assert backend.is_compatible(parse(PAIR))
    assert not backend.is_compatible(parse("(float[n] x) => (float[n] y) { y = Frob(x) }"))
    assert not backend.is_compatible(parse(PAIR), "CUDA")
