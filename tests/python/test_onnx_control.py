"""Branches, loops, sequences and functions, against onnxruntime."""

import numpy as np
import onnx.parser
import pytest

import tgjit
from onnx_peer import compare, floats, ints, text_model, weights

NUMBERS = """<int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] first = {0}, int64[1] second = {1},
    int64[1] last = {-1}, int64[2] thirds = {-1, 3}, float nought = {0}, float ten = {10}, bool yes = {1}>"""


def model(signature, body, opset=21):
    return text_model(f"{signature} {NUMBERS} {{ {body} }}", opset)


def session(signature, body):
    return tgjit.Session(model(signature, body).SerializeToString())


def count(n):
    return np.array(n, np.int64)


def vectors(*lengths):
    return [{"x": weights(n)} for n in lengths]


def matrices(*shapes):
    return [{"x": weights(*shape)} for shape in shapes]


# ---- If ----


def test_branches_differ_in_size():
    body = """y, z = If(c) <then_branch = t () => (a, b) { a = Concat<axis = 0>(x, x) b = Exp(x) },
        else_branch = e () => (a, b) { m = Greater(x, nought) a = Compress(x, m) b = Identity(x) }>"""
    calls = [{"x": weights(n), "c": np.array(c)} for n in (5, 0, 1, 300) for c in (True, False)]
    compare(model("(float[n] x, bool c) => (y, z)", body), calls)


def test_checks_apply_only_in_the_branch_that_is_taken():
    ours = session(
        "(float[n] x, int64[1] i, bool c) => (y)",
        """y = If(c) <then_branch = t () => (a) { r = Reshape(x, thirds) g = Gather(r, i)
            a = Reshape(g, last) },
            else_branch = e () => (a) { a = Neg(x) }>""",
    )

    def call(n, i, c):
        return ours.run(None, {"x": floats(*range(n)), "i": ints(i), "c": np.array(c)})[0].tolist()

    assert call(2, 99, False) == [0, -1]
    with pytest.raises(tgjit.Error, match="Reshape 'r'"):
        call(2, 0, True)
    with pytest.raises(tgjit.Error, match="index 99"):
        call(6, 99, True)
    assert call(6, 1, True) == [3, 4, 5]
    assert ours.stats()["compilations"] == 1


SQUEEZE_IF_ONE = """s = Shape<start = 1>(x) c = Equal(s, second)
    y = If(c) <then_branch = t () => (a) { a = Squeeze(x, second) },
        else_branch = e () => (a) { a = Neg(x) }>"""


def test_branches_of_two_ranks_are_two_variants_whatever_the_sizes():
    calls = matrices((2, 1), (2, 3), (4, 5), (7, 1), (0, 0))
    compare(model("(float[n, m] x) => (y)", SQUEEZE_IF_ONE), calls)
    ours = session("(float[n, m] x) => (y)", SQUEEZE_IF_ONE)
    for feeds in calls:
        ours.run(None, feeds)
    assert ours.stats()["compilations"] == 2


def test_a_rank_that_depends_on_computed_data_is_refused():
    with pytest.raises(tgjit.Error, match=r"differ in rank.*ReduceSum"):
        session(
            "(float[n] x) => (y)",
            """s = ReduceSum(x) c = Less(s, ten) y = If(c) <then_branch = t () => (a) {
                a = Unsqueeze(x, first) },
                else_branch = e () => (a) { a = Neg(x) }>""",
        )


# ---- Loop ----


def test_a_counted_loop_swaps_its_states():
    body = """a, b, rows = Loop(k, "", x, x) <body = b (int64 i, bool c, p, q) => (d, q2, s, r) {
        d = Identity(c) q2 = Identity(q) f = Cast<to = 1>(i) t = Add(p, q) s = Add(t, f) r = Sin(p) }>"""
    compare(
        model("(float[n] x, int64 k) => (a, b, rows)", body),
        [{"x": weights(3), "k": count(k)} for k in (1, 4, 5)],
    )


def test_a_condition_ends_the_loop():
    body = """y, z, rows = Loop(k, c, x, w) <body = b (int64 i, bool go, p, q) => (d, q2, t, r) {
        a = Abs(p) t = Add(a, a) q2 = Identity(q) s = ReduceSum<keepdims = 0>(t) d = Less(s, ten)
            r = Neg(s) }>"""
    calls = [
        {"x": weights(n), "w": weights(n + 1), "k": count(k), "c": np.array(True)}
        for n, k in [(3, 100), (3, 2), (40, 9), (0, 700)]
    ]
    compare(model("(float[n] x, float[m] w, int64 k, bool c) => (y, z, rows)", body), calls)


