"""tgjit.jit: one trace for all sizes, and never a stale answer."""

import collections
import dataclasses
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tgjit as tg
from tgjit import array_api as xp


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def agrees(function, calls, compilations, **options):
    """The function gives, jitted, what it gives NumPy's arrays."""
    jitted = tg.jit(function, **options)
    for arguments in calls:
        for actual, expected in zip(
            *(tg.tree_leaves(f(*arguments)) for f in (jitted, function)), strict=True
        ):
            assert np.shape(actual) == np.shape(expected)
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    assert jitted.stats()["compilations"] == compilations


@tg.jit
def affine(parameters, x):
    return x @ parameters["weights"] + parameters["bias"]


def layer(inputs, outputs):
    return {"weights": floats(inputs, outputs), "bias": floats(outputs)}


@pytest.mark.parametrize("first", [(4, 4, 4), (1, 1, 1), (0, 2, 3)])
def test_the_first_sizes_say_nothing_of_later_ones(first):
    traces = []

    @tg.jit
    def model(parameters, x):
        traces.append(x.shape)
        return np.tanh(affine(parameters, x)) / np.sqrt(x.shape[-1])

    for batch, inputs, outputs in first, (5, 3, 2), (1, 7, 1), (0, 2, 9), (64, 33, 17):
        p, x = layer(inputs, outputs), floats(batch, inputs)
        y = model(p, x)
        assert y.dtype == np.float32
        np.testing.assert_allclose(y, np.tanh(x @ p["weights"] + p["bias"]) / inputs**0.5, atol=1e-5)
    assert len(traces) == model.stats()["compilations"] == 1


def test_another_broadcast_rank_or_dtype_is_another_variant():
    shapes = [
        ((3, 4), (3, 4)),
        ((5, 2), (5, 1)),
        ((2, 2), (2, 2)),
        ((6, 3), (6, 1)),
        ((1, 3), (2, 3)),
        ((3,), (3,)),
    ]
    calls = [(floats(*a), floats(*b)) for a, b in shapes]
    agrees(lambda a, b: (a * b).sum(axis=0), [*calls, (np.arange(3), np.arange(3))], 5)


def test_a_faulty_call_names_its_line_and_leaves_no_variant():
    add = tg.jit(lambda a, b: a + b)
    add(floats(2), floats(2))
    with pytest.raises(tg.Error, match=r"test_jit.py:\d+.*cannot broadcast"):
        add(floats(2), floats(3))
    assert add.stats()["variants"] == 1


def chunks(x):
    return sum(x[i] * i for i in range(len(x)))


@pytest.mark.parametrize(
    ("function", "compilations"),
    [
        (lambda x: x * 2 if x.shape[0] > 3 else x[::-1], 2),
        (lambda x: x if x.shape[0] % 2 == 0 else x[1:], 2),
        (lambda x: -x if x.shape == (4,) else x, 2),
        (lambda x: x if x.shape[0] in {1, 4} else -x, 4),
        (lambda x: x + 1 if x.shape[0] - 1 else x, 2),
        (lambda x: x[: min(x.shape[0], 3)], 2),
        (lambda x: x if x.shape[0] / 2 > 2.2 else -x, 2),
        (lambda x: x / math.sqrt(x.size), 4),
        (lambda x: x + np.arange(len(x), dtype=np.float32), 4),
        (lambda x: x[None].squeeze(), 2),
        (chunks, 4),
    ],
)
def test_what_python_asks_of_a_size_is_a_guard(function, compilations):
    agrees(function, [(floats(n),) for n in (4, 1, 5, 4, 6, 1)], compilations)


