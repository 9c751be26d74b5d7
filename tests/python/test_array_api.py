"""tgjit.array_api: a sample of the yardstick's comparison with array-api-strict, and what that cannot see."""

import random
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tgjit
from tgjit import array_api as xp

sys.path.append(str(Path(__file__).parents[2] / "tools" / "yardstick"))
import array_api as yardstick


def test_every_name_has_cases_and_the_standards_signature():
    names = yardstick.standard_names()
    assert names <= set(yardstick.MAKERS)
    assert names - {f"fft.{name}" for name in xp.fft.__all__} == set(xp.__all__) - {"fft"}
    assert [name for name in names if yardstick.signature_difference(name)] == []


@pytest.mark.parametrize(("symbolic", "count"), [(False, 3), (True, 1)])
def test_a_sample_of_each_name(symbolic, count):
    pick, outcomes = random.Random(count), []
    for name in sorted(yardstick.MAKERS):
        cases = list(yardstick.cases(name, seed=count))
        outcomes += [yardstick.outcome(case, symbolic) for case in pick.sample(cases, min(count, len(cases)))]
    assert list(filter(None, outcomes)) == []
    assert outcomes.count("") > 150 * count


def test_the_comparison_sees_differences():
    x = [np.float32([0, 1])]
    wrong = {"-a": "a * -1 + 0", "a + 1e-5": "a", "xp.astype(a, xp.float64)": "a", "a[None, :]": "a"}
    assert all(yardstick.outcome(yardstick.Case("", a, x, "ulps", reference=b)) for a, b in wrong.items())


@pytest.mark.parametrize(
    "name", ["asin", "asinh", "atan", "atanh", "sign", "log10", "remainder", "floor_divide"]
)
def test_signed_zeros_and_subnormals(name):
    cases = [case for case in yardstick.cases(name, seed=0) if case.arrays[0].dtype == np.float32]
    assert {yardstick.outcome(case) for case in cases} == {""}


def test_a_remainder_of_zero_has_its_gradient():
    x = tgjit.tensor([4.0, -4.0, 0.0])
    assert [tgjit.grad((x % b).sum(), x).tolist() for b in (2, -2)] == [[1, 1, 1]] * 2


def test_a_device_is_a_context():
    with tgjit.using(tgjit.Context()):
        x = xp.ones(2)
    assert x.device == "cpu" and x.device != xp.ones(2).device
    made = [xp.zeros(2, device=x.device), xp.full_like(x, 2), xp.arange(2.0).to_device(x.device), x * 1j]
    assert sum(made, x).tolist() == [3 + 1j, 4 + 1j]
    with pytest.raises(ValueError, match="'cuda'"):
        xp.zeros(2, device="cuda")
    with pytest.raises(ValueError, match="revision"):
        x.__array_namespace__(api_version="2020.10")


def test_arrays_are_copied_unless_they_can_be_shared():
    array = np.zeros(2000, np.float32)
    copies = [xp.asarray(array) + 1, xp.from_dlpack(array) + 1]
    assert np.shares_memory(xp.from_dlpack(array, copy=False).numpy(), array)
    array += 1
    assert_array_equal(xp.stack(copies).numpy(), 1)
    with pytest.raises(ValueError, match="copy"):
        xp.asarray(array, copy=False)
    with pytest.raises(BufferError, match="row-major"):
        xp.from_dlpack(array[::2], copy=False)


def test_a_list_of_tensors_keeps_gradients():
    t = xp.asarray(2.0, dtype=xp.float64)
    matrix = xp.asarray([[t, 0], [1.5, t * t]])
    assert (matrix.dtype, tgjit.grad(xp.sum(matrix), t).item()) == (xp.float64, 5)


def test_shapes_may_be_symbolic():
    x = tgjit.input("x", "n")
    (n,) = x.shape
    made = [xp.linspace(0, 1, n), xp.full(n, 2.0), xp.arange(n), xp.fft.fftfreq(n), xp.eye(n, k=1)[0]]
    function = tgjit.compile([x], xp.stack(made))
    for n in (2, 5):
        expected = [np.linspace(0, 1, n), np.full(n, 2), np.arange(n), np.fft.fftfreq(n), np.eye(n, k=1)[0]]
        assert_array_equal(function(np.zeros(n, np.float32)), np.float32(expected))


def test_errors_name_the_callers_line():
    with pytest.raises(tgjit.Error) as caught:
        xp.matmul(xp.ones((2, 3)), xp.ones((2, 3)))
    assert f"{__file__}:{caught.tb.tb_lineno}" in str(caught.value)
