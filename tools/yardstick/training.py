"""Times a training step with Adam against PyTorch's eager step with fused Adam, in alternating rounds.

Both start from the same weights and see the same batches, and their losses must agree. Fails when a case is
below its target. Needs PyTorch.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import nn

import tgjit

ROUNDS, ROUND_SECONDS, SETTLE_SECONDS, BATCHES, CHECKED_STEPS, CLASSES = 9, 0.15, 0.05, 16, 8, 10
Step = Callable[[], float]


def perceptron() -> nn.Sequential:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, CLASSES))


def convolutional() -> nn.Sequential:
    blocks = [(nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((1, 16), (16, 32))]
    return nn.Sequential(*itertools.chain(*blocks), nn.Flatten(), nn.Linear(32 * 7 * 7, CLASSES))


# A network, a batch size, and the speed-up to reach.
CASES = [(perceptron, 32, 3.0), (perceptron, 256, 1.8), (convolutional, 32, 1.0), (convolutional, 128, 1.0)]


def translated(layer: nn.Module, x: tgjit.Tensor) -> tgjit.Tensor:
    weights = [tgjit.variable(tgjit.tensor(p.detach())) for p in layer.parameters()]
    if isinstance(layer, nn.Linear):
        return tgjit.linear(x, weights[0], weights[1])
    if isinstance(layer, nn.Conv2d):
        return tgjit.conv(x, weights[0], weights[1], before=layer.padding, after=layer.padding)
    if isinstance(layer, nn.MaxPool2d):
        return tgjit.max_pool(x, window=layer.kernel_size)
    return tgjit.flatten(x, first=1, last=-1) if isinstance(layer, nn.Flatten) else tgjit.relu(x)


def our_step(network: nn.Sequential, batches: list[tuple[Any, Any]], threads: int) -> Step:
    images, labels = tgjit.input("images", "batch, 1, 28, 28"), tgjit.input("labels", "batch", "i64")
    x = images
    for layer in network:
        x = translated(layer, x)
    loss = tgjit.cross_entropy(x, labels)
    optimizer = tgjit.Adam(tgjit.variables_of(loss), rate=1e-3)
    step = tgjit.compile([images, labels], optimizer.minimize(loss), threads=threads)
    feeds = itertools.cycle(batches)
    return lambda: float(step(*next(feeds)))


def their_step(network: nn.Sequential, batches: list[tuple[Any, Any]]) -> Step:
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)
    feeds = itertools.cycle([(torch.from_numpy(x), torch.from_numpy(y)) for x, y in batches])

    def step() -> float:
        images, labels = next(feeds)
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(images), labels)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def time_round(step: Step) -> float:
    time.sleep(SETTLE_SECONDS)  # lets the other engine's threads stop spinning
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(network: nn.Sequential, batch: int, threads: int) -> tuple[float, float]:
    random = np.random.default_rng(0)
    batches = [
        (random.random((batch, 1, 28, 28), np.float32), random.integers(CLASSES, size=batch))
        for _ in range(BATCHES)
    ]
    steps = our_step(network, batches, threads), their_step(network, batches)
    ours, theirs = ([step() for _ in range(CHECKED_STEPS)] for step in steps)
    if not np.allclose(ours, theirs, rtol=1e-3):
        sys.exit(f"the losses differ: {ours} against {theirs}")
    rounds = [[time_round(step) for step in steps] for _ in range(ROUNDS)]
    return statistics.median(r[0] for r in rounds), statistics.median(r[1] for r in rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads = parser.parse_args().threads
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    print(f"{'':14}{'batch':>6}{'tgjit ms':>10}{'PyTorch ms':>12}{'speed-up':>10}{'target':>8}")
    misses = 0
    for make, batch, target in CASES:
        ours, theirs = race(make(), batch, threads)
        times = f"{ours * 1e3:10.3f}{theirs * 1e3:12.3f}"
        print(f"{make.__name__:14}{batch:6}{times}{theirs / ours:10.2f}{target:8.1f}")
        misses += theirs / ours < target
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
