"""Complex tensors. The array API's comparison has their functions' values."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tgjit
from tgjit import array_api as xp

Z = np.array([0.3 + 0.4j, -0.7 + 1.5j, 2 - 0.1j, 0.5, 0.6j, 0.8 - 0.8j])


def test_values_go_in_and_out():
    z = tgjit.tensor(Z)
    for same in (
        z,
        z.realize(),
        pickle.loads(pickle.dumps(z)),
        tgjit.from_dlpack(Z),
        tgjit.Complex(z.real, z.imag),
    ):
        assert isinstance(same, tgjit.Complex)
        assert_array_equal(np.array(same), Z, strict=True)
    assert (repr(z[3:5]), f"{z[0]:.1f}", complex(z[3])) == (
        "<Complex f64[2]: [0.5+0.j  0. +0.6j]>",
        "0.3+0.4j",
        0.5,
    )
    assert repr(tgjit.input("x", "n") * 1j) == "<Complex f32[n]>"
    assert_array_equal(np.sort(z), np.sort(Z))


def test_numbers_take_their_partners_precision():
    single, double, number = tgjit.ones(1), tgjit.ones(1, "f64"), tgjit.scalar(2.0)
    narrow = [
        tgjit.tensor([1j]),
        single * 1j,
        tgjit.arange(2) * 1j,
        single * 1j * number,
        single * np.complex128(1j),
    ]
    assert {z.dtype.name for z in narrow} == {"complex64"}
    assert {z.dtype.name for z in (double * 1j, single * Z, single * 1j + double)} == {"complex128"}
    assert (double * 0.1j).tolist() == [0.1j]


@pytest.mark.parametrize(
    ("use", "cause"),
    [
        (lambda z: tgjit.Complex(z.real, z.imag[:2]), "one shape"),
        (lambda z: tgjit.Complex(z.real, z.imag.astype("f32")), "both be"),
        (lambda z: z.astype("f32"), "imaginary"),
        (lambda z: tgjit.relu(z), "real tensors"),
        (lambda z: z.real < z, "real tensors"),
        (lambda z: np.sort(z * tgjit.variable(1.0)), "no gradient"),
    ],
)
def test_refusals(use, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        use(tgjit.tensor(Z))


FUNCTIONS = "sqrt exp expm1 log log1p sin cos tanh asin acos acosh atanh reciprocal sign abs cumulative_prod"


@pytest.mark.parametrize("name", [*FUNCTIONS.split(), "fft"])
def test_gradients(name):
    def loss(space, z):
        y = space.fft.fft(z) if name == "fft" else getattr(space, name)(z)
        return y.real + 2 * y.imag

    # Off the branch cuts, but on the axes where there are none.
    values = Z[[0, 1, 2, 4, 5]] if name == "acosh" else Z
    z, steps = tgjit.tensor(values), 1e-6 * np.eye(len(values))
    for slope, unit in zip(tgjit.grad(loss(xp, z).sum(), [z.real, z.imag]), (1, 1j), strict=True):
        changes = [(loss(np, values + unit * h) - loss(np, values - unit * h)).sum() for h in steps]
        assert_allclose(slope.numpy(), np.array(changes) / 2e-6, rtol=1e-6, atol=1e-7)
