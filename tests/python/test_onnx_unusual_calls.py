"""Calls that a model's first graph does not serve, and what may happen to its files meanwhile."""

import os

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

import tgjit
from onnx_peer import compare, floats, ints, text_model, weights


def model_of(text, **initializers):
    model = text_model(text)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in initializers.items())
    return model


def session_of(text, **initializers):
    return tgjit.Session(model_of(text, **initializers).SerializeToString())


# ---- Other inputs ----

GAINS = "(float[n] x, float[k] gain, float[1] bias) => (float[n] y) { h = Mul(x, gain) y = Add(h, bias) }"


def test_any_inputs_with_initializers_can_be_fed():
    model, x = model_of(GAINS, gain=floats(2), bias=floats(1)), {"x": floats(3, 4)}
    gain, bias = {"gain": floats(5, 6)}, {"bias": floats(7)}
    compare(model, [x, x | gain, x, x | bias, x | gain | bias, x | {"gain": floats(9)}, x])
    session = tgjit.Session(model.SerializeToString())
    assert [port.name for port in session.get_inputs()] == ["x"]
    assert [port.shape for port in session.get_overridable_initializers()] == [["?"], [1]]
    for _ in range(2):
        assert_array_equal(session.run(None, x | {"bias": [0.5]})[0], [6.5, 8.5])
    assert session.stats()["compilations"] == 2
    with pytest.raises(tgjit.Error, match=r"'bias'.*\[1\].*\[2\]"):
        session.run(None, x | {"bias": floats(1, 2)})
    with pytest.raises(tgjit.Error, match="unknown input"):
        tgjit.Session(model.SerializeToString(), forbid_variants=True).run(None, x | bias)


def test_one_name_on_two_lengths_beside_a_fed_axis():
    text = """(float[n, n] a, float[n, n] b, int64[1] axes) => (float[?, ?] y)
        { c = Concat<axis = 0>(a, b) y = ReduceSum(c, axes) }"""
    same, other = {"a": weights(2, 2), "b": weights(2, 2)}, {"a": weights(1, 3), "b": weights(4, 3)}
    compare(model_of(text, axes=ints(0)), [same, other, other | {"axes": ints(1)}, same | {"axes": ints(1)}])


def test_lengths_that_must_agree_compile_nothing():
    session = session_of("(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }")
    with pytest.raises(tgjit.Error, match=r"input 'b': expected shape \[n\] with n = 2, got \[3\]"):
        session.run(None, {"a": weights(2), "b": weights(3)})
    assert session.stats()["compilations"] == 1


def test_a_computed_size_may_be_minus_one_or_zero():
    text = """(float[n, 6] x, float[m] z) => (float[?, ?] y)
        { m = Shape(z) d = Sub(m, two) s = Concat<axis = 0>(d, six) y = Reshape(x, s) }"""
    calls = [{"x": weights(3, 6), "z": weights(m)} for m in (5, 1, 2, 5)]
    compare(model_of(text, two=ints(2), six=ints(6)), calls)


def test_random_numbers_go_on_across_variants():
    text = """(float[4, 4] x, int64[1] a) => (float[4, 4] r, float[4, 4] q, float[?, ?] s)
        { r = RandomUniformLike<seed = 1.0>(x) q = RandomNormalLike(x) s = ReduceSum(x, a) }"""
    steady, changing = session_of(text), session_of(text)
    for axis in (0, 1, 0, -1):
        expected = steady.run(["r", "q"], {"x": weights(4, 4), "a": ints(0)})
        assert_array_equal(changing.run(["r", "q"], {"x": weights(4, 4), "a": ints(axis)}), expected)


# ---- Faults where a call need not go ----

FAULTS = {"inner sizes": "MatMul(x, x)", "index 7": "Gather(x, seven)", "axis": "Softmax<axis = 5>(x)"}


@pytest.mark.parametrize("cause", FAULTS)
@pytest.mark.parametrize("condition", ["Identity(flag)", "Less(one, n)"])
@pytest.mark.parametrize("faulty", ["then", "else"])
def test_a_fault_in_a_branch(cause, condition, faulty):
    sound = "else" if faulty == "then" else "then"
    text = f"""(float[2, 3] x, bool flag, float[n] z) => (float[?, ?] y) {{
        n = Size(z) c = {condition} y = If(c) <
        {faulty}_branch = a () => (float[?, ?] t) {{ t = {FAULTS[cause]} }},
        {sound}_branch = b () => (float[?, ?] e) {{ e = Neg(x) }}> }}"""
    session, x = session_of(text, seven=ints(7), one=np.array(1)), weights(2, 3)

    def run(holds):
        return session.run(None, {"x": x, "flag": np.array(holds), "z": weights(1 + holds)})

    assert_array_equal(run(sound == "then")[0], -x)
    with pytest.raises(tgjit.Error, match=cause):
        run(faulty == "then")


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_in_a_loop_that_makes_no_turn(cause):
    body = f"(float[2, 3] next, float[4] row) {{ next = {FAULTS[cause]} row = Neg(x) }}"
    loop = f"Loop(turns, , x) <body = g (int64 i, bool c, float[2, 3] s) => (bool c, {body[1:]}>"
    scan = f"Scan(x, z) <num_scan_inputs = 1, body = g (float[2, 3] s, float e) => {body}>"
    for node in loop, scan:
        text = f"""(float[2, 3] x, int64 turns, float[n] z) => (float[2, 3] y, float[?, 4] rows)
            {{ y, rows = {node} }}"""
        session, x = session_of(text, seven=ints(7)), weights(2, 3)
        y, rows = session.run(None, {"x": x, "turns": np.array(0), "z": weights(0)})
        assert_array_equal(y, x)
        assert rows.shape == (0, 4)
        with pytest.raises(tgjit.Error, match=cause):
            session.run(None, {"x": x, "turns": np.array(1), "z": weights(1)})


