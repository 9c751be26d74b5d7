"""A result of a convolution, or of a transposed one, depends on its own window alone."""

import functools
import itertools

import numpy as np
import pytest

import tgjit


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def convolved(x, w):
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    with np.errstate(invalid="ignore"):
        return np.einsum("nchwij,fcij->nfhw", windows, w.astype(float))


@functools.cache
def layer(channels):
    """Winograd's large tiles in one kernel and in three, and its small ones, by the number of channels."""
    w, bias = normal(channels, channels, 3, 3, seed=1) / (3 * channels**0.5), normal(channels, seed=2)
    w[::2, 3, 1, 1] = 0
    x = tgjit.input("x", f"n, {channels}, h, w")
    return tgjit.compile([x], tgjit.conv(x, w, bias, before=[1, 1], after=[1, 1])), w, bias[:, None, None]


def assert_right_by_each_window(got, x, w, bias=0):
    # The transforms mix taps, so within its window a pixel rounds as if it met the largest of them.
    largest = np.broadcast_to(np.abs(w).max((2, 3), keepdims=True), w.shape)
    want, scale = convolved(x, w) + bias, convolved(np.abs(x), largest) + np.abs(bias)
    finite = np.isfinite(want)
    np.testing.assert_array_equal(got[~finite], want[~finite])
    assert (np.abs(got[finite] - want[finite]) <= 3e-6 * scale[finite]).all()


CHANNELS = pytest.mark.parametrize("channels", [50, 136, 260])


@CHANNELS
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, 1e8, -1e4, 300, 90])
def test_an_odd_pixel_stays_in_its_windows(channels, value):
    run, w, bias = layer(channels)
    x = normal(2, channels, 9, 7)
    x[0, 3, 4, 3] = x[1, 3, 0, 0] = x[1, 5, 7, 6] = value
    assert_right_by_each_window(run(x), x, w, bias)


@CHANNELS
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_window_of_zeros_gives_the_bias(channels, scale):
    run, w, bias = layer(channels)
    x = np.zeros((1, channels, 9, 10), np.float32)
    x[..., :2] = normal(1, channels, 9, 2) * scale
    x[0, 7, 8, 9] = scale
    got = run(x)
    assert (got[0, :, :7, 3:] == bias).all()
    assert_right_by_each_window(got, x, w, bias)


def test_an_image_has_the_same_bits_beside_a_doubtful_one():
    run, _, _ = layer(50)
    x = normal(3, 50, 9, 7)
    x[1, :, 2, 2] = 1e8
    for i in range(3):
        np.testing.assert_array_equal(run(x)[i], run(x[i : i + 1])[0])


def test_a_loud_channel_with_small_weights_hides_no_outlier():
    w, x = normal(48, 48, 3, 3) / 20, normal(1, 48, 8, 8, seed=1)
    w[:, 0] *= 1e-6
    x[:, 0] *= 1e6
    x[0, 1, 3, 3] = 1e6
    image = tgjit.input("x", "n, 48, h, w")
    run = tgjit.compile([image], tgjit.conv(image, w, before=[1, 1], after=[1, 1]))
    assert_right_by_each_window(run(x), x, w)


def test_an_infinite_weight_is_no_nan():
    w, x = normal(48, 48, 3, 3), normal(1, 48, 8, 8, seed=1)
    w[5, 6, 1, 1] = np.inf
    image = tgjit.input("x", "n, 48, h, w")
    run = tgjit.compile([image], tgjit.conv(image, w, before=[1, 1], after=[1, 1]))
    assert_right_by_each_window(run(x), x, w)


# ---- Transposed ----


def spread(x, w, strides, dilations, groups):
    """Adds each pixel times each tap to the result that they meet at."""
    sizes = [
        (n - 1) * s + (k - 1) * d + 1
        for n, k, s, d in zip(x.shape[2:], w.shape[2:], strides, dilations, strict=True)
    ]
    result = np.zeros((len(x), groups, w.shape[1], *sizes))
    x, w = x.reshape(len(x), groups, -1, *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    for tap in itertools.product(*map(range, w.shape[3:])):
        place = [
            slice(t * d, t * d + n * s, s)
            for t, n, s, d in zip(tap, x.shape[3:], strides, dilations, strict=True)
        ]
        with np.errstate(invalid="ignore"):
            result[(..., *place)] += np.einsum("ngc...,gcf->ngf...", x.astype(float), w[(..., *tap)])
    return result.reshape(len(x), -1, *sizes)


@pytest.mark.parametrize(
    ("taps", "strides", "dilations", "groups"),
    [
        ((3, 3), (2, 2), (1, 1), 1),
        ((4, 3), (2, 1), (1, 2), 2),
        ((1, 2), (2, 3), (1, 1), 1),
        ((5,), (3,), (2,), 4),
        ((3, 2, 3), (2, 4, 1), (1, 2, 1), 1),
    ],
)
def test_transposed_results_meet_only_their_own_pixels_and_taps(taps, strides, dilations, groups):
    rank = len(taps)
    x, w = normal(2, 4, *(5, 4, 3)[:rank]), normal(4, 3, *taps, seed=1)
    odd_x, odd_w = x.copy(), w.copy()
    odd_x[(0, 0, *[1] * rank)], odd_x[(1, 3, *[2] * rank)] = np.nan, np.inf
    odd_w[(0, 0, *[0] * rank)], odd_w[(1, 2, *[-1] * rank)] = np.nan, -np.inf
    image = tgjit.input("x", ", ".join(["n", "4", *"abc"[:rank]]))
    filters = tgjit.input("w", ", ".join(["4", "3", *"pqr"[:rank]]))
    options = {"strides": strides, "dilations": dilations, "groups": groups}
    run = tgjit.compile(
        [image, filters], [tgjit.conv_transpose(image, its, **options) for its in (w, odd_w, filters)]
    )
    for its_x, its_w in ((odd_x, w), (x, odd_w)):
        for got, used in zip(run(its_x, its_w), (w, odd_w, its_w), strict=True):
            np.testing.assert_allclose(got, spread(its_x, used, **options), atol=1e-5)
