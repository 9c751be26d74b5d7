"""Times tgjit beside its peers on the same files, in turns, each in a process of its own.

usage: race.py [--engines tgjit,onnxruntime] [--threads 2] [--geomean X] [--floor Y] [MODEL...]

Speed-up is the fastest peer's time over the first engine's: the median of the rounds' ratios.
"peak" is matrix and direct-convolution arithmetic as a share of the FMA rate from limits.c.
With --geomean or --floor, the exit status says whether all cases together, or each, reach it.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import engines
import zoo

ROUNDS, ROUND_SECONDS, SETTLE_SECONDS, PATIENCE_SECONDS = 7, 0.1, 0.05, 120


def time_round(run: engines.Run, feeds: zoo.Feeds, number: int) -> float:
    """Returns the median time of a call. The last call's inputs depend on the round's number alone."""
    probe = next(iter(feeds.values())).reshape(-1)
    times, end = [], time.perf_counter() + ROUND_SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        probe[-1] = len(times) % 3  # no two calls in a row see the same input
        start = time.perf_counter()
        run(feeds)
        times.append(time.perf_counter() - start)
    probe[-1] = 3 + number
    return statistics.median(times[1:])


def serve(pipe: Connection, engine: str, name: str, threads: int) -> None:
    path = zoo.model_path(name)
    start = time.perf_counter()
    run = engines.load(engine, path, threads)
    pipe.send(time.perf_counter() - start)
    while dims := pipe.recv():
        feeds = zoo.feeds(name, dims)
        for number in range(ROUNDS):
            pipe.recv()
            pipe.send(time_round(run, feeds, number))
        pipe.recv()
        pipe.send(run(feeds))


def answer(pipe: Connection) -> Any:
    try:
        if pipe.poll(PATIENCE_SECONDS):
            return pipe.recv()
    except EOFError:
        sys.exit("an engine failed or crashed")
    sys.exit("an engine gave no answer in time")


def ask(pipe: Connection) -> Any:
    time.sleep(SETTLE_SECONDS)  # lets the previous engine's threads stop spinning
    pipe.send(True)
    return answer(pipe)


def race(
    name: str, names: list[str], threads: int
) -> Iterator[tuple[dict[str, Any], bool, list[list[float]]]]:
    context, pipes, loads = multiprocessing.get_context("spawn"), [], []
    for engine in names:
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, engine, name, threads), daemon=True).start()
        theirs.close()
        loads.append(answer(ours))
        pipes.append(ours)
    print(f"{name:16}{'(load, s)':32}" + "".join(f"{s:13.3f}" for s in loads))
    for case in zoo.CASES[name]["race"]:
        for pipe in pipes:
            pipe.send(case["dims"])
        rounds = [[ask(pipe) for pipe in pipes] for _ in range(ROUNDS)]
        outputs = [ask(pipe) for pipe in pipes]
        yield case, zoo.relative_error(outputs[0], outputs[1]) <= zoo.TOLERANCE, rounds
    for pipe in pipes:
        pipe.send(None)


def machine_limits(threads: int, cpu: str = "native") -> dict[str, float]:
    program = zoo.CACHE / f"limits-{cpu}"
    zoo.CACHE.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        [
            "cc",
            "-O2",
            f"-march={cpu}",
            "-ffp-contract=fast",
            "-fopenmp",
            Path(__file__).with_name("limits.c"),
            "-o",
            program,
        ],
        check=True,
    )
    return json.loads(subprocess.check_output([program], env=os.environ | {"OMP_NUM_THREADS": str(threads)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", default="tgjit,onnxruntime")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--geomean", type=float, default=0)
    parser.add_argument("--floor", type=float, default=0)
    parser.add_argument("models", nargs="*", default=list(zoo.CASES))
    args = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's pool would spin beside the engines
    names = args.engines.split(",")
    if len(names) < 2:
        parser.error("a race needs two engines")
    limits = machine_limits(args.threads)
    print(limits)
    print(f"{'milliseconds':48}" + "".join(f"{n[:12]:>13}" for n in names) + "  speed-up  peak")
    speedups, wrong = [], 0
    for name in args.models:
        for case, right, rounds in race(name, names, args.threads):
            times = [statistics.median(column) for column in zip(*rounds, strict=True)]
            speedups.append(statistics.median(min(r[1:]) / r[0] for r in rounds))
            wrong += not right
            print(
                f"{'':16}{zoo.label(case['dims']):32}"
                + "".join(f"{t * 1e3:13.4f}" for t in times)
                + f"{speedups[-1]:9.2f}x{case['gflop'] / times[0] / limits['gflops']:6.0%}"
                f"{'' if right else '  WRONG'}",
                flush=True,
            )
    geomean = statistics.geometric_mean(speedups)
    print(f"geometric mean {geomean:.2f}x, slowest {min(speedups):.2f}x, {wrong} wrong of {len(speedups)}")
    sys.exit(wrong > 0 or geomean < args.geomean or min(speedups) < args.floor)


if __name__ == "__main__":
    main()
