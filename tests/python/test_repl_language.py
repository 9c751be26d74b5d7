"""The REPL's language, against Python and NumPy."""

import re

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy

# Python gives the expected text of each.
AS_IN_PYTHON = r"""
1 + 2 * 3 - 4 / 8, -2**2, 2**-1, 2**3**2, -7 // 2, -7 % 3, 7 % -3, 7.5 // 2, -7.5 % 2
1 | 2 ^ 3 & 4 << 1, ~5, 1 << 62, -8 >> 1, 0x1e+1, 1_000, True + True, True & False
1e-3, .5, 5., 1E3, 1e16, 1e-5, 0.1 + 0.2, -0.0, 123456789.125, 1 / 3
1 < 2 < 3, 1 < 2 > 5, not 1 == 2, 0 or 5, 2 and 0, 1 if 0 else 2 if 1 else 3
2 in (1, 2), 2 not in [1, 2], None is None, 1 is not None, "a" in "cat", (1, 2) == (1, 2)
(1, 2) + (3,), (0,) * 3, [1, 2, 3, 4][::-2], (1, 2, 3)[-1], list(range(9, 0, -4)), range(10)[3]
[i * j for i, j in zip([1, 2, 3], range(5)) if i != 2], [*range(2), 7], list(enumerate([5, 6]))
max(1, 2.5), min([3, 1, 2]), abs(-3), int(-2.7), round(2.5), len([[], []]), sum([1, 2, 3])
f"{1 / 3:.2f} {5:4d}|{-5:04d}|{0.256:.1%}|{'a':>3}|{2e5:+.1e}|{{}}{[1, 2][1]}", 'it\'s', "a\tb"
{"a": 1}["a"], list({"a": 1, "b": 2}.values())
(lambda a, b=2: a**b)(3), [i for i in range(2)] + [5], list([0]) * 3, [1, 2, 3][:2] + [7, 8]
"""

# Each is also NumPy, given the arrays below.
AS_IN_NUMPY = """
x[1, ::-1, 1:-1]; x[..., None, -1]; x[-9:9, 5:]; x[:, [2, 0]]; x[[0, 1], :, [1, 3]]; x[:, [[0], [2]], [1, 3]]
x[0, :, [1, 2]]; x[x > 0.5]; x[:, np.array([True, False, True])]; x[[0], None, [1]]; x[:, [], 0]; x.T; x.mT
x.reshape(4, -1); x.reshape((-1, 6)); x.transpose(1, 0, 2); np.transpose(x, axes=[2, 0, 1]); x.sum()
x.sum(axis=(0, 2), keepdims=True); x.mean(1); x.max(axis=-1); np.min(x, 0); x.prod(axis=0)
x.var(axis=1, ddof=1); x.std(); x.argmax(); x.argmin(axis=1, keepdims=True); x.cumsum(); np.cumsum(x, axis=1)
k / 2; k // 2; k % 3; k ** 2; -k; ~k; (k > 1) & (k < 4); k << 1; 1 - x * 2; x.astype(np.int32)
k.astype(float); x[0] @ x[1].T; np.dot(k, k.T); np.outer(k[0], k[1]); np.einsum("ij,kj->ik", k, k)
np.where(k > 0, k, 0.5); np.pad(k, [[0, 1], [2, 0]]); np.pad(k, 1, constant_values=7)
np.pad(k, (1, 2), mode="edge"); np.concatenate([k, k], 1); np.stack([k, k], axis=-1)
np.split(x, [1, 3], axis=2)[1]; np.split(x, 2)[1]; np.repeat(k, 2); np.repeat(k, 2, axis=0)
np.tile(k, (2, 1)); np.take(k, [4, 1]); np.flip(k, 1); np.tril(k, k=1); np.arange(4); np.arange(7, 1, -2)
np.arange(0, 1, 0.3); np.linspace(-1, 1, 5); np.eye(2, 3); np.full((2, 1), 2.5); np.zeros_like(k)
np.clip(x, 0, None); np.expand_dims(k, axis=1); np.round(x, 1); np.isclose(x, x[0]); np.sort(k)
np.array([k[0], k[1] * 2]); x * [0.1, 0.2, 0.3, 0.4]; np.maximum(k, 1); np.ones([2] * 2, np.int8)
x[x > 1 / 2]; len(x[x > 0]) / len(x.ravel()); k.size / 4; k ** -1.0; np.vstack([k, k[0]]); np.hstack([k, k])
np.hstack([k[0], 7]); np.moveaxis(x, 0, -1); np.roll(k, 2); np.roll(x, -7, axis=1); np.diff(x, 2, axis=1)
np.diag(k); np.diag(k[0]); np.trace(k.T); np.linalg.norm(k); np.linalg.norm(x, 1, axis=1); np.median(k)
np.linalg.norm(k[1], np.inf); np.median(x, axis=1); np.median([1, np.nan, 2]); np.count_nonzero(k - 1, axis=0)
np.stack(np.where(x > 1)); np.unique(k % 3); np.unique([np.nan, 1, np.nan]); np.array_equal(k, k.T)
np.unique(k % 3, return_counts=True)[1]; np.unique(x, return_inverse=True)[1]; len(np.unique(x.round()))
np.bincount(k[0] + 1, minlength=7); np.bincount(k[0] + 1, x[0, 0, :3]); np.searchsorted([1, 2, 2], k, "right")
np.repeat(x, [2, 0], axis=0); np.isin(k, [1, 4]); np.nonzero(k[0] > 0)[0]; np.isfinite(x); np.signbit(x)
np.roll(k, (1, 1), axis=(0, 1)); x.std(axis=1, ddof=1); k[True]; k[k[0, 0] < 0]; np.copysign(2, x)
"""
X = np.sin(np.arange(24, dtype=np.float32)).reshape(2, 3, 4) * 3
K = np.array([[3, -1, 4], [1, -5, 2]])


