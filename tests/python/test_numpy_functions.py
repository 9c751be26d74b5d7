"""What is spelt as in NumPy means what it does there, or is refused with both spellings."""

import logging
import warnings

import numpy as np
import pytest

import tgjit
from models import floats

X = floats(2, 3, 4) / 4

# Each is tried on an array and on a variable.
WITH_A_TENSOR_FOR_ANSWER = """
np.exp(x); np.arctan2(x, 2); np.absolute(x); np.isfinite(1 / np.floor(x)); np.power(x, 2)
X + x; X[0, 0] * x; X > x; np.float32(2) - x; np.ones((5, 3), np.float32) @ x; np.maximum(x, 0)
np.add.reduce(x); np.maximum.reduce(x, axis=(1, 2), keepdims=True); np.add.accumulate(x, axis=1)
np.sum(x); np.sum(x, 1, np.float64); np.mean(x, axis=-1, keepdims=True); np.prod(x, 0, out=None); np.max(x, 1)
np.min(x); np.any(x > 0, 0); np.all(x > 0); np.std(x, ddof=1); np.var(x, 2); np.argmax(x); np.argmin(x, 1)
np.cumsum(x); np.cumprod(x, 1); np.linalg.norm(x); np.linalg.norm(x, 1, -1); np.linalg.norm(x[0, 0], np.inf)
np.sort(x, None); np.sort(x, 0, kind="stable"); np.argsort(x); np.clip(x, 0, None); np.round(x, 1)
np.concatenate([x, X], 1); np.concatenate([x, x[0]], axis=None); np.stack([X, x], -1); np.hstack([x, x])
np.vstack([x[0, 0], x[1]]); np.split(x, 2, axis=2)[1]; np.split(x, [1, 3], 2)[2]; np.where(x > 0, x, 0)
np.reshape(x, (4, -1)); np.ravel(x); np.transpose(x, (1, 2, 0)); np.swapaxes(x, 0, 2); np.moveaxis(x, 0, -1)
np.expand_dims(x, 1); np.squeeze(x[:1]); np.flip(x, 1); np.tile(x, 2); np.repeat(x, 2); np.repeat(x, 2, 1)
np.take(x, [5, 1]); np.take(x, [2], axis=1); np.take_along_axis(x, np.argsort(x), -1); np.tril(x, 1)
np.pad(x, 1); np.pad(x[0], ((1, 0), (0, 2)), "edge"); np.pad(x, (1, 2), constant_values=7); np.zeros_like(x)
np.full_like(x, 3, np.int32); np.broadcast_to(x, (2, 2, 3, 4)); np.dot(x, X[0].T); np.dot(np.float32(2), x)
np.einsum("abc,abd->cd", x, X); np.outer(x, x); np.triu(x); np.diff(x, 2); np.rint(x * 9)
np.remainder(x, 0.1); np.roll(x, (1, -2), (0, 2)); np.median(x, 1); np.ptp(x, 0)
np.diff(x, prepend=x[..., :1]); np.atleast_2d(x[0, 0])
np.average(x, 1, np.float32([1, 2, 3])); np.linalg.norm(x, axis=(0, 1)); np.linalg.norm(x, 0, 1); x.dot(x.mT)
np.diag(x[0]); np.diag(x[0, 0], -1); x.diagonal(1, 2, 1); x.trace(); np.column_stack([x[0], x[1, :, 0]])
np.append(x, x); np.tensordot(x, x, 3); np.vdot(x, X); np.multiply.outer(x[0], x[1, 0]); np.meshgrid(*x[0])[1]
np.nanmean(np.log(x), 2); np.nansum(np.log(x)); np.nanmax(np.log(x), 0); np.nan_to_num(np.log(np.floor(x)))
np.isclose(x, X.round(5)); np.count_nonzero(x > 0, 1); np.isin(x, X[0]); np.searchsorted(np.sort(X[0, 0]), x)
x.std(ddof=1); x.var(axis=0); x.prod(1); x.ravel(); x.swapaxes(0, 1); x.round(2); x.real; x.imag; x.conj()
np.fft.rfft(x); np.fft.ifft(x, 6, 1); np.fft.irfft2(np.fft.rfft2(x)); np.fft.fftshift(np.fft.fftn(x), 1)
np.lib.stride_tricks.sliding_window_view(x, (2, 3), (-2, -1)); np.fliplr(x); np.degrees(x)
z; abs(z); np.angle(z); np.exp(z) / z; z.conj() @ z.mT; z.sum(0); z.std(); np.linalg.norm(z); np.pad(z, 1)
np.where(x > 0, z, 1); np.stack([z, x]); np.outer(z, x); np.cumsum(z); z.round(1); X * z; np.complex64(2j) - z
"""


def names(x):
    return {"np": np, "X": X, "x": x, "z": x + 1j * x[::-1], "k": (abs(x) * 9).astype(np.int64).ravel()}


@pytest.mark.parametrize("line", WITH_A_TENSOR_FOR_ANSWER.strip().splitlines())
def test_numpys_functions_give_tensors(line):
    for text in line.split("; "):
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            got, expected = (eval(text, names(x)) for x in (tgjit.variable(X), X))
        assert isinstance(got, tgjit.Tensor | tgjit.Complex), text
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), text
        np.testing.assert_allclose(got.numpy(), expected, rtol=1e-5, atol=1e-6, err_msg=text)


