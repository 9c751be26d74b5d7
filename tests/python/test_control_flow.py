"""scan, while_loop, cond and vmap, against the same work as Python's own loops and branches."""

import pickle

import numpy as np
import pytest

import tgjit as tg
from tgjit import array_api as xp


def floats(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def assert_close(actual, expected, tolerance=1e-9):
    pairs = zip(tg.tree_leaves(actual), tg.tree_leaves(expected), strict=True)
    for a, e in ((np.asarray(a), np.asarray(e)) for a, e in pairs):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        np.testing.assert_allclose(a, e, rtol=tolerance, atol=tolerance)


class Unrolled:
    """What each construct means."""

    @staticmethod
    def scan(function, state, xs, reverse=False):
        count = len(tg.tree_leaves(xs)[0])
        ys = [None] * count
        for i in reversed(range(count)) if reverse else range(count):
            state, ys[i] = function(state, tg.tree_map(lambda x, i=i: x[i], xs))
        return state, tg.tree_map(lambda *rows: tg.stack(rows), *ys)

    @staticmethod
    def while_loop(condition, function, state):
        while condition(state):
            state = function(state)
        return state

    @staticmethod
    def cond(condition, if_true, if_false, *operands):
        return (if_true if condition else if_false)(*operands)

    @classmethod
    def vmap(cls, function):
        return lambda *xs: cls.scan(lambda _, rows: (None, function(*rows)), None, xs)[1]


def recurrence(c, x, w):
    last, states = c.scan(lambda h, row: (tg.tanh(h @ w + row), h * row), x[0] * 0.5, x)
    return last + states.sum(axis=0)


def backwards(c, x, w):
    (last, count), ys = c.scan(
        lambda s, row: ((s[0] * 0.9 + row, s[1] + 1), s[0] * s[1]), (w[0], 0), x, reverse=True
    )
    return last * count + ys.cumsum(axis=0).sum(axis=0)


def halving(c, x, w):
    return c.while_loop(
        lambda v: (v * v).sum() > 0.05, lambda v: tg.sin(v @ w) * 0.1 + v * 0.5, x.sum(axis=0)
    )


def never_runs(c, x, w):
    return c.while_loop(lambda v: v.sum() > 1e9, lambda v: v @ w, x[0])


def branches(c, x, w):
    return c.cond(x.sum() > 0, lambda: tg.softmax(x @ w).sum(axis=0), lambda: tg.exp(x[0]) * w[1])


def cheap_branches(c, x, w):
    return c.scan(
        lambda s, v: (c.cond(v > 0, lambda: s + tg.sqrt(v), lambda: s * tg.log(1 - v)), None), w[0], x[:, 0]
    )[0]


def branch_in_scan(c, x, w):
    def step(h, row):
        h = c.cond(row[0] > 0, lambda h: tg.tanh(h @ w), lambda h: h + row, h)
        return h, (h @ w).sum()

    last, sums = c.scan(step, w[0], x)
    return last * sums.mean()


def loop_in_scan(c, x, w):
    return c.scan(lambda total, row: (total + halving(c, row[None], w), None), w[0], x)[0]


def scan_in_loop(c, x, w):
    return c.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, recurrence(c, x * s[1], w)), (0, w[0]))[1]


def loop_in_branch(c, x, w):
    return c.cond(x[0, 0] > 0, lambda: halving(c, x, w), lambda: recurrence(c, x, w))


def mapped_loop(c, x, w):
    return c.vmap(lambda row: halving(c, row[None], w))(x).sum(axis=0)


def mapped_branches(c, x, w):
    return c.vmap(lambda row: branches(c, row[None], w))(x).sum(axis=0)


def mapped_scan(c, x, w):
    return c.vmap(lambda row: backwards(c, w * row, w) + branch_in_scan(c, w + row, w))(x).sum(axis=0)


def mapped_nested_loops(c, x, w):
    def outer(row):
        def step(s):
            return s[0] + 1, halving(c, (s[1] + row)[None], w)

        return c.while_loop(lambda s: s[0] < 1 + 2 * abs(row[0]), step, (row[0] * 0, row))[1]

    return c.vmap(outer)(x).sum(axis=0)


