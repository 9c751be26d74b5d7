"""Quantising while loading: Session(quantize=...) and the command's --quantize."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from onnx import numpy_helper

import models
import tgjit
from models import floats

WIDTHS = ["int8", "int4"]
# What rounding normal weights, and the activations, leaves of a product; f32 would be far below.
ERRORS = {"int8": (2e-3, 2e-2), "int4": (4e-2, 12e-2)}
DENSE = "(float[n, 96] x) => (y) { [dense] y = MatMul(x, w) }"
TIED = """(int64[n] ids) => (rows, y) { [embed] rows = Gather(table, ids) t = Tanh(rows)
    [head] y = Gemm<transB = 1>(t, table) }"""
COPIED = (
    "(int64[n] ids) => (rows, y) { [embed] rows = Gather(table, ids) t = Tanh(rows) [head] y = MatMul(t, w) }"
)
CONV = "(float[n, 32, 6, 7] x) => (y) { [conv] y = Conv<pads = [1, 1, 1, 1]>(x, w) }"


def model(graph, **weights):
    parsed = models.parse(graph)
    parsed.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return parsed


def session(parsed, quantize=None, **options):
    return tgjit.Session(parsed.SerializeToString(), quantize=quantize, **options)


def error(got, want):
    assert got.shape == want.shape and got.dtype == want.dtype
    got, want = got.astype(float), want.astype(float)
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def moved(parsed, quantize, **feeds):
    """How far each output is from that of the model as it is."""
    pairs = zip(session(parsed, quantize).run(None, feeds), session(parsed).run(None, feeds), strict=True)
    return [error(got, want) for got, want in pairs]


def is_rounded(found, quantize):
    return ERRORS[quantize][0] < found < ERRORS[quantize][1]


# ---- What is rounded ----

PRODUCTS = {
    "plain": ("y = MatMul(x, w)", (96, 50)),
    "transposed": ("y = Gemm<transB = 1>(x, w)", (50, 96)),
    "sliced": (
        "a, b = Split<num_outputs = 2, axis = 1>(w) p = MatMul(x, a) q = MatMul(x, b) y = Add(p, q)",
        (96, 100),
    ),
    "batched": ("y = MatMul(x, w)", (3, 96, 50)),
    "computed": ("v = Neg(w) y = MatMul(x, v)", (96, 50)),
    "merged": ("v = Flatten<axis = 2>(w) y = MatMul(x, v)", (4, 24, 50)),
}


@pytest.mark.parametrize("quantize", WIDTHS)
@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name, quantize):
    nodes, shape = PRODUCTS[name]
    parsed = model(f"(float[n, 96] x) => (y) {{ {nodes} }}", w=floats(*shape, seed=1))
    assert is_rounded(*moved(parsed, quantize, x=floats(9, 96)), quantize)


@pytest.mark.parametrize("quantize", WIDTHS)
def test_half_floats(quantize):
    parsed = model(
        TIED.replace("Gemm<transB = 1>(t, table)", "MatMul(t, w)"),
        table=floats(70, 64).astype(np.float16),
        w=floats(64, 80, seed=1).astype(np.float16),
    )
    rows, y = moved(parsed, quantize, ids=np.arange(20))
    assert is_rounded(rows, "int8") and is_rounded(y, quantize)


def test_a_depth_that_blocks_do_not_divide_gets_8_bits():
    parsed = model(DENSE.replace("96", "99"), w=floats(99, 50, seed=1))
    assert is_rounded(*moved(parsed, "int4", x=floats(9, 99)), "int8")


@pytest.mark.parametrize("quantize", WIDTHS)
def test_convolutions_get_8_bits(quantize):
    parsed = model(CONV, w=floats(24, 32, 3, 3, seed=1))
    assert is_rounded(*moved(parsed, quantize, x=floats(2, 32, 6, 7)), "int8")


@pytest.mark.parametrize("quantize", WIDTHS)
def test_products_in_a_loop(quantize):
    parsed = model(
        "(float[steps, n, 64] x) => (y) { y = LSTM<hidden_size = 32>(x, w, r) }",
        w=floats(1, 128, 64, seed=1) / 8,
        r=floats(1, 128, 32, seed=2) / 8,
    )
    assert 1e-3 < moved(parsed, quantize, x=floats(5, 2, 64))[0] < ERRORS[quantize][1]


def test_transposed_convolutions():
    graph = "(float[n, 32, 6, 7] x) => (y) { y = ConvTranspose<strides = [2, 2]>(x, w) }"
    assert is_rounded(
        *moved(model(graph, w=floats(32, 64, 4, 4, seed=1)), "int8", x=floats(2, 32, 6, 7)), "int8"
    )


@pytest.mark.parametrize("flag", [True, False])
def test_products_and_lookups_in_branches(flag):
    graph = """(float[n, 96] x, bool flag, int64[m] ids) => (y) { y = If(flag) <
        then_branch = a () => (float[?, 50] p) { p = MatMul(x, w) },
        else_branch = b () => (float[?, 50] q) { q = Gather(w, ids) } > }"""
    feeds = {"x": floats(9, 96), "flag": np.array(flag), "ids": np.array([1000 if flag else 3, 5])}
    assert is_rounded(*moved(model(graph, w=floats(96, 50, seed=1)), "int8", **feeds), "int8")


@pytest.mark.parametrize("quantize", WIDTHS)
def test_tied_tables_have_one_set_of_codes(quantize):
    table, feeds = floats(300, 64), {"ids": np.array([0, 299, -1, 7, 150])}
    tied, copied = model(TIED, table=table), model(COPIED, table=table, w=table.T.copy())
    assert all(0 < found < ERRORS[quantize][1] for found in moved(tied, quantize, **feeds))
    np.testing.assert_equal(
        session(copied, quantize).run(None, feeds), session(tied, quantize).run(None, feeds)
    )


def test_the_search_for_scales_beats_rounding_by_the_peak():
    table = floats(300, 64)
    (rounded,) = session(model(TIED, table=table), "int4").run(["rows"], {"ids": np.arange(300)})
    blocks = table.reshape(-1, 32)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(1)[:, None], 1) / -8
    plain = ((blocks / scales).round().clip(-8, 7) * scales).reshape(table.shape)
    assert error(rounded, table) < 0.98 * error(plain, table)


def test_a_table_that_differs_in_one_place_is_not_tied():
    table = floats(300, 64)
    w = table.T.copy()
    w[:, -1] = 5
    assert all(found < 2e-2 for found in moved(model(COPIED, table=table, w=w), "int8", ids=np.array([299])))


def test_a_bad_index_is_still_reported():
    with pytest.raises(tgjit.Error, match="embed"):
        session(model(TIED, table=floats(300, 64)), "int4").run(None, {"ids": np.array([300])})


# ---- What is not ----


def with_element(value):
    w = floats(96, 50, seed=1)
    w[40, 7] = value
    return w


KEPT = {
    "infinite": with_element(-np.inf),
    "nan": with_element(np.nan),
    "huge": with_element(np.finfo(np.float32).max / 8),
    "minute": floats(96, 50, seed=1) * np.float32(1e-36),
    "zeros": np.zeros((96, 50), np.float32),
    "few columns": floats(96, 10, seed=1),
    "f64": floats(96, 50, seed=1).astype(float),
}


@pytest.mark.parametrize("name", KEPT)
def test_weights_that_stay(name):
    w = KEPT[name]
    parsed = model(DENSE.replace("float", "double") if w.dtype == float else DENSE, w=w)
    feeds = {"x": floats(3, 96).astype(w.dtype)}
    np.testing.assert_equal(session(parsed, "int4").run(None, feeds), session(parsed).run(None, feeds))


def test_a_file_that_is_quantised_stays_so():
    parsed = model(
        "(float[n, 96] x) => (y) { w = DequantizeLinear(codes, scale) y = MatMul(x, w) }",
        codes=(floats(96, 50) * 30).astype(np.int8),
        scale=np.float32(0.1),
    )
    assert moved(parsed, "int4", x=floats(3, 96)) == [0]


@pytest.mark.parametrize("quantize", WIDTHS)
def test_each_column_keeps_its_own_magnitude(quantize):
    """Some of these scales are beyond f16's range."""
    sizes = np.repeat(np.float32([1e-12, 1e-6, 0, 1, 1e9]), 10)
    parsed, feeds = model(DENSE, w=floats(96, 50, seed=1) * sizes), {"x": floats(40, 96)}
    (got,), (want,) = session(parsed, quantize).run(None, feeds), session(parsed).run(None, feeds)
    assert not got[:, 20:30].any()
    assert all(is_rounded(error(got[:, i : i + 10], want[:, i : i + 10]), quantize) for i in (0, 10, 30, 40))