MEASURED = """
x[x > 0]; x[:, x[0] > 0, None]; x[(x > 0).nonzero()]; x[X[..., 0] > 0, 1:]; x[..., x.sum() > 0]; z[x > 0]
np.where(x > 0)[1]; np.argwhere(x > 0); np.flatnonzero(x > 0); np.repeat(x, k[:3], 1); np.unique(x.round(1))
np.unique(k, return_counts=True)[1]; np.unique(k, True, True)[1]; np.bincount(k, minlength=3)
np.bincount(k, k / 2)
"""


@pytest.mark.parametrize("text", MEASURED.replace("\n", "; ").strip("; ").split("; "))
def test_sizes_from_data(text):
    expected, lazy = eval(text, names(X)), eval(text, names(tgjit.tensor(X)))
    assert lazy.shape == expected.shape
    np.testing.assert_allclose(lazy.numpy(), expected, rtol=1e-6)
    x = tgjit.input("x", "n, 3, 4")
    np.testing.assert_allclose(tgjit.compile(x, eval(text, names(x)).real)(X), expected.real, rtol=1e-6)


def test_sizes_from_data_keep_gradients_and_follow_variables():
    x = tgjit.tensor([3.0, -1.0, 3.0, 2.0])
    ys = [x[x > 0], np.unique(x), np.bincount(tgjit.tensor([0, 2, 2, 1]), x)[2], np.repeat(x, [0, 1, 2, 3])]
    expected = [[1, 0, 1, 1], [1, 1, 0, 1], [0, 1, 1, 0], [0, 1, 2, 3]]
    assert [tgjit.grad(y.sum(), x).tolist() for y in ys] == expected
    w = tgjit.variable(x)
    positive = w[w > 0]
    w.write([-1, 5, -1, -1])
    assert positive.tolist() == [5]
    assert tgjit.arange(tgjit.size("n"))[tgjit.arange(tgjit.size("n")) > 1].realize(n=4).tolist() == [2, 3]
    with pytest.raises(TypeError, match="would not follow"):
        x[: w.argmax()]


def test_they_keep_gradients_and_symbols():
    w, x = tgjit.variable([0.0]), tgjit.input("x", "n, 3")
    assert tgjit.grad(np.sum(w + np.exp(w)), w).tolist() == [2]
    assert np.shape(np.tanh(x)) == x.shape


def test_the_others_work_on_values_but_lose_no_gradient():
    w = tgjit.variable([1.0, 8.0])
    assert np.cbrt(tgjit.tensor([8.0])).tolist() == [2]
    assert np.allclose(w, [1, 8])
    total = np.zeros(2, np.float32)
    for lossy in (lambda: np.cbrt(w), lambda: np.percentile(w, 30), lambda: np.add(total, w, out=total)):
        with pytest.raises(TypeError, match="no gradient"):
            lossy()
    assert not total.any()
    assert np.sum(tgjit.tensor([1.0, 8.0]), where=np.array([True, False])) == 1


@pytest.mark.parametrize(
    ("spelling", "names"),
    [
        (lambda x: x.astype("i8"), "int64.*int8"),
        (lambda x: tgjit.zeros(2, "u8"), "uint64.*uint8"),
        (lambda x: tgjit.split(x, [1, 3], 2), "sizes=.*indices="),
        (lambda x: x.split(2), "split_evenly.*sizes"),
        (lambda x: x.take([1]), "axis=0.*NumPy"),
        (lambda x: tgjit.pad(x, 1, "edge"), "tgjit.pad.*np.pad"),
        (lambda x: x.sum(0, np.float64), "True or False"),
        (lambda x: x.sort(0, "stable"), "True or False"),
        (lambda x: x.softmax(None), "one axis"),
    ],
)
def test_what_could_mean_two_things_is_refused(spelling, names):
    with pytest.raises((TypeError, tgjit.Error), match=names):
        spelling(tgjit.tensor(X))


def test_split():
    def lengths(*arguments, **keywords):
        return [len(part) for part in tgjit.split(tgjit.arange(6), *arguments, **keywords)]

    assert lengths(3) == lengths(indices=[2, 4]) == [2, 2, 2]
    assert (lengths(sizes=[2, 4]), lengths([4, 2])) == ([2, 4], [4, 2])


def test_asarray_without_a_copy():
    constant = tgjit.tensor(X)
    assert np.shares_memory(np.asarray(constant, copy=False), constant.numpy())
    for tensor, dtype in ((constant, np.float64), (constant + 1, None), (tgjit.variable(X), None)):
        with pytest.raises(ValueError, match="copy"):
            np.asarray(tensor, dtype, copy=False)


def test_dlpack_shares_only_when_asked():
    constant = tgjit.tensor(np.zeros(5000, np.float32))
    np.from_dlpack(constant)[:] = 1
    assert not constant.numpy().any()
    assert np.shares_memory(np.from_dlpack(constant, copy=False), constant.numpy())


def test_printing_and_formatting_take_no_step(caplog):
    w = tgjit.variable([1.0])
    loss = tgjit.SGD([w], rate=0.25).minimize((w * w).sum())
    logging.getLogger(__name__).error("%.1f %d", loss, loss)
    texts = [str(loss), f"{loss}", f"{loss:.1f}", "%.1f" % loss]  # noqa: UP031
    assert (texts, caplog.messages, w.tolist()) == (["1.0"] * 4, ["1.0 1"], [1])
    assert (float(loss), w.tolist()) == (1, [0.5])