def test_numbers_are_arguments_too():
    x = floats(6, dtype=np.float64)
    calls = [(x, 2, 0.1), (x, 5, 1e-9), (x[:3], 0, -2.0)]
    agrees(lambda x, k, rate: x[:k] * rate + k, calls, 1)
    agrees(lambda x, k, rate: x[:k] * rate if rate > 0 else x, [*calls, (x, -2, 3.0)], 3)
    agrees(
        lambda x, axis, flag: x.sum(axis=axis) * flag,
        [(floats(2, 3), *rest) for rest in [(0, True), (1, True), (-1, False), (0, True)]],
        3,
    )
    assert tg.jit(lambda x, rate: x * rate)(floats(2, dtype=np.float16), 0.5).dtype == np.float16
    assert (
        repr(tg.jit(lambda step, rate: (step + 1, rate / 2, "text", None))(1, 3.0))
        == "(2, 1.5, 'text', None)"
    )


def test_static_arguments():
    calls = [(floats(2, 3), value) for value in ((0,), (1,), (0, 1), (0,))]
    agrees(lambda x, axes: x.sum(axis=axes), calls, 3, static_argnames="axes")
    kind = tg.jit(lambda value: repr(value), static_argnums=0)
    assert [kind(value=x) for x in (1, 1.0, True, 0.0, -0.0)] == ["1", "1.0", "True", "0.0", "-0.0"]
    with pytest.raises(TypeError, match="hashable"):
        kind([1])
    with pytest.raises(TypeError, match="static_argnums"):
        affine(collections.deque(), floats(2))
    with pytest.raises(TypeError, match="mask"):
        kind(0, np.ma.masked_less([1, 2], 2))
    with pytest.raises(TypeError, match="nothing"):
        tg.jit(chunks, static_argnames="nothing")


Pair = collections.namedtuple("Pair", "low high")


@dataclasses.dataclass(frozen=True)
class Scaler:
    bounds: Pair
    name: str

    @tg.jit
    def widened(self, by):
        return {"scaler": Scaler(Pair(self.bounds.low - by, self.bounds.high + by), self.name), "by": [by]}


def test_trees_come_back_as_they_were_made():
    result = Scaler(Pair(np.zeros(2), np.ones(2)), "unit").widened(by=np.array([1.0, 2.0]))
    assert (result["scaler"].name, result["scaler"].bounds.high.tolist()) == ("unit", [2, 3])
    assert result["by"][0].tolist() == [1, 2]
    assert tg.tree_map(max, {"a": 1, "b": [5, None]}, {"b": (2, None), "a": 3}) == {"a": 3, "b": [5, None]}


def test_complex_arrays_and_sizes_that_depend_on_data():
    z = floats(5) + 1j * floats(6)[1:]
    agrees(lambda z: np.fft.ifft(z * z), [(z,), (z[::2],)], 1)
    agrees(lambda z: z * 2, [(z[0],)], 1)

    def positives(x):
        kept = x[x > 0]
        return kept - kept.sum() / kept.shape[0] + np.zeros_like(kept), np.unique(x.round())

    agrees(positives, [(floats(n),) for n in (9, 30)], 1)


def test_a_measured_size_outlives_its_tensor_and_keeps_its_checks():
    with tg.using(tg.Context()):
        a, b = tg.input("a", "n"), tg.input("b", "m")
        count = a[a > b].shape[0] + 1
        for _ in range(20):
            tg.tensor(np.zeros(1 << 18))  # so that the graph is collected
        counted = tg.compile([a, b], tg.arange(10)[:count])
        assert counted([1, 2, 3], [2, 0, 0]).tolist() == [0, 1, 2]
        with pytest.raises(tg.Error, match="cannot broadcast"):
            counted([1, 2, 3], [2, 0])
        with pytest.raises(pickle.PicklingError, match="read from data"):
            pickle.dumps(counted)


def test_filters_have_variants_and_images_none():
    convolve = tg.jit(lambda image, filters: tg.conv(image, filters, before=1, after=1).relu())
    for image, filters in (
        (floats(1, 3, 8, 8), floats(4, 3, 3, 3)),
        (floats(2, 3, 5, 9), floats(4, 3, 3, 3)),
        (floats(1, 2, 4, 4), floats(1, 2, 2, 2)),
    ):
        expected = tg.conv(image, filters, before=1, after=1).relu()
        np.testing.assert_allclose(convolve(image, filters), expected.numpy(), atol=1e-5)
    assert convolve.stats()["compilations"] == 2