@pytest.fixture
def run(command):
    return lambda text, status=0: command("-e", text, status=status)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_plain_values_are_pythons(run):
    lines = AS_IN_PYTHON.strip().splitlines()
    expected = [" ".join(map(str, eval(line))) for line in lines]
    assert run("\n".join(f"print({line})" for line in lines)).splitlines() == expected


def test_updates_by_subscripts(run):
    text = """
a = arange(5.0)
print(a.at[1:3].set(9), a.at[[0, 0]].add([1, 2]), a.at[a > 2].multiply(2), a.at[-1].min(0), a)
x = input([n]);
pair = (x[x > 0], x.at[x < 0].max(-1), unique(x));
print(pair([1, -2, 1]), grad(sum(unique(a) * a), a))
"""
    assert run(text).splitlines()[::2] == [
        "[0. 9. 9. 3. 4.] [3. 1. 2. 3. 4.] [0. 1. 2. 6. 8.] [0. 1. 2. 3. 0.] [0. 1. 2. 3. 4.]",
        "([1. 1.], [ 1. -1.  1.], [-2.  1.]) [0. 2. 4. 6. 8.]",
    ]
    assert "write x.at[subscripts].set(values)" in run("ones(2).at[0].put(1)", status=1)


def test_tensors_are_numpys(run, tmp_path):
    texts = [text.strip() for text in re.split("[;\n]", AS_IN_NUMPY.strip())]
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "k.npy", K)
    entries = ", ".join(f"{text!r}: {text}" for text in texts)
    run(f'x, k = load("x.npy"), load("k.npy")\nsave("all.safetensors", {{{entries}}})')
    results = safetensors.numpy.load_file(tmp_path / "all.safetensors")
    for text in texts:
        expected = np.asarray(eval(text, {"np": np, "x": X, "k": K}))
        assert (results[text].shape, results[text].dtype.kind) == (expected.shape, expected.dtype.kind), text
        np.testing.assert_allclose(results[text].astype(float), expected, rtol=1e-5, atol=1e-5, err_msg=text)


def test_statements_are_pythons(run, capsys):
    script = """
def divide(a, b=2):
    "Two results."
    return a // b, a % b
def factorial(n): return n * factorial(n - 1) if n else 1
total, seen = 0, []
for i in range(10):
    (q, r), j = divide(i, b=3), i
    if r == 0: continue
    elif q == 2:
        break
    else:
        total += j; seen.append(q)
while total > 10:
    total //= \\
        2
seen[0] -= 5
sums = [0.5]
for i in range(3):
    sums += [i]
    seen = seen + [i]
a = b = factorial(
    10,  # a comment
)
print(total, seen, sums, a, b, sep="|")
"""
    exec(script, {})
    assert run(script) == capsys.readouterr().out