def map_in_scan(c, x, w):
    return c.scan(lambda h, row: (c.vmap(lambda v: tg.layer_norm(v * h + row) @ row)(w), None), w[0], x)[0]


def masks_in_scan(c, x, w):
    return c.scan(lambda h, row: (h * 0.5 + (row[row > 0] ** 2).sum(), None), w[0], x)[0]


def masks_in_map(c, x, w):
    return c.vmap(lambda row: row[row > 0].sum() * w[0])(x).sum(axis=0)


PROGRAMS = [
    recurrence, backwards, halving, never_runs, branches, cheap_branches, branch_in_scan, loop_in_scan,
    scan_in_loop, loop_in_branch, mapped_loop, mapped_branches, mapped_scan, mapped_nested_loops, map_in_scan,
    masks_in_scan, masks_in_map,
]  # fmt: skip


def with_gradients(program, constructs):
    return tg.value_and_grad(lambda x, w: (program(constructs, x, w) ** 2).sum(), argnums=(0, 1))


@pytest.mark.parametrize("program", PROGRAMS)
def test_values_and_gradients_at_any_size(program):
    compiled = tg.jit(with_gradients(program, tg))
    for rows, width, sign in (3, 3, 1), (2, 4, -1):
        x, w = sign * floats(rows, width), 0.5 * floats(width, width, seed=1)
        assert_close(compiled(x, w), tg.realize(tg.tree_leaves(with_gradients(program, Unrolled)(x, w))))
    assert compiled.stats()["compilations"] == 1


@pytest.mark.parametrize("program", [halving, branch_in_scan])
def test_second_derivatives(program):
    def curvature(constructs):
        return tg.grad(lambda x, w: with_gradients(program, constructs)(x, w)[1][1].sum())

    x, w = floats(2, 3), 0.5 * floats(3, 3, seed=1)
    assert_close(tg.jit(curvature(tg))(x, w), curvature(Unrolled)(x, w))


@pytest.mark.parametrize("program", [recurrence, halving, branches, branch_in_scan])
def test_gradients_of_each_example(program):
    xs, w = floats(4, 2, 3), 0.5 * floats(3, 3, seed=1)
    each = tg.jit(tg.vmap(with_gradients(program, tg), in_axes=(0, None)))
    single = tg.jit(with_gradients(program, tg))
    assert_close(each(xs, w), tg.tree_map(lambda *rows: np.stack(rows), *[single(x, w) for x in xs]))


def test_lazy_tensors_reuse_their_code_and_survive_files(tmp_path):
    with tg.using(tg.Context()):
        for rows in 3, 5, 7:
            x, w = tg.tensor(floats(rows, 4)), tg.tensor(floats(4, 4) / 2)
            y = loop_in_branch(tg, x, w) + mapped_branches(tg, x, w) + branch_in_scan(tg, x, w)
            values = y.numpy()
        assert tg.stats()["compilations"] == 1
        assert_close(
            values,
            loop_in_branch(Unrolled, x, w) + mapped_branches(Unrolled, x, w) + branch_in_scan(Unrolled, x, w),
        )
        assert_close(pickle.loads(pickle.dumps(y)), values)
        rows = tg.input("x", "n, 4", "f64")
        tg.save_onnx(
            tmp_path / "loops.onnx", [rows], {"y": loop_in_branch(tg, rows, w) + branch_in_scan(tg, rows, w)}
        )
        (saved,) = tg.Session(tmp_path / "loops.onnx").run(None, {"x": x.numpy()})
        assert_close(saved, loop_in_branch(Unrolled, x, w) + branch_in_scan(Unrolled, x, w))
        assert "while_loop" in tg.show(y, format="tree")


# ---- What a map must carry a batch through ----

