"""A small program for each of OpenCL's schedules, at odd sizes, against the CPU's results.

usage: opencl_cases.py [NAME...]      (Oclgrind runs it so; pytest calls `check`)
"""

import sys

import numpy as np

import tgjit as tg
from onnx_peer import text_model, weights

SMALL = ["n=0 m=3", "n=3 m=0", "n=1 m=1", "n=5 m=7", "n=37 m=2"]
LONG = [*SMALL, "n=2 m=1031"]
SPILLED = [*SMALL, "n=1 m=5503"]  # a row that no work-group's local memory holds


def lookups(x):
    """Valid indices for its rows, which repeat."""
    return (abs(x) * 1000).astype("i64") % tg.size("m")


def masked_attention(q, k, v):
    return tg.attention(q, k, v, mask=k[..., :1].mT > -0.8)


# By name: the inputs' shapes, the program, and the sizes at which to run it.
CASES = {
    "map": (["n, m", "m"], lambda x, y: tg.tanh(x * y) + tg.pad(x, [0, 1], [0, 0])[:, :-1], LONG),
    "aligned_map": (["n, m, 12"], lambda x: (x.astype("f16") * 2).astype("int8"), SMALL),
    "turning": (["2, n, m"], lambda x: x.mT + 1, [*SMALL, "n=35 m=67"]),
    "gather": (["m + 1, 5", "n, m"], lambda x, at: tg.take(x, lookups(at), 0), SMALL),
    "row_sums": (["n, m"], lambda x: x.sum(1), LONG),
    "column_sums": (["m, n"], lambda x: x.sum(0), LONG),
    "softmax": (["n, m"], tg.softmax, SPILLED),
    "norm": (["n, m, 20"], lambda x: tg.layer_norm(x + 1), SMALL),
    "product": (["n, m", "m, 67"], lambda x, y: tg.relu(x @ y), [*SMALL, "n=17 m=133", "n=2 m=1031"]),
    "large_product": (["n, m", "m, 125"], lambda x, y: x @ y, ["n=253 m=17", "n=61 m=67"]),
    "turned_product": (["2, n, m", "2, n + 3, m"], lambda x, y: x @ y.mT, [*SMALL, "n=19 m=70"]),
    "gated_products": (["n, m, 20"], lambda x: tg.silu(x @ weights(20, 9)) * (x @ weights(9, 20).T), SMALL),
    "convolution": (
        ["n, 3, m + 2, 5"],
        lambda x: tg.conv(
            tg.conv(x, weights(10, 3, 3, 3), strides=2), weights(4, 5, 2, 2), before=1, after=1, groups=2
        ),
        ["n=0 m=3", "n=1 m=1", "n=3 m=8"],
    ),
    "depthwise": (
        ["n, 6, m + 1, 3"],
        lambda x: tg.conv(x, weights(6, 1, 3, 3), before=1, after=1, groups=6),
        SMALL,
    ),
    "attention": (
        ["2, n, 5", "2, m, 5", "2, m, 7"],
        masked_attention,
        ["n=0 m=3", "n=3 m=0", "n=1 m=1", "n=2 m=523", "n=67 m=69"],
    ),
    "scan": (["n, m"], lambda x: tg.cumsum(x, 1) + tg.cumsum(x.T * 2, 0).T, LONG),
    "extreme": (["n, m + 1"], lambda x: tg.argmax(x, 1), LONG),
    "scatter": (
        ["m + 1, 7", "n, m"],
        lambda x, y: tg.put(x, lookups(y), y[..., None] + x[0], 0, mode="add"),
        SMALL,
    ),
    "sort": (["n, m"], tg.argsort, [*SMALL, "n=1 m=1801"]),
    "mask": (["n, m"], lambda x: tg.index(x, "@", [x > 0]), SMALL),
    "in_place": (
        ["n + 1, m"],
        lambda x: tg.fori_loop(0, tg.tensor(3), lambda i, t: t.at[i % x.shape[0]].add(t[0] * 2), x),
        SMALL,
    ),
    "real_fourier": (["n, m + 1"], lambda x: tg.irfft(tg.rfft(x), x.shape[1]), SMALL),
    "loop": (["m, n, 3"], lambda x: tg.lstm(x, weights(16, 3), weights(16, 4))[0], SMALL[:4]),
}
MODELS = {
    "fourier": (
        "(float[n, m, 2] x) => (y) { y = DFT<axis = 1>(x) }",
        ["n=0 m=3", "n=1 m=1", "n=5 m=7", "n=1 m=910"],
    ),
    "suppress": (
        """(float[1, m, 4] boxes, float[1, n, m] scores) => (y) <int64 most = {9}, float limit = {0.1}>
        { y = NonMaxSuppression(boxes, scores, most, limit) }""",
        SMALL,
    ),
}
NAMES = [*CASES, *MODELS]


def compiled(name, device):
    """The program, and the sizes at which to run it."""
    if name in MODELS:
        return tg.Session(text_model(MODELS[name][0], 17).SerializeToString(), device=device), MODELS[name][1]
    shapes, build, sizes = CASES[name]
    inputs = [tg.input(f"x{i}", shape) for i, shape in enumerate(shapes)]
    return tg.compile(inputs, build(*inputs), device=device), sizes


def check(name):
    (program, all_sizes), (reference, _) = compiled(name, "opencl"), compiled(name, "cpu")
    random = np.random.default_rng(0)
    for text in all_sizes:
        symbols = {pair[0]: int(pair[2:]) for pair in text.split()}
        feeds = {
            port: random.uniform(-1, 1, [eval(str(size), dict(symbols)) for size in shape]).astype(np.float32)
            for port, _, shape in program._inputs()
        }
        (got,), (expected,) = program.run(None, feeds), reference.run(None, feeds)
        scale = np.abs(expected).max(initial=0)
        np.testing.assert_allclose(
            got, expected, rtol=0, atol=2e-6 * scale, err_msg=f"{name} at {text}", strict=True
        )
        program.trim()  # so that the next run's buffers are no larger than it needs
    assert program.stats()["compilations"] == 1


if __name__ == "__main__":
    for each in sys.argv[1:] or NAMES:
        check(each)