def test_each_call_draws_anew_from_the_seed():
    with tg.using(tg.Context()):
        noise = tg.jit(lambda n: (tg.randn(n), tg.randn(n)))
        runs = []
        for _ in range(2):
            tg.seed(5)
            runs.append(np.array([noise(500), noise(500)]).reshape(4, 500))
    assert (runs[0] == runs[1]).all()
    assert abs(np.cov(runs[0]) - np.eye(4)).max() < 0.25


def test_variables_stay_live():
    w, other = tg.variable(np.zeros(3, np.float32)), tg.variable(np.ones(3, np.float32))
    optimizer = tg.SGD([w], rate=0.5)
    step = tg.jit(lambda target: optimizer.minimize(((w - target) ** 2).sum()))
    assert [step(np.ones(3, np.float32)) for _ in range(2)] == [3, 0]
    add = tg.jit(lambda v, amount: v.assign(v + amount))
    assert [add(v, 1.0)[0] for v in (w, w, other)] == [2, 3, 2]
    with pytest.raises(TypeError, match="variable"):
        tg.jit(lambda x: x * w[0].item())(floats(2))


def test_tensors_of_a_graph_are_built_on():
    p, w = layer(3, 2), tg.variable(floats(4, 3))
    assert isinstance(affine(p, tg.tensor(floats(4, 3)) * 2), np.ndarray)
    assert tg.grad(affine(p, w * 1).sum(), w).numpy()[0] == pytest.approx(p["weights"].sum(axis=1))
    assert tg.grad(lambda p: affine(p, w).sum())(p)["bias"].tolist() == [4, 4]
    assert affine(p, tg.input("x", "n, 3")).shape == (tg.size("n"), 2)
    with pytest.raises(TypeError, match="value_and_grad"):
        tg.grad(affine(p, w).sum(), w)


def test_an_argument_has_a_gradient_of_its_own():
    x = tg.tensor(3.0)
    assert tg.grad(lambda a, b: a * b * x)(x, x).item() == 9
    assert tg.jit(tg.grad(tg.grad(lambda v: v**3)))(2.0) == 12
    (value, aux), (_, second) = tg.value_and_grad(lambda a, b: (a * b, "aux"), (0, 1), has_aux=True)(2.0, 5.0)
    assert (value.item(), aux, second.item()) == (10, "aux", 2)


@pytest.mark.parametrize(
    "function",
    [lambda x: x if x.sum() > 0 else -x, lambda x: float(x[0]), np.asarray, lambda x: len(x[x > 0])],
)
def test_values_cannot_be_looked_at(function):
    with pytest.raises(TypeError, match=r"tgjit\.cond"):
        tg.jit(function)(floats(3))


def test_arguments_cannot_be_changed_but_copies_can(capsys):
    def clear_first(x):
        x[0] = 0
        print(x)
        return x.realize()

    with pytest.raises(TypeError, match="cannot change its arguments"):
        tg.jit(clear_first)(floats(3))
    assert tg.jit(lambda x: clear_first(xp.asarray(x, copy=True)))(np.ones(2)).tolist() == [0, 1]
    assert "f64[" in capsys.readouterr().out


def test_many_variants_name_their_cause():
    mean = tg.jit(lambda x: x.sum() / len(x))
    with pytest.warns(RuntimeWarning, match="8 variants") as caught:
        assert [mean(np.ones(n)) for n in range(1, 10)] == [1] * 9
    assert caught[0].filename == __file__


def test_threads_share_one_compilation_and_pickles_work():
    double = tg.jit(np.square)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: double(np.full(n, 2)).sum(), range(16))) == list(range(0, 64, 4))
    assert double.stats()["compilations"] == 1
    assert pickle.loads(pickle.dumps(affine)) is affine
    assert pickle.loads(pickle.dumps(double))(np.array(3)) == 9