def test_a_loop_that_never_runs_checks_nothing():
    ours = session(
        "(float[n] x, int64 k) => (y, rows)",
        """y, rows = Loop(k, yes, x) <body = b (int64 i, bool c, p) => (d, q, r) {
            d = Identity(c) g = Gather(x, i) q = Add(p, g) m = Reshape(x, thirds)
                r = ReduceSum(m, first) }>""",
    )
    y, rows = ours.run(None, {"x": floats(1, 2), "k": count(0)})
    assert (y.tolist(), rows.shape) == ([1, 2], (0, 1, 3))
    assert ours.run(None, {"x": floats(1, 2, 3), "k": count(3)})[0].tolist() == [7, 8, 9]
    with pytest.raises(tgjit.Error, match="Gather 'g'"):
        ours.run(None, {"x": floats(1, 2, 3), "k": count(4)})


def test_decoding_grows_what_it_carries():
    body = """tokens, cache = Loop(k, yes, start, x) <body = b (int64 i, bool c, t, past) => (d, t2, past2) {
        token = Gather(t, last) e = Gather(table, token) past2 = Concat<axis = 0>(past, e)
        keys = Transpose(past2) scores = MatMul(e, keys) p = Softmax(scores) h = MatMul(p, past2)
        columns = Transpose(table) logits = MatMul(h, columns) next = ArgMin<axis = 1, keepdims = 0>(logits)
        t2 = Concat<axis = 0>(t, next) ends = Equal(next, stop) d = Not(ends) }>"""
    calls = [
        {
            "x": weights(n, 8),
            "table": weights(20, 8) * 4,
            "start": ints(3),
            "k": count(12),
            "stop": ints(stop),
        }
        for n in (0, 3)
        for stop in range(-1, 20, 2)
    ]
    signature = (
        "(float[n, 8] x, float[20, 8] table, int64[1] start, int64 k, int64[1] stop) => (tokens, cache)"
    )
    compare(model(signature, body), calls)


def test_loops_and_branches_nest():
    body = """n = Size(x) y, sums = Loop(n, yes, nought)
        <body = outer (int64 i, bool c, total) => (d, total2, s) {
        d = Identity(c) end = Unsqueeze(i, first) head = Slice(x, first, end)
            s = ReduceSum<keepdims = 0>(head)
        total2 = Loop(i, yes, total) <body = inner (int64 j, bool c2, u) => (d2, v) {
            d2 = Identity(c2) g = Gather(x, j) positive = Greater(g, nought)
            v = If(positive) <then_branch = t () => (a) { a = Add(u, g) },
                else_branch = e () => (a) { a = Cos(u) }>
        }> }>"""
    compare(model("(float[n] x) => (y, sums)", body), vectors(1, 2, 9))


@pytest.mark.parametrize("goes_on", ["d = Identity(c)", "d = Less(i, two)"])
def test_a_recurrent_layer_inside_a_loop(goes_on):
    body = f"""y = Loop(k, yes, h) <body = b (int64 i, bool c, state) => (d, next) {{
        {goes_on} all, next = GRU<hidden_size = 2>(x, w, r, "", "", state) }}>"""
    feeds = {"w": weights(1, 6, 3), "r": weights(1, 6, 2), "h": weights(1, 1, 2), "k": count(5)}
    signature = "(float[t, 1, 3] x, float[1, 6, 3] w, float[1, 6, 2] r, float[1, 1, 2] h, int64 k) => (y)"
    compare(model(signature, body), [{**feeds, "x": weights(t, 1, 3)} for t in (1, 4)])


def test_scan_outputs_must_keep_their_shape():
    ours = session(
        "(float[n, 2] x) => (y)",
        """y = Scan<num_scan_inputs = 1, body = b (row) => (kept) {
            m = Greater(row, nought) kept = Compress(row, m) }>(x)""",
    )
    assert ours.run(None, {"x": floats(1, 0, 0, 2).reshape(2, 2)})[0].tolist() == [[1], [2]]
    with pytest.raises(tgjit.Error, match="one shape in all iterations"):
        ours.run(None, {"x": floats(1, 0, 3, 2).reshape(2, 2)})


