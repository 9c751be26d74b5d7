"""Each limit of docs/limits.md: what is at it works, and what is past it is refused by name."""

import json

import numpy as np
import onnx
import pytest
import safetensors.numpy
from onnx import TensorProto, helper

import models
import tgjit
from onnx_peer import text_model


def refused(words, code=tgjit.Status.LIMIT):
    return pytest.raises(tgjit.Error, match=words, check=lambda error: error.code == code)


# ---- Rank ----


def test_rank_of_a_tensor():
    x = tgjit.input("x", [2] * 12)
    values = np.arange(4096, dtype=np.float32).reshape([2] * 12)
    np.testing.assert_array_equal(tgjit.compile([x], x.T + x)(values), values.T + values)
    with refused("13.* 12"):
        x.unsqueeze(0)
    with refused("13.* 12"):
        tgjit.input("y", [1] * 13)


READERS = {
    "a.npy": (np.save, tgjit.load_npy),
    "a.safetensors": (
        lambda path, array: safetensors.numpy.save_file({"a": array}, path),
        lambda path: tgjit.load_safetensors(path)["a"],
    ),
    "a.onnx": (
        lambda path, array: onnx.save(models.identity(array.dtype, array.shape), path),
        lambda path: tgjit.load_onnx(path).outputs["y"],
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_rank_in_a_file(tmp_path, name):
    write, read = READERS[name]
    write(tmp_path / name, np.ones([1] * 12, np.float32))
    assert read(tmp_path / name).ndim == 12
    write(tmp_path / f"1{name}", np.ones([1] * 13, np.float32))
    with pytest.raises(tgjit.Error, match=r"rank.*limit.* 12"):
        read(tmp_path / f"1{name}")


# ---- Expressions ----

EXPRESSIONS = {
    "the text is nested more than 200 deep": (200, lambda count: "(" * count + "n" + ")" * count),
    "nested more than 1000 deep": (1000, lambda count: "n" + "".join(f"%m{i}" for i in range(count))),
    "8192 terms": (8192, lambda count: "+".join(f"n{i}" for i in range(count))),
    "1024 clauses": (1024, lambda count: "&&".join(f"n{i}" for i in range(count))),
    "64 factors": (64, lambda count: "*".join("n" * count)),
}


@pytest.mark.parametrize("words", EXPRESSIONS)
def test_size_of_an_expression(words):
    limit, text = EXPRESSIONS[words]
    with tgjit.using(tgjit.Context()):
        assert tgjit.input("x", text(limit)).ndim == 1
        for count in limit + 1, 100 * limit:
            with pytest.raises(tgjit.Error, match=words):
                tgjit.input(f"x{count}", text(count))


def test_sizes_at_which_folded_arithmetic_would_wrap():
    """The product wraps to a negative number at 2^63, and folding has already decided that it is not one."""
    model = text_model("""(float[0, n, m] x) => (bool is_negative) <int64 scale = {1024}, int64 zero = {0}> {
        sizes = Shape<start = 1>(x) count = ReduceProd<keepdims = 0>(sizes)
        scaled = Mul(count, scale) is_negative = Less(scaled, zero) }""")
    session = tgjit.Session(model.SerializeToString())
    assert not session.run(None, {"x": np.empty((0, 2**25, 2**26), np.float32)})[0]
    with refused("Mul.*must stay within 64 bits", tgjit.Status.GUARD):
        session.run(None, {"x": np.empty((0, 2**26, 2**27), np.float32)})


def test_lazy_values_wrap_at_any_size():
    def is_negative(count):
        return (tgjit.arange(count, dtype="i64")[-3:] * 2**26 < 0).tolist()

    assert is_negative(5000) == [False] * 3
    assert is_negative(2**37 + 2) == [False, True, True]


# ---- ONNX ----


def floats(name, shape=("n",)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def nested_branches(depth):
    """Negates x if c. Protobuf would refuse to copy so deep a message, so each level is added in place."""
    model = text_model("(float[n] x, bool c) => (float[n] y0) { y0 = Neg(x) }")
    graph = model.graph
    for level in range(depth):
        same = helper.make_graph(
            [helper.make_node("Identity", ["x"], ["same"])], "else", [], [floats("same")]
        )
        graph.node[0].CopyFrom(helper.make_node("If", ["c"], [f"y{level}"], else_branch=same))
        graph = graph.node[0].attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.node.append(helper.make_node("Neg", ["x"], [f"y{level + 1}"]))
        graph.output.append(floats(f"y{level + 1}"))
    return model.SerializeToString()


def test_nesting_of_subgraphs():
    session, x = tgjit.Session(nested_branches(32)), np.float32([1, 2])
    assert [session.run(None, {"x": x, "c": np.array(c)})[0].tolist() for c in (True, False)] == [
        [-1, -2],
        [1, 2],
    ]
    for depth in 33, 1000:
        with refused("graphs nest more than 32 deep"):
            tgjit.Session(nested_branches(depth))


def nested_scans(depth):
    """Each level scans the one axis of `steps`, and the innermost doubles its state."""
    model = text_model("(float[2] x0, float[n] steps) => (float[2] y0) {}")
    graph = model.graph
    for level in range(depth):
        graph.node.append(helper.make_node("Scan", [f"x{level}", "steps"], [f"y{level}"], num_scan_inputs=1))
        graph = graph.node[0].attribute.add(name="body", type=onnx.AttributeProto.GRAPH).g
        graph.input.extend([floats(f"x{level + 1}", [2]), floats(f"step{level}", [])])
        graph.output.append(floats(f"y{level + 1}", [2]))
    graph.node.append(helper.make_node("Add", [f"x{depth}"] * 2, [f"y{depth}"]))
    return model.SerializeToString()


def test_nesting_of_loops():
    feeds = {"x0": np.float32([1, 3]), "steps": np.zeros(1, np.float32)}
    assert tgjit.Session(nested_scans(32)).run(None, feeds)[0].tolist() == [2, 6]
    with refused("graphs nest more than 32 deep"):
        tgjit.Session(nested_scans(33))


def nested_functions(depth, calls=1):
    model = text_model("(float[n] x) => (float[n] y) { y = local.f1(x) }")
    model.opset_import.append(helper.make_opsetid("local", 1))
    names = ["x", *(f"t{call}" for call in range(1, calls)), "y"]
    for level in range(1, depth + 1):
        op, domain = (f"f{level + 1}", "local") if level < depth else ("Neg", "")
        nodes = [helper.make_node(op, [names[i]], [names[i + 1]], domain=domain) for i in range(calls)]
        model.functions.append(
            helper.make_function("local", f"f{level}", ["x"], ["y"], nodes, model.opset_import)
        )
    return model.SerializeToString()


def test_nesting_of_functions():
    assert tgjit.Session(nested_functions(64)).run(None, {"x": np.float32([1])})[0].tolist() == [-1]
    for depth in 65, 10000:
        with refused("functions and graphs nest more than 64 deep"):
            tgjit.Session(nested_functions(depth))


def test_expansion_of_functions():
    assert tgjit.Session(nested_functions(7, calls=3)).run(None, {"x": np.float32([1])})[0].tolist() == [-1]
    for depth in 21, 60:
        with refused("functions expand to more than 2097152 nodes"):
            tgjit.Session(nested_functions(depth, calls=2))


def test_protobuf_that_nests_where_nothing_is_read_is_skipped():
    model = models.identity("float32", [2])
    kind = model.graph.value_info.add(name="unused").type
    for _ in range(5000):
        kind = kind.sequence_type.elem_type
    kind.tensor_type.elem_type = TensorProto.FLOAT
    assert tgjit.Session(model.SerializeToString()).run(None, {"x": np.float32([1, 2])})[0].tolist() == [1, 2]


# ---- JSON and the REPL ----


def test_nesting_of_json(tmp_path):
    def load(depth):
        layer = {"op": "input", "options": {"name": "x", "dtype": "f32", "shape": [2]}}
        graph = {
            "format": "tgjit graph",
            "version": 1,
            "layers": [layer],
            "outputs": [{"from": 0}],
            "note": "?",
        }
        path = tmp_path / f"{depth}.json"
        path.write_text(json.dumps(graph).replace('"?"', "[" * (depth - 1) + "]" * (depth - 1)))
        with tgjit.using(tgjit.Context()):
            return tgjit.load_json(path)

    assert len(load(2048).outputs) == 1
    for depth in 2049, 1000000:
        with refused("maximum parsing depth", tgjit.Status.FORMAT):
            load(depth)


def blocks(count):
    return "".join(" " * level + "if 1:\n" for level in range(count)) + " " * count + "print(1)"


SCRIPTS = {
    "brackets are nested more than 100 deep": (100, lambda count: "print" + "(" * count + "1" + ")" * count),
    "blocks are nested more than 100 deep": (100, blocks),
    "nested more than 3000 deep": (2990, lambda count: "print(1" + " * 1" * count + ")"),
}


@pytest.mark.parametrize("words", SCRIPTS)
def test_nesting_in_a_script(command, tmp_path, words):
    limit, script = SCRIPTS[words]
    for count, status in (limit, 0), (limit + 1 + limit // 200, 1), (30 * limit, 1):
        (tmp_path / "deep.tg").write_text(script(count))
        assert (words if status else "1") in command("deep.tg", status=status)


def test_endless_recursion_in_a_script(command):
    assert "nested more than 3000 deep" in command("-e", "def f(n): return f(n + 1)\nf(0)", status=1)