def test_elements_are_assigned_as_in_numpy(run, capsys):
    script = """
a = np.arange(12).reshape(3, 4)
b = a.copy()
a[0, 0] = 9.5
a[1:, ::-2] = [20, 30]
a[a % 2 == 1] = -1
a[[0, 2], [2, 2]] += 100
for i in range(3):
    b[i] = b[i - 1] * 2
print(a, b)
"""
    exec(script, {"np": np})
    assert run(script) == capsys.readouterr().out
    assert run("v = variable([1.0, 2]); w = v; v[0] = 5; w") == "[5. 2.]\n"
    assert run("x = input([n]); y = x * 2; y[-1] = 0; y([1, 2, 3])").endswith("[2. 4. 0.]\n")


def test_pythons_words_for_help_and_leaving(run):
    assert run("help(relu)") == run(":help relu")
    assert run("help") == run(":help")
    assert [run(f"1\n{word}\n2") for word in ("exit", "quit", ":q")] == ["1\n"] * 3


def test_models_are_shown_and_freed(run):
    output = run("""
save("m.onnx", y=input([n, 2], name="x") * 2)
m = load("m.onnx"); z = m.y + 1
:table
del m
z([[1, 2]])
del z
:stats
""")
    assert "Output: m.y: f32[n, 2]" in output
    assert "[[3. 5.]]" in output
    assert "live_tensors: 0" in output


def test_division_floors_only_where_a_size_must_stand(run):
    assert run("""
x = input([n, 7]);
print(n // 2, n / 2, x.shape[1] / 2, 7 / 2, 14 / x.shape[1], x[: n / 2, 7 / 2 :].shape, zeros([7 / 2]).shape)
print((x / 2).dtype, x.size, len(x), min(n, n + 1), x.reshape(-1).shape)
""").splitlines() == ["(new symbol: n)", "n/2 f64[] 3.5 3.5 2.0 (n/2, 4) (3,)", "f32 7*n n n (7*n,)"]


def test_printing_assigns_nothing(run):
    assert run("""
m, v = variable([0.0]), variable([1.0])
y = batch_norm_training([[1.0], [3.0]], m, v, epsilon=0)[0, 0]
print(y, f"{y:.1f}", m)
realize(y);
print(m)
""").splitlines() == ["-1.0 -1.0 [0.]", "[0.2]"]


def test_a_call_takes_inputs_and_symbols(run):
    assert run("""
a, b = input([n], i32), input(["n"]);
k = symbol("k");
y = a[:k] + b[:k];
print(y([1, 2, 3], [0.5, 0.5, 0.5], k=2), y({"a": [4], "b": arange(1)}, k=9))
both = (sum(a), a * 2);
print(both(a=[1, 2]))
""").splitlines()[-2:] == ["[1.5 2.5] [4.]", "(3, [2 4])"]


def counts(output, name):
    return [int(count) for count in re.findall(rf"^{name}: (\d+)$", output, re.MULTILINE)]


def test_new_sizes_and_literals_compile_nothing(run):
    output = run("""
[[1, 2], [3, 4]]; array([1.5]); sqrt(2); ones(3, 40)
:stats
x = input([batch, 784])
w = randn([784, 10]) * 0.01
y = softmax(relu(x @ w)[:, 2:])
y(x = ones([3, 784]))
:stats
y(x = randn([500, 784]))
y(x = ones([77, 784]))
:stats
""")
    none, first, later = counts(output, "compilations")
    assert (none, later) == (0, first)


PROBLEM = """
X = randn(64, 3)
Y = realize(X @ [1.0, -2.0, 3.0] + 0.5)
def error(w, b, x, y): return mean((x @ w + b - y) ** 2)
"""
VARIABLES = "w, b = variable(zeros(3)), variable(0.0)\n"
BATCH = "X[i % 4 * 16 :][:16], Y[i % 4 * 16 :][:16]"
TRAINING = {
    "plain tensors": (
        "w, b = zeros(3), array(0.0)",
        f"loss = error(w, b, {BATCH}); gw, gb = grad(loss, [w, b]); w -= 0.1 * gw; b -= 0.1 * gb",
    ),
    "variables": (
        VARIABLES,
        f"loss = error(w, b, {BATCH}); gw, gb = grad(loss, w, b); w -= 0.1 * gw; b -= 0.1 * gb",
    ),
    "an optimiser": (VARIABLES + "opt = sgd([w, b], lr=0.1)", f"loss = opt.step(error(w, b, {BATCH}))"),
    "a compiled step": (
        VARIABLES + "x, y = input([n, 3]), input([n]);\nstep = sgd([w, b], 0.1).minimize(error(w, b, x, y));",
        f"loss = step({BATCH})",
    ),
}


