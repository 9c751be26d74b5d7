"""LSTM, GRU and RNN at symbolic batch and length."""

import numpy as np
import pytest

import tgjit
from onnx_peer import Input, check, node_model, peer_session, weights

SIZES = [{"steps": 2, "batch": 1}, {"steps": 7, "batch": 3}, {"steps": 4, "batch": 8}]
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
WIDTH, HIDDEN = 5, 6


def layer(op, direction="forward", lengths=None, batch_first=False):
    """The operands, with a bias and initial states, and the attributes."""
    count, rows = 1 + (direction == "bidirectional"), GATES[op] * HIDDEN
    x = Input("batch", "steps", WIDTH) if batch_first else Input("steps", "batch", WIDTH)
    state = Input("batch", count, HIDDEN) if batch_first else Input(count, "batch", HIDDEN)
    states = [state] * (1 + (op == "LSTM"))
    parameters = [weights(count, rows, WIDTH), weights(count, rows, HIDDEN), weights(count, 2 * rows)]
    attributes = {"hidden_size": HIDDEN, "direction": direction, "outputs": 1 + len(states)}
    return [x, *parameters, lengths, *states], attributes


@pytest.mark.parametrize(
    "lengths", [None, Input("batch", dtype=np.int32, low=1, high=3)], ids=["full", "ragged"]
)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("op", GATES)
def test_directions(op, direction, lengths):
    operands, attributes = layer(op, direction, lengths)
    check(op, operands, SIZES, **attributes)


@pytest.mark.parametrize("op", GATES)
def test_without_optional_inputs(op):
    operands, attributes = layer(op)
    check(op, operands[:3], [*SIZES, {"steps": 1, "batch": 2}], opset=7, **attributes)


@pytest.mark.parametrize(
    ("op", "own"),
    [
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"clip": 0.5}),
        ("LSTM", {"clip": 0.5}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu"]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Softsign", "LeakyRelu"],
                "activation_alpha": [0.3, 0.1],
                "activation_beta": [0.4],
            },
        ),
    ],
)
def test_options(op, own):
    operands, attributes = layer(op)
    check(op, operands, SIZES, **attributes, **own)


def test_peepholes():
    operands, attributes = layer("LSTM", "bidirectional")
    check("LSTM", [*operands, weights(2, 3 * HIDDEN)], SIZES, **attributes)


@pytest.mark.parametrize("op", GATES)
def test_batch_first_is_the_usual_layout_transposed(op):
    operands, attributes = layer(op, "bidirectional")
    peer = peer_session(node_model(op, operands, **attributes))
    model = node_model(op, layer(op, "bidirectional", batch_first=True)[0], layout=1, **attributes)
    session, random = tgjit.Session(model.SerializeToString()), np.random.default_rng(0)
    for symbols in SIZES:
        feeds = {f"x{i}": x.draw(random, symbols) for i, x in enumerate(operands) if isinstance(x, Input)}
        results = session.run(None, {name: x.swapaxes(0, 1).copy() for name, x in feeds.items()})
        for got, expected in zip(results, peer.run(None, feeds), strict=True):
            np.testing.assert_allclose(got, np.moveaxis(expected, -2, 0), rtol=1e-4, atol=1e-5)
