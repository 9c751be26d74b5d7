"""Opening a model in tgjit.Session, and asking about it."""

import importlib.metadata
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import models
import tgjit
from tgjit import Status

X = models.floats(5, 3)


@pytest.mark.parametrize(
    "form",
    [str, lambda path: path, lambda path: path.read_bytes(), lambda path: memoryview(path.read_bytes())],
)
def test_opens_a_path_or_bytes_and_needs_neither_afterwards(save, form):
    path = save(models.DOUBLE)
    session = tgjit.Session(form(path), threads=2)
    path.unlink()
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], 2 * X)


def test_describes_its_ports(save):
    session = tgjit.Session(save(models.LOOKUP))
    ports = [(port.name, port.type, port.shape) for port in session.get_inputs()]
    assert ports == [("table", "tensor(float)", ["n"]), ("at", "tensor(int64)", ["m"])]
    (output,) = tgjit.Session(save(models.DOUBLE)).get_outputs()
    assert (output.name, output.type, output.shape) == ("y", "tensor(float)", ["batch", 3])


def test_new_sizes_compile_nothing(save):
    session = tgjit.Session(save(models.DOUBLE))
    loaded = session.stats()
    assert loaded["compilations"] >= 1
    assert loaded["kernels"] == 1
    for batch in (7, 0, 1, 1000):
        assert session.run(None, {"x": models.floats(batch, 3)})[0].shape == (batch, 3)
    assert session.stats() == loaded


def test_facts_are_checked(save):
    session = tgjit.Session(save(models.DOUBLE), facts="batch <= 5")
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], 2 * X)
    with pytest.raises(tgjit.Error, match="batch") as caught:
        session.run(None, {"x": models.floats(6, 3)})
    assert caught.value.code == Status.GUARD


def test_variants_are_counted_or_forbidden(save):
    path = save("(float[n] a, float[m] b) => (float[?] y) { y = Add(a, b) }")
    feeds = {"a": [10], "b": [1, 2]}
    session = tgjit.Session(path)
    loaded = session.stats()["compilations"]
    assert session.run(None, feeds)[0].tolist() == [11, 12]
    assert session.stats()["compilations"] == loaded + 1
    with pytest.raises(tgjit.Error) as caught:
        tgjit.Session(path, forbid_variants=True).run(None, feeds)
    assert caught.value.code == Status.VARIANT


@pytest.mark.parametrize(
    ("model", "options", "code", "cause"),
    [
        ("absent.onnx", {}, Status.IO, "absent.onnx"),
        (b"\xff" * 20, {}, Status.FORMAT, "."),
        (
            models.parse("(float[n] x) => (float[n] y) { y = Frobnicate(x) }").SerializeToString(),
            {},
            Status.UNSUPPORTED,
            "Frobnicate",
        ),
        (models.parse(models.DOUBLE).SerializeToString(), {"cpu": "abacus"}, Status.ARGUMENT, "abacus"),
        (models.parse(models.DOUBLE).SerializeToString(), {"threads": -1}, Status.ARGUMENT, "thread"),
    ],
    ids=["absent", "damaged", "operator", "cpu", "threads"],
)
def test_refuses(model, options, code, cause):
    with pytest.raises(tgjit.Error, match=cause) as caught:
        tgjit.Session(model, **options)
    assert caught.value.code == code


def test_misuse_raises(save):
    with pytest.raises(TypeError, match="path or bytes"):
        tgjit.Session(models.parse(models.DOUBLE))
    with pytest.raises(ValueError, match="null byte"):
        tgjit.Session(f"{save(models.DOUBLE)}\0.txt")
    with pytest.raises(RuntimeError, match="no model"):
        tgjit.Session.__new__(tgjit.Session).run(None, {})
    with pytest.raises(RuntimeError, match="already"):
        tgjit.Session(save(models.DOUBLE)).__init__(save(models.PAIR))


def test_bf16_without_ml_dtypes_says_so(save, monkeypatch):
    path = save(models.identity("bfloat16", ["n"]))
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(tgjit.Error, match="ml_dtypes"):
        tgjit.Session(path)


def test_errors_cross_processes():
    error = pickle.loads(pickle.dumps(tgjit.Error(Status.SHAPE, "no fit")))
    assert (error.code, str(error)) == (Status.SHAPE, "no fit")


def test_statuses_are_the_headers(root):
    declared = re.findall(r"TG_ERROR_(\w+) = (\d+)", (root / "include/tgjit/core.h").read_text())
    assert {status.name: status.value for status in Status} == {name: int(code) for name, code in declared}


def test_version_is_the_distributions():
    assert tgjit.__version__ == importlib.metadata.version("tgjit")


def test_import_loads_nothing_but_numpy():
    script = "import sys, numpy; old = set(sys.modules); import tgjit; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if not name.startswith(("tgjit", "numpy"))] == []
