"""What every rank runs under mpirun: the scenarios that its arguments name, or all."""

import contextlib
import os
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal

import tgjit

WORLD, RANDOM = MPI.COMM_WORLD, np.random.default_rng(0)
X, LABELS = RANDOM.standard_normal((30, 80), np.float32), RANDOM.integers(60, size=30)
START = RANDOM.standard_normal((80, 60), np.float32) / 9  # large enough to be updated in place
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function


def share(array, cut):
    """Rank 0 has the rows before the cut, and the others divide the rest."""
    return np.array_split(array[cut:], WORLD.size - 1)[WORLD.rank - 1] if WORLD.rank else array[:cut]


def values(optimizer):
    return [each.numpy().tobytes() for each in optimizer.variables]


def trainer(ranks, compiled=True, between=lambda x: x, **options):
    own = ranks.rank if ranks else 0
    w, b = tgjit.variable(START + own, "w"), tgjit.variable(np.zeros(60) + own, "b")
    optimizer = tgjit.SGD([w, b], 0.1, momentum=0.9, max_norm=1, ranks=ranks, **options)

    def step(x, y):
        weights = np.linspace(1, 2, 60)
        return optimizer.minimize(tgjit.cross_entropy(between(x @ w) + b.astype("f32"), y, weight=weights))

    if compiled:
        return optimizer, tgjit.compile([tgjit.input("x", "n, 80"), tgjit.input("y", "n", "i64")])(step)
    return optimizer, lambda x, y: step(tgjit.tensor(x), tgjit.tensor(y)).item()


@contextlib.contextmanager
def all_fail(cause):
    with pytest.raises(tgjit.Error, match=cause) as caught:
        yield caught
    assert set(WORLD.allgather((caught.value.code, str(caught.value)))) == {
        (tgjit.Status.RANK, str(caught.value))
    }


@scenario
def sums(ranks):
    total = ranks.count * (ranks.count + 1) // 2
    for dtype in ("float16", "float32", "float64", "int8", "uint64"):
        made = ranks.sum(np.full((2, 3), ranks.rank + 1, dtype))
        assert (made.dtype, made.tolist()) == (dtype, [[total] * 3] * 2)
    assert (ranks.sum(True).item(), ranks.sum(np.zeros(0)).tolist()) == (ranks.count, [])
    x = tgjit.input("x", "n")
    slope = tgjit.compile([x], tgjit.grad((ranks.sum(x) * (ranks.rank + 1)).sum(), x))
    assert [slope(np.zeros(n, np.float32)).tolist() for n in (1, 3)] == [[total], [total] * 3]
    with all_fail("differ in dtype or shape"):
        slope(np.zeros(1 + ranks.rank, np.float32))
    assert tgjit.Ranks(MPI.COMM_SELF).sum(5).item() == 5


@scenario
def uneven_shards_equal_one_batch(ranks):
    for compiled, options in ((True, {}), (False, {}), (True, {"accumulate": 2})):
        (alone, take_all), (shared, take_share) = (
            trainer(None, **options),
            trainer(ranks, compiled, **options),
        )
        for cut in (3, 0, 22, 30):
            assert_allclose(take_share(share(X, cut), share(LABELS, cut)), take_all(X, LABELS), rtol=1e-5)
        for ours, expected in zip(shared.variables, alone.variables, strict=True):
            assert_allclose(ours, expected, atol=1e-6)
        assert WORLD.allgather(values(shared)) == [values(shared)] * ranks.count


@scenario
def gradients_pass_a_sum_in_the_model(ranks):
    def centred(add):
        return lambda z: z - add(z.sum(axis=0)) / 30

    alone, take_all = trainer(None, between=centred(lambda x: x))
    shared, take_share = trainer(ranks, between=centred(ranks.sum))
    take_all(X, LABELS)
    take_share(share(X, 4), share(LABELS, 4))
    assert_allclose(shared.variables[0], alone.variables[0], atol=1e-6)


@scenario
def many_gradients_take_few_messages(ranks):
    variables = [tgjit.variable(np.zeros(size, np.float32)) for size in [9 << 20] + [300] * 20]
    optimizer = tgjit.SGD(variables, 1, ranks=ranks)
    loss = optimizer.minimize(sum(each.sum() for each in variables) * ranks.rank, weight=1)
    assert tgjit.show(loss, "table").count("sum_over_ranks") in (2, 4)  # as an operation, and in a name
    tgjit.compile([], loss)()
    assert {float(each.numpy().mean()) for each in variables} == {-(ranks.count - 1) / 2}


