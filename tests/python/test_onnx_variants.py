"""Models in which a call's values decide a rank, an axis or a window size."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import numpy_helper

import tgjit
from onnx_peer import compare, ints, text_model, weights

SUM = "(float[n, m] x, int64[k] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }"


def session(text, **options):
    return tgjit.Session(text_model(text).SerializeToString(), **options)


def test_values_of_an_input_pick_the_variant():
    calls = [
        {"x": weights(n, 4), "axes": axes} for n in (3, 1) for axes in (ints(0), ints(-1), ints(0, 1), ints())
    ]
    compare(text_model(SUM), calls)


def test_a_variant_serves_every_size_and_is_counted():
    ours = session(SUM)
    assert [port.name for port in ours.get_inputs()] == ["x", "axes"]
    assert ours.stats()["compilations"] == 0
    axes = ints(0)
    for n, axis in [(2, 0), (5, 0), (5, 1), (7, 0)]:
        axes[0] = axis  # the same memory, with other values
        np.testing.assert_allclose(
            ours.run(None, {"x": weights(n, 3), "axes": axes})[0], weights(n, 3).sum(axis), atol=1e-6
        )
    assert (ours.stats()["compilations"], ours.stats()["variants"]) == (2, 2)


def test_a_bad_value_fails_that_call_alone():
    ours = session(SUM)
    with pytest.raises(tgjit.Error, match="axis 5 is out of range"):
        ours.run(None, {"x": weights(2, 3), "axes": ints(5)})
    assert ours.run(None, {"x": weights(2, 3), "axes": ints(1)})[0].shape == (2,)


def test_forbidding_variants_names_the_input():
    with pytest.raises(tgjit.Error, match=r"forbidden.*'axes'|forbidden.*'k'"):
        session(SUM, forbid_variants=True)


def test_unsupported_operators_are_still_refused_at_load():
    with pytest.raises(tgjit.Error, match="unsupported operators: Frob"):
        session("(float[n] x, int64[1] axes) => (y) { s = Unsqueeze(x, axes) y = Frob(s) }")


def test_heavy_computation_cannot_steer():
    with pytest.raises(tgjit.Error, match=r"the axes must follow from small inputs.*ArgMax"):
        session("(float[n] x, float[2] s) => (y) { a = ArgMax(s) y = Unsqueeze(x, a) }")


def test_variants_share_their_weights():
    model = text_model("(float[n, 64] x, int64[1] axes) => (y) { h = MatMul(x, w) y = ReduceSum(h, axes) }")
    model.graph.initializer.append(numpy_helper.from_array(weights(64, 128), "w"))
    ours, sizes = tgjit.Session(model.SerializeToString()), []
    for axis in (0, 1):
        [y] = ours.run(None, {"x": weights(3, 64), "axes": ints(axis)})
        np.testing.assert_allclose(y, (weights(3, 64) @ weights(64, 128)).sum(axis, keepdims=True), atol=1e-4)
        sizes.append(ours.stats()["weight_bytes"])
    assert sizes == [64 * 128 * 4] * 2


def test_the_cache_is_bounded_while_threads_use_it():
    ours = session("(float[2, 3] x, int64[2] axes) => (y) { y = Unsqueeze(x, axes) }", threads=1)
    choices = [(a, b) for a in range(-4, 4) for b in range(-4, 4) if (a - b) % 4][:36]

    def call(axes):
        [y] = ours.run(None, {"x": weights(2, 3), "axes": ints(*axes)})
        np.testing.assert_array_equal(y, np.expand_dims(weights(2, 3), axes), strict=True)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, [axes for axes in choices for _ in range(2)] + choices[:2]))
    assert ours.stats()["variants"] == 32
    assert ours.stats()["compilations"] >= 36


def test_squeezing_a_size_that_turns_out_to_be_one():
    text = "(float[n, 1, m] x, float[k] b) => (y) { s = Add(x, b) y = Squeeze(s) }"
    sizes = [(2, 3, 3), (1, 3, 3), (1, 4, 1), (4, 1, 1), (2, 5, 1), (1, 1, 1), (2, 3, 3)]
    calls = [{"x": weights(n, 1, m), "b": weights(k)} for n, m, k in sizes]
    compare(text_model(text), calls)
    ours = session(text)
    assert (ours.stats()["compilations"], len(ours.get_outputs()[0].shape)) == (1, 2)
    for feeds in calls[:2]:
        ours.run(None, feeds)
    assert ours.stats()["compilations"] == 2
    with pytest.raises(tgjit.Error, match="would change the result's rank"):
        session(text, forbid_variants=True).run(None, calls[1])
