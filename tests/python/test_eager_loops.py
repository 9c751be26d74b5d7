"""Loops that feed their results back, and read a little in each round, with no call of realize."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tgjit

M = np.random.default_rng(0).random((50, 50))
A = M @ M.T / 50 + np.eye(50)


@pytest.fixture(autouse=True)
def own_context():
    with tgjit.using(tgjit.Context()):
        yield


def power_iteration(a, x):
    earlier = []
    while True:
        earlier.append(x)
        x = a @ x / np.linalg.norm(x)
        yield x, abs(x - earlier[-1]).max()


def unread_state(a, x):
    total = x * 0
    while True:
        x = np.tanh(a @ x) - x / 2
        total = total + x
        yield total, x.sum()


def descent(a, x):
    while True:
        loss = (x @ a @ x) / 2
        x = x - 0.01 * (tgjit.grad(loss, x) if isinstance(x, tgjit.Tensor) else a @ x)
        yield x, loss


def masks_and_assignments(a, x):
    while True:
        x = np.roll(x, 1) + a[0] / 100
        x[x > 1.5] -= 1
        yield x, x[x < 1].size + x[0]


@pytest.mark.parametrize("loop", [power_iteration, unread_state, descent, masks_and_assignments])
def test_later_rounds_compile_nothing(loop):
    mine, numpys = loop(tgjit.tensor(A), tgjit.tensor(M[0])), loop(A, M[0])
    for number in range(90):
        if number == 45:
            compilations = tgjit.stats()["compilations"]
        (x, figure), (expected, expected_figure) = next(mine), next(numpys)
        assert_allclose(float(figure), expected_figure, atol=1e-9)
    assert_allclose(x.numpy(), expected, atol=1e-9)
    assert tgjit.stats()["compilations"] <= compilations + 1 <= 16


def test_gradients_pass_through_what_is_remembered():
    x = start = tgjit.tensor([1.0, 2.0])
    for _ in range(8):
        x = x * 2
        float(x[0])
    slope = tgjit.grad((x * x).sum(), start)
    assert [slope.tolist() for _ in range(4)] == [[2 * 4**8, 4 * 4**8]] * 4
    assert tgjit.grad(slope.sum(), start).tolist() == [2 * 4**8] * 2


def test_earlier_rounds_are_freed():
    x = tgjit.zeros(1 << 18)
    for number in range(200):
        x = x + 1
        assert float(x[0]) == number + 1
    assert tgjit.stats()["bytes"] < 8 << 20


def test_variables_and_halves_are_not_remembered():
    w, half = tgjit.variable([1.0]), tgjit.tensor([300.0], "f16")
    double, square = w * 2, half * half
    for value in range(6):
        w.write([value])
        assert (double + square / 300).tolist() == [2 * value + 300]


def test_a_fault_that_nobody_reads_fails_nothing():
    x = tgjit.tensor(M[0])
    for _ in range(6):
        x = x + 1
        faulty = x[tgjit.tensor([99]) * x.argmax()]
        assert x.numpy()[0] > 1
    with pytest.raises(tgjit.Error, match="index"):
        faulty.numpy()


def test_a_large_step_stays_fused():
    points = x = tgjit.tensor(np.arange(2000, dtype=np.float32))
    for _ in range(8):
        gaps = x[:, None] - points
        x = x - gaps.mean(axis=1)
        float(x[0])
    assert tgjit.stats()["bytes"] < gaps.nbytes / 4
