"""Operations written in Python."""

import numpy as np
import pytest

import tgjit


def test_a_composition_with_attributes_and_its_own_gradient():
    scaled = tgjit.custom_op("scaled", compose=lambda x, by: x * by, gradient=lambda x, y, dy, by: -dy * by)
    x = tgjit.tensor([1.0, 2.0])
    assert scaled(x, by=3).tolist() == [3, 6]
    assert tgjit.grad(scaled(x, by=0.5).sum(), x).tolist() == [-0.5, -0.5]


def test_a_callback_at_any_size():
    def run(x):
        if (x < 0).any():
            raise ValueError("negative")
        return np.median(x, axis=1), x.argmax(axis=1)

    middle = tgjit.custom_op("middle", results=2, run=run, shape=lambda x: (x[:, 0], x[:, 0].astype("i64")))
    x = tgjit.input("x", "n, 3")
    f = tgjit.compile(x, middle(x + 1))
    with pytest.raises(ValueError, match="negative"):
        f([[-5, 0, 0]])
    assert [each.tolist() for each in f([[1, 9, 2], [7, 5, 6]])] == [[3, 7], [1, 0]]
    assert middle([[1.0, 9, 2]])[0].tolist() == [2]
    with pytest.raises(tgjit.Error, match="gradient"):
        tgjit.grad(middle(x)[0].sum(), x)


def test_faulty_rules_are_reported():
    x, leaked = tgjit.ones(2), []
    with pytest.raises(ZeroDivisionError):
        tgjit.custom_op("raises", compose=lambda v: 1 / 0)(x)
    with pytest.raises(TypeError, match="must return 1"):
        tgjit.custom_op("two", compose=lambda v: (v, v))(x)
    with pytest.raises(tgjit.Error, match="custom operation"):
        tgjit.custom_op("captures", compose=lambda v: v + x)(x)
    with pytest.raises(ValueError, match="shape"):
        tgjit.custom_op("short", run=lambda v: v[:1], shape=lambda v: v)(x).numpy()
    tgjit.custom_op("leaks", compose=lambda v: leaked.append(v) or -v)(x)
    with pytest.raises(tgjit.Error, match="until it returns"):
        leaked[0] + 1


def test_a_rule_may_need_sizes_and_values_as_numbers():
    rows = tgjit.custom_op("rows", compose=lambda x: tgjit.stack([x[i] * i for i in range(len(x))]))
    tiled = tgjit.custom_op("tiled", operands=2, compose=lambda x, count: rows(x).tile(int(count)))
    for n in (2, 3):
        assert rows(np.ones(n)).tolist() == list(range(n))
        assert tiled(np.ones(n), n).tolist() == list(range(n)) * n
