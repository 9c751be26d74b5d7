"""Time from opening a model to its first answer, and memory, as ratios to onnxruntime's.

usage: footprint.py [--engine tgjit] [--cold X] [--warm Y] [--memory Z] [MODEL...]

"cold" starts with an empty kernel cache ($TGJIT_CACHE_DIR), "warm" with the one that run left.
"memory" is the peak resident size of a warm process that runs every size in cases.json.
Each figure is from the fastest of three tries. The options are the highest geometric means that pass.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import engines
import zoo

MODELS = ["minilm", "resnet18", "mobilenet_v2", "vit_tiny", "smollm"]


def measure(engine: str, name: str) -> None:
    path, case = zoo.model_path(name), zoo.CASES[name]
    sizes = case["check"] + [c["dims"] for c in case["race"]]
    first = zoo.feeds(name, sizes[0])
    start = time.perf_counter()
    run = engines.load(engine, path, 2)
    sample = run(first)[0].ravel()[:100].tolist()
    seconds = time.perf_counter() - start
    for dims in sizes:
        run(zoo.feeds(name, dims))
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    print(json.dumps([seconds, int(peak_kb) / 1024, sample]))


def in_child(engine: str, name: str, cache: str) -> list[Any]:
    command = [sys.executable, __file__, "--child", "--engine", engine, name]
    printed = subprocess.check_output(command, env=os.environ | {"TGJIT_CACHE_DIR": cache}, timeout=300)
    return json.loads(printed.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="tgjit")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    for figure in ("cold", "warm", "memory"):
        parser.add_argument(f"--{figure}", type=float, default=float("inf"))
    parser.add_argument("models", nargs="*", default=MODELS)
    args = parser.parse_args()
    if args.child:
        return measure(args.engine, args.models[0])
    print(f"{'':16}{'cold s':>8}{'warm s':>8}{'MB':>8}   onnxruntime: s      MB")
    ratios = []
    for name in args.models:
        zoo.model_path(name)
        tries = []
        for _ in range(3):
            with tempfile.TemporaryDirectory() as cache:
                tries.append([in_child(e, name, cache) for e in (args.engine, args.engine, "onnxruntime")])
        cold, warm, peer = map(min, zip(*tries, strict=True))
        if not np.allclose([cold[2], warm[2]], peer[2], atol=1e-3 * np.abs(peer[2]).max()):
            sys.exit(f"{name}: wrong answer")
        print(f"{name:16}{cold[0]:8.2f}{warm[0]:8.2f}{warm[1]:8.0f}{peer[0]:17.2f}{peer[1]:8.0f}", flush=True)
        ratios.append((cold[0] / peer[0], warm[0] / peer[0], warm[1] / peer[1]))
    cold, warm, memory = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"geometric means: cold {cold:.2f}x, warm {warm:.2f}x, memory {memory:.2f}x")
    sys.exit(cold > args.cold or warm > args.warm or memory > args.memory)


if __name__ == "__main__":
    main()