def test_a_carried_rank_cannot_change():
    with pytest.raises(tgjit.Error, match="Loop 'y': a carried value must keep its dtype and rank"):
        session(
            "(float[n] x) => (y)",
            "y = Loop(two, yes, x) <body = b (int64 i, bool c, p) => (c, q) { q = Unsqueeze(p, first) }>",
        )


# ---- Scan ----

RUNNING = "body = b (s, p, q) => (t, u, v) { m = Mul(p, q) t = Add(s, m) u = Neg(t) v = Sub(t, q) }"


def test_scan_axes_and_directions():
    body = f"""s = ReduceSum<keepdims = 0>(x, first) xt = Transpose(x) y, a, b = Scan<num_scan_inputs = 2,
        scan_input_axes = [0, -1], scan_input_directions = [0, 1], scan_output_axes = [1, 0],
        scan_output_directions = [1, 0], {RUNNING}>(s, x, xt)"""
    compare(model("(float[n, m] x) => (y, a, b)", body), matrices((4, 3), (1, 1)))


def test_scan_with_a_batch_and_lengths():
    ours = tgjit.Session(
        text_model(
            f"""(int64[b] n, float[b] s, float[b, t] x) => (y, u, v)
            {{ y, u, v = Scan<num_scan_inputs = 2, directions = [0, 1], {RUNNING}>(n, s, x, x) }}""",
            opset=8,
        ).SerializeToString()
    )
    y, u, _ = ours.run(
        None, {"n": ints(3, 2), "s": floats(0, 1), "x": floats(1, 2, 3, 4, 5, 6).reshape(2, 3)}
    )
    assert (y.tolist(), u.tolist()) == ([10, 41], [[-3, -7, -10], [-21, -41, 0]])


# ---- Sequences and optionals ----


@pytest.mark.parametrize("rows", ["5", "n"])
def test_splitting_picking_and_joining(rows):
    body = """pairs = SplitToSequence(x, two) a = SequenceAt(pairs, i) n = SequenceLength(pairs)
        fewer = SequenceErase(pairs, i) more = SequenceInsert(fewer, x, zero)
            b = ConcatFromSequence<axis = 0>(more)
        each = SplitToSequence<keepdims = 0>(x, one)
        c = ConcatFromSequence<axis = -1, new_axis = 1>(each)
        sums = SequenceMap(each, x) <body = m (float[3] row, float[?, 3] all) => (float[?, 3] s) {
            s = Add(row, all) }>
        d = SequenceAt(sums, i)"""
    calls = [
        {"x": weights(n, 3), "i": count(i)} for n in ([5] if rows == "5" else [5, 4]) for i in (0, 1, -1)
    ]
    compare(model(f"(float[{rows}, 3] x, int64 i) => (a, n, b, c, d)", body), calls)


def test_a_position_out_of_range_fails():
    ours = session("(float[n] x, int64 i) => (y)", "s = SequenceConstruct(x, x) y = SequenceAt(s, i)")
    with pytest.raises(tgjit.Error, match="out of range for a sequence of length 2"):
        ours.run(None, {"x": floats(1), "i": count(2)})


@pytest.mark.parametrize(
    "step",
    [
        "g = Gather(x, i) item = Add(x, g) s2 = SequenceInsert(s, item)",
        "end = Unsqueeze(i, first) item = Slice(x, first, end) s2 = SequenceInsert(s, item)",
        "t = SequenceInsert(s, x) g = SequenceAt(t, zero) item = Sin(g) s2 = SequenceInsert(s, item, zero)",
        """g = Gather(x, i) p = Greater(g, nought) s2 = If(p) <then_branch = t () => (a) {
            a = SequenceInsert(s, x) },
            else_branch = e () => (a) { h = Neg(x) b = SequenceInsert(s, h) a = SequenceInsert(b, h) }>""",
    ],
    ids=["append", "ragged", "read", "branch"],
)
def test_sequences_built_in_loops(step):
    body = f"""n = Size(x) empty = SequenceEmpty() all = Loop(n, yes, empty)
        <body = b (int64 i, bool c, seq(float[?]) s) => (bool d, seq(float[?]) s2) {{
            d = Identity(c) {step} }}>
        y = ConcatFromSequence<axis = 0>(all) z = SequenceAt(all, zero)"""
    compare(model("(float[n] x) => (y, z)", body), vectors(1, 5))


