"""Files as exporters really write them, and what `tgjit check` and `tgjit show` say of faulty ones."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import models
import tgjit


def with_dimensions(graph, *shapes):
    model = models.parse(graph)
    for port, shape in zip(model.graph.input, shapes, strict=True):
        port.CopyFrom(helper.make_tensor_value_info(port.name, TensorProto.FLOAT, shape))
    return model


def expect_as_onnxruntime(path, **feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    want = onnxruntime.InferenceSession(path, options).run(None, feeds)
    for got, expected in zip(tgjit.Session(path).run(None, feeds), want, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("name", ["", "?", "None", "-1", -1, None, "n + 1", "2*n", "n -", "a b/c"])
def test_a_dimensions_name_rejects_no_call(save, name):
    graph = "(float[n] a, float[n] b, float[n] c) => (float[n] y) { y = Concat<axis = 0>(a, b, c) }"
    is_unknown = name in ("", "?", "None", "-1", -1, None)
    path = save(with_dimensions(graph, ["n"], [name], [name]))
    expect_as_onnxruntime(
        path, a=models.floats(2), b=models.floats(7), c=models.floats(5 if is_unknown else 7)
    )


@pytest.mark.parametrize(("name", "shown"), [("past + seq", "past + seq"), ("past + 1", '"past + 1"')])
def test_a_name_is_an_expression_where_the_graph_demands_it(save, command, name, shown):
    graph = """(float[n] old, float[n] new, float[n] weights) => (float y)
        { all = Concat<axis = 0>(old, new) y = MatMul(all, weights) }"""
    path = save(with_dimensions(graph, ["past"], ["seq"], [name]))
    assert f"weights: f32[{shown}]" in command("check", path)
    expect_as_onnxruntime(path, old=models.floats(3), new=models.floats(4), weights=models.floats(7))


def test_dimensions_that_are_wrongly_named_alike(save):
    path = save("(float[n] a, float[n] b) => (float[n] y) { y = Concat<axis = 0>(a, b) }")
    feeds = {"a": models.floats(2), "b": models.floats(3)}
    assert tgjit.Session(path).run(None, feeds)[0].shape == (5,)
    with pytest.raises(tgjit.Error, match="n = 2"):
        tgjit.Session(path, forbid_variants=True).run(None, feeds)
    assert tgjit.Session(path, separate_dimensions=True).run(None, feeds)[0].shape == (5,)


def test_dividing_by_the_last_element_needs_no_variant(save):
    graph = """(float[n] x) => (float[n] y) <int64[1] last = {-1}, int64[1] end = {9223372036854775807}>
        { total = Slice(x, last, end) y = Div(x, total) }"""
    x = models.floats(5)
    np.testing.assert_allclose(
        tgjit.Session(save(graph), forbid_variants=True).run(None, {"x": x})[0], x / x[-1]
    )


def test_stale_types_are_ignored(save):
    model = models.parse("(float[n, 3] x) => (float[1, 9] y) <int64[5] t> { t = Neg(x) y = Relu(t) }")
    x = models.floats(4, 3)
    np.testing.assert_array_equal(tgjit.Session(save(model)).run(None, {"x": x})[0], np.maximum(-x, 0))


@pytest.mark.parametrize("dtype", models.DTYPES)
def test_typed_fields(save, dtype):
    model = models.identity(dtype, [4])
    values = np.array([0, 1, 100, -3]).astype(dtype)
    model.graph.initializer.append(
        helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(values.dtype), [4], values)
    )
    assert not model.graph.initializer[0].raw_data
    np.testing.assert_array_equal(tgjit.Session(save(model)).run(None, {})[0], values, strict=True)


def test_unnamed_nodes_out_of_order_with_omitted_inputs(save):
    graph = "(float[n] x) => (float[n] y) <float top = {0.5}> { y = Clip(t, , top) t = Neg(x) }"
    x = models.floats(9)
    np.testing.assert_array_equal(tgjit.Session(save(graph)).run(None, {"x": x})[0], np.minimum(-x, 0.5))


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field_start(number, length):
    return varint(number << 3 | 2) + varint(length)


@pytest.mark.parametrize("is_external", [True, False])
def test_weights_past_four_gigabytes_of_a_sparse_file(tmp_path, is_external):
    gap, weights = 5 << 30, np.array([1, 2, 3], np.float32)
    model = models.parse("(float[3] x) => (float[3] y) { y = Add(x, w) }")
    unused = TensorProto(name="unused", data_type=TensorProto.UINT8, dims=[gap])
    if is_external:
        tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=1)
        tensor.external_data.add(key="location", value="data")
        tensor.external_data.add(key="offset", value=str(gap))
        onnx.save(model, tmp_path / "model.onnx")
        before, after = b"", weights.tobytes()
    else:
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
        after = model.graph.SerializeToString()
        model.ClearField("graph")
        before = unused.SerializeToString() + field_start(9, gap)
        before = field_start(5, len(before) + gap) + before
        before = model.SerializeToString() + field_start(7, len(before) + gap + len(after)) + before
    with open(tmp_path / ("data" if is_external else "model.onnx"), "wb") as file:
        file.write(before)
        file.seek(gap, 1)
        file.write(after)
    (y,) = tgjit.Session(tmp_path / "model.onnx").run(None, {"x": weights})
    np.testing.assert_array_equal(y, 2 * weights)


def test_a_git_lfs_pointer_is_recognised(tmp_path, command):
    (tmp_path / "model.onnx").write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    )
    assert "Git LFS pointer" in command("check", "model.onnx", status=1)


def test_check_describes_a_sound_model_and_tests_arrays(save, command, tmp_path):
    save(models.DOUBLE)
    np.save(tmp_path / "good.npy", models.floats(5, 3))
    np.save(tmp_path / "bad.npy", models.floats(5, 4))
    assert command("check", "model.onnx", "--input", "good.npy").splitlines() == [
        "model.onnx is sound",
        *("inputs:", "  x: f32[batch, 3]", "outputs:", "  y: f32[batch, 3]", "guards: none"),
        "the array for 'x' fits",
    ]
    assert "expected f32[batch, 3], got f32[5, 4]" in command(
        "check", "model.onnx", "--input=x=bad.npy", status=1
    )


def test_check_stays_short_however_many_guards_there_are(save, command):
    inputs = ", ".join(f"float[n{i}, n{i + 1}b] x{i}" for i in range(50))
    products = " ".join(f"y{i} = MatMul(y{i - 1}, x{i})" for i in range(1, 50))
    save(f"({inputs}) => (float[a, b] y49) {{ y0 = Identity(x0) {products} }}")
    guards = command("check", "model.onnx").partition("guards:\n")[2].splitlines()
    assert len(guards) == 31
    assert guards[-1].strip().startswith("19 not shown, the first for ")


def test_a_faulty_model_is_listed_and_still_shown(save, command, build):
    model = models.parse(
        """(float[2] x, float[3] v) => (float[2] a, float[2] c)
        { a = Add(x, b) b = Elu<alpha = 0.5>(a) c = Mul(x, v) }"""
    )
    model.graph.node[0].name = "\x1b[2J"
    done = subprocess.run([build / "tgjit", "check", save(model)], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("error: ")) == (1, 2)
    assert "has 2 faults" in done.stderr
    tree = command("show", "model.onnx")
    assert "alpha=0.5" in tree
    assert "a cycle through" in tree
    assert "\x1b" not in tree + done.stdout
    assert "cycle" in command("show", "model.onnx", "--as", "dot", status=1)
