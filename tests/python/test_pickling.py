"""Sessions, functions and tensors in pickles and other processes, and models in notebooks."""

import copy
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tgjit
import tgjit.onnxruntime
from onnx_peer import Input, node_model, text_model

X = np.arange(64, dtype=np.float32).reshape(2, 32)


def again(thing):
    """As in a process that has never seen its tensors."""
    pickled = pickle.dumps(thing)
    with tgjit.using(tgjit.Context()):
        return pickle.loads(pickled)


@pytest.fixture(autouse=True)
def context():
    with tgjit.using(tgjit.Context()):
        yield


def scaling(factor):
    return node_model("MatMul", [Input("n", 32), factor * np.eye(32, dtype=np.float32)])


def answer(session):
    return session.run(None, {"x0": X})[0]


def save_apart(model, path):
    path.parent.mkdir(exist_ok=True)
    (path.parent / "weights").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="weights")


# ---- Sessions ----


@pytest.mark.parametrize("kind", [tgjit.Session, tgjit.onnxruntime.InferenceSession])
def test_a_sessions_pickle_holds_its_model(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(scaling(2), "model.onnx")
    session = kind("model.onnx")
    monkeypatch.chdir("/")
    pickled = pickle.dumps(session)
    onnx.save(scaling(3), tmp_path / "model.onnx")
    assert_array_equal(answer(again(pickle.loads(pickled))), 2 * X)


def test_a_session_keeps_its_options_and_its_bytes():
    model = text_model(
        "(float[n] x, float[n] sum) => (float[n] total, float[n] y) {total = Add(x, sum) y = Neg(total)}"
    )
    contents, carry = bytearray(model.SerializeToString()), {"total": "sum"}
    session = tgjit.Session(contents, 1, facts="n <= 3", carry=carry, parts={"y": np.s_[-1:]})
    contents[:], session.note = b"", "mine"
    carry.clear()
    for other in (again(session), copy.copy(session), copy.deepcopy(session)):
        assert (other.stats()["threads"], other.carry, other.note) == (1, {"total": "sum"}, "mine")
        assert other.run(["y"], {"x": [1, 2], "sum": [1, 1]})[0].tolist() == [-3]
        with pytest.raises(tgjit.Error, match="n <= 3"):
            other.run(None, {"x": [0] * 4, "sum": [0] * 4})


def rewrite(path):
    """With the same size and date."""
    before = path.stat()
    path.write_bytes(scaling(3).SerializeToString())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(("change", "fate"), [(rewrite, "changed"), (os.remove, "been deleted")])
def test_a_session_whose_file_has_changed_refuses(tmp_path, change, fate):
    onnx.save(scaling(2), tmp_path / "model.onnx")
    session = tgjit.Session(tmp_path / "model.onnx")
    change(tmp_path / "model.onnx")
    with pytest.raises(pickle.PicklingError, match=f"model.onnx' has {fate} since the session was loaded"):
        pickle.dumps(session)
    assert_array_equal(answer(session), 2 * X)
    assert session._repr_mimebundle_() == {}


def test_external_data_must_stay_what_it_was(tmp_path):
    path = tmp_path / "model.onnx"
    save_apart(scaling(2), path)
    session = tgjit.Session(path)
    pickled = pickle.dumps(session)
    assert len(pickled) < 4096
    assert_array_equal(answer(again(pickle.loads(pickled))), 2 * X)
    save_apart(scaling(3), path)
    with pytest.raises(pickle.UnpicklingError, match="weights' has changed"):
        pickle.loads(pickled)
    save_apart(scaling(2), path)
    assert_array_equal(answer(pickle.loads(pickled)), 2 * X)
    session = tgjit.Session(path)
    (tmp_path / "weights").write_bytes(bytes(4096))
    with pytest.raises(pickle.PicklingError, match="weights' has changed"):
        pickle.dumps(session)


def test_a_link_to_external_data_must_lead_where_it_did(tmp_path):
    for factor in (2, 3):
        save_apart(scaling(factor), tmp_path / str(factor) / "model.onnx")
    shutil.copy(tmp_path / "2/model.onnx", tmp_path)
    (tmp_path / "weights").symlink_to("2/weights")
    pickled = pickle.dumps(tgjit.Session(tmp_path / "model.onnx"))
    (tmp_path / "weights").unlink()
    (tmp_path / "weights").symlink_to("3/weights")
    with pytest.raises(pickle.UnpicklingError, match=r"is now '.*3/weights'"):
        pickle.loads(pickled)


def test_what_keeps_nothing_to_pickle_says_so():
    x = tgjit.input("x", "n")
    for thing in (
        tgjit.Session(scaling(2).SerializeToString(), picklable=False),
        tgjit.compile([x], -x, picklable=False),
    ):
        with pytest.raises(pickle.PicklingError, match="picklable=False"):
            pickle.dumps(thing)


# ---- Tensors and functions ----


@pytest.mark.parametrize("dtype", ["bool", "uint8", "i64", "f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("shape", [(), (0, 3), (300, 7)])
def test_constants_and_variables(dtype, shape):
    values = tgjit.tensor(np.random.default_rng(0).integers(0, 3, shape)).astype(dtype).realize()
    for given in (values, values.named("c"), tgjit.variable(values, "v")):
        other = again(given)
        assert (other._describe(), other.astype("f32").tolist()) == (
            given._describe(),
            given.astype("f32").tolist(),
        )


def test_lazy_tensors_stay_recipes():
    x, noise = tgjit.input("x", "n"), tgjit.randn((3,))
    x, y, copied = again([x, (x[: tgjit.size("k")] * 2).named("y"), noise])
    assert (y.name, tgjit.compile([x], y)([1, 2, 3], k=2).tolist()) == ("y", [2, 4])
    assert copied.tolist() == noise.tolist()


def test_pickling_takes_no_step_and_shares_nothing():
    count = tgjit.variable(0, "count")
    step = tgjit.assign(count, count + 1)
    others = pickle.loads(pickle.dumps(step)), copy.deepcopy(step)
    assert [each.item() for each in (*others, *others, count)] == [1, 1, 2, 2, 0]


@pytest.mark.parametrize("order", [1, -1])
def test_one_pickle_has_a_variable_once(order):
    x, weights = tgjit.input("x", "n, 32"), tgjit.variable(tgjit.randn((32, 600)), "weights")
    loss = (tgjit.dropout(x, rate=0.5) @ weights).mean()
    step = tgjit.compile([x], tgjit.Adam([weights], rate=0.1).minimize(loss))
    things = [step, tgjit.compile([x], x @ weights), weights, weights * 2]
    step(X)
    other_step, predict, other_weights, doubled = again(things[::order])[::order]
    assert [other_step(X) for _ in range(3)] == [step(X) for _ in range(3)]
    assert_array_equal(other_weights, weights)
    assert_array_equal(doubled, 2 * weights.numpy())
    assert_array_equal(predict(X), things[1](X))


def test_a_function_keeps_its_form_and_options():
    b, a, unused = (tgjit.input(name, "n") for name in ("b", "a", "unused"))
    function = tgjit.compile([a, unused, b], {"less": a - b, "same": a}, threads=1, facts="n <= 2")
    for other in (again(again(function)), pickle.loads(pickle.dumps(function)), copy.copy(function)):
        assert {name: y.tolist() for name, y in other([5], [0], b=[1]).items()} == {"less": [4], "same": [5]}
        assert other.stats()["threads"] == 1
        with pytest.raises(tgjit.Error, match="n <= 2"):
            other(*np.zeros((3, 3), np.float32))


def test_a_function_arrives_where_its_inputs_name_is_taken():
    x = tgjit.input("x", "n, 32")
    pickled = pickle.dumps(tgjit.compile([x], x + 1))
    with tgjit.using(tgjit.Context()):
        tgjit.input("x", "3", "i64")
        assert_array_equal(pickle.loads(pickled)(X), X + 1)


def test_a_loaded_model_and_its_function(tmp_path):
    onnx.save(scaling(2), tmp_path / "model.onnx")
    model = tgjit.load_onnx(tmp_path / "model.onnx", variables=["*"])
    other, function = again((model, model.compile()))
    other.variables["x1"].write(3 * np.eye(32, dtype=np.float32))
    assert_array_equal(function(X)["y0"], 3 * X)
    assert_array_equal(other.compile()(X)["y0"], 3 * X)


def test_the_receiver_needs_a_custom_operation():
    x = tgjit.input("x", "n")
    median = tgjit.custom_op("median", run=lambda x: np.median(x, keepdims=True), shape=lambda x: x[:1])
    function = tgjit.compile([x], median(x))
    assert copy.deepcopy(function)([1, 2, 9]).tolist() == [2]
    with pytest.raises(pickle.UnpicklingError, match=r"^layer 1: median.*no such operation"):
        again(function)


def test_a_custom_operation_and_its_namesake_stay_apart():
    with tgjit.using(tgjit.Context()):
        x = tgjit.input("x", "n")
        own = tgjit.custom_op("median", compose=lambda x: x.min())
        function = tgjit.compile([x], [own(x), np.median(x), x.median()])
        for each in function, copy.deepcopy(function):
            assert each([1, 2, 9]) == [1, 2, 2]


def test_only_a_like_source_takes_a_place_in_a_graph(tmp_path):
    weights = tgjit.variable([1.0, 2.0])
    tgjit.save_json(tmp_path / "graph.json", [weights, -weights])
    unlike = [tgjit.variable([1.0]), tgjit.variable([1, 2]), tgjit.input("x", "2"), -weights]
    for sources in (
        *([each._handle] for each in unlike),
        [None, weights._handle],
        [None, None, weights._handle],
    ):
        with pytest.raises(tgjit.Error, match=r"not two inputs, or variables|no input or variable"):
            tgjit._core.load_json(weights._handle.context, bytes(tmp_path / "graph.json"), sources)


def work(session, function, values):
    return function(answer(session)), values + 1


def test_a_spawned_process_uses_them():
    x = tgjit.input("x", "n, 32")
    things = (
        tgjit.Session(scaling(2).SerializeToString()),
        tgjit.compile([x], tgjit.softmax(x)),
        tgjit.tensor(X),
    )
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        probabilities, more = pool.apply_async(work, things).get(60)
    assert_allclose(probabilities, things[1](2 * X))
    assert_array_equal(more, X + 1)


# ---- Notebooks ----


def drawables(folder):
    model = scaling(2)
    model.graph.node[0].name = "<script>"
    onnx.save(model, folder / "model.onnx")
    loaded = tgjit.load_onnx(folder / "model.onnx")
    stand_in = tgjit.onnxruntime.InferenceSession(model.SerializeToString())
    return loaded, loaded.compile(), tgjit.Session(folder / "model.onnx"), stand_in


@pytest.mark.parametrize("kind", ["image/svg+xml", "text/vnd.mermaid"])
def test_a_model_draws_itself(kind, tmp_path, monkeypatch):
    if kind == "text/vnd.mermaid":
        monkeypatch.setenv("PATH", str(tmp_path))
    elif not shutil.which("dot"):
        pytest.skip("needs Graphviz")
    for thing in drawables(tmp_path):
        bundle = thing._repr_mimebundle_(include=None, exclude=None)
        assert bundle.keys() == {"text/plain", kind}
        assert all("MatMul" in text for text in bundle.values())
        assert "script" in bundle[kind]
        assert "<script>" not in bundle[kind]


def test_a_large_model_is_a_table():
    y = x = tgjit.input("x", "n")
    for _ in range(300):
        y = y + x
    bundle = tgjit.Model(inputs={"x": x}, outputs={"y": y}, variables={})._repr_mimebundle_()
    assert list(bundle) == ["text/plain"]


def test_a_jitted_function_of_a_script_goes_by_value_where_the_pickler_can(tmp_path):
    (tmp_path / "script.py").write_text("""
import cloudpickle, pickle, sys, tgjit

@tgjit.jit
def double(x):
    return 2 * x

assert pickle.loads(pickle.dumps(double)) is double
sys.stdout.buffer.write(cloudpickle.dumps(double))
""")
    double = pickle.loads(subprocess.check_output([sys.executable, tmp_path / "script.py"]))
    assert double(np.arange(2)).tolist() == [0, 2]
