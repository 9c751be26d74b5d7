"""Saving leaves alone every file of weights that another model may name, and 8-bit floats are read."""

import json
import shutil
import struct

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import tgjit


def save_onnx(path, x, y):
    tgjit.save_onnx(path, [x], {"y": y}, external_data=True)


FORMATS = pytest.mark.parametrize(
    ("name", "usual", "write", "read"),
    [
        ("m.onnx", "m.onnx.data", save_onnx, tgjit.load_onnx),
        ("m.json", "m.json.safetensors", lambda path, x, y: tgjit.save_json(path, {"y": y}), tgjit.load_json),
    ],
    ids=["onnx", "json"],
)


def table_of(value, length=1000):
    x = tgjit.input("x", [1])
    return x, x + tgjit.tensor(np.arange(length, dtype=np.float32) + value)


def first_result(model):
    return tgjit.compile(model.inputs, model.outputs)(np.zeros(1, np.float32))["y"][0]


@FORMATS
def test_copies_and_renamed_models_keep_their_weights(tmp_path, name, usual, write, read):
    path = tmp_path / name
    for value, keep in enumerate([shutil.copy, shutil.move, shutil.copy, shutil.copy]):
        write(path, *table_of(value))
        keep(path, tmp_path / f"{value}{name}")
    write(path, *table_of(9, length=2))
    assert [first_result(read(tmp_path / f"{value}{name}")) for value in range(4)] == [0, 1, 2, 3]
    assert (tmp_path / usual).exists()


@FORMATS
def test_saving_over_the_model_that_was_loaded(tmp_path, name, usual, write, read):
    write(tmp_path / name, *table_of(5))
    before, old = (tmp_path / usual).read_bytes(), read(tmp_path / name)
    write(tmp_path / name, old.inputs["x"], old.outputs["y"] * tgjit.tensor(np.arange(2, 1002, dtype="f")))
    assert (first_result(old), first_result(read(tmp_path / name))) == (5, 10)
    assert (tmp_path / usual).read_bytes() == before


@FORMATS
def test_equal_weights_are_stored_once(tmp_path, name, usual, write, read):
    (tmp_path / usual).write_text("somebody's")
    (tmp_path / usual).chmod(0o600)
    first, second = table_of(1), table_of(2)
    for table in (first, second, first, second, first):
        write(tmp_path / name, *table)
    assert first_result(read(tmp_path / name)) == 1
    assert (tmp_path / usual).read_text() == "somebody's"
    assert [file.stat().st_mode & 0o777 for file in tmp_path.iterdir() if file.name != name] == [0o600] * 3


@FORMATS
def test_a_save_that_fails_leaves_nothing(tmp_path, name, usual, write, read):
    (tmp_path / name).mkdir()
    with pytest.raises(tgjit.Error, match="not a regular file"):
        write(tmp_path / name, *table_of(1))
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_large_external_tensors_begin_at_a_page_of_any_system(tmp_path):
    x, small = table_of(0)
    save_onnx(tmp_path / "m.onnx", x, tgjit.concat([small, x * tgjit.tensor(np.arange(1 << 18, dtype="f"))]))
    tensors = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer
    offsets = [int(entry.value) for t in tensors for entry in t.external_data if entry.key == "offset"]
    assert offsets == [0, 1 << 16]


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("F8_E4M3", ml_dtypes.float8_e4m3fn),
        ("F8_E4M3FNUZ", ml_dtypes.float8_e4m3fnuz),
        ("F8_E5M2", ml_dtypes.float8_e5m2),
        ("F8_E5M2FNUZ", ml_dtypes.float8_e5m2fnuz),
        ("F8_E8M0", ml_dtypes.float8_e8m0fnu),
    ],
)
def test_every_8_bit_float_is_widened_exactly(tmp_path, name, peer):
    def expect(tensor, dtype):
        got, wanted = tensor.numpy(), np.arange(256, dtype=np.uint8).reshape(8, 32).view(peer).astype("f")
        assert got.dtype == dtype
        assert_array_equal(got.astype("f"), wanted)
        assert_array_equal(np.signbit(got.astype("f")[wanted == 0]), np.signbit(wanted[wanted == 0]))

    header = json.dumps({"w": {"dtype": name, "shape": [8, 32], "data_offsets": [0, 256]}}).encode()
    (tmp_path / "a").write_bytes(struct.pack("<Q", len(header)) + header + bytes(range(256)))
    expect(tgjit.load_safetensors(tmp_path / "a")["w"], np.float32)
    for dtype in (np.float32, np.float64, ml_dtypes.bfloat16, np.float16):
        w = tgjit.variable(tgjit.tensor(np.zeros((8, 32), dtype)), "w")
        if name == "F8_E8M0" and dtype == np.float16:
            with pytest.raises(tgjit.Error, match="f16"):
                tgjit.load_checkpoint(tmp_path / "a", [w])
        else:
            tgjit.load_checkpoint(tmp_path / "a", [w])
            expect(w, dtype)
