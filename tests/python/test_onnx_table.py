"""Holds docs/onnx-operators.md's table of operators to the library, and the library to ONNX's definitions.

As a script, given the library's path, it rewrites the table.
"""

import ctypes
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

import tgjit
from onnx_peer import Input, node_model

PAGE = Path(__file__).parents[2] / "docs/onnx-operators.md"
TABLE = re.compile(r"^\| operators \| attributes \|\n(\|.*\n)*", re.MULTILINE)
COMPLETE_FROM_OPSET = 7
# They need strings, sparse tensors or an image decoder.
MISSING_OPERATORS = {"ImageDecoder", "RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit"}
MISSING_ATTRIBUTES = {
    ("Constant", "sparse_value"),
    ("Constant", "value_string"),
    ("Constant", "value_strings"),
    ("TfIdfVectorizer", "pool_strings"),
}


def listed_operators(library_path):
    library, operators = ctypes.CDLL(library_path), {}
    library.tg_onnx_operator_name.restype = library.tg_onnx_operator_attributes.restype = ctypes.c_char_p
    for index in itertools.count():
        if not (name := library.tg_onnx_operator_name(index)):
            return operators
        operators[name.decode()] = sorted(library.tg_onnx_operator_attributes(index).decode().split())


def table_of(operators):
    """Operators that have the same attributes share a row."""
    rows = {}
    for name, attributes in sorted(operators.items()):
        rows.setdefault(", ".join(attributes) or "none", []).append(name)
    lines = [f"| {', '.join(names)} | {attributes} |\n" for attributes, names in rows.items()]
    return "| operators | attributes |\n| --- | --- |\n" + "".join(lines)


def defined_attributes():
    """Of each operator, over the versions that some supported opset selects."""
    operators = {}
    for schema in onnx.defs.get_all_schemas_with_history():
        opset = max(schema.since_version, COMPLETE_FROM_OPSET)
        if (
            schema.domain == ""
            and onnx.defs.get_schema(schema.name, opset).since_version == schema.since_version
        ):
            operators.setdefault(schema.name, set()).update(schema.attributes)
    return operators


@pytest.fixture
def operators(build):
    return listed_operators(build / "libtgjit.so")


def test_the_page_lists_what_the_library_does(operators):
    assert TABLE.search(PAGE.read_text())[0] == table_of(operators), f"run {__file__} build/libtgjit.so"


def test_little_is_missing(operators):
    defined = defined_attributes()
    assert defined.keys() - operators.keys() == MISSING_OPERATORS
    lacks = {
        (op, name) for op in defined.keys() & operators.keys() for name in defined[op] - {*operators[op]}
    }
    assert lacks == MISSING_ATTRIBUTES


def test_the_other_operators_are_onnxruntimes(operators):
    schemas = {f"{schema.domain}.{schema.name}".lstrip("."): schema for schema in get_all_operator_schema()}
    known = {
        (f"{s.domain}.{s.name}".lstrip("."), name) for s in get_all_operator_schema() for name in s.attributes
    }
    others = operators.keys() - defined_attributes().keys()
    assert others <= schemas.keys()
    assert not {(op, name) for op in others for name in operators[op] if (op, name) not in known}


def gelu_model(domain, opsets, **attributes):
    model = node_model("Gelu", [Input(2)], **attributes)
    model.graph.node[0].domain = domain
    del model.opset_import[:]
    model.opset_import.extend(onnx.helper.make_opsetid(*opset) for opset in opsets.items())
    return model.SerializeToString()


def test_a_model_needs_no_opset_of_a_domain_that_it_does_not_use():
    session = tgjit.Session(gelu_model("com.microsoft", {"com.microsoft": 1}))
    (y,) = session.run(None, {session.get_inputs()[0].name: np.float32([0, 1])})
    np.testing.assert_allclose(y, [0, 0.8413447], rtol=1e-6)


@pytest.mark.parametrize(
    ("domain", "version", "attributes", "message"),
    [
        ("com.microsoft", 1, {"approximate": "tanh"}, "com.microsoft.Gelu with the attribute 'approximate'"),
        ("com.microsoft", 2, {}, "opset 2 of com.microsoft"),
        ("com.example", 1, {}, "unsupported operators: com.example.Gelu"),
    ],
)
def test_domains_are_kept_apart(domain, version, attributes, message):
    with pytest.raises(tgjit.Error, match=message):
        tgjit.Session(gelu_model(domain, {"": 20, domain: version}, **attributes))


@pytest.mark.parametrize(
    ("op", "attribute"), [*((op, None) for op in sorted(MISSING_OPERATORS)), *sorted(MISSING_ATTRIBUTES)]
)
def test_what_is_missing_is_refused_by_name(op, attribute):
    model = node_model(
        op, [] if op == "Constant" else [Input(2)], **({attribute: "text"} if attribute else {})
    )
    with pytest.raises(tgjit.Error, match=f"unsupported operators: {op}.*{attribute or ''}"):
        tgjit.Session(model.SerializeToString())


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(table_of(listed_operators(sys.argv[1])), PAGE.read_text()))
