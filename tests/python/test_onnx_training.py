"""Random operators, and the training modes of Dropout and BatchNormalization."""

import numpy as np
from onnx.reference import ReferenceEvaluator

import tgjit
from onnx_peer import Input, bundle, check_all, node_model, text_model

COUNT = 40_000


def test_distributions():
    chances = np.array([0.2, 0, 0.5, 0.3], np.float32)
    logits = np.log(chances, out=np.full(4, -np.inf, np.float32), where=chances > 0)[None]
    cases = [
        ("RandomNormal", [], {"shape": [COUNT], "mean": 3.0, "scale": 2.0}),
        ("RandomNormalLike", [Input("n")], {"dtype": 11}),
        ("RandomUniform", [], {"shape": [COUNT], "low": -1.0, "high": 3.0, "seed": 1.5}),
        ("RandomUniformLike", [Input("n")], {}),
        ("Bernoulli", [np.tile(chances, (COUNT, 1))], {"dtype": 9}),
        ("Multinomial", [logits], {"sample_size": COUNT}),
    ]
    model, inputs = bundle(cases, 22)
    feeds = dict.fromkeys(inputs, np.zeros(COUNT, np.float32))
    session = tgjit.Session(model.SerializeToString())
    first, second = session.run(None, feeds), session.run(None, feeds)
    assert [x.dtype.name for x in first] == ["float32", "float64", "float32", "float32", "bool", "int32"]
    moments = [(x.mean(), x.std()) for x in first[:4]]
    np.testing.assert_allclose(moments, [(3, 2), (0, 1), (1, 4 / 12**0.5), (0.5, 1 / 12**0.5)], atol=0.04)
    for shares in first[4].mean(axis=0), np.bincount(first[5][0]) / COUNT:
        np.testing.assert_allclose(shares, chances, rtol=0.05)
    assert np.abs(np.corrcoef(first[:4] + second[:4]) - np.eye(8)).max() < 0.03
    again = tgjit.Session(model.SerializeToString()).run(None, feeds)
    assert all(np.array_equal(a, b) for a, b in zip(first, again, strict=True))


def test_every_iteration_and_every_variant_draws_anew():
    model = text_model("""(int64 count, int64[1] axes) => (float y) {
        rows = Loop(count, "") <body = outer (int64 i, bool c) => (bool c, float row) {
            row = Loop(count, "") <body = inner (int64 j, bool d) => (bool d, float draw) {
                draw = RandomUniform<shape = [2]>()
            }>
        }>
        y = Unsqueeze(rows, axes)
    }""")
    session, feeds = tgjit.Session(model.SerializeToString()), {"count": np.array(3), "axes": np.array([0])}
    draws = np.concatenate([session.run(None, feeds)[0] for _ in range(2)])
    assert draws.shape == (2, 3, 3, 2)
    assert len(np.unique(draws)) == draws.size


def test_dropout_trains_when_the_call_says_so():
    model = node_model("Dropout", [Input("n"), Input(), Input(dtype=bool)], outputs=2)
    session, x = tgjit.Session(model.SerializeToString()), np.arange(COUNT, dtype=np.float32)

    def run(training):
        return session.run(None, {"x0": x, "x1": np.array(0.75, np.float32), "x2": np.array(training)})

    y, mask = run(False)
    assert mask.all()
    np.testing.assert_array_equal(y, x)
    y, mask = run(True)
    assert abs(mask.mean() - 0.25) < 0.01
    np.testing.assert_array_equal(y, 4 * x * mask)
    assert (run(True)[1] != mask).any()


def test_batch_norms():
    sizes, parameters = [{"n": 3, "w": 5}, {"n": 1, "w": 2}], [Input(4, low=0.1)] * 4
    training = (
        "BatchNormalization",
        [Input("n", 4, "w"), *parameters],
        {"training_mode": 1, "momentum": 0.7},
        3,
    )
    check_all([training], sizes, peer=ReferenceEvaluator)
    each = ("BatchNormalization", [Input("n", 4, "w"), *[Input(4, "w", low=0.1)] * 4], {"spatial": 0})
    check_all([each], sizes, opset=7)


def test_statistics_in_f64():
    x = np.array([[1e7, 1e7 + 1, 1e7 + 3]], np.float32)
    model = node_model("LayerNormalization", [Input("n", 3), np.ones(3, np.float32)], stash_type=11)
    (y,) = tgjit.Session(model.SerializeToString()).run(None, {"x0": x})
    centred = x - x.mean(dtype=np.float64)
    np.testing.assert_allclose(y, centred / centred.std(), rtol=1e-4)
