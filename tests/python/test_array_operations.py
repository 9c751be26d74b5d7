"""The table's array operations against NumPy's, with every size a symbol."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import tgjit as tg

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
RANDOM = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan, 6e-8, -6e-8, 65504.0]


def floats(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def compiled(function, shapes, arrays):
    inputs = [tg.input(f"x{i}", s, a.dtype) for i, (s, a) in enumerate(zip(shapes, arrays, strict=True))]
    return tg.compile(inputs, list(function(*inputs)))


def check(ours, numpys, shapes, *calls, tolerance=0):
    """Each function gives a list of results. One program serves all the calls."""
    program = compiled(ours, shapes, calls[0])
    for arrays in calls:
        for i, (got, want) in enumerate(zip(program(*arrays), numpys(*arrays), strict=True)):
            what = f"result {i} of {[a.shape for a in arrays]}"
            if tolerance:
                assert_allclose(got, want, tolerance, tolerance, err_msg=what, strict=True)
            else:
                assert_array_equal(got, want, err_msg=what, strict=True)


def with_nan(x):
    x.flat[1] = np.nan
    return x


# ---- Statistics ----


def test_spreads_and_medians():
    def both(m):
        return lambda x: [
            m.std(x),
            m.var(x, axis=1, ddof=1),
            m.std(x, axis=(0, 2), ddof=0.5, keepdims=True),
            m.median(x),
            m.median(x, axis=1),
            m.median(x, axis=(2, 1), keepdims=True),
        ]

    calls = [floats(3, 4, 5), floats(2, 1, 6), with_nan(floats(3, 3, 3)), floats(2, 0, 1)]
    check(both(tg), both(np), ["a, b, c"], *([x] for x in calls), tolerance=1e-5)


def test_a_median_does_not_overflow_where_numpys_does_not():
    assert tg.median(np.float32([3e38, 3e38, 1])).item() == np.float32(3e38)
    assert tg.median(np.uint8([250, 255])).item() == 252.5
    assert tg.median(np.float16([65504, 65504])).item() == 65504


def test_norms():
    orders = [2, 1, 0, 3, 0.5, -1, np.inf, -np.inf]
    check(
        lambda x: [tg.norm(x)] + [tg.norm(x, p, 1) for p in orders],
        lambda x: [np.linalg.norm(x)] + [np.linalg.norm(x, p, 1) for p in orders],
        ["n, m"],
        [floats(3, 7)],
        [np.float32([[0, 0], [0, -2], [np.nan, 1], [np.inf, 1]])],
        tolerance=1e-5,
    )
    assert tg.norm(np.zeros(0, np.float32), np.inf).item() == 0
    assert tg.norm(np.float16([300, 400])).item() == 500


def test_gradients_of_roots_are_0_at_0():
    x = tg.tensor(np.zeros(3, np.float32))
    assert_array_equal(tg.grad(tg.norm(x) + tg.norm(x, 3) + tg.std(x), x), 0)


# ---- Neighbours ----


def test_rolls_differences_and_outer_products():
    def both(m):
        return lambda x: [
            m.roll(x, 7),
            m.roll(x, -1, 1),
            m.roll(x, (1, 2, 3), (0, 1, 0)),
            m.roll(x, 2, (0, 1)),
            m.roll(x, x.shape[0] + 1, 1),
            m.diff(x),
            m.diff(x, 3, 0),
            m.outer(x, x[:, :1]),
        ]

    for dtype in (np.uint8, bool):
        shapes = [(5, 4), (2, 1), (0, 3), (3, 0)]
        check(both(tg), both(np), ["n, m"], *([RANDOM.integers(0, 3, s).astype(dtype)] for s in shapes))
    assert tg.roll(np.float32(3), 1).item() == 3


def test_sliding_windows():
    check(
        lambda x: [tg.sliding_windows(x, 3), tg.sliding_windows(x, x.shape[1], 0, 2)],
        lambda x: [sliding_window_view(x, 3, -1), sliding_window_view(x, x.shape[1], 0)[::2]],
        ["n, m"],
        [floats(9, 4)],
        [floats(3, 3)],
    )


# ---- Searching and counting ----


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint64, bool])
def test_nonzero_and_unique(dtype):
    def unique(x, equal_nan):
        return np.unique(x, True, True, True, equal_nan=equal_nan)

    calls = [[RANDOM.integers(0, 9, shape).astype(dtype)] for shape in [(40, 33), (1, 1), (0, 2)]]
    if np.dtype(dtype).kind == "f":
        calls.append([np.array([SPECIAL, SPECIAL], dtype)])
    check(
        lambda x: [*tg.nonzero(x), *tg.unique(x), *tg.unique(x, True)],
        lambda x: [*np.nonzero(x), *unique(x, False), *unique(x, True)],
        ["n, m"],
        *calls,
    )


@pytest.mark.parametrize("size", ["n", "37"])
def test_searches(size):
    def call(count):
        pool = np.float32([*SPECIAL, *range(count // 2)])
        return [
            np.sort(RANDOM.choice(pool, count)),
            RANDOM.choice(pool, (30, 2)) + RANDOM.choice([0, 0.5], 2).astype("f"),
        ]

    counts = [0, 1, 15, 16, 17, 256, 5000] if size == "n" else [37, 37]
    check(
        lambda a, v: [
            tg.searchsorted(a, v),
            tg.searchsorted(a, v, "right"),
            tg.is_in(v, a[::-1]),
            tg.is_in(v, a[:5]),
        ],
        lambda a, v: [
            np.searchsorted(a, v),
            np.searchsorted(a, v, "right"),
            np.isin(v, a),
            np.isin(v, a[:5]),
        ],
        [size, "m, 2"],
        *map(call, counts),
    )


def test_large_integers_are_not_searched_in_f32():
    times = np.int64([0, 1, 2]) + 2**30
    assert tg.searchsorted(times, 2**30 + 0.5).item() == 1
    assert tg.is_in(times, np.float32([2**30])).tolist() == [True, False, False]
    assert tg.searchsorted(np.uint8([1, 2]), 300).item() == 2


def test_counts():
    def call(count):
        return [RANDOM.integers(0, 9, count).astype(np.uint8), floats(count, dtype=np.float64)]

    check(
        lambda x, w: [tg.bincount(x), tg.bincount(x, w, 5), tg.bincount(x, length=12), tg.repeat_each(w, x)],
        lambda x, w: [
            np.bincount(x),
            np.bincount(x, w, 5).astype(w.dtype),
            np.bincount(x, None, 12),
            np.repeat(w, x),
        ],
        ["n", "n"],
        *map(call, [1000, 1, 0]),
    )
    assert tg.bincount([0, 0, 0], np.float32([2**24, 1, 1])).item() == 2**24 + 2
    assert_array_equal(tg.repeat_each(np.eye(2), [2], 1), np.repeat(np.eye(2), [2], 1))


# ---- Subscripts ----


def spelled(key):
    def text(entry):
        if isinstance(entry, slice):
            return ":".join(
                "" if part is None else str(part) for part in (entry.start, entry.stop, entry.step)
            )
        return "..." if entry is ... else "@" if isinstance(entry, np.ndarray) else str(entry)

    return ", ".join(map(text, key)), [entry for entry in key if isinstance(entry, np.ndarray)]


def random_key(random, shape):
    key, axis = [], 0
    while axis < len(shape) and random.random() < 0.85:
        size, rank = shape[axis], random.integers(0, len(shape) - axis + 1)
        entry, axes = [
            (slice(None), 1),
            (slice(random.integers(-3, 3), None, random.choice([-2, -1, 1, 2])), 1),
            (int(random.integers(-size, size)), 1),
            (None, 0),
            (..., rank),
            (random.integers(-size, size, [(), (2,), (3, 1)][random.integers(3)])[...], 1),
            (np.asarray(random.random(shape[axis : axis + rank]) < 0.6), rank),
        ][random.integers(7)]
        key.append(entry)
        axis += axes
    return tuple(key)


def valid_keys(x, count):
    random = np.random.default_rng(1)
    while count:
        key = random_key(random, x.shape)
        try:
            if np.ndim(x[key]) <= 6:
                count -= 1
                yield key
        except IndexError:
            pass


def test_any_key_reads_and_writes_as_in_numpy():
    x = np.arange(24).reshape(2, 3, 4)
    ufuncs = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum, "replace": None}
    inputs, feeds, results, expected = [], [], [], []

    def fed(array):
        feeds.append(array)
        inputs.append(tg.input(f"x{len(inputs)}", array.shape, array.dtype))
        return inputs[-1]

    given = fed(x)
    for i, key in enumerate(valid_keys(x, 60)):
        subscripts, indices = spelled(key)
        indices = [*map(fed, indices)]
        mode, ufunc = list(ufuncs.items())[i % 5]
        updates, written = np.asarray(RANDOM.integers(0, 30, np.shape(x[key])[i % 3 :])), x.copy()
        if ufunc:
            ufunc.at(written, key, np.broadcast_to(updates, np.shape(x[key])))
        else:
            written[key] = updates
        results += [
            tg.index(given, subscripts, indices),
            tg.put_at(given, fed(updates), subscripts, indices, mode),
        ]
        expected += [(x[key], key), (written, key)]
    for got, (want, key) in zip(tg.compile(inputs, results)(*feeds), expected, strict=True):
        assert_array_equal(got, want, err_msg=str(key), strict=True)


def test_a_lone_mask_takes_updates_that_broadcast():
    x = tg.input("x", "n, 3")
    program = tg.compile([x], tg.put_at(x, [1, 2, 3], "@", [x[:, 0] > 0]))
    assert_array_equal(program(np.float32([[1, 0, 0], [0, 0, 0]])), [[1, 2, 3], [0, 0, 0]])


# ---- Fourier transforms ----


def pairs(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
def test_fourier_transforms(dtype, tolerance):
    def ours(x):
        real, n = x[..., 0], x.shape[1]
        return [
            tg.fft(x, norm="ortho"),
            tg.ifft(x, n + 3),
            tg.fft(x, 6, 0, "forward"),
            tg.rfft(real, norm="ortho"),
            tg.rfft(real, 5, 0),
            tg.irfft(x),
            tg.irfft(x, n, norm="ortho"),
        ]

    def numpys(x):
        z, n = x[..., 0] + 1j * x[..., 1], x.shape[1]
        return [
            pairs(np.fft.fft(z, norm="ortho")),
            pairs(np.fft.ifft(z, n + 3)),
            pairs(np.fft.fft(z, 6, 0, "forward")),
            pairs(np.fft.rfft(z.real, norm="ortho")),
            pairs(np.fft.rfft(z.real, 5, 0)),
            np.fft.irfft(z),
            np.fft.irfft(z, n, norm="ortho"),
        ]

    shapes = [(3, 2), (1, 7), (35, 400), (17, 512), (40, 33), (2, 1009), (1, 4096), (70, 22), (33, 105)]
    check(
        ours,
        numpys,
        ["rows, n, 2"],
        *([floats(*shape, 2, dtype=dtype)] for shape in shapes),
        tolerance=tolerance,
    )


@pytest.mark.parametrize("length", [8, 400, 1031, 1200])
def test_a_transform_of_a_constant_length_gives_a_row_the_same_bits_in_any_batch(length):
    x = floats(37, length)
    program = compiled(lambda x: [tg.rfft(x)], [f"rows, {length}"], [x])
    assert_allclose(program(x)[0], pairs(np.fft.rfft(x.astype(float))), atol=1e-6 * length**0.5 * 2)
    assert_array_equal(program(x[20:21])[0], program(x)[0][20:21])


# ---- The bits of floats ----


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_signs_and_neighbouring_floats(dtype):
    b = np.array([*SPECIAL, np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal], dtype)
    a = b[:, None].copy()

    def ours(a, b):
        results = [tg.copy_sign(a, b), tg.next_after(a, b)]
        return [tg.is_finite(b), *results, *(tg.sign_bit(x) & (x == x) for x in results), tg.sign_bit(-b)]

    def numpys(a, b):
        results = [np.copysign(a, b), np.nextafter(a, b)]
        if dtype == np.float16:  # NumPy's gives a where the two are equal, and C's gives b
            results[1] = np.where(a == b, b, results[1])
        return [np.isfinite(b), *results, *(np.signbit(x) & (x == x) for x in results), np.signbit(-b)]

    check(ours, numpys, ["n, 1", "m"], [a, b])


def test_integers_have_signs_too():
    check(
        lambda *xs: [f(x) for x in xs for f in (tg.sign_bit, tg.is_finite)],
        lambda *xs: [f(x) for x in xs for f in (np.signbit, np.isfinite)],
        ["n", "n", "n"],
        [np.int8([-1, 0]), np.uint8([255, 0]), np.array([True, False])],
    )


# ---- Wherever graphs go ----


def of_all_kinds(x):
    bins = (abs(x[:, 0]) * 3).astype("i64")
    return [
        tg.median(tg.roll(x, x.shape[0], 1), 1),
        tg.unique(x.round())[3],
        tg.searchsorted(tg.sort(x[0]), x),
        tg.bincount(bins, x[:, 1]),
        tg.repeat_each(x, bins, 0),
        tg.put_at(x, tg.index(x, "@, 2:", [x[:, 0] > 0]), "@, 2:", [x[:, 0] > 0], "add"),
        tg.irfft(tg.rfft(tg.sliding_windows(x, 4, 1, 2), x.shape[1])),
    ]


def test_lazy_values_reuse_their_code_and_json_keeps_them(tmp_path):
    tg.save_json(tmp_path / "graph.json", of_all_kinds(tg.input("x", "n, m")))
    model = tg.load_json(tmp_path / "graph.json")
    program = tg.compile(model.inputs, model.outputs)
    compilations = set()
    for shape in [(30, 17), (27, 9), (20, 12)]:
        x = floats(*shape)
        for got, want in zip(tg.realize(of_all_kinds(tg.tensor(x))), program(x).values(), strict=True):
            assert_allclose(got.numpy(), want, atol=1e-5, strict=True)
        # The size of this one is folded from the constant.
        assert tg.bincount(np.arange(shape[0])).tolist() == [1] * shape[0]
        compilations.add(tg.stats()["compilations"])
    assert len(compilations) == 1


# ---- Errors ----


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: tg.bincount(x - 2), "number of a bin cannot be negative"),
        (lambda x: tg.bincount(x, length=2), "out of range"),
        (lambda x: tg.bincount(x - 2, length=5), "out of range"),
        (lambda x: tg.bincount(x * 0.5), "expected integers for x"),
        (lambda x: tg.repeat_each(x, x - 2), "a count cannot be negative"),
        (lambda x: tg.nonzero(x[0])[0], "expected rank 1 or more"),
        (lambda x: tg.searchsorted(x[None], x), "expected rank 1 for the sorted"),
        (lambda x: tg.sliding_windows(x, 4), "a window of 4 does not fit"),
        (lambda x: tg.index(x, "None, @", [x[1:] > 0]), r"does not fit axis 0 of i64\[n\]"),
        (lambda x: tg.put_at(x, 0.5, "0", mode="mul"), "would lose their fractions in i64"),
        (lambda x: tg.put_at(x, 0, "3"), "index 3 is out of range"),
        (lambda x: tg.roll(x[None], (1, 2, 3), (0, 1)), "one for each of the 2 axes"),
        (lambda x: tg.diff(x, -1), "'n' must be from 0"),
        (lambda x: tg.fft(x[None]), "last axis of 2"),
        (lambda x: tg.rfft(x[3:]), "length must be positive"),
    ],
)
def test_errors_name_their_cause(use, message):
    x = tg.input("x", "n", "i64")
    with pytest.raises(tg.Error, match=message):
        tg.compile([x], use(x))(np.int64([1, 2, 3]))


def test_a_number_is_looked_for_among_unsigned_integers():
    x = tg.tensor(np.array([1, 3, 2**63 + 1], np.uint64))
    assert (x.searchsorted(2).item(), x.is_in(3).tolist()) == (1, [False, True, False])
    with pytest.raises(tg.Error, match="fit in u64"):
        x.searchsorted(-1)
