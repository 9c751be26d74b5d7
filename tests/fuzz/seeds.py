"""Writes the fuzzers' first inputs, made from the project's samples: python seeds.py FOLDER [READER...]."""

import ast
import contextlib
import hashlib
import io
import json
import random
import re
import struct
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

ROOT = Path(__file__).resolve().parents[2]
LARGEST = 8192  # bytes; larger inputs slow a fuzzer more than they teach it
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
SHAPES = [(), (0,), (3,), (2, 3), (2, 0, 3), (1,) * 11 + (2,)]
EXTREMES = [0, -1, -7, 13, 25, 2**16, 2**31 - 1, -(2**31), 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]


def python_strings(pattern):
    for path in sorted(ROOT.glob(pattern)):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def c_strings(pattern):
    for path in sorted(ROOT.glob(pattern)):
        yield from re.findall(r'"((?:[^"\\\n]|\\.)*)"', path.read_text())


def fix_small_inputs(model, values):
    """As initializers they steer import, which would otherwise stop at the first that it needs."""
    for port, value in list(zip(model.graph.input, values, strict=True))[1:]:
        if isinstance(value, np.ndarray | np.generic) and value.nbytes < 112:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))


def name_first_sizes(model):
    for port in model.graph.input[:1]:
        for dimension, name in zip(port.type.tensor_type.shape.dim, "nc", strict=False):
            dimension.dim_param = name


def numbers_in(model):
    """Each place that holds a size, an axis or a count, as a function that sets it."""
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.INT:
                yield partial(setattr, attribute, "i")
            yield from (partial(attribute.ints.__setitem__, i) for i in range(len(attribute.ints)))
    for port in model.graph.input:
        yield from (partial(setattr, size, "dim_value") for size in port.type.tensor_type.shape.dim)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT64:
            tensor.int64_data[:] = numpy_helper.to_array(tensor).ravel().tolist()
            tensor.ClearField("raw_data")
            yield from (partial(tensor.int64_data.__setitem__, i) for i in range(len(tensor.int64_data)))


def with_extremes(model, count):
    """Mutation seldom makes a long number, since the lengths of the messages around it must change too."""
    stored = model.SerializeToString()
    chance = random.Random(stored)
    for _ in range(count):
        changed = onnx.load_model_from_string(stored)
        places = list(numbers_in(changed))
        for place in chance.sample(places, min(len(places), chance.choice([1, 1, 2, 3]))):
            place(chance.choice(EXTREMES))
        yield changed.SerializeToString()


def onnx_seeds():
    """The models that the conformance run reads, and those that the tests and the docs spell out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        cases = sorted(collect_testcases(), key=lambda case: case.name)
    for index, case in enumerate(cases):
        model = case.model
        fix_small_inputs(model, case.data_sets[0][0])
        if index % 2:
            name_first_sizes(model)
        yield model.SerializeToString()
        if len(model.graph.node) == 1:
            yield from with_extremes(model, 3)
    for text in python_strings("tests/python/*.py"):
        if "=>" in text:
            header = "" if "ir_version" in text else '<ir_version: 10, opset_import: ["" : 21]> test '
            with contextlib.suppress(onnx.parser.ParseError):
                yield onnx.parser.parse_model(header + text).SerializeToString()


def sample_arrays():
    for index, dtype in enumerate(DTYPES):
        for shape in SHAPES[index % 2 :: 2]:
            yield np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def npy_seeds():
    for index, array in enumerate(sample_arrays()):
        for variant in array, array.T, array.astype(array.dtype.newbyteorder()):
            file = io.BytesIO()
            np.lib.format.write_array(file, variant, version=(1 + index % 3, 0))
            yield file.getvalue()


def safetensors_seeds():
    yield from (path.read_bytes() for path in sorted(ROOT.glob("tests/**/*.safetensors")))
    for array in sample_arrays():
        kind = "BOOL" if array.dtype == bool else f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        entries = {
            "__metadata__": {"format": "pt"},
            "a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
            "b": {"dtype": kind, "shape": array.shape, "data_offsets": [1, 1 + array.nbytes]},
        }
        header = json.dumps(entries, separators=(",", ":")).encode().ljust(256)
        yield struct.pack("<Q", len(header)) + header + b"a" + array.tobytes()


def expression_seeds():
    for folder in "symbolic", "shape":
        yield from (text.encode() for text in c_strings(f"tests/{folder}/*.c"))


def repl_seeds():
    for path in [*ROOT.glob("examples/*.tg"), *ROOT.glob("tools/cli/repl/*.tg")]:
        yield from path.read_bytes().split(b"\n\n")
    yield from (text.encode(errors="replace") for text in python_strings("tests/python/test_repl_*.py"))


def json_seeds():
    """The stored graph without its file of weights, and a graph for each operation that the tests list."""
    stored = json.loads((ROOT / "tests/engine/graphs/version_1.json").read_text())
    del stored["weights"]
    stored["layers"][1]["data"] = [{"dtype": "f32", "shape": [16, 2], "values": [0.5] * 32}]
    yield json.dumps(stored).encode()
    cases = re.findall(r'{"\w+", "(.*)", "(.*)", "(.*)"}', (ROOT / "tests/engine/op_cases.h").read_text())
    for ops, operands, attributes in cases:
        inputs = [json_input(index, operand) for index, operand in enumerate(operands.split("|"))]
        pairs = [attribute.split("=") for attribute in attributes.split("|") if attribute]
        options = {name: json_option(value) for name, value in pairs}
        for op in ops.split():
            layers = [*inputs, {"op": op, "inputs": list(range(len(inputs))), "options": options}]
            yield json.dumps({**stored, "layers": layers, "outputs": [{"from": len(inputs)}]}).encode()


def json_option(text):
    if "," in text and re.fullmatch(r"[-+*,nm\d]+", text):
        return [json_option(part) for part in text.split(",")]
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return {"size": text} if re.fullmatch(r"[-+*nm\d]+", text) else text


def json_input(index, operand):
    dtype = {"?": "bool", "#": "i64"}.get(operand[0], "f32")
    shape = [json_option(size) for size in operand.lstrip("?#>+-").split(",") if size]
    return {"op": "input", "options": {"name": f"x{index}", "dtype": dtype, "shape": shape}}


READERS = {
    "onnx": onnx_seeds,
    "npy": npy_seeds,
    "safetensors": safetensors_seeds,
    "expression": expression_seeds,
    "repl": repl_seeds,
    "json": json_seeds,
}

if __name__ == "__main__":
    for reader in sys.argv[2:] or READERS:
        folder = Path(sys.argv[1], reader)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in READERS[reader]():
            if len(seed) <= LARGEST:
                (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
