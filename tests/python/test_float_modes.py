"""The caller's rounding and flushing change no result, and are still there afterwards."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import tgjit
from models import floats

libm = ctypes.CDLL("libm.so.6")
# The word of fenv_t that holds the mode, and its bits.
WORD, MODES = {
    "x86_64": (7, {"flush": 0x8040, "upward": 0x4000, "toward_zero": 0x6000}),
    "aarch64": (0, {"flush": 1 << 24, "upward": 1 << 22, "toward_zero": 3 << 22}),
}[platform.machine()]


def environment():
    words = (ctypes.c_uint32 * 8)()
    libm.fegetenv(words)
    return words


@contextlib.contextmanager
def mode(bits):
    usual, odd = environment(), environment()
    odd[WORD] |= bits
    libm.fesetenv(odd)
    try:
        yield
        assert environment()[WORD] & bits == bits
    finally:
        libm.fesetenv(usual)


def results(values, tiny, halves):
    """Of folding, of packing weights, and of kernels on a team of threads."""
    with tgjit.using(tgjit.Context()):
        x, h = tgjit.input("x", "n"), tgjit.input("h", "n", np.float16)
        image, filters = tgjit.tensor(values[: 48 * 64].reshape(1, 48, 8, 8)), values[: 48 * 48 * 9]
        outputs = [x + x, x / 3, x.exp(), h.astype(np.float32), tgjit.tensor(tiny[:3]) / 3]
        run = tgjit.compile([x, h], [*outputs, tgjit.conv(image, filters.reshape(48, 48, 3, 3))], threads=2)
        return [y.tobytes() for feed in (values, tiny) for y in run(feed, halves)]


@pytest.mark.parametrize("name", MODES)
def test_results_are_the_same(name):
    count = 1 << 20
    feeds = floats(count), np.full(count, 1e-40, np.float32), np.full(count, 3e-6, np.float16)
    expected = results(*feeds)
    with mode(MODES[name]):
        got = results(*feeds)
    assert [a == b for a, b in zip(got, expected, strict=True)] == [True] * len(got)


def test_a_callback_runs_in_the_callers_mode():
    seen = []
    spy = tgjit.custom_op("mode_spy", run=lambda x: seen.append(environment()[WORD]) or x, shape=lambda x: x)
    with mode(MODES["flush"]):
        spy(tgjit.tensor([1.0])).numpy()
    assert seen[0] & MODES["flush"] == MODES["flush"]
