"""Runs each model at many sizes on one session: right answers, and no compilation after loading.

usage: check.py [--engine tgjit] [MODEL...]
"""

import argparse
import sys

import numpy as np

import engines
import isolate
import zoo


def check(engine: str, name: str) -> str:
    path = zoo.model_path(name)
    run, reference = engines.load(engine, path, 2), engines.load("onnxruntime", path, 1)
    loaded, calls = run.compilations(), []
    sizes = zoo.CASES[name]["check"]
    for seed, dims in enumerate(sizes + sizes[:1]):
        original = zoo.feeds(name, dims, seed)
        feeds = {k: v.copy() for k, v in original.items()}
        calls.append((dims, run(feeds), reference(original)))
        if not all(np.array_equal(feeds[k], original[k]) for k in feeds):
            raise isolate.Wrong(f"an input was changed at {zoo.label(dims)}")
    # Compared only now, so that a later call must not have overwritten an earlier result.
    worst, where = max((zoo.relative_error(got, want), zoo.label(dims)) for dims, got, want in calls)
    if worst > zoo.TOLERANCE:
        raise isolate.Wrong(f"error {worst:.2g} at {where}")
    if run.compilations() != loaded:
        raise isolate.Wrong(f"{run.compilations() - loaded} compilations after loading")
    return f"{len(sizes)} sizes, error {worst:.1e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="tgjit")
    parser.add_argument("models", nargs="*", default=list(zoo.CASES))
    args = parser.parse_args()
    sys.exit(isolate.report(lambda name: check(args.engine, name), args.models) > 0)


if __name__ == "__main__":
    main()
