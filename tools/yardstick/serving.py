"""Serves requests of mixed sizes from several threads, with tgjit and with onnxruntime in turns.

usage: serving.py [--threads 2] [--callers 1,2,8] [--seconds 1] [--floor X] [MODEL...]

Each engine has a process of its own, one session of `threads` threads, and that many processors. A caller
sends its next request as soon as it has an answer, and both engines get the same requests. Throughput is
the median of the rounds, and p99 is over all their calls. A ratio above 1 favours tgjit. With --floor, the
exit status says whether every ratio reaches it.
"""

import argparse
import itertools
import math
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

import engines
import race
import zoo

ENGINES = ("tgjit", "onnxruntime")
REQUESTS, ROUNDS, FEWEST_CALLS = 32, 3, 96
# Each size is drawn between these, evenly on a logarithmic scale.
SIZES = {
    "mlp": {"batch": (1, 1000)},
    "ffn": {"batch": (1, 128)},
    "attention": {"batch": (1, 4), "seq": (8, 400)},
    "minilm": {"batch": (1, 4), "seq": (4, 96)},
    "resnet18": {"batch": (1, 2), "height": (48, 224), "width": (48, 224)},
}


class Round(NamedTuple):
    seconds: float
    latencies: list[float]


def draw_requests(name: str) -> list[zoo.Feeds]:
    rng = np.random.default_rng(0)
    ranges = {symbol: np.log(ends) for symbol, ends in SIZES[name].items()}
    sizes = [{s: round(math.exp(rng.uniform(*ends))) for s, ends in ranges.items()} for _ in range(REQUESTS)]
    return [zoo.feeds(name, dims, seed) for seed, dims in enumerate(sizes)]


def serve(pipe: Connection, engine: str, name: str, threads: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    run, requests = engines.load(engine, zoo.model_path(name), threads), draw_requests(name)
    answers: list[Any] = [None] * REQUESTS

    def call(numbers: "itertools.count[int]", calls: int) -> list[float]:
        latencies = []
        while (number := next(numbers)) < calls:
            start = time.perf_counter()
            outputs = run(requests[number % REQUESTS])
            latencies.append(time.perf_counter() - start)
            if number >= calls - REQUESTS:
                answers[number % REQUESTS] = outputs
        return latencies

    def play(pool: ThreadPoolExecutor, callers: int, calls: int) -> Round:
        numbers, start = itertools.count(), time.perf_counter()
        shares = list(pool.map(call, [numbers] * callers, [calls] * callers))
        return Round(time.perf_counter() - start, list(itertools.chain(*shares)))

    pipe.send(None)
    while callers := pipe.recv():
        with ThreadPoolExecutor(callers) as pool:
            while calls := pipe.recv():
                pipe.send(play(pool, callers, calls))
        pipe.send(answers)


def ask_each(pipes: list[Connection], message: int) -> list[Any]:
    replies = []
    for pipe in pipes:
        time.sleep(race.SETTLE_SECONDS)
        pipe.send(message)
        replies.append(race.answer(pipe))
    return replies


def start_engine(engine: str, name: str, threads: int) -> Connection:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(target=serve, args=(theirs, engine, name, threads), daemon=True).start()
    theirs.close()
    race.answer(ours)
    return ours


def compare(name: str, pipes: list[Connection], callers: int, seconds: float) -> tuple[list[float], bool]:
    """Prints a row. Returns its two ratios, and whether the last answers agree."""
    for pipe in pipes:
        pipe.send(callers)
    ask_each(pipes, REQUESTS)
    pass_seconds = max(warming.seconds for warming in ask_each(pipes, REQUESTS))
    calls = max(FEWEST_CALLS, REQUESTS * round(seconds / pass_seconds))
    by_engine = list(zip(*(ask_each(pipes, calls) for _ in range(ROUNDS)), strict=True))
    right = max(map(zoo.relative_error, *ask_each(pipes, 0))) <= zoo.TOLERANCE
    rates = [calls / statistics.median(r.seconds for r in rounds) for rounds in by_engine]
    tails = [np.percentile([r.latencies for r in rounds], 99) * 1e3 for rounds in by_engine]
    ratios = [rates[0] / rates[1], tails[1] / tails[0]]
    print(
        f"{name:10}{callers:8}{rates[0]:13.1f}{rates[1]:13.1f}{ratios[0]:7.2f}x"
        f"{tails[0]:13.3f}{tails[1]:13.3f}{ratios[1]:7.2f}x{'' if right else '  WRONG'}",
        flush=True,
    )
    return ratios, right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--callers", default="1,2,8")
    parser.add_argument("--seconds", type=float, default=1, help="of a round")
    parser.add_argument("--floor", type=float, default=0)
    parser.add_argument("models", nargs="*", default=list(SIZES))
    args = parser.parse_args()
    if set(args.models) - set(SIZES):
        parser.error(f"the models are {', '.join(SIZES)}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's pool would spin beside the engines
    print(f"{'':18}{'calls a second':>26}{'':8}{'p99, ms':>26}")
    print(f"{'':10}{'callers':>8}" + f"{ENGINES[0]:>13}{ENGINES[1]:>13}{'ratio':>8}" * 2)
    rows = []
    for name in args.models:
        pipes = [start_engine(engine, name, args.threads) for engine in ENGINES]
        rows += [compare(name, pipes, int(callers), args.seconds) for callers in args.callers.split(",")]
        for pipe in pipes:
            pipe.send(0)
    columns = list(zip(*(ratios for ratios, _ in rows), strict=True))
    for label, ratios in zip(("throughput", "p99"), columns, strict=True):
        print(f"{label}: geometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x")
    sys.exit(int(not all(right for _, right in rows) or min(map(min, columns)) < args.floor))


if __name__ == "__main__":
    main()
