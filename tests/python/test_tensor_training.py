"""Gradients, optimisers and checkpoints."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

import tgjit

FIXTURE = Path(__file__).parent / "data/checkpoint-1.safetensors"


@pytest.fixture(autouse=True)
def fresh_context():
    with tgjit.using(tgjit.Context()):
        yield


def test_gradients_take_the_form_of_their_argument():
    x, y = tgjit.tensor([1.0, 2.0]), tgjit.tensor([3.0, 4.0])
    total = (x**3 * y).sum()
    assert tgjit.grad(tgjit.grad(total, x).sum(), [x])[0].tolist() == [18, 48]
    assert tgjit.grad(total, {"y": y})["y"].tolist() == [1, 8]
    assert tgjit.vjp(x * y, [1.0, 0.0], x).tolist() == [3, 0]


def test_steps_and_rates():
    w = tgjit.variable([1.0, -2.0], "w")
    optimizer = tgjit.SGD([w], 0.25)
    loss = optimizer.minimize(w.square().sum())
    repr(loss)
    step = tgjit.compile([], loss)
    assert (step(), w.tolist()) == (5, [0.5, -1])
    optimizer.set_rate(0.5)
    step()
    assert w.tolist() == [0, 0]
    w.write([3, 4])
    tgjit.AdamW([w], 0.1, betas=(0, 0), weight_decay=0).minimize(
        w.sum(), [tgjit.tensor([5.0, -5.0])]
    ).realize()
    assert_allclose(w, [2.9, 4.1], rtol=1e-6)


def trainer(compiled):
    w = tgjit.variable(tgjit.randn((6, 3)), "w")
    optimizer = tgjit.Adam([w], 0.05)

    def step(x):
        return optimizer.minimize((tgjit.dropout(x, 0.5) @ w).square().mean())

    run = tgjit.compile([tgjit.input("x", "n, 6")])(step) if compiled else lambda x: step(tgjit.tensor(x))
    return optimizer, lambda: [run(tgjit.randn((n, 6)).numpy()).item() for n in (4, 7, 2)]


@pytest.mark.parametrize("compiled", [True, False])
def test_training_resumes_bit_for_bit(tmp_path, compiled):
    tgjit.seed(2**63 + 5)
    optimizer, train = trainer(compiled)
    train()
    optimizer.set_rate(0.01)
    tgjit.save_checkpoint(tmp_path / "c", optimizer.variables)
    losses = train()
    with tgjit.using(tgjit.Context()):
        resumed, train = trainer(compiled)
        tgjit.load_checkpoint(tmp_path / "c", resumed.variables)
        assert train() == losses
    for a, b in zip(optimizer.variables, resumed.variables, strict=True):
        assert a.numpy().tobytes() == b.numpy().tobytes()


def test_version_1_still_opens(tmp_path):
    """It was saved from the seed 7, after two draws, one mask and a step of Adam at 0.5 on w[0] - w[1]."""
    w = tgjit.variable([0.0, 0.0], "w")
    optimizer = tgjit.Adam([w], 1.0)
    tgjit.load_checkpoint(FIXTURE, optimizer.variables)
    tgjit.save_checkpoint(tmp_path / "c", optimizer.variables)
    assert tgjit.safetensors_metadata(tmp_path / "c")["tgjit.random"] == "7 2 7 1"
    tgjit.compile([], optimizer.minimize((w * [1.0, -1.0]).sum()))()
    assert_allclose(w, [0, 3], atol=1e-5)


@pytest.mark.parametrize(
    ("b", "metadata", "cause"),
    [
        ({}, None, "no entry 'b'"),
        ({"b": np.ones(3, np.float32)}, None, r"f32\[2\].*f32\[3\]"),
        ({"b": np.ones(2)}, None, "f64"),
        ({"b": np.ones(2, np.float32)}, {"tgjit.checkpoint": "2"}, "version 2"),
        ({"b": np.ones(2, np.float32)}, {"tgjit.random": "1 2 -3 4"}, "damaged"),
    ],
)
def test_a_load_sets_all_or_none(tmp_path, b, metadata, cause):
    variables = [tgjit.variable([0.0, 0.0], name) for name in "ab"]
    safetensors.numpy.save_file({"a": np.ones(2, np.float32), **b}, tmp_path / "c", metadata)
    with pytest.raises(tgjit.Error, match=cause):
        tgjit.load_checkpoint(tmp_path / "c", variables)
    assert_array_equal(variables[0], [0, 0])


def test_checkpoints_need_distinct_names(tmp_path):
    a = tgjit.variable([1.0], "a")
    for other, cause in [
        (tgjit.variable([1.0]), "no name"),
        (tgjit.variable([1.0], "a"), "two"),
        (-a, "not a variable"),
    ]:
        with pytest.raises(tgjit.Error, match=cause):
            tgjit.save_checkpoint(tmp_path / "c", [a, other])
    assert not list(tmp_path.iterdir())
    tgjit.save_checkpoint(tmp_path / "c", [a, a])
    assert list(safetensors.numpy.load_file(tmp_path / "c")) == ["a"]
