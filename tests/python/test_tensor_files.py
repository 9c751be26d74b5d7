"""safetensors against its own package, graphs to and from files, and arrays as text against NumPy."""

import ctypes
import json
import struct

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import library
import models
import tgjit

ARRAYS = {
    name: np.arange(3).astype(ml_dtypes.bfloat16 if name == "bfloat16" else name) for name in library.DTYPES
}
ARRAYS |= {
    "": np.array(2.5),
    "empty": np.zeros((2, 0), np.int16),
    'a"\\\n%s é😀': np.eye(2, dtype=np.float32),
}
METADATA = {"format": "np", '"\n': "é"}


def raw(header, data):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def entry(begin=0, end=4, dtype="F32", shape=(1,)):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def check_equal(got, expected):
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        assert_array_equal(np.asarray(got[name]), array, strict=True)


def test_their_package_reads_ours(tmp_path):
    arrays = ARRAYS | {"strided": np.arange(6).reshape(2, 3).T[::-1]}
    tgjit.save_safetensors(tmp_path / "a", arrays | {"float32": tgjit.arange(3, dtype="f32")}, METADATA)
    with safetensors.safe_open(tmp_path / "a", "np") as file:
        assert file.metadata() == METADATA
        check_equal({name: file.get_tensor(name) for name in file.offset_keys()}, arrays)


def test_we_read_theirs(tmp_path):
    safetensors.numpy.save_file(ARRAYS, tmp_path / "a", METADATA)
    check_equal(tgjit.load_safetensors(tmp_path / "a"), ARRAYS)
    assert tgjit.safetensors_metadata(tmp_path / "a") == METADATA


@pytest.mark.parametrize("values", [{"__metadata__": [1]}, {"\udcff": [1]}, {"a": ["text"]}])
def test_a_refused_save_keeps_the_old_file(tmp_path, values):
    tgjit.save_safetensors(tmp_path / "a", {})
    with pytest.raises(tgjit.Error):
        tgjit.save_safetensors(tmp_path / "a", values)
    assert safetensors.numpy.load_file(tmp_path / "a") == {}
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"PK\3\4" + bytes(range(20)), "zip"),
        (b"version https://git-lfs", "LFS"),
        (raw(b"[]", b""), "not a JSON object"),
        (raw(b'{"a": 1, "a": 1}', b""), "duplicate"),
        (raw({"a": entry()}, b"123"), "cut short"),
        (raw({"a": entry()}, b"12345"), "follow the last"),
        (raw({"a": entry(), "b": entry()}, b"1234"), "overlap"),
        (raw({"a": entry(4, 8)}, bytes(8)), "gap"),
        (raw({"a": entry(4, 0)}, bytes(4)), "out of order"),
        (raw({"a": entry(shape=[2])}, bytes(4)), "takes 8 bytes"),
        (raw({"a": entry(shape=[-1])}, bytes(4)), "no valid size"),
        (raw({"a": entry(shape=[2**62, 4])}, bytes(4)), r"2\^63"),
        (raw({"a": entry(shape=[1] * 13)}, bytes(4)), "rank is 13"),
        (raw({"a": entry(dtype="C64")}, bytes(4)), "C64"),
        (raw({"a": {}}, b""), "'a' is damaged"),
        (raw({"__metadata__": {"k": 1}}, b""), "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage_is_named(tmp_path, contents, cause):
    (tmp_path / "a").write_bytes(contents)
    with pytest.raises(tgjit.Error) as caught:
        tgjit.load_safetensors(tmp_path / "a")
    assert str(caught.value).startswith(f"{tmp_path}/a: ")
    caught.match(f"/a: .*{cause}")


def test_npy(tmp_path):
    tgjit.save_npy(tmp_path / "a.npy", tgjit.eye(2))
    assert_array_equal(np.load(tmp_path / "a.npy"), tgjit.load_npy(tmp_path / "a.npy").numpy(), strict=True)


def test_models_are_tensors(save, tmp_path):
    model = tgjit.load_onnx(save(models.DOUBLE))
    x, values = model.inputs["x"], models.floats(5, 3)
    outputs = {"slope": tgjit.grad(model.outputs["y"].square().sum(), x)}
    assert_allclose(model.compile()(values)["y"], 2 * values)
    tgjit.save_onnx(tmp_path / "b.onnx", [x], outputs)
    assert tgjit.check_onnx(tmp_path / "b.onnx") == []
    assert_allclose(tgjit.Session(tmp_path / "b.onnx").run(["slope"], {"x": values})[0], 8 * values)
    tgjit.save_json(tmp_path / "b.json", model.outputs)
    assert_allclose(tgjit.load_json(tmp_path / "b.json").compile()(x=values)["y"], 2 * values)
    assert "batch" in tgjit.show(model)
    assert "digraph" in tgjit.show(outputs, format="dot")
    with pytest.raises(ValueError, match="mermaid"):
        tgjit.show(model, format="png")


@pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "2.3.0", reason="it prints large floats differently"
)
def test_array_text_is_numpys(build):
    c = ctypes.CDLL(build / "libtgjit.so")
    c.tg_array_text.restype = ctypes.c_char_p
    random = np.random.default_rng(0)
    for shape in [(), (1,), (3,), (30,), (2, 3, 9), (0, 2), (1001,), (7, 6, 30), (1, 1, 1, 1, 40)] * 60:
        values = np.round(random.standard_normal(shape), random.integers(12)) * 10.0 ** random.integers(
            -7, 10
        )
        odd = random.choice([np.nan, np.inf, -np.inf, -0.0, 1e-300])
        with np.errstate(all="ignore"):
            array = (
                np.where(random.random(shape) < 0.02, odd, values).astype(random.choice(list("effddlBb?"))).T
            )
        assert c.tg_array_text(ctypes.byref(library.borrow(array)), None).decode() == str(array)