def test_an_unknown_width():
    with pytest.raises(tgjit.Error, match="cannot quantize to 'int3'; there are int8 and int4"):
        session(model(DENSE, w=floats(96, 50)), "int3")


# ---- Calls ----


@pytest.mark.parametrize("quantize", WIDTHS)
@pytest.mark.parametrize(
    ("graph", "w", "x"), [(DENSE, (96, 50), (7, 96)), (CONV, (24, 32, 3, 3), (7, 32, 6, 7))]
)
def test_a_row_does_not_depend_on_its_batch(graph, w, x, quantize):
    quantized, x = session(model(graph, w=floats(*w, seed=1)), quantize), floats(*x)
    x[1] *= 1e4
    x[2] = 0
    x[3].flat[5] = np.nan
    (whole,) = quantized.run(None, {"x": x})
    assert not whole[2].any() and np.isnan(whole[3]).any() and np.isfinite(whole[4:]).all()
    for row in range(len(x)):
        np.testing.assert_equal(quantized.run(None, {"x": x[row : row + 1]})[0][0], whole[row])
    assert quantized.run(None, {"x": x[:0]})[0].shape == (0, *whole.shape[1:])


LATER_FORMS = {
    "general": ("float[m, 300] b", "z = Add(y, b)", [{"b": floats(3, 300)}, {"b": floats(1, 300)}]),
    "separate": ("float[n] b", "z = Neg(b)", [{"b": floats(3)}, {"b": floats(5)}]),
    "variant": (
        "int64[1] axes",
        "z = ReduceSum<keepdims = 0>(y, axes)",
        [{"axes": np.array([axis])} for axis in (0, 1)],
    ),
}