@pytest.mark.parametrize("style", TRAINING)
def test_training_follows_numpy_and_stays_level(run, tmp_path, style):
    setup, step = TRAINING[style]
    first, second, third = (f"for i in range({count}): {step}\n:stats\n" for count in (8, 40, 1000))
    saving = 'save("state.safetensors", X=X, Y=Y, w=w, b=b, loss=loss)\n'
    output = run(PROBLEM + setup + "\n" + first + saving + second + third)
    state = safetensors.numpy.load_file(tmp_path / "state.safetensors")
    w, b = np.zeros(3), 0.0
    for i in range(8):
        x, y = state["X"][i % 4 * 16 :][:16], state["Y"][i % 4 * 16 :][:16]
        residual = x @ w + b - y
        w, b = w - 0.2 * x.T @ residual / 16, b - 0.2 * residual.mean()
    np.testing.assert_allclose([*state["w"], state["b"], state["loss"]], [*w, b, np.mean(residual**2)], 1e-4)
    for name in ("compilations", "live_tensors"):
        assert counts(output, name)[1] == counts(output, name)[2], name
    assert max(counts(output, "bytes")) < 2**20  # garbage is collected at about half of this


def test_a_tensor_keeps_its_values_when_a_variable_changes(run):
    assert (
        run("""
v = variable([1.0, 2.0])
old, live = v * 2, v * input([], name="x");
both = (old, live); both(1);
v += 1
print(old, v, live(10), both(1))
""")
        == "[2. 4.] [2. 3.] [20. 30.] ([2. 4.], [2. 3.])\n"
    )


@pytest.mark.parametrize(
    "script",
    [
        "w = variable(1.0); loss = w * w; w -= grad(loss, w); grad(loss, w)",
        "x = input([]); a = array(2.0); y = x * x; grad(y(a), a)",
        "a = b = array(1.0)\nfor i in range(600): b = -b\ngrad(b, a)",
    ],
)
def test_a_lost_history_is_an_error_not_a_zero(run, script):
    assert "only its values left" in run(script, status=1)


def test_gradients_pass_through_loops_and_each_other(run):
    assert (
        run("x = y = array(2.0)\nfor i in range(3): y *= x\nfor i in range(2): y = grad(y, x)\ny") == "48.0\n"
    )


CUSTOM = """
def both(x, s): return round(x) * s, x * s
def both_gradient(x, s, y, z, dy, dz): return dy * 10 + dz * z, None
f = custom_gradient(both, both_gradient)
a = array([0.4, 1.6])
p, q = f(a, 5)
"""


def test_custom_gradients(run):
    assert run(CUSTOM + "print(p, grad(sum(p + q), a))") == "[ 0. 10.] [12. 18.]\n"
    failing = CUSTOM.replace("dz * z", "dz @ ones(3)") + "grad(sum(p), a)"
    assert re.match(r"<-e>:3:\d+: error: matmul", run(failing, status=1))