FILTERS = floats(2, 3, 3, seed=2)
ROW_FUNCTIONS = {
    "views": lambda a, b: tg.concat([a.T[::-1], b.reshape(4, 3)[1:]]).roll(1, 0),
    "pads": lambda a, b: tg.pad(a, (1, 0), (0, 2), value=3.0) + tg.pad(b, (0, 1), (1, 1), "reflect"),
    "products": lambda a, b: (
        (a @ b.T) @ FILTERS[0] + FILTERS[1] @ (a @ a.T) + (FILTERS @ b @ a.T).sum(axis=0)
    ),
    "reductions": lambda a, b: a.max(axis=0) * b.sum() + a.cumsum(axis=1).std(axis=0) + b.argmax(axis=0),
    "sorting": lambda a, b: a.sort(axis=0) + b.top_k(2)[0].sum() + b.argsort(axis=1),
    "gathers": lambda a, b: a[b.argmax(axis=0), 1] + tg.take(FILTERS.ravel(), a.argmin(axis=0)),
    "scatters": lambda a, b: (
        a.at[b.argmax(axis=0)].add(b[0]) + tg.tensor(floats(3, 4)).at[1, ::2].set(a[0, 0])
    ),
    "rules": lambda a, b: (
        tg.cross_entropy(a, b.argmax(axis=1)) * tg.gelu(tg.softmax(b, axis=0)) + tg.hypot(a, b[0])
    ),
    "convolution": lambda a, b: tg.conv(a[None], FILTERS, before=1).max_pool(2),
    "own filters": lambda a, b: tg.conv(a[None], b[None, :, :2]),
    "transforms": lambda a, b: abs(xp.fft.rfft(a) * xp.fft.fft(b)[:, :3]) + a.sliding_windows(2).sum(axis=-1),
    "recurrent": lambda a, b: tg.rnn(a[:, None], b[:2], FILTERS[0, :2, :2])[0],
    "attention": lambda a, b: tg.attention(a[None], b[None], b[None], causal=True),
    "constant": lambda a, b: tg.tensor(FILTERS),
}


@pytest.mark.parametrize("name", ROW_FUNCTIONS)
def test_a_map_equals_its_rows(name):
    def loss(mapper, a, b):
        return (tg.sin(mapper(ROW_FUNCTIONS[name])(a, b)) * 2).sum()

    a, b = floats(2, 3, 4), floats(2, 3, 4, seed=1)
    expected = tg.value_and_grad(loss, (1, 2))(Unrolled.vmap, a, b)
    assert_close(
        tg.jit(tg.value_and_grad(loss, (1, 2)), static_argnums=0)(tg.vmap, a, b),
        tg.realize(tg.tree_leaves(expected)),
    )


def test_axes_and_nested_maps():
    a, b = floats(3, 5), floats(4, 3, seed=1)
    distance = lambda u, v: ((u["point"] - v) ** 2).sum()  # noqa: E731
    table = tg.vmap(tg.vmap(distance, (None, 0)), ({"point": 1}, None), out_axes=-1)
    assert_close(table({"point": a}, b), ((a.T[None] - b[:, None]) ** 2).sum(axis=2))
    assert tg.vmap(lambda x: x + 1)(np.zeros((0, 2))).shape == (0, 2)


def test_custom_operations_keep_their_rules_in_a_map():
    with tg.using(tg.Context()):
        rounded = tg.custom_op(
            "rounded", compose=tg.round, gradient=lambda x, y, dy: dy * tg.arange(x.shape[0])
        )
        middle = tg.custom_op("middle", run=np.median, shape=lambda x: x[0])
        x = floats(2, 3)
        assert tg.grad(lambda x: tg.vmap(rounded)(x).sum())(x).tolist() == [[0, 1, 2]] * 2
        assert_close(tg.vmap(middle)(x), np.median(x, axis=1))


# ---- Edges ----


