"""The yardstick's edge cases: small graphs of the kinds that tensor engines get wrong."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import tgjit
from models import parse

ERROR = object()
CASES = runpy.run_path(str(Path(__file__).parents[2] / "tools/yardstick/edge_cases.py"), {"ERROR": ERROR})[
    "CASES"
]


def typed(values, ports):
    dtypes = [helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type) for port in ports]
    return {
        port.name: np.asarray(value, dtype) for port, value, dtype in zip(ports, values, dtypes, strict=True)
    }


@pytest.mark.parametrize("name", CASES)
def test_edge(name):
    text, *calls = CASES[name]
    model = parse(text)
    session = tgjit.Session(model.SerializeToString())
    for inputs, outputs in calls:
        feeds = typed(inputs, model.graph.input)
        if outputs is ERROR:
            with pytest.raises(tgjit.Error):
                session.run(None, feeds)
            continue
        for got, expected in zip(
            session.run(None, feeds), typed(outputs, model.graph.output).values(), strict=True
        ):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-30, strict=True)
    assert session.stats()["compilations"] == 1 + name.endswith("_variant")
