"""The OpenCL device, on the first that this machine has: in CI, PoCL's."""

import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper

import opencl_cases
import tgjit
from models import DOUBLE, LOOKUP, PAIR, floats, parse
from onnx_peer import text_model, weights


def session(text, **options):
    return tgjit.Session(parse(text).SerializeToString(), **({"device": "opencl"} | options))


def python(code, **environment):
    command = [sys.executable, "-c", f"import tgjit, numpy as np\n{code}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


@pytest.fixture(autouse=True)
def on_the_device(monkeypatch):
    monkeypatch.setenv("TGJIT_OPENCL_TILES", "gpu")
    with tgjit.using(tgjit.Context(device="opencl")):
        yield


# ---- Choosing a device ----


def test_devices_are_listed_and_chosen_by_name(monkeypatch):
    assert list(tgjit.devices())[:2] == ["cpu", "opencl:0"]
    x = tgjit.input("x", "n")
    assert (tgjit.compile(x, x + 1).device, tgjit.compile(x, x + 1, device="cpu").device) == (
        "opencl:0",
        "cpu",
    )
    assert (session(DOUBLE, device=None).device, session(DOUBLE).device) == ("cpu", "opencl:0")
    monkeypatch.setenv("TGJIT_DEVICE", "opencl")
    assert (session(DOUBLE, device=None).device, session(DOUBLE, device="cpu").device) == ("opencl:0", "cpu")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("opencl:77", "no device opencl:77; the last is"),
        ("cuda", "no device 'cuda'"),
        ("opencl:", "no device 'opencl:'"),
    ],
)
def test_a_device_that_is_missing_is_an_error(name, message):
    for make in (
        lambda: session(DOUBLE, device=name),
        lambda: tgjit.Context(device=name),
        lambda: tgjit.DeviceArray([1], name),
    ):
        with pytest.raises(tgjit.Error, match=message):
            make()


def test_a_machine_without_a_driver_never_falls_back(tmp_path):
    done = python(
        "print((tgjit.tensor([1.0]) + tgjit.randn(1)).tolist())",
        TGJIT_DEVICE="opencl",
        OCL_ICD_VENDORS=str(tmp_path),
    )
    assert (done.stdout, "finds no driver" in done.stderr) == ("", True)


def test_the_cpu_needs_no_loader():
    done = python("(tgjit.randn(3) + 1).numpy(); print('OpenCL' in open('/proc/self/maps').read())")
    assert done.stdout == "False\n"


def test_a_forked_child_gets_an_error():
    done = python("""import os
x = tgjit.input("x", "n")
f = tgjit.compile(x, x + 1, device="opencl")
f([1])
if not os.fork():
    f([1])
os.wait()
print(f([2]))""")
    assert (done.stdout, "before this process was forked" in done.stderr) == ("[3.]\n", True)


def test_the_command(command, save):
    assert "\nopencl:0  " in command("devices")
    assert command("--device", "opencl", "-e", "sum(randn(50) * 0 + 2)") == "100.0\n"
    assert "reqd_work_group_size" in command(
        "--device=opencl", "-e", "y = relu(input([n]));", "-e", ":kernels y"
    )
    assert "[2, 3]" in command("run", save(DOUBLE), "--dim", "batch=2", "--device", "opencl")
    assert "no device opencl:9" in command(
        "run", save(DOUBLE), "--dim", "batch=2", "--device", "opencl:9", status=1
    )
    assert "no device opencl:9" in command("--device", "opencl:9", "-e", "1", status=1)


def test_built_kernels_are_kept_on_disk(monkeypatch, tmp_path):
    monkeypatch.setenv("TGJIT_CACHE_DIR", str(tmp_path))
    first, second = session(DOUBLE), session(DOUBLE)
    assert (first.stats()["cache_misses"], second.stats()["cache_misses"]) == (1, 0)
    assert second.run(None, {"x": [[1, 2, 3]]})[0].tolist() == [[2, 4, 6]]


# ---- Schedules ----


@pytest.mark.parametrize("name", opencl_cases.NAMES)
def test_each_schedule_agrees_with_the_cpu(name):
    opencl_cases.check(name)


def test_very_many_empty_rows_take_no_time():
    x = tgjit.input("x", "a, b, n")
    assert tgjit.compile(x, tgjit.softmax(x))(np.empty((1 << 20, 1 << 20, 0), np.float32)).size == 0