@pytest.mark.parametrize("quantize", WIDTHS)
@pytest.mark.parametrize("name", LATER_FORMS)
def test_later_compilations_have_the_same_weights_without_the_file(save, name, quantize):
    port, node, calls = LATER_FORMS[name]
    graph = f"""(int64[n] ids, {port}) => (y, z, most, sums) {{ rows = Gather(table, ids)
        a = MatMul(rows, own) b2 = MatMul(a, shared) y = MatMul(b2, copy) most = ReduceMax(shared)
        b3 = ReduceMax(y) sums = Add(own, b3) {node} }}"""
    table = floats(300, 64)
    weights = {"table": table, "copy": table.T.copy(), "own": floats(64, 96), "shared": floats(96, 64)}
    path = save(model(graph, **weights))
    quantized = tgjit.Session(path, quantize=quantize)
    path.write_bytes(b"")
    first = quantized.run(None, {"ids": np.array([5, 0, 299]), **calls[0]})
    compilations = quantized.stats()["compilations"]
    second = quantized.run(None, {"ids": np.array([5, 0, 299]), **calls[1]})
    assert quantized.stats()["compilations"] > compilations
    np.testing.assert_equal(second[0], first[0])
    assert second[2] == first[2] == weights["shared"].max()
    np.testing.assert_equal(second[3], weights["own"] + first[0].max())


# ---- Memory ----

BYTES = {"int8": 1, "int4": 4.5 / 8}


@pytest.mark.parametrize("quantize", WIDTHS)
@pytest.mark.parametrize("graph", [TIED, COPIED])
def test_tied_tables_are_stored_once(graph, quantize):
    table = floats(512, 256)
    held = session(model(graph, table=table, w=table.T.copy()), quantize).stats()["weight_bytes"]
    assert 1 <= held / (table.size * BYTES[quantize]) < 1.1


