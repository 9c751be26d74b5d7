"""Holds docs/onnx-operators.md's table of operators to the library, and the library to ONNX's definitions.

As a script, given the library's path, it rewrites the table.
"""

import ctypes
import itertools
import re
import sys
from pathlib import Path

import onnx
import pytest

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
    lacks = {(op, name) for op, names in operators.items() for name in defined[op].difference(names)}
    assert lacks == MISSING_ATTRIBUTES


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
