"""Gradients where the chain rule alone would give NaN."""

import numpy as np
import pytest

import tgjit
from models import floats


def slope(function, values):
    x = tgjit.input("x", ", ".join("abc"[: np.ndim(values)]))
    return tgjit.compile([x], tgjit.grad(function(x).sum(), x))(np.float32(values))


NORMS = {
    "square": lambda x: (x * x).sum(-1).sqrt(),
    "power": lambda x: (x**2).sum(-1) ** 0.5,
    "absolute": lambda x: (abs(x) ** 2.0).sum(-1, keepdims=True).sqrt(),
    "dot": lambda x: (x[:, None, :] @ x[:, :, None]).sqrt(),
    "mean": lambda x: (2 * (x * x).mean(-1)).sqrt(),
}


@pytest.mark.parametrize("name", NORMS)
def test_a_norm_has_no_slope_at_zero(name):
    np.testing.assert_allclose(slope(NORMS[name], [[0, 0], [3, 4]]), [[0, 0], [0.6, 0.8]], rtol=1e-6)


def test_a_deviation_has_no_slope_where_all_are_equal():
    def deviation(x):
        return ((x - x.mean(-1, keepdims=True)) ** 2).mean(-1).sqrt()

    np.testing.assert_allclose(slope(deviation, [[5, 5], [1, 3]]), [[0, 0], [-0.5, 0.5]], rtol=1e-6)


@pytest.mark.parametrize(
    "node", ["ReduceL2(x)", "GlobalLpPool<p = 3>(x)", "LpPool<kernel_shape = [2]>(x)", "LpNormalization(x)"]
)
def test_onnxs_norms_at_zero(save, node):
    model = tgjit.load_onnx(save(f"(float[1, 1, 4] x) => (float y) {{ y = {node} }}"))
    run = tgjit.compile(model.inputs, tgjit.grad(model.outputs["y"].sum(), model.inputs["x"]))
    assert run(np.zeros((1, 1, 4), np.float32)).tolist() == [[[0] * 4]]


def test_a_plain_root_keeps_its_infinite_slope():
    assert slope(tgjit.sqrt, [0, 4]).tolist() == [np.inf, 0.25]


@pytest.mark.parametrize(
    ("branch", "at_4"),
    [
        (tgjit.sqrt, 0.25),
        (tgjit.log, 0.25),
        (lambda x: 1 / x, -1 / 16),
        (lambda x: x * x.log(), np.log(4) + 1),
        (lambda x: (x.sqrt() + 1).log().tanh(), (1 - 0.8**2) / 12),
        (lambda x: (x**0.5).sigmoid(), np.exp(-2) / (1 + np.exp(-2)) ** 2 / 4),
        (lambda x: x[::-1].sqrt().reshape((1, -1))[0, ::-1], 0.25),
        (lambda x: tgjit.where(x < 9, x.sqrt(), (x - 9).sqrt()), 0.25),
    ],
)
def test_the_branch_not_chosen_adds_nothing(branch, at_4):
    for choose in (
        lambda x: tgjit.where(x > 0, branch(x), 2 * x),
        lambda x: tgjit.where(x <= 0, 2 * x, branch(x)),
    ):
        np.testing.assert_allclose(slope(choose, [-1, 0, 4]), [2, 2, at_4], rtol=1e-5)


def test_a_weight_in_the_branch_not_chosen_gets_nothing_from_it():
    x, w = tgjit.tensor([-1.0, 0.0, 4.0]), tgjit.tensor(3.0)
    assert tgjit.grad(tgjit.where(x > 0, w * x.sqrt(), 0).sum(), w).item() == 2


def test_a_nan_that_is_chosen_stays():
    assert np.isnan(slope(lambda x: tgjit.where(x < 0, x.sqrt(), 0), [-1, 4])).tolist() == [True, False]
    assert np.isnan(slope(lambda x: tgjit.where(x > 0, (y := x.sqrt()), 0) + y, [-1]))


def test_second_derivatives_pass_a_choice():
    def first(x):
        return tgjit.grad(tgjit.where(x > 0, x.sqrt(), 0).sum(), x)

    assert slope(first, [-1, 0, 4]).tolist() == [0, 0, -1 / 32]


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_cross_entropy_ignores_an_index(reduction):
    values, labels = floats(4, 5), np.array([1, -100, 4, -100])
    values[1] = np.nan
    logits, kept = tgjit.tensor(values), tgjit.tensor(values[::2])
    loss = tgjit.cross_entropy(logits, labels, reduction, ignore_index=-100)
    expected = tgjit.cross_entropy(kept, labels[::2], reduction)
    np.testing.assert_allclose(loss.numpy(), expected.numpy(), rtol=1e-6)
    gradient = tgjit.grad(loss, logits).numpy()
    np.testing.assert_allclose(gradient[::2], tgjit.grad(expected, kept).numpy(), rtol=1e-6)
    assert not gradient[1::2].any()


def test_cross_entropy_with_all_ignored():
    logits = tgjit.tensor(floats(2, 3))
    loss = tgjit.cross_entropy(logits, [0, 0], ignore_index=0)
    assert np.isnan(loss.item())
    assert not tgjit.grad(loss, logits).numpy().any()