@pytest.mark.parametrize(("dtype", "largest"), [("float32", False), ("float32", True), ("int32", False)])
def test_the_first_few_of_a_long_row_keep_their_order(dtype, largest):
    x = tgjit.input("x", "n, 2", dtype=dtype)
    outputs = [tgjit.top_k(x, 5, 0, largest)[1], tgjit.top_k(-x, 3, 0, largest)[0]]
    f, reference = (tgjit.compile(x, outputs, device=each) for each in ("opencl", "cpu"))
    for length in (5, 1024, 1026, 7001):
        values = np.round(floats(length, 2)).astype(dtype)
        values[:, 1] = np.iinfo(dtype).max if dtype == "int32" else -np.inf if largest else np.nan
        values[-1] = [-9, 9]
        np.testing.assert_equal(f(values), reference(values))


def test_a_long_sum_does_not_drift():
    x = tgjit.input("x", "n, m")
    rows, columns = tgjit.compile(x, [x.sum(1), x.sum(0)]), np.full((3_000_001, 8), 0.1, np.float32)
    assert_allclose(rows(columns)[1], 300_000.1, rtol=2e-6)
    assert_allclose(rows(columns.reshape(8, -1))[0], 300_000.1, rtol=2e-6)


def test_a_row_has_the_same_bits_in_any_tile():
    x = tgjit.input("x", "n, 1100")
    f, rows = tgjit.compile(x, x @ weights(1100, 128)), floats(1024, 1100)
    whole = f(rows)
    for count in (1, 17, 120):
        assert_array_equal(f(rows[:count]), whole[:count])


@pytest.mark.parametrize("clears", [False, True])
def test_the_online_softmax_treats_odd_rows_as_the_cpu_does(clears):
    q, k, mask = tgjit.input("q", "2, n, 8"), tgjit.input("k", "2, m, 8"), tgjit.input("mask", "n, m")
    shares = tgjit.softmax(q @ k.mT + mask)
    y = (tgjit.where(shares != shares, 0, shares) if clears else shares) @ k
    f, reference = tgjit.compile([q, k, mask], y), tgjit.compile([q, k, mask], y, device="cpu")
    assert f.stats()["intermediate_buffers"] == 0
    queries, keys, added = floats(2, 70, 8), floats(2, 700, 8, seed=1), np.zeros((70, 700), np.float32)
    added[0], added[1, :600], added[2, 650], added[3, 5], added[4, 600] = (
        -np.inf,
        -np.inf,
        np.nan,
        np.inf,
        1e30,
    )
    whole = f(queries, keys, added)
    assert_allclose(whole, reference(queries, keys, added), rtol=0, atol=3e-6)
    assert np.isnan(whole[0, :5, 0]).tolist() == [not clears, False, not clears, not clears, False]
    assert_array_equal(f(queries[:, :7], keys, added[:7]), whole[:, :7])


def test_shares_that_are_read_elsewhere_are_stored():
    q = tgjit.input("q", "2, n, 8")
    shares = tgjit.softmax(q @ q.mT)
    outputs = [shares @ q, shares.sum(1)]
    got, expected = (tgjit.compile(q, outputs, device=each)(floats(2, 9, 8)) for each in ("opencl", "cpu"))
    for a, b in zip(got, expected, strict=True):
        assert_allclose(a, b, rtol=0, atol=2e-6)


