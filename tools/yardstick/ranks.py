"""Times a large training step on all ranks against the same batch on rank 0 alone, with one thread a rank.

    mpirun -n 2 python tools/yardstick/ranks.py

The two alternate, and their losses must agree. Fails below 85% of the ranks' number as a speed-up.
"""

import argparse
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
from mpi4py import MPI

import tgjit

ROUNDS, CLASSES, EFFICIENCY = 11, 10, 0.85


def make_step(widths: list[int], ranks: tgjit.Ranks | None) -> tgjit.Function:
    tgjit.seed(0)
    x, labels = tgjit.input("x", ("batch", widths[0])), tgjit.input("labels", "batch", "i64")
    y = x
    for inputs, outputs in itertools.pairwise(widths):
        weights = tgjit.variable(tgjit.randn((outputs, inputs)) / inputs**0.5)
        y = tgjit.linear(y if y is x else tgjit.relu(y), weights, tgjit.variable(tgjit.zeros(outputs)))
    optimizer = tgjit.Adam(tgjit.variables_of(y), 1e-4, ranks=ranks)
    return tgjit.compile([x, labels], optimizer.minimize(tgjit.cross_entropy(y, labels)), threads=1)


def timed(step: Callable[[], float]) -> tuple[float, float]:
    """Ranks that wait for the others sleep, so that they take nothing from them."""
    MPI.COMM_WORLD.Barrier()
    start = time.perf_counter()
    loss = step()
    seconds, all_done = time.perf_counter() - start, MPI.COMM_WORLD.Ibarrier()
    while not all_done.Test():
        time.sleep(0.001)
    return seconds, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=4096)
    parser.add_argument("--width", type=int, default=1024)
    arguments = parser.parse_args()
    ranks, random = tgjit.Ranks(), np.random.default_rng(0)
    widths = [784, arguments.width, arguments.width, CLASSES]
    batch = random.random((arguments.batch, 784), np.float32), random.integers(CLASSES, size=arguments.batch)
    share = [np.array_split(part, ranks.count)[ranks.rank] for part in batch]
    alone, shared = make_step(widths, None), make_step(widths, ranks)
    steps = (lambda: 0.0 if ranks.rank else alone(*batch), lambda: shared(*share))
    rounds = np.array([[timed(step) for step in steps] for _ in range(1 + ROUNDS)])
    if ranks.rank:
        return
    if not np.allclose(rounds[:, 0, 1], rounds[:, 1, 1], rtol=1e-3):
        sys.exit(f"the losses differ: {rounds[:, :, 1]}")
    one, several = (statistics.median(rounds[1:, kind, 0]) for kind in (0, 1))
    print(f"1 rank {one * 1e3:.1f} ms, {ranks.count} ranks {several * 1e3:.1f} ms: {one / several:.2f} times")
    sys.exit(bool(one / several < EFFICIENCY * ranks.count))


if __name__ == "__main__":
    main()
