"""Shows how CPU time and memory grow when a graph has ten times the nodes.

Each figure comes from a process of its own, with the kernel cache off and one thread. Time is that of the
stage; memory is the peak, and includes the graph.
"""

import argparse
import gc
import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.update(TGJIT_CACHE_MB="0", OMP_NUM_THREADS="1")

import numpy as np

import tgjit
from isolate import expect, outcome
from large_graphs import GRAPHS, record, sample, total

Work = Callable[[], Any]
SMALLEST_SECONDS, SMALLEST_MEGABYTES = 0.01, 1.0  # below these, a figure is noise


def build(graph: str, count: int) -> tuple[list[Any], list[Any]]:
    return record(graph, tgjit, lambda index: tgjit.input(f"x{index}", "batch, 6"), count)


# Each stage prepares, and returns the work to measure.


def building(graph: str, count: int, folder: Path) -> Work:
    return partial(build, graph, count)


def compiling(graph: str, count: int, folder: Path) -> Work:
    inputs, outputs = build(graph, count)
    values, right = record(graph, np, sample, count)
    return lambda: expect(tgjit.compile(inputs, outputs)(*values), right, noise=1e-4)


def realizing(graph: str, count: int, folder: Path) -> Work:
    _, outputs = record(graph, tgjit, lambda index: tgjit.tensor(np.tile(sample(index), (99, 1))), count)
    return partial(tgjit.realize, outputs)


def differentiating(graph: str, count: int, folder: Path) -> Work:
    inputs, outputs = build(graph, count)
    return partial(tgjit.grad, total([(output * output).sum() for output in outputs]), inputs)


def training(graph: str, count: int, folder: Path) -> Work:
    inputs, outputs = build(graph, count)
    gradients = tgjit.grad(total([(output * output).sum() for output in outputs]), inputs)
    return partial(tgjit.compile, inputs, gradients)


def saving(graph: str, count: int, folder: Path) -> Work:
    return partial(tgjit.save_onnx, folder / "model.onnx", *build(graph, count))


def with_model(use: Callable[[Path], Any], graph: str, count: int, folder: Path) -> Work:
    kind, detail = outcome(lambda: saving(graph, count, folder)(), seconds=600)
    assert kind == "pass", detail
    return partial(use, folder / "model.onnx")


def showing(format: str, graph: str, count: int, folder: Path) -> Work:
    return partial(tgjit.show, build(graph, count)[1], format)


STAGES: dict[str, Callable[[str, int, Path], Work]] = {
    "build": building,
    "compile": compiling,
    "realize": realizing,
    "grad": differentiating,
    "train": training,
    "save": saving,
    "check": partial(with_model, tgjit.check_onnx),
    "load": partial(with_model, tgjit.load_onnx),
    "session": partial(with_model, tgjit.Session),
    **{
        name: partial(showing, name)
        for name in ["table", "tree", "levels", "mermaid", "dot", "json", "guards", "kernels"]
    },
}


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(stage: str, graph: str, count: int, seconds: int) -> str:
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    with tempfile.TemporaryDirectory() as folder:
        STAGES[stage](graph, 12, Path(folder))()  # so that loading code is not counted
        gc.disable()
        before = megabytes("VmRSS")
        work = STAGES[stage](graph, count, Path(folder))
        start = time.process_time()
        work()
        return f"{time.process_time() - start} {megabytes('VmHWM') - before}"


def compare(stage: str, graph: str, options: argparse.Namespace) -> tuple[bool, str]:
    figures = []
    for count in options.nodes // 10, options.nodes:
        runs = [
            outcome(partial(measure, stage, graph, count, options.timeout), 3600) for _ in range(options.runs)
        ]
        for kind, detail in runs:
            if kind != "pass":
                return False, f"{kind} at {count} nodes: {detail}"
        figures.append(np.min([[float(word) for word in detail.split()] for _, detail in runs], axis=0))
    (seconds, memory), growth = (
        figures[1],
        figures[1] / np.maximum(figures[0], [SMALLEST_SECONDS, SMALLEST_MEGABYTES]),
    )
    line = f"{seconds:8.2f} s {growth[0]:5.1f}x {memory:8.0f} MB {growth[1]:5.1f}x"
    return bool(growth.max() <= options.growth), line


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=20000, help="in the larger graph")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--growth", type=float, default=12, help="the most that passes")
    parser.add_argument("--runs", type=int, default=1, help="of which the least counts")
    parser.add_argument("--timeout", type=int, default=300, help="CPU seconds for one figure")
    options = parser.parse_args()
    failed = 0
    for graph in options.graphs:
        for stage in options.stages:
            passed, line = compare(stage, graph, options)
            print(f"{'' if passed else 'FAIL':5}{graph:12}{stage:9}{line}", flush=True)
            failed += not passed
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
