"""Tensors die with their objects, threads share a context, and Ctrl-C stops a run."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tgjit

INTERRUPTED = """
import os, signal, sys, threading, tgjit
signal.signal(signal.SIGINT, signal.default_int_handler)
x, w = tgjit.zeros("steps, 1, 1"), tgjit.variable(tgjit.zeros((3000, 3000)))
steps = tgjit.variable(0)
y = tgjit.with_effects(tgjit.rnn(x, w[:, :1], w)[1], steps.assign(steps + 1))
run = tgjit.compile([], y) if sys.argv[1] == "compiled" else y.realize
run(steps=2)
threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    run(steps=100_000)
except KeyboardInterrupt:
    run(steps=2)
    print(steps.item())
"""


def test_a_long_loop_does_not_grow():
    with tgjit.using(tgjit.Context()):
        w, seen = tgjit.randn((8, 4)).realize(), []
        for step in range(1500):
            (np.ones((2 + step % 37, 8), np.float32) @ w).relu().sum().item()
            seen.append(tgjit.stats())
    assert seen[-1]["live_tensors"] == seen[0]["live_tensors"]
    assert seen[-1]["compilations"] == seen[100]["compilations"]
    assert max(each["bytes"] for each in seen[750:]) <= 1.1 * max(each["bytes"] for each in seen[:750])


def test_shared_memory_lives_as_long_as_it_is_needed():
    array = np.arange(20000, dtype=np.float32)
    alive = weakref.ref(array)
    with tgjit.using(tgjit.Context()):
        tensor = tgjit.from_dlpack(array)
    del array
    values = tensor.numpy()
    del tensor
    assert alive() is not None
    assert values[-1] == 19999
    del values
    gc.collect()
    assert alive() is None


def test_contexts_stay_apart():
    with tgjit.using(tgjit.Context(memory_limit=1 << 20)):
        inside = tgjit.ones(3)
        with pytest.raises(tgjit.Error) as caught:
            tgjit.randn(1 << 20).numpy()
    assert caught.value.code == tgjit.Status.MEMORY
    assert (inside + 1).tolist() == [2, 2, 2]
    with pytest.raises(tgjit.Error, match="different contexts"):
        inside + tgjit.ones(3)


def test_threads_share_the_default_context():
    def work(number):
        return [(tgjit.tensor(np.full(n, number, np.float32)) * 2).sum().item() for n in range(2, 60)]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [
            [2 * number * n for n in range(2, 60)] for number in range(6)
        ]


@pytest.mark.parametrize("kind", ["compiled", "lazy"])
def test_ctrl_c_stops_a_run_and_changes_no_variable(kind):
    assert subprocess.check_output([sys.executable, "-c", INTERRUPTED, kind], text=True, timeout=60) == "2\n"


def test_an_imported_graph_survives_collections(save):
    path = save("""(float[n] x, int64 trips, bool c) => (y) <float zero = {0}> {
        kept = If(c) <then_branch = t () => (a) { m = Greater(x, zero) a = Compress(x, m) },
            else_branch = e () => (a) { a = Neg(x) }>
        y = Loop(trips, , kept) <body = b (i, go, v) => (go, w) { w = Concat<axis = 0>(v, kept) }> }""")
    with tgjit.using(tgjit.Context()):
        model = tgjit.load_onnx(path)
        doubled = model.outputs["y"] * 2
        for _ in range(2):
            tgjit.tensor(np.zeros(1 << 20))
            assert tgjit.stats()["bytes"] < 1 << 20
        function = tgjit.compile(model.inputs, doubled + 1)
    assert function([1, -2, 3], 1, True).tolist() == [3, 7, 3, 7]
    assert function([1], 2, False).tolist() == [-1, -1, -1]


def test_a_kept_loss_does_not_hold_what_was_realized_with_it():
    with tgjit.using(tgjit.Context()):
        losses = []
        for _ in range(8):
            noise = tgjit.randn(1 << 18)
            losses.append(tgjit.realize([noise.sum(), noise])[0])
        assert tgjit.stats()["bytes"] < 3 << 20


def test_loading_a_model_frees_garbage_to_stay_within_the_limit(save):
    path = save("(float[n] x) => (y) { y = Relu(x) }")
    tgjit.save_json(path.with_suffix(".json"), tgjit.load_onnx(path).outputs)
    with tgjit.using(tgjit.Context(memory_limit=100_000)):
        for load, suffix in [(tgjit.load_onnx, ".onnx")] * 200 + [(tgjit.load_json, ".json")] * 200:
            assert list(load(path.with_suffix(suffix)).outputs) == ["y"]
