"""Updates by index, and assignments, which reach whatever NumPy's would."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tgjit

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)

# Each runs on an array and on a tensor, and must leave the same x and v.
PROGRAMS = """
v = x[0]; x[0][1] = 5
v = x.T; v[1, ::-2] = x[:, 0, 0]
v = x.reshape(6, 4)[1:]; x.ravel()[::5] = -1
v = x[1, 1]; x[x.sum(axis=(1, 2)).argmax()][1][2] = 0
v = np.flip(x, 1); np.split(x, 2, 2)[1][0] = 7; np.swapaxes(x, 0, 1)[2] *= 2
v = x[:, :, 1].reshape(-1); v[4] = 0
v = x.T.reshape(-1); u = v[1:]; u[4] = 0; x[0] = 1
v = x[:, :, 1].ravel(); v[4] = 0; x[1].ravel()[0] = 1
v = x[[0, 1]]; v[0] = 1; x[1] = 2
v = x[0, 0, 1]; x[0, 0, 1] = x[1, 1, 1]; x[1, 1, 1] = v
v = x.copy(); u = +x; w = x.astype(x.dtype); v[0] = 1; u[1] = 2; w[...] = 3
v = x * 2; x[...] = 0
v = np.broadcast_to(x[0, 0], (5, 4)); x[0] = 3
v = x[:, 1:]; v += 1; x *= 2; v[0] -= x[1, :2]
v = x[0]; [row.__imul__(2) for row in x]
v = x[0]; x[x.real > 9] = 0; x[:, x[0].real > 2] += 1; x[:, 1:] = x[:, :-1]
v = x[0]; np.add.at(x, ([0, 0], 1), 2)
v = x.real; v[0] = 9
"""


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("program", PROGRAMS.strip().splitlines())
def test_as_in_numpy(program, dtype):
    if dtype == np.complex64 and ("argmax" in program or "split" in program):
        program = program.replace("x.sum", "x.real.sum").replace("np.split(x, 2, 2)[1]", "x[..., 2:]")
    values = X if dtype == np.float32 else X + 1j * X[::-1]
    got, expected = ({"np": np, "x": x} for x in (tgjit.array_api.asarray(values), values.copy()))
    got["x"].numpy()
    for names in (got, expected):
        exec(program, names)
    for name in "xv":
        assert_array_equal(got[name].numpy(), expected[name], strict=True)


def test_what_cannot_be_assigned_is_refused_and_unchanged():
    w, x = tgjit.variable(X), tgjit.tensor(X)
    for target, error, cause in [
        (w, TypeError, "variable"),
        (w[0], TypeError, "variable"),
        (x.broadcast_to((2, 2, 3, 4))[0], ValueError, "read-only"),
        (tgjit.input("x", "n, 3").T.reshape(-1), TypeError, "symbolic"),
    ]:
        with pytest.raises(error, match=cause):
            target[0] = 1
    with pytest.raises(TypeError, match="real"):
        x[0] = 1j
    with pytest.raises(TypeError, match=r"power\.at"):
        np.power.at(x, 0, 2)
    own = w.copy()
    own[0] = 1
    assert_array_equal([w.numpy(), x.numpy()], [X, X])


def test_an_operator_in_place_only_rebinds_what_shares_no_memory():
    for x in (tgjit.tensor(X), tgjit.variable(X), tgjit.input("x", X.shape)):
        if x.op != "constant":
            x.__array_namespace__()
        op, y, view = x.op, x, x[0]
        y += 1
        view += 1
        x += 1
        assert x.operands[0].op == op
    y = tgjit.array_api.arange(3)[None]
    y += tgjit.ones((2, 3))
    assert y.tolist() == [[1, 2, 3]] * 2


def test_assignments_compile_and_have_gradients():
    @tgjit.compile([tgjit.input("x", "n, 2")])
    def function(x):
        y = x * x
        y[-1][0] = 3 * x[0, 1]
        slope = tgjit.grad(y.sum(), x)
        x[0] = 0
        return [x, slope]

    assert [each.tolist() for each in function([[1, 2], [3, 4]])] == [[[0, 0], [3, 4]], [[2, 7], [0, 8]]]


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "min", "max"])
def test_at_applies_each_update(name):
    key, ufunc = np.s_[[1, 0, 1], 1:], getattr(np, {"min": "minimum", "max": "maximum"}.get(name, name))
    for values in [X, X.astype(np.uint8), X + 1j][: 2 if name in ("min", "max") else 3]:
        x, expected, updates = (
            tgjit.tensor(values),
            values.copy(),
            values[0, :, None] // 2 if values.dtype.kind != "c" else values[0, :, None],
        )
        ufunc.at(expected, key, updates)
        assert_allclose(getattr(x.at[key], name)(updates).numpy(), expected, rtol=1e-5, strict=True)
        assert_array_equal(x.at[key].get().numpy(), values[key])