def test_an_untaken_branch_checks_nothing():
    first_or_zero = tg.jit(lambda x: tg.cond(x.shape[0] > 0, lambda: x[0], lambda: 0.0))
    twice = tg.jit(lambda x: sum(tg.cond(x.shape[0] > 2, lambda: x[2], lambda: 0) for _ in range(2)))
    assert [first_or_zero(np.full(n, 2.0)) for n in (3, 0)] == [2, 0]
    assert [twice(np.arange(n)) for n in (3, 0)] == [4, 0]
    assert first_or_zero.stats()["compilations"] == twice.stats()["compilations"] == 1
    table = np.arange(3.0)
    look_up = lambda i, t: tg.cond(i < 3, lambda: t[i], lambda: -1.0)  # noqa: E731
    assert tg.jit(tg.vmap(look_up, (0, None)))(np.array([1, 7]), table).tolist() == [1, -1]
    positive = tg.jit(lambda x: tg.cond((x > 0).any(), lambda: x[x > 0][0], lambda: 0.0))
    assert (positive(table), positive(-table)) == (1, 0)


def test_a_taken_branch_checks_all():
    chosen = tg.jit(lambda x, i: tg.cond(i > 0, lambda: x[i], lambda: x[5]))
    for index, code in (9, tg.Status.INDEX), (0, tg.Status.GUARD):
        with pytest.raises(tg.Error, match="test_control_flow") as raised:
            chosen(np.zeros(3), np.array(index))
        assert raised.value.code == code


def test_states_that_start_as_numbers_take_the_bodys_dtype():
    total, sums = tg.scan(lambda s, x: (s + x, s), 0, np.array([0.5, 0.25]))
    assert (total.dtype, total.item(), sums.tolist()) == (np.float64, 0.75, [0, 0.5])
    assert tg.fori_loop(0, 3, lambda i, s: s + 0.5 * i, 0).item() == 1.5
    assert tg.fori_loop(2, tg.tensor(5), lambda i, s: s * i, 1).item() == 24
    assert tg.scan(lambda s, _: (s * 1j, s), 1 + 0j, length=3)[1].tolist() == [1, 1j, -1]
    halves = np.ones(3000, np.float16)
    assert_close(tg.scan(lambda s, x: (s + x, s), np.float16(0), halves)[0], np.float16(3000))


def test_no_iterations():
    running = tg.jit(lambda xs: tg.scan(lambda s, x: (s + x, s), xp.ones(xs.shape[1:], dtype=xs.dtype), xs))
    assert_close(running(np.ones((0, 2))), (np.ones(2), np.ones((0, 2))))
    assert tg.fori_loop(5, 2, lambda i, s: s + 1, 7).item() == 7


def test_each_iteration_and_row_draws_its_own_numbers():
    ones = np.ones((4, 64), np.float32)
    for draw in lambda row: row * tg.randn(64), lambda row: tg.dropout(row):
        for repeat in (
            tg.vmap(draw),
            lambda x, draw=draw: tg.scan(lambda _, row: (None, draw(row)), None, x)[1],
        ):
            x = tg.tensor(ones)
            y = repeat(x)
            values, slopes = tg.realize([y, tg.grad(y.sum(), x)])
            assert len(np.unique(values.numpy(), axis=0)) == 4
            assert_close(slopes, values)
    assert tg.while_loop(lambda x: x < 0.999, lambda x: tg.uniform(()), 0.0).item() >= 0.999


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tg.scan(lambda s, r: (tg.concat([s, s]), None), x[0], x), "keep its shape"),
        (lambda x: tg.scan(lambda s, r: (s > 0, None), x[0], x), "keep its dtype"),
        (lambda x: tg.scan(lambda s, r: ({"b": r}, None), {"a": x[0]}, x), r"a dict of \['b'\] in place of"),
        (lambda x: tg.scan(lambda s, r: s, x[0], x), "must return a pair"),
        (lambda x: tg.scan(lambda s, r: (s, r[r > 0]), x[0], x), "depends on their values"),
        (lambda x: tg.scan(lambda s, r: (s if r[0] > 0 else r, None), x[0], x), "has a value only inside"),
        (lambda x: tg.vmap(tg.add)(x, x[:1]), "equally many rows"),
        (lambda x: tg.vmap(tg.exp, 2)(x), "no axis 2"),
        (lambda x: tg.while_loop(lambda s: s > 0, tg.exp, x), "must have one element"),
        (lambda x: tg.cond(x[0, 0] > 0, lambda: x, lambda: x[0]), "equal shapes"),
        (lambda x: tg.cond(x[0, 0] > 0, lambda: x[x > 0], lambda: x[0]), "equal shapes"),
        (lambda x: tg.cond(x[0, 0] > 0, lambda: tg.variable(x).assign(x), lambda: x), "assigns a variable"),
        (lambda x: tg.cond(x[0, 0] > 0, lambda: x.__setitem__(0, 1), lambda: None), "from outside"),
    ],
)
def test_faults_are_named_and_leave_the_context_usable(build, message):
    x = tg.tensor(floats(2, 3))
    with pytest.raises((tg.Error, TypeError, ValueError), match=message):
        build(x)
    assert_close(x + 1, floats(2, 3) + 1)