@scenario
def one_failure_changes_nothing_anywhere(ranks):
    def fussy(z):
        if np.isnan(z).any():
            raise OSError("not a number")
        return z

    check = tgjit.custom_op("check", run=fussy, shape=lambda z: z, gradient=lambda z, y, g: g)
    optimizer, step = trainer(ranks, between=check)
    step(X, LABELS)
    before = values(optimizer)
    for bad, cause in (
        ((X, LABELS + 60), "index .* is out of range"),
        ((X[:, :5], LABELS), "input 'x'"),
        ((X, "labels"), "'y'"),
        ((X * np.nan, LABELS), "check"),
    ):
        with all_fail(rf"{cause}.* \(on rank 1\)") as caught:
            step(*(bad if ranks.rank == 1 else (X, LABELS)))
        assert values(optimizer) == before
    assert isinstance(caught.value.__cause__, OSError) == (ranks.rank == 1)
    with all_fail("on rank 0"):
        step(X, LABELS + 60)
    with all_fail("no data"), ranks.together():
        if ranks.rank == 1:
            raise OSError("no data")
        step(X, LABELS)
    assert values(optimizer) == before
    step(X, LABELS)
    assert values(optimizer) != before


@scenario
def a_failure_after_the_last_sum_counts_too(ranks):
    w, index = tgjit.variable(START, "w"), tgjit.input("index", "1", "i64")
    total = ranks.sum(w)
    run = tgjit.compile([index], tgjit.with_effects(total[index], tgjit.assign(w, total)))
    with all_fail("out of range"):
        run([80 * (ranks.rank == 1)])
    assert_array_equal(w, START)
    run([0])
    assert_allclose(w, START * ranks.count, rtol=1e-6)


@scenario
def broadcasts(ranks):
    a, b = tgjit.variable([ranks.rank]), tgjit.variable(np.zeros(1 + (ranks.rank == 1)))
    tgjit.compile([], tgjit.assign(a, a + 10))()  # on a device, if there is one
    with all_fail("differ in dtype or shape"):
        ranks.broadcast([a, b])
    with all_fail("no rank 9"):
        ranks.broadcast([a], root=9)
    assert a.item() == 10 + ranks.rank
    ranks.broadcast([a], root=1)
    assert tgjit.compile([], a + 0)().item() == 11


@scenario
def checkpoints(ranks):
    optimizer, step = trainer(ranks)
    step(X, LABELS)
    tgjit.seed(ranks.rank + 7)
    ranks.save_checkpoint("saved" if ranks.rank == 0 else "/nowhere", optimizer.variables)
    saved = values(optimizer)
    step(X, LABELS)
    later = values(optimizer)
    for act in (ranks.save_checkpoint, ranks.load_checkpoint):
        with all_fail(r"missing/file.*\(on rank 0\)"):
            act("missing/file", optimizer.variables)
    with all_fail("differ in dtype or shape"):
        ranks.load_checkpoint("saved", optimizer.variables[ranks.rank :])
    assert values(optimizer) == later
    ranks.load_checkpoint("saved", optimizer.variables)
    assert values(optimizer) == saved
    assert len(set(WORLD.allgather(tgjit.randn(1).item()))) == 1


def die_while_saving(ranks, victim):
    """Each step lowers every element by 1. The victim dies as soon as rank 0 opens its third file."""
    w = tgjit.variable(np.zeros(1 << 22, np.float32), "w")
    optimizer = tgjit.SGD([w], 1, ranks=ranks)
    step, writer = tgjit.compile([], optimizer.minimize(w.sum(), weight=1)), WORLD.bcast(os.getpid())

    def is_writing():
        with contextlib.suppress(OSError):
            return any(each.readlink().parent == Path.cwd() for each in Path(f"/proc/{writer}/fd").iterdir())

    def die():
        while not is_writing():
            pass
        os.kill(os.getpid(), signal.SIGKILL)

    for done in range(1000):
        step()
        if done == 2 and ranks.rank == victim:
            threading.Thread(target=die).start()
        ranks.save_checkpoint("last", optimizer.variables)


if __name__ == "__main__":
    if sys.argv[1:2] == ["die"]:
        die_while_saving(tgjit.Ranks(), int(sys.argv[2]))
        sys.exit("the victim lives")
    for name in sys.argv[1:] or SCENARIOS:
        with tgjit.using(tgjit.Context()):
            SCENARIOS[name](tgjit.Ranks(WORLD))
