"""f16 and bf16 are formats of storage: only a cast, an output or an assignment rounds."""

import ml_dtypes
import numpy as np
import pytest

import tgjit
from models import floats
from onnx_peer import text_model

HALVES = pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])


def run(text, **feeds):
    return tgjit.Session(text_model(text).SerializeToString()).run(None, feeds)


def assert_rounded_once(got, exact):
    """Within half a last place, and a little for the sums in f32."""
    place = float(ml_dtypes.finfo(got.dtype).eps)
    np.testing.assert_allclose(got.astype(float), exact, rtol=0.51 * place, atol=2e-5)


@HALVES
@pytest.mark.parametrize("count", [8, 3000])  # the small ones are folded while building
def test_norms_that_are_written_out(half, count):
    values = (floats(2, count) * 300).astype(half)
    x, exact = tgjit.tensor(values), values.astype(float)
    assert_rounded_once(
        (x / (x * x).mean(-1, keepdims=True).sqrt()).numpy(),
        exact / np.sqrt((exact**2).mean(-1, keepdims=True)),
    )
    centred = x - x.mean(-1, keepdims=True)
    assert_rounded_once(
        (centred / ((centred**2).mean(-1, keepdims=True) + 1e-12).sqrt()).numpy(),
        (exact - exact.mean(-1, keepdims=True)) / exact.std(-1, keepdims=True),
    )


@HALVES
def test_nothing_rounds_where_one_kernel_hands_over_to_the_next(half):
    a, b, c = ((floats(40, 40, seed=i) * scale).astype(half) for i, scale in enumerate([300, 300, 1e-3]))
    x = tgjit.input("x", "n, 40", half)
    got = tgjit.compile([x], tgjit.concat([x @ b, x @ b + 1], 0).T.reshape((-1, 40)) @ c / 1e3)(a)
    product = a.astype(float) @ b.astype(float)
    exact = np.concatenate([product, product + 1]).T.reshape(-1, 40) @ c.astype(float) / 1e3
    assert_rounded_once(got, exact)


def test_an_output_is_rounded_and_its_readers_are_not():
    x = tgjit.input("x", "n", np.float16)
    square = x * x
    large, back = tgjit.compile([x], [square, square / x])(np.float16([300]))
    assert (large, back) == (np.inf, 300)


def test_a_cast_and_an_assignment_round():
    x = tgjit.tensor(np.float16([2048]))
    assert ((x + 1) - x).tolist() == [1]
    assert ((x + 1).astype(np.float16) - x).tolist() == [0]
    assert (tgjit.variable(x).assign(x + 1) - x).tolist() == [0]
    there_and_back = "(float[n] x) => (float[n] y) { h = Cast<to = 10>(x) y = Cast<to = 1>(h) }"
    assert run(there_and_back, x=np.float32([2049, 1e6]))[0].tolist() == [2048, np.inf]


def test_a_mask_at_the_minimum():
    text = "(float16[n] x, float16[n] mask) => (float16[n] y) { s = Add(x, mask) y = Softmax(s) }"
    assert run(text, x=np.float16([-40, -40]), mask=np.float16([-65504, -65504]))[0].tolist() == [0.5, 0.5]


def test_scalars_keep_f32():
    x = tgjit.tensor(np.float16([2**-10, 0]))
    assert (x * 2.0**20).tolist() == [1024, 0]
    assert (x / (x + 1e-12)).tolist() == [1, 0]


def test_scatters_add_in_f32():
    text = """(float16[1] x, int64[n] at, float16[n] u) => (float16[1] y)
        { y = ScatterElements<reduction = "add">(x, at, u) }"""
    assert run(text, x=np.float16([0]), at=np.zeros(4096, np.int64), u=np.ones(4096, np.float16))[0] == 4096


@pytest.mark.parametrize("condition", ["", "go"])
def test_a_loop_carries_f32(condition):
    text = f"""(int64 turns, bool go, float16[n] x, float16[n] step) => (float16[n] y) {{
        y = Loop(turns, {condition}, x) <body = b (int64 i, bool c, float16[n] s) => (bool d, float16[n] t)
            {{ d = Identity(c) t = Add(s, step) }}> }}"""
    feeds = {"turns": np.array(100), "go": np.array(True), "x": np.float16([2048]), "step": np.float16([1])}
    assert run(text, **feeds)[0] == 2148


@HALVES
def test_moving_halves_changes_no_bit(half):
    bits = np.arange(1 << 16, dtype=np.uint16)
    x = tgjit.input("x", "n", half)
    moved = tgjit.compile([x], tgjit.concat([x[::-1], x[:1]], 0))(bits.view(half))
    np.testing.assert_array_equal(moved.view(np.uint16), np.r_[bits[::-1], 0])


@HALVES
def test_gradients_round_once(half):
    values = (floats(2000) * 300).astype(half)
    x, exact = tgjit.tensor(values), values.astype(float)
    slope = tgjit.grad((x * x).sum().sqrt(), x).numpy()
    assert slope.dtype == half
    assert_rounded_once(slope, exact / np.linalg.norm(exact))