def swap(table, i, other):
    return table.at[i].set(table[i - 1]).at[i - 1].set(table[i] * 2), other


def write_then_read(table, i, other):
    before = table[i - 1]
    table = table.at[i - 1].add(other)
    return table, before + table.sum(axis=0)


def read_old_afterwards(table, i, other):
    return table.at[i].set(other), table.cumsum(axis=0)[-1]


def view_from_before(table, i, other):
    row = table[0]
    table = table.at[i // 2].multiply(other)
    return table.at[i].add(row), row - table[0]


@pytest.mark.parametrize("update", [swap, write_then_read, read_old_afterwards, view_from_before])
@pytest.mark.parametrize("tensor_bound", [False, True])
def test_a_state_that_is_updated_in_place_keeps_its_old_values_for_their_readers(update, tensor_bound):
    run = tg.jit(
        lambda table, count: tg.fori_loop(0, count, lambda i, s: update(s[0], i, s[1]), (table, table[0]))
    )
    for rows, count in (5, 4), (3, 0), (300, 3):
        table = floats(rows, 40)
        state = tg.tensor(table), tg.tensor(table[0])
        for i in range(count):
            state = update(state[0], i, state[1])
        assert_close(run(table, np.array(count) if tensor_bound else count), state)
        assert_close(table, floats(rows, 40))


def test_a_loop_neither_copies_its_table_nor_keeps_what_nobody_reads():
    def fill(table):
        return tg.scan(lambda t, i: (t.at[i].set(t[i - 1] + 1), t), table, xp.arange(table.shape[0]))[0]

    table = np.zeros(1 << 18, np.float32)
    assert tg.jit(fill, memory_limit=3 * table.nbytes // 2 + table.nbytes)(table)[-1] == len(table)


# ---- Guards and dtypes ----


@pytest.mark.parametrize(
    "around",
    [
        lambda f, x: f(x),
        lambda f, x: tg.scan(lambda v, _: (f(v), None), x, length=2)[0],
        lambda f, x: tg.scan(lambda _, v: (None, f(v)), None, x[None])[1],
        lambda f, x: tg.vmap(f)(x[None]),
    ],
)
def test_a_gradient_alone_checks_the_sizes_in_a_branch(around):
    def loss(x, k):
        return around(lambda v: tg.cond(v[0] > 0, lambda: v[k] * v, lambda: v), x).sum()

    slopes = tg.jit(tg.grad(loss))
    slopes(np.ones(3), 1)
    assert_close(slopes(-np.ones(3), 10**10), np.ones(3))
    with pytest.raises(tg.Error, match="k_value = 10000000000"):
        slopes(np.ones(3), 10**10)


def test_an_inner_loop_may_only_pass_on_an_outer_row():
    x, w = floats(3, 2), tg.tensor(floats(2))
    assert_close(tg.vmap(lambda row: tg.cond(w[0] > 0, lambda: row, lambda: row.sort()))(x), x)
    assert_close(tg.vmap(lambda row: tg.scan(lambda _, __: (None, row), None, w)[1])(x), np.stack([x, x], 1))


def test_no_iterations_index_nothing():
    def total(x, order, count):
        return tg.fori_loop(0, count, lambda i, s: s + x[order[i]], 0.0)

    jitted, nothing = tg.jit(tg.value_and_grad(total)), np.ones(0)
    assert_close(jitted(nothing, np.arange(1), 0), (0.0, nothing))
    assert_close(total(tg.tensor(nothing), tg.arange(0), 0), 0.0)
    assert_close(tg.jit(tg.vmap(tg.take, (None, 0)))(nothing, np.arange(0)), nothing)
    with pytest.raises(tg.Error, match="when it is empty"):
        jitted(nothing, np.arange(1), 1)


def test_states_widen_and_numbers_keep_their_bits():
    x = floats(3)
    assert_close(tg.scan(lambda s, row: (s + row, None), xp.zeros(()), x)[0], x.sum())
    assert_close(tg.fori_loop(0, 2, lambda i, z: z * z + tg.tensor(x * 1j), xp.zeros(3)), x * 1j - x * x)
    assert_close(tg.fori_loop(0, 3, lambda i, t: t + 0.1 * i, 0) * x, 0.3 * x, 1e-15)
    assert_close(tg.cond(tg.tensor(True), lambda: 0.1, lambda: 3) * x, 0.1 * x, 1e-15)
    assert_close(tg.cond(tg.tensor(False), lambda: x, lambda: x * 1j), x * 1j)
    assert tg.jit(tg.value_and_grad(lambda a: a * a))(0.1) == (0.1 * 0.1, 0.2)

    def triangle(x):
        return tg.fori_loop(0, 3, lambda i, s: tg.fori_loop(0, i, lambda j, t: t + x[i] * x[j], s), 0.0)

    assert_close(tg.jit(triangle)(x), np.tril(np.outer(x, x), -1).sum())


# ---- What is made of those four ----


def test_switch():
    choose = tg.jit(tg.vmap(lambda k, x: tg.switch(k, [tg.neg, lambda x: x.sort(), tg.square], x), (0, None)))
    assert choose(np.arange(-1, 4), np.array([3, 2])).tolist() == [[-3, -2], [-3, -2], [2, 3], [9, 4], [9, 4]]


def test_blocks_at_tensors():
    @tg.jit
    def negated(x, starts):
        at = (0, starts[0], starts[1])
        return tg.dynamic_update_slice(x, -tg.dynamic_slice(x, at, (x.shape[0], 2, 1)), at)

    for starts, (i, j) in ([1, 2], (1, 2)), ([9, -3], (2, 0)), ([-9, -1], (0, 2)):
        expected = floats(2, 4, 3)
        expected[:, i : i + 2, j] *= -1
        assert_close(negated(floats(2, 4, 3), np.array(starts)), expected)
    with pytest.raises(TypeError, match="dynamic_slice"):
        tg.jit(lambda x: tg.fori_loop(0, 2, lambda i, s: s + x[i : i + 2], x[:2]))(floats(3))


def test_jacobians_and_hessians():
    derivatives = tg.jit(
        lambda a, x: (tg.jacobian(tg.matmul, (0, 1))(a, x), tg.hessian(lambda x: x @ a @ x)(x))
    )
    for n in 3, 1, 4:
        a, x = floats(n, n), floats(n, seed=1)
        assert_close(derivatives(a, x), (np.eye(n)[:, :, None] * x, a, a + a.T))
    assert derivatives.stats()["compilations"] == 1
    assert tg.jit(tg.hessian(lambda a: a**3))(0.1) == pytest.approx(0.6, rel=1e-14)


def lookups(c, table, ids):
    return c.scan(lambda h, i: (tg.tanh(h + table[i] * table[i // 2]), h), table[0], ids)[0].sum()


def test_a_table_collects_the_gradients_of_its_rows():
    def slopes(c, table, ids):
        return tg.value_and_grad(lambda t: (tg.grad(lookups, 1)(c, t, ids) ** 2).sum())(table)

    table, ids = floats(5, 2), np.array([4, 1, 4, 0])
    assert_close(tg.jit(slopes, static_argnums=0)(tg, table, ids), slopes(Unrolled, table, tg.tensor(ids)))