@pytest.mark.parametrize("order", [1, -1])
def test_a_broadcast_that_is_only_measured_is_a_guard(order):
    calls = [(floats(3), floats(1)), (floats(1), floats(5)), (floats(4), floats(4)), (floats(2), floats(2))]
    agrees(lambda x, y: x.sum() / (x * y).size, calls[::order], 3)
    agrees(lambda x, y: np.zeros_like(x + y), calls[::order], 3)


def test_int_arguments_mean_what_they_do_in_python():
    def arithmetic(n):
        return (
            n**-1,
            10**-n,
            2**n,
            n << 2,
            n >> 1,
            1 << n,
            ~n,
            n & 6,
            round(n),
            n.bit_length(),
            *(0,) * (n % 2),
        )

    jitted = tg.jit(arithmetic)
    for n in 2, 5, 70:
        assert jitted(n) == pytest.approx(arithmetic(n), rel=1e-15, abs=0)
    agrees(lambda x, n: x[: n**2], [(floats(20), n) for n in np.arange(4)], 1)
    assert tg.jit(lambda n: n > 3)(2**61)

    below = tg.jit(lambda x, n: x < n)
    assert below(np.uint8([7]), 200)
    with pytest.raises(tg.Error, match="must fit in u8"):
        below(np.uint8([7]), 256)


def test_float_arguments_mean_what_they_do_in_python():
    def uses(a):
        return math.copysign(1, a), {1.5: 1}.get(a, 0), f"{a:.1f}", round(a), divmod(a, 2)

    jitted = tg.jit(uses)
    for a in 0.0, -0.0, 1.5, 2.5:
        assert jitted(a) == uses(a)


def test_static_values_do_not_pile_up(monkeypatch):
    monkeypatch.setattr("tgjit._jit._MOST_SIGNATURES", 3)
    jitted = tg.jit(lambda function: function())
    assert [jitted(lambda i=i: i) for i in range(5)] == list(range(5))
    assert jitted.stats()["variants"] == 3


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: tg.split(x, k),
        lambda x, k: (xp.flip(x, axis=k - 1), xp.expand_dims(x, axis=k), xp.tensordot(x, x, axes=k)),
        lambda x, k: (x[[0, k - 1]], np.concatenate([x[0], [k]]), np.array(x.shape)),
        lambda x, k: (xp.asarray([k * 0.5, 1]), xp.asarray([x[0, 0], k])),
    ],
)
def test_operations_take_an_int_argument_as_an_int(function):
    jitted, x = tg.jit(function), floats(2, 2)
    for k in 2, 1:
        for actual, expected in zip(jitted(x, k), function(tg.tensor(x), k), strict=True):
            np.testing.assert_allclose(actual, np.array(expected), rtol=1e-6, strict=True)


def test_an_argument_of_minus_one_fills_a_shape():
    agrees(lambda x, k: x.reshape(k, 2), [(floats(6), 3), (floats(6), -1), (floats(8), -1)], 2)


@pytest.mark.parametrize("lose", [math.sin, np.asarray, np.i0, lambda a: tg.leaky_relu(-1.0, a)])
def test_a_gradient_is_never_lost_in_numpy(lose):
    slope = tg.grad(lambda a: a * lose(a + 1))
    for function in slope, tg.jit(slope):
        with pytest.raises(TypeError, match="has no gradient"):
            function(1.0)
    assert tg.grad(lambda a: a * math.sqrt(tg.stop_gradient(a)) * a.item())(4.0).item() == 8


def test_a_result_cannot_hide_tensors():
    with pytest.raises(TypeError, match="cannot look into a defaultdict"):
        tg.jit(lambda x: collections.defaultdict(int, a=x))(floats(2))


def test_a_measured_size_can_be_a_condition():
    @tg.jit
    def first_positive(x):
        found = x[x > 0]
        return tg.cond(found.size == 0, lambda: -1, lambda: found[0]), found.size != 0

    assert first_positive(np.array([0, 5, 6])) == (5, True)
    assert first_positive(np.array([0])) == (-1, False)