def test_a_guard_names_the_input_and_sizes_that_would_do():
    steps = [f"d{i + 1} = MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>(d{i})" for i in range(5)]
    text = f"""(float[1, 1, w] d0) => (float[?, ?, ?] y)
        {{ {" ".join(steps)} up = Resize(d5, , scales) y = Concat<axis = 1>(d0, up) }}"""
    with pytest.raises(tgjit.Error, match=r"input 'd0' is \[1, 1, 100\]; w = 96 or 128 would do") as error:
        session_of(text, scales=floats(1, 1, 32)).run(None, {"d0": weights(1, 1, 100)})
    assert len(str(error.value)) < 400


# ---- Files ----

LAYERS = """(float[n, 96] x, float[n, 96] z, int64[1] axes) => (float[?, ?] y) {
    both = Concat<axis = 0>(x, z) h = MatMul(both, a) g = Gemm<transB = 1>(h, b) scaled = Mul(c, two)
    f = MatMul(g, scaled) y = ReduceSum(f, axes) }"""


def save_layers(path, external, factor=1, **more):
    matrices = {name: factor * weights(96, 96, low=-i / 9, high=0.1) for i, name in enumerate("abc")}
    model = model_of(LAYERS, two=floats(2), **matrices, **more)
    data = path.with_suffix(".data")
    data.write_bytes(b"")
    here = path.with_suffix(".new")
    onnx.save(model, here, "protobuf", save_as_external_data=external, location=data.name)
    path.write_bytes(here.read_bytes())
    return [path, data]


def cut_short(files):
    for file in files:
        os.truncate(file, 0)


def overwrite(files):
    for file in files:
        with open(file, "r+b") as opened:
            opened.write(bytes(file.stat().st_size))


def delete(files):
    for file in files:
        file.unlink()


@pytest.mark.parametrize("damage", [cut_short, overwrite, delete])
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("default", [{}, {"axes": ints(0)}], ids=["steered", "optional"])
def test_a_session_needs_no_file(tmp_path, damage, external, default):
    files = save_layers(tmp_path / "m.onnx", external, **default)
    calls = [
        {"x": weights(2, 96), "z": weights(n, 96), "axes": ints(axis)} for n in (2, 3) for axis in (0, 1)
    ]
    first = tgjit.Session(files[0])
    expected = [first.run(None, feeds)[0] for feeds in calls]
    session = tgjit.Session(files[0])
    damage(files)
    for feeds, y in zip(calls, expected, strict=True):
        assert_array_equal(session.run(None, feeds)[0], y)
    compare(onnx.load(save_layers(tmp_path / "m.onnx", external, **default)[0]), calls)


@pytest.mark.parametrize("external", [False, True])
def test_a_file_that_changes_before_compiling_is_an_error(tmp_path, external):
    files = save_layers(tmp_path / "m.onnx", external, axes=ints(0))
    model = tgjit.load_onnx(files[0])
    overwrite(files)
    with pytest.raises(tgjit.Error, match="has changed"):
        tgjit.compile(model.inputs, model.outputs)


@pytest.mark.parametrize(
    ("place", "opens"),
    [
        ("models--a--b/blobs/01", True),
        ("blobs/ab/ab01", True),
        ("models--c--d/blobs/01", False),
        ("token", False),
    ],
)
def test_links_in_a_hub_cache(tmp_path, place, opens):
    snapshot = tmp_path / "models--a--b/snapshots/0123/onnx"
    snapshot.mkdir(parents=True)
    files = save_layers(snapshot / "m.onnx", True)
    for file, target in zip(files, [tmp_path / "blobs/cd/cd02", tmp_path / place], strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        file.rename(target)
        file.symlink_to(target)
    if opens:
        feeds = {"x": weights(1, 96), "z": weights(1, 96), "axes": ints(1)}
        assert tgjit.Session(files[0]).run(None, feeds)[0].shape == (2, 1)
    else:
        with pytest.raises(tgjit.Error, match="outside the model's folder"):
            tgjit.Session(files[0])
