"""ONNX's backend interface, and a selection of ONNX's own tests through it."""

import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import helper
from onnx.backend.test.case.test_case import TestCase as Case

from models import PAIR, floats, parse
from tgjit import backend

SELECTION = ["add", "gemm_all_attributes", "if", "loop11", "scan_sum", "scan9_sum", "unsqueeze_two_axes"]


@pytest.mark.parametrize("name", SELECTION)
def test_onnx_runner(name, monkeypatch):
    folder = Path(onnx.__file__).parent / "backend/test/data/node" / f"test_{name}"
    case = Case(folder.name, folder.name, None, str(folder), None, None, "node", 1e-3, 1e-7)
    monkeypatch.setattr("onnx.backend.test.runner.load_model_tests", lambda kind: [case] * (kind == "node"))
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
