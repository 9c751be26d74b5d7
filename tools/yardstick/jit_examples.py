"""Races examples/ kmeans.py, spectrogram.py and train_transformer.py against NumPy, PyTorch eager and JAX.

Needs torch and jax. Each engine starts in a new process with no cache, and makes the same calls, whose sizes
keep changing. That pass counts every compilation; a second, on the same calls, has none. JAX runs the
examples' own source. NumPy and PyTorch run what their users would write for speed.
"""

import argparse
import importlib.util
import os
import statistics
import sys
import tempfile
import time
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from contest import Remote, verdict

del os.environ["OPENBLAS_NUM_THREADS"]  # here NumPy is a contestant

import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
RATE = 3e-3
Array = Any


def tgjit_made_of_jax() -> types.SimpleNamespace:
    import jax

    names = {
        jax: "jit vmap value_and_grad",
        jax.lax: "while_loop",
        jax.nn: "log_softmax relu softmax",
        jax.tree_util: "tree_map",
    }
    parts = {name: getattr(module, name) for module, listed in names.items() for name in listed.split()}
    return types.SimpleNamespace(array_api=jax.numpy, **parts)


def load_example(name: str) -> types.ModuleType:
    spec = importlib.util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


# ---- k-means ----


def kmeans_calls(example: types.ModuleType, random: np.random.Generator, count: int) -> list[tuple]:
    sizes = random.integers((2000, 2, 4), (40_000, 65, 33), (count, 3))
    return [(points := example.blobs(*size, random), points[: size[2]]) for size in sizes]


def kmeans_of_example(example: types.ModuleType) -> Callable:
    def solve(points: Array, centres: Array) -> Array:
        return np.asarray(example.kmeans(points, centres)[0])

    return solve


def kmeans_in_numpy(_: types.ModuleType) -> Callable:
    def assign(points: Array, centres: Array) -> Array:
        return ((centres**2).sum(axis=1) - 2 * (points @ centres.T)).argmin(axis=1)

    def solve(points: Array, centres: Array) -> Array:
        for _ in range(20):
            members = np.eye(len(centres), dtype=np.float32)[assign(points, centres)]
            counts = members.sum(axis=0)[:, None]
            old, centres = centres, np.where(counts > 0, members.T @ points / np.maximum(counts, 1), centres)
            if abs(centres - old).max() <= 1e-4:
                break
        assign(points, centres)
        return centres

    return solve


def kmeans_in_torch(_: types.ModuleType) -> Callable:
    import torch

    def solve(points: Array, centres: Array) -> Array:
        points, centres = torch.from_numpy(points), torch.from_numpy(centres)
        for _ in range(20):
            labels = torch.cdist(points, centres).argmin(dim=1)
            sums = torch.zeros_like(centres).index_add_(0, labels, points)
            counts = torch.bincount(labels, minlength=len(centres))[:, None]
            old, centres = centres, torch.where(counts > 0, sums / counts, centres)
            if (centres - old).abs().max() <= 1e-4:
                break
        torch.cdist(points, centres).argmin(dim=1)
        return centres.numpy()

    return solve


def inertia(call: tuple, centres: Array) -> float:
    """A near tie may send a point elsewhere, so the centres themselves are no measure."""
    points = call[0][:2000]
    return float(((points[:, None] - centres) ** 2).sum(axis=2).min(axis=1).mean())


# ---- The spectrogram ----


def spectrogram_calls(example: types.ModuleType, random: np.random.Generator, count: int) -> list[tuple]:
    noise = random.standard_normal(30 * example.RATE, np.float32)
    return [(noise[:length],) for length in random.integers(example.RATE, len(noise), count)]


def spectrogram_of_example(example: types.ModuleType) -> Callable:
    return lambda signal: np.asarray(example.spectrogram(signal))


def spectrogram_in_numpy(example: types.ModuleType) -> Callable:
    def solve(signal: Array) -> Array:
        frames = np.lib.stride_tricks.sliding_window_view(signal, example.FRAME)[:: example.HOP]
        power = abs(np.fft.rfft(frames * example.WINDOW)) ** 2
        decibels = 10 * np.log10(np.maximum(power @ example.FILTERS, 1e-10))
        return np.maximum(decibels, decibels.max() - 80)

    return solve


def spectrogram_in_torch(example: types.ModuleType) -> Callable:
    import torch

    window, filters = torch.from_numpy(example.WINDOW), torch.from_numpy(example.FILTERS)

    def solve(signal: Array) -> Array:
        options = {"window": window, "center": False, "return_complex": True}
        power = torch.stft(torch.from_numpy(signal), example.FRAME, example.HOP, **options).abs() ** 2
        decibels = 10 * (power.T @ filters).clamp(min=1e-10).log10()
        return decibels.clamp(min=decibels.max() - 80).numpy()

    return solve


# ---- The transformer ----


def transformer_calls(example: types.ModuleType, random: np.random.Generator, count: int) -> list[tuple]:
    return [(example.counting(random), number) for number in range(1, count + 1)]


def transformer_of_example(example: types.ModuleType) -> Callable:
    parameters = example.initial_parameters(np.random.default_rng(0))
    moments = (example.tgjit.tree_map(np.zeros_like, parameters),) * 2

    def solve(batch: Array, number: int) -> float:
        nonlocal parameters, moments
        parameters, moments, loss = example.step(parameters, moments, batch, number, RATE)
        return float(loss)

    return solve