@pytest.mark.parametrize(("width", "bits"), [("int8", 8), ("int4", 4)])
def test_narrow_weights_stay_narrow(width, bits):
    model = text_model("(float[n, 256] x) => (y) { y = MatMul(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(weights(256, 96), "w"))
    ours, theirs = (
        tgjit.Session(model.SerializeToString(), device=each, quantize=width) for each in ("opencl", "cpu")
    )
    assert ours.stats()["weight_bytes"] <= 256 * 96 * (bits + 1.5) / 8
    for rows in (1, 40):
        assert_allclose(
            *(each.run(None, {"x": floats(rows, 256)})[0] for each in (ours, theirs)), rtol=0, atol=1e-4
        )


def test_a_variant_reads_back_weights_that_were_turned():
    model = text_model(
        "(float[n, 300] x, float[m, 200] b) => (y) { h = Gemm<transB = 1>(x, w) y = Add(h, b) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(weights(200, 300), "w"))
    ours, x, b = tgjit.Session(model.SerializeToString(), device="opencl"), floats(3, 300), floats(1, 200)
    assert_allclose(ours.run(None, {"x": x, "b": b})[0], x @ weights(200, 300).T + b, rtol=0, atol=2e-5)
    assert ours.stats()["compilations"] == 2


# ---- Failures ----


def test_a_bad_index_changes_no_variable():
    small, large = tgjit.variable(np.ones(3, np.float32)), tgjit.variable(np.ones(5000, np.float32))
    at = tgjit.input("at", "", dtype="i64")
    picked = tgjit.take(small, at)
    step = tgjit.compile(
        at, tgjit.with_effects(picked, tgjit.assign(small, small + picked), tgjit.assign(large, large * 2))
    )
    assert step(1) == 1
    with pytest.raises(tgjit.Error, match="index 3 is out of range for an axis of size 3"):
        step(3)
    assert (step(0), small.tolist(), set(large.tolist())) == (2, [4, 4, 4], {4})


def test_a_variable_follows_whoever_uses_it():
    count = tgjit.variable(np.zeros(5000, np.float32))
    there, here = (
        tgjit.compile([], tgjit.assign(count, count + 1)[0], device=each) for each in ("opencl", "cpu")
    )
    assert [step() for step in (there, there, here, there, here, here)] == [1, 2, 3, 4, 5, 6]
    there()
    count.write(np.full(5000, 10, np.float32))
    assert (there(), count.numpy()[-1]) == (11, 11)


def test_the_program_outlives_running_out_of_memory():
    x = tgjit.input("x", "n")
    f = tgjit.compile(x, tgjit.cumsum(x[:, None] * x, 1).sum())
    with pytest.raises(tgjit.Error, match="out of memory on opencl:0") as caught:
        f(np.ones(400_000, np.float32))
    assert (caught.value.code, f([1, 2])) == (tgjit.Status.MEMORY, 12)


def test_threads_share_a_session():
    shared, wrong = session(LOOKUP), []

    def call(number):
        for _ in range(100):
            try:
                answer = shared.run(None, {"table": [0, 1, 2], "at": [number] * (number + 1)})[0].tolist()
            except tgjit.Error:
                answer = None
            if answer != ([number] * (number + 1) if number < 3 else None):
                wrong.append(number)

    threads = [threading.Thread(target=call, args=[number]) for number in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert not wrong


# ---- Arrays on a device ----


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_inputs_and_outputs_can_stay_on_the_device(device):
    pair, total = session(PAIR, device=device), tgjit.DeviceArray(device=device)
    for length in (3, 0, 1000):
        a, b = floats(2 * length)[::2], floats(length, seed=1)
        kept, product = pair.run(None, {"a": tgjit.DeviceArray(a, device), "b": b}, into={"sum": total})
        assert kept is total
        assert (total.shape, total.dtype, type(product)) == ((length,), np.float32, np.ndarray)
        assert_array_equal(pair.run(["product"], {"a": total, "b": total})[0], (a + b) ** 2)
    assert_array_equal(pickle.loads(pickle.dumps(total)), a + b)


def test_a_device_array_may_decide_a_rank():
    summing = session("(float[2, 3] x, int64[1] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }")
    for axis in (0, 1):
        feeds = {"x": np.ones((2, 3), np.float32), "axes": tgjit.DeviceArray(np.array([axis]), "opencl")}
        assert summing.run(None, feeds)[0].tolist() == [[2, 2, 2], [3, 3]][axis]


def test_misuse_of_device_arrays_is_named():
    pair, a = session(PAIR), tgjit.DeviceArray(floats(3), "opencl")
    with pytest.raises(tgjit.Error, match="the array is on cpu, and the program on opencl:0"):
        pair.run(None, {"a": a, "b": tgjit.DeviceArray(floats(3), "cpu")})
    with pytest.raises(tgjit.Error, match="expected f32, got f64"):
        pair.run(None, {"a": a, "b": tgjit.DeviceArray(np.ones(3), "opencl")})
    with pytest.raises(tgjit.Error, match="cannot write a device array while"):
        pair.run(None, {"a": a, "b": a}, into={"sum": a})
    with pytest.raises(TypeError, match="must be a DeviceArray"):
        pair.run(None, {"a": a, "b": a}, into={"sum": floats(3)})
    assert_array_equal(a, floats(3))


@pytest.mark.parametrize("groups", [1, 2])
def test_filters_are_stored_once_and_read_in_whole_vectors(groups):
    filters = np.random.default_rng(0).standard_normal((128, 32, 3, 3), np.float32)
    with tgjit.using(tgjit.Context(device="opencl")):
        x = tgjit.input("x", ["n", 32 * groups, "h", "w"])
        y = tgjit.conv(x, filters, groups=groups)
        products = [
            kernel for kernel in tgjit.show(y, format="ir").split("// kernel") if "(contraction" in kernel
        ]
        assert products and not any("value.each[lane] = *" in kernel for kernel in products)
        assert tgjit.compile(x, y).stats()["weight_bytes"] == filters.nbytes
