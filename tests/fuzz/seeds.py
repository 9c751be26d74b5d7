"""Writes the fuzzers' first inputs, made from the project's samples: python seeds.py FOLDER [READER...]."""

import ast
import contextlib
import hashlib
import io
import json
import re
import struct
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
LARGEST = 8192  # bytes; larger inputs slow a fuzzer more than they teach it
DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8".split()
SHAPES = [(), (0,), (3,), (2, 3), (2, 0, 3), (1,) * 11 + (2,)]


def python_strings(pattern):
    for path in sorted(ROOT.glob(pattern)):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value


def c_strings(pattern):
    for path in sorted(ROOT.glob(pattern)):
        yield from re.findall(r'"((?:[^"\\\n]|\\.)*)"', path.read_text())


def fix_small_inputs(model, folder):
    """As initializers they steer import, which would otherwise stop at the first that it needs."""
    for index, port in enumerate(model.graph.input):
        path = folder / f"input_{index}.pb"
        if index and port.type.HasField("tensor_type") and path.exists() and path.stat().st_size < 128:
            model.graph.initializer.append(
                numpy_helper.from_array(numpy_helper.to_array(onnx.load_tensor(path)), port.name)
            )


def name_first_sizes(model):
    for port in model.graph.input[:1]:
        for dimension, name in zip(port.type.tensor_type.shape.dim, "nc", strict=False):
            dimension.dim_param = name


def onnx_seeds():
    """The models that the conformance run reads, and those that the tests and the docs spell out."""
    for index, path in enumerate(sorted(Path(onnx.__file__).parent.glob("backend/test/data/node/*/*.onnx"))):
        model = onnx.load(path)
        fix_small_inputs(model, path.parent / "test_data_set_0")
        if index % 2:
            name_first_sizes(model)
        yield model.SerializeToString()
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


READERS = {
    "onnx": onnx_seeds,
    "npy": npy_seeds,
    "safetensors": safetensors_seeds,
    "expression": expression_seeds,
    "repl": repl_seeds,
}

if __name__ == "__main__":
    for reader in sys.argv[2:] or READERS:
        folder = Path(sys.argv[1], reader)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in READERS[reader]():
            if len(seed) <= LARGEST:
                (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
