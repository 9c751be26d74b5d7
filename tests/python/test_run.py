"""Session.run: what it takes, what it returns, and who owns that."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import numpy as np
import pytest

import models
import tgjit
from tgjit import Status

X = models.floats(6, 3)


def open_session(model, **options):
    return tgjit.Session(
        (models.parse(model) if isinstance(model, str) else model).SerializeToString(), **options
    )


@pytest.fixture(scope="module")
def double():
    return open_session(models.DOUBLE)


@pytest.fixture(scope="module")
def lookup():
    return open_session(models.LOOKUP)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def in_records(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", "u1")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray(X),
    "stepped": X[::2],
    "reversed": X[::-1, ::-1],
    "broadcast": np.broadcast_to(X[0], (4, 3)),
    "read_only": np.frombuffer(X.tobytes(), np.float32).reshape(6, 3),
    "swapped": X.astype(X.dtype.newbyteorder()),
    "unaligned": unaligned(X),
    "odd_strides": in_records(X),
    "buffer": memoryview(X),
    "list": X.tolist(),
    "empty": X[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_takes_any_layout(double, layout):
    before = np.array(LAYOUTS[layout], np.float32)
    (y,) = double.run(None, {"x": LAYOUTS[layout]})
    np.testing.assert_array_equal(y, 2 * before, strict=True)
    np.testing.assert_array_equal(LAYOUTS[layout], before)


@pytest.mark.parametrize("dtype", models.DTYPES)
def test_takes_and_returns_every_dtype(dtype):
    x = np.arange(10).astype(dtype)[::2]
    (y,) = open_session(models.identity(dtype, ["n"])).run(None, {"x": x})
    assert (y.dtype, y.tobytes()) == (x.dtype, x.tobytes())


@pytest.mark.parametrize("x", [1.5, np.float32(1.5), np.array(1.5, np.float32)])
def test_scalars(x):
    (y,) = open_session(models.identity("float32", [])).run(None, {"x": x})
    assert (type(y), y.shape, y.item()) == (np.ndarray, (), 1.5)


def test_chooses_outputs():
    session, feeds = open_session(models.PAIR), MappingProxyType({"b": [3, 4], "a": [1, 2]})
    for names, want in [
        (None, [[4, 6], [3, 8]]),
        (["product"], [[3, 8]]),
        (("product", "sum", "product"), [[3, 8], [4, 6], [3, 8]]),
        ([], [[4, 6], [3, 8]]),
    ]:
        assert [y.tolist() for y in session.run(output_names=names, input_feed=feeds)] == want
    with pytest.raises(tgjit.Error, match=r"unknown output 'total'.*'sum', 'product'"):
        session.run(["total"], feeds)
    with pytest.raises(TypeError, match="list of names"):
        session.run("sum", feeds)


def test_an_output_sized_by_an_inputs_value():
    session = open_session(
        "(int64 n) => (int64[?] y) <int64 z = {0}, int64 one = {1}> { y = Range(z, n, one) }"
    )
    results = [session.run(None, {"n": n})[0] for n in (5, 0, 3)]
    assert [y.tolist() for y in results] == [[0, 1, 2, 3, 4], [], [0, 1, 2]]


TABLE = np.array([10, 20], np.float32)


@pytest.mark.parametrize(
    ("feeds", "code", "cause"),
    [
        ({"table": TABLE}, Status.ARGUMENT, "missing input 'at'"),
        ({"table": TABLE, "At": [0]}, Status.ARGUMENT, "missing input 'at'; unknown input 'At'"),
        ({"table": TABLE, "at": [0], 3: [0]}, Status.ARGUMENT, "unknown input 3"),
        ({"table": np.ones(2), "at": [0]}, Status.DTYPE, "'table': expected float32, got float64"),
        ({"table": TABLE, "at": np.zeros(1, np.int32)}, Status.DTYPE, "'at': expected int64, got int32"),
        ({"table": None, "at": [0]}, Status.DTYPE, "'table': expected float32, got NoneType"),
        ({"table": ["1"], "at": [0]}, Status.DTYPE, "'table': expected float32"),
        ({"table": TABLE, "at": [0.5]}, Status.ARGUMENT, "'at': int64 cannot hold"),
        ({"table": [[1], [1, 2]], "at": [0]}, Status.ARGUMENT, "'table'"),
        ({"table": TABLE[None], "at": [0]}, Status.SHAPE, "table"),
        ({"table": np.ones([1] * 13, np.float32), "at": [0]}, Status.SHAPE, "'table': the rank is 13"),
        ({"table": TABLE, "at": [2]}, Status.INDEX, "."),
    ],
)
def test_refuses_bad_feeds_and_carries_on(lookup, feeds, code, cause):
    with pytest.raises(tgjit.Error, match=cause) as caught:
        lookup.run(None, feeds)
    assert caught.value.code == code
    assert lookup.run(None, {"table": TABLE, "at": np.array([1, 0], np.longlong)})[0].tolist() == [20, 10]


@pytest.mark.parametrize("batch", [2, 50_000])
def test_the_caller_owns_the_outputs(batch):
    session = open_session(models.identity("float32", ["batch", 3]))
    inputs = [models.floats(batch, 3, seed=seed) for seed in range(6)]
    kept = []
    for x in inputs:
        session.run(None, {"x": -x})  # leaves memory to reuse
        kept += session.run(None, {"x": x})
    del session
    gc.collect()
    for x, y in zip(inputs, kept, strict=True):
        assert y.flags.owndata and y.flags.writeable and y.flags.c_contiguous
        y.resize((2 * batch, 3), refcheck=False)
        np.testing.assert_array_equal(y, np.concatenate([x, np.zeros_like(x)]))


def test_large_outputs_reuse_freed_memory(double):
    x = models.floats(50_000, 3)
    address = double.run(None, {"x": x})[0].ctypes.data
    assert address % 64 == 0
    assert double.run(None, {"x": x[:-1]})[0].ctypes.data == address
    assert np._core.multiarray.get_handler_name() == "default_allocator"


def test_holds_no_reference_after_a_run(double):
    good, bad = X.copy(), X.T.copy()
    counts = sys.getrefcount(good), sys.getrefcount(bad)
    y, unshared = double.run(None, {"x": good})[0], np.empty(1)
    with pytest.raises(tgjit.Error):
        double.run(None, {"x": bad})
    assert counts == (sys.getrefcount(good), sys.getrefcount(bad))
    assert sys.getrefcount(y) == sys.getrefcount(unshared)


def test_threads_share_a_session(double):
    def call(seed):
        x = models.floats(1 + seed * 997 % 20_000, 3, seed=seed)
        return np.array_equal(double.run(None, {"x": x})[0], 2 * x)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(call, range(200)))


def test_a_run_releases_the_gil(double):
    """With switching all but off, the other thread can only get its turn inside a run."""
    x, gate, turns = models.floats(500_000, 3), threading.Event(), []
    other = threading.Thread(target=lambda: turns.append(gate.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.set()
        assert any(double.run(None, {"x": x}) and turns for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()