def transformer_in_torch(example: types.ModuleType) -> Callable:
    import torch
    from torch.nn import functional

    tree = example.initial_parameters(np.random.default_rng(0))
    p = example.tgjit.tree_map(lambda array: torch.tensor(array, requires_grad=True), tree)
    optimizer = torch.optim.Adam(example.tgjit.tree_leaves(p), RATE, fused=True)

    def solve(batch: Array, _: int) -> float:
        tokens = torch.from_numpy(batch)
        x = functional.embedding(tokens[:, :-1], p["tokens"]) + p["positions"][: tokens.shape[1] - 1]
        for block in p["blocks"]:
            mixed = functional.rms_norm(x, x.shape[-1:], block["attention_scale"], 1e-6) @ block["qkv"]
            q, k, v = mixed.unflatten(-1, (3, example.HEADS, -1)).permute(2, 0, 3, 1, 4)
            attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + attended.transpose(1, 2).flatten(2) @ block["out"]
            x = (
                x
                + (functional.rms_norm(x, x.shape[-1:], block["mlp_scale"], 1e-6) @ block["up"]).relu()
                @ block["down"]
            )
        loss = functional.cross_entropy((x @ p["head"]).flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return solve


# By example: its calls, how many, a number that sums an answer up, and each engine's solver.
RACES = {
    "kmeans": (kmeans_calls, 100, inertia, kmeans_of_example, kmeans_in_numpy, kmeans_in_torch),
    "spectrogram": (
        spectrogram_calls,
        1000,
        lambda _, y: float(y.mean()),
        spectrogram_of_example,
        spectrogram_in_numpy,
        spectrogram_in_torch,
    ),
    "train_transformer": (
        transformer_calls,
        600,
        lambda _, loss: loss,
        transformer_of_example,
        None,
        transformer_in_torch,
    ),
}
ENGINES = ("tgjit", "NumPy", "PyTorch", "JAX")
# JAX compiles for nearly every call, so it is compared on the first few alone.
JAX_CALLS = 40


class Engine:
    def __init__(self, name: str, engine: str, cache: str) -> None:
        os.environ["TGJIT_CACHE_DIR"] = cache
        if engine == "JAX":
            sys.modules["tgjit"] = tgjit_made_of_jax()
        self.example = load_example(name)
        make_calls, count, self.summary, own, *peers = RACES[name]
        self.calls = make_calls(self.example, np.random.default_rng(0), count)
        self.solve = dict(zip(ENGINES, (own, *peers, own), strict=True))[engine](self.example)

    def run(self, count: int | None) -> tuple[list[float], list[float]]:
        """Each call's time, and the summaries of the first answers."""
        times, answers = [], []
        for call in self.calls[:count]:
            start = time.perf_counter()
            answer = self.solve(*call)
            times.append(time.perf_counter() - start)
            answers += [answer][: JAX_CALLS - len(answers)]
        return times, [self.summary(call, answer) for call, answer in zip(self.calls, answers, strict=False)]

    def compilations(self) -> int:
        return sum(x.stats()["compilations"] for x in vars(self.example).values() if hasattr(x, "stats"))


def race(name: str, rounds: int) -> tuple[list[float], int]:
    """The speed-ups with compilations counted, and how many things were wrong."""
    engines = [engine for engine in ENGINES if engine != "NumPy" or RACES[name][4]]
    first, again = {engine: [] for engine in engines}, {engine: [] for engine in engines}
    summaries, wrong = {}, 0
    for engine in engines * rounds:
        with tempfile.TemporaryDirectory() as cache:
            remote, count = Remote(Engine, name, engine, cache), JAX_CALLS if engine == "JAX" else None
            times, summaries[engine] = remote("run", count)
            first[engine].append(times)
            again[engine].append(remote("run", count)[0])
            wrong += engine == "tgjit" and remote("compilations") != 1
            del remote

    def seconds(passes: list[list[float]], count: int | None = None) -> float:
        return statistics.median(sum(times[:count]) for times in passes)

    print(
        f"{name}, {len(first['tgjit'][0])} calls: {seconds(first['tgjit']):.2f} s, of which the first call "
        f"{seconds(first['tgjit'], 1):.2f} s; again {seconds(again['tgjit']):.2f} s"
    )
    speedups = []
    for engine in engines[1:]:
        count = len(first[engine][0])
        cold, warm = (seconds(each[engine]) / seconds(each["tgjit"], count) for each in (first, again))
        differences = np.abs(np.divide(summaries[engine], summaries["tgjit"]) - 1)
        wrong += not np.median(differences) < 1e-3
        speedups.append(cold)
        print(
            f"  {engine:8} over {count:4} calls: {cold:6.2f}x with compilations, {warm:5.2f}x again; "
            f"answers differ by {np.median(differences):.0e} (median), {differences.max():.0e} (most)"
        )
    return speedups, wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RACES))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    results = [race(name, arguments.rounds) for name in arguments.names]
    verdict([each for speedups, _ in results for each in speedups], sum(wrong for _, wrong in results), 1, 1)


if __name__ == "__main__":
    main()