def test_optionals():
    ours = session(
        "(float[n] x, bool c) => (has, y)",
        """o = If(c) <then_branch = t () => (a) { a = Optional(x) },
            else_branch = e () => (a) { a = Optional() }>
        has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (b) { b = OptionalGetElement(o) },
            else_branch = e () => (b) { b = Neg(x) }>""",
    )
    for c, expected in [(True, 2), (False, -2)]:
        assert [y.item() for y in ours.run(None, {"x": floats(2), "c": np.array(c)})] == [c, expected]


def test_a_sequence_is_no_output():
    with pytest.raises(tgjit.Error, match="only tensors are supported as outputs"):
        session("(float[n] x) => (y)", "y = SequenceConstruct(x)")


# ---- Functions ----


def with_functions(graph, *functions):
    text = f'<ir_version: 10, opset_import: ["" : 21, "local" : 1]> test {graph}'
    for options, function in functions:
        text += f'<domain: "local", {options}> {function}'
    return onnx.parser.parse_model(text).SerializeToString()


def test_functions():
    current = 'opset_import: ["" : 21, "local" : 1]'
    ours = tgjit.Session(
        with_functions(
            """(float[n, 2, 2] x, bool c) => (a, b, d, e, same) {
            a = local.Leak(x) b, same = local.Twice<slope = 0.25>(x, c) d = local.Leak:negative(x)
                e = local.Old(x) }""",
            (
                current,
                """Leak <slope: float = 0.5> (x, high) => (y) {
                t = LeakyRelu<alpha: float = @slope>(x) y = Clip(t, , high) }""",
            ),
            (f'overload: "negative", {current}', "Leak (x) => (y) { y = Neg(x) }"),
            (
                current,
                """Twice <slope> (x, c) => (y, x) { t = local.Leak<slope: float = @slope>(x)
                y = If(c) <then_branch = p () => (u) { u = local.Leak<slope: float = @slope>(t) },
                           else_branch = q () => (u) { u = Identity(t) }> }""",
            ),
            ('opset_import: ["" : 11]', "Old (x) => (y) { y = Softmax(x) }"),
        )
    )
    x = np.full((1, 2, 2), -16, np.float32)
    assert [y[0, 0, 0] for y in ours.run(None, {"x": x, "c": np.array(True)})] == [-8, -1, 16, 0.25, -16]


def test_recursion_and_unknown_operators_in_functions_are_refused():
    graph, options = "(float[n] x) => (y) { y = local.F(x) }", 'opset_import: ["" : 21, "local" : 1]'
    with pytest.raises(tgjit.Error, match="'F' calls itself"):
        tgjit.Session(with_functions(graph, (options, "F (x) => (y) { y = local.F(x) }")))
    with pytest.raises(tgjit.Error, match=r"Frob \(2 nodes\)"):
        tgjit.Session(with_functions(graph, (options, "F (x) => (y) { t = Frob(x) y = Frob(t) }")))


# ---- Gradients ----


def gradient_of(folder, signature, body):
    onnx.save(model(signature, body), folder / "model.onnx")
    loaded = tgjit.load_onnx(folder / "model.onnx")
    return tgjit.compile(loaded.inputs, tgjit.grad(loaded.outputs["y"].sum(), loaded.inputs["x"]))


def test_gradients_pass_branches_of_different_sizes(tmp_path):
    gradient = gradient_of(
        tmp_path,
        "(float[n] x, bool c) => (y)",
        """y = If(c) <then_branch = t () => (a) { s = Mul(x, x) a = Concat<axis = 0>(s, x) },
            else_branch = e () => (a) { m = Greater(x, nought) k = Compress(x, m) a = Mul(k, ten) }>""",
    )
    assert gradient([1, -2, 3], True).tolist() == [3, -3, 7]
    assert gradient([1, -2, 3], False).tolist() == [10, 0, 10]
    assert gradient([-1], False).tolist() == [0]


def test_gradients_pass_a_loop_unless_its_sizes_change(tmp_path):
    loop = """y = Loop(times, yes, x) <body = b (i, c, s) => (d, t) {{ t = {}
        total = ReduceSum<keepdims = 0>(t) d = Less(total, ten) }}>"""
    gradient = gradient_of(tmp_path, "(float[n] x, int64 times) => (y)", loop.format("Mul(s, x)"))
    assert [gradient([2], times).item() for times in (0, 1, 99)] == [1, 4, 32]
    with pytest.raises(tgjit.Error, match="change their sizes"):
        gradient_of(tmp_path, "(float[n] x, int64 times) => (y)", loop.format("Concat<axis = 0>(s, x)"))