GROWTH = """
import mmap, sys, numpy as np, tgjit
def resident(): return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
def used():
    session = tgjit.Session(sys.argv[1], threads=1, quantize="int4")
    for length in (2, 3):
        session.run(None, {"x": np.ones((2, 2048), np.float32), "b": np.ones(length, np.float32)})
    return session
first, before = used(), resident()
second = used()
print(second.stats()["compilations"], resident() - before)
"""


def test_no_floats_stay_for_later_compilations(save):
    w = floats(2048, 4096)
    path = save(model("(float[n, 2048] x, float[n] b) => (y, z) { y = MatMul(x, w) z = Neg(b) }", w=w))
    compilations, growth = map(int, subprocess.check_output([sys.executable, "-c", GROWTH, path]).split())
    assert compilations == 2 and growth < w.nbytes / 2


# ---- The command ----


@pytest.fixture
def copied(save, tmp_path):
    np.save(tmp_path / "ids.npy", np.arange(0, 300, 7))
    table = floats(300, 64)
    return save(model(COPIED, table=table, w=table.T.copy()))


def test_run_and_bench(command, copied, tmp_path):
    command("run", copied, "--quantize", "int4", "--input", "ids.npy", "--output-dir", "out")
    want = tgjit.Session(copied, quantize="int4").run(["y"], {"ids": np.load(tmp_path / "ids.npy")})
    np.testing.assert_equal(np.load(tmp_path / "out/y.npy"), want[0])
    report = json.loads(command("bench", copied, "--quantize=int4", "--dim=n=2", "--seconds=0.01", "--json"))
    assert report["stats"]["weight_bytes"] == tgjit.Session(copied, quantize="int4").stats()["weight_bytes"]
    assert "int8 and int4" in command("run", copied, "--quantize", "half", "--dim", "n=1", status=1)


def test_check_gives_sizes_and_errors_by_layer(command, copied, tmp_path):
    text = command("check", copied, "--quantize", "int4", "--input", "ids.npy")
    rows = re.findall(r"^  int4 by 32 +(\d+) +(\d+) +(\S+) +(\S+)  (\w+)$", text, re.M)
    assert [(row[0], row[1], row[4]) for row in rows] == [("76800", "10800", "embed"), ("76800", "0", "head")]
    assert re.search(r"in all +153600 +10800\n", text)
    errors = moved(models.onnx.load(copied), "int4", ids=np.load(tmp_path / "ids.npy"))
    assert [row[3] for row in rows] == [f"{found:.1e}" for found in errors]
    assert text.endswith(f"  rows: {errors[0]:.1e}\n  y: {errors[1]:.1e}\n")
    assert is_rounded(float(rows[0][2]), "int4")


def test_check_without_inputs_and_of_odd_models(command, copied, save):
    assert "give --input or --dim" in command("check", copied, "--quantize", "int8")
    assert "only with --quantize" in command("check", copied, "--dim", "n=1", status=2)
    assert "  kept " in command("check", save(model(DENSE, w=KEPT["nan"])), "--quantize=int8", "--dim=n=2")
    assert "int8: nothing" in command("check", save(models.DOUBLE), "--quantize=int8")
    steered = (
        "(float[n, 96] x, int64[1] axes) => (z) { y = MatMul(x, w) z = ReduceSum<keepdims = 0>(y, axes) }"
    )
    text = command("check", save(model(steered, w=floats(96, 50))), "--quantize=int8", "--dim=n=2")
    assert "not listed" in text and re.search(r"z: \d\.\de-0[23]\n", text)


@pytest.mark.parametrize("width", WIDTHS)
def test_compile_takes_the_option_too(width):
    x, weights, rows = tgjit.input("x", "n, 96"), floats(96, 50), floats(7, 96)
    got, exact = tgjit.compile([x], x @ tgjit.tensor(weights), quantize=width)(rows), rows @ weights
    assert is_rounded(np.linalg.norm(got - exact) / np.linalg.norm(exact), width)