def test_graphs_and_checkpoints_go_to_files_and_back(run, tmp_path):
    output = run("""
x = input([n, 2]);
w = variable([[1.0, 2.0], [3.0, 4.0]])
y = relu(x @ w);
save("y.onnx", y); save("y.json", y=y, total=sum(y)); save_checkpoint("w.safetensors", [w])
w *= 0
load_checkpoint("w.safetensors", [w])
m, j = load("y.onnx"), load("y.json");
print(y([[1, 1]]), m(x=[[1, 1]]), j([[1, 1]]).total, (m.y * 2)([[1, 1]]))
""")
    assert output.splitlines()[-1] == "[[4. 6.]] [[4. 6.]] 10.0 [[ 8. 12.]]"
    peer = onnxruntime.InferenceSession(tmp_path / "y.onnx")
    assert peer.run(None, {"x": np.ones((1, 2), np.float32)})[0].tolist() == [[4, 6]]


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("x = sofmax([1])", 5, "'sofmax' is not defined; did you mean 'softmax'?"),
        ("ones(2, 3) @ ones(4)", 12, "matmul(f32[2, 3], f32[4])"),
        ("ones(3)[:k]", 10, "'k' is not defined"),
        ("zeros([2], f33)", 12, "did you mean 'f32'?"),
        ("ones(2).sum(axsi=0)", 9, "no parameter 'axsi'; did you mean 'axis'?"),
        ("ones(2).shap", 9, "did you mean 'shape'?"),
        ("pad(ones(2), [[1, 2, 3]])", 1, "a [before, after] pair"),
        ("array([[1], [2, 3]])", 1, "differ in length"),
        ("array([300], u8)", 1, "300 does not fit in u8"),
        ("if ones(2) > 0: pass", 12, "expected one element"),
        ("ones(3)[[True, False]]", 8, "does not fit axis 0"),
        ("float(input([1]))", 1, "call it"),
        ("x = input([2]); x(z=1)", 17, "those are: x"),
        ("x = input([1], i32); x(ones(1))", 22, "is i32, and got f32"),
        ("a, b = 1, 2, 3", 1, "2 names for 3 values"),
        ("x = y = ones(2); x[0] = 1", 19, "these elements are shared"),
        ("x = ones(2, 2)[0]; x[0] = 1", 21, "these elements are shared"),
        ("[0] * 3", 5, "a longer list or arithmetic"),
        ("arange(3) ** -1", 11, "no negative powers"),
        ("[lambda: i for i in range(2)]", 2, "in a comprehension"),
        ("for p in [ones(2)]: p -= 1", 23, "only a variable changes in place"),
        ("softmax(ones(1, 2), axis=None)", 1, "flatten first"),
        ('cast([1], "i8")', 1, "write int64 or int8"),
        ("h = 4 / 2; zeros([h])", 12, "// an integer"),
        ("np.resize(ones(2), [3])", 4, "means something else"),
        ("ones(2).sum(0, 1.5)", 9, "True or False"),
        ("2 ** 63", 3, "64 bits"),
        ("1 // 0", 3, "division by zero"),
        ("[1,000]", 4, "may not begin with 0"),
        ("é = (1 +", 5, "never closed"),
        ("x = \u201ca\u201d", 5, "U+201C"),
        ("import numpy as np", 1, "nothing needs importing"),
        ("return 1", 1, "inside a function"),
        ('load("a.csv")', 1, "must end with .npy"),
        (":tmie", 1, "did you mean 'time'?"),
        (":time", 1, "the form is :time EXPR"),
    ],
)
def test_errors_name_their_place_and_cause(run, text, column, cause):
    heading, line, caret = run(text, status=1).splitlines()
    assert heading.startswith(f"<-e>:1:{column}: error: ")
    assert cause in heading
    assert (line.strip(), len(caret) - 4) == (text, column)


EXCESSES = {
    "brackets": "(" * 100_000,
    "signs": "-" * 100_000 + "1",
    "powers": "1" + "**1" * 100_000,
    "sums": "1" + "+1" * 100_000,
    "members": "ones(1)" + ".T" * 100_000,
    "blocks": "".join(" " * depth + "if 1:\n" for depth in range(500)),
    "digits": "9" * 100_000,
    "axes": "array(" + "[" * 50 + "1" + "]" * 50 + ")",
    "recursion": "def f(x): return [f(x) for i in [1]]\nf(1)",
    "lists": "a = []\nfor i in range(100000): a = [a]\nprint(a)",
    "cycle": "a = []; a.append([a])",
    "copies": "(1,) * 10**18",
    "strings": "s = 'ab'\nwhile True: s += s",
    "elements": "randn(10**9, 10**9)",
    "sources": ":source big.tg",
    "bytes": "1 " * 9_000_000,
}


@pytest.mark.parametrize("name", EXCESSES)
def test_excess_is_an_error(command, tmp_path, name):
    (tmp_path / "big.tg").write_text(EXCESSES[name])
    report = command("big.tg", status=1)
    assert re.match(r"big.tg:\d+:\d+: error: ", report)
    assert len(report) < 1000


def test_a_body_is_never_computed_apart(command):
    script = """
def long(s, row):
    for i in range(600):
        s = s + sum(row[row > 0])
    return s, None

v = variable(1.0)
a = array([[1.0, -5.0], [2.0, 3.0]])
print(scan(long, 0.0, a[:1])[0])
total = scan(lambda s, row: (s + sum(row) * v, None), 0.0, a)[0]
v += 1
print(total, vmap(lambda p, q: (p * q, 1), (a[0], a[1])))
"""
    assert command("-e", script) == "600.0\n1.0 ([  2. -15.], [1 1])\n"
