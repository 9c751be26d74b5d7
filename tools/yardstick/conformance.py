"""Runs ONNX's own operator tests, which come with the onnx package.

usage: conformance.py [--engine tgjit] [--symbolic] [--at-least N] [--quiet] [PATTERN]

In scope: every test whose inputs and outputs are tensors of bool, 8- to 64-bit integers or
16- to 64-bit floats, in the default domain, with a result that does not depend on a random
generator. --symbolic gives every input axis a name of its own in place of its size.
Fails on any wrong answer or crash, when fewer than N pass, and when over half compile after loading.
"""

import argparse
import collections
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import numpy_helper

import engines
import isolate

TYPES = {
    T.BOOL,
    T.INT8,
    T.INT16,
    T.INT32,
    T.INT64,
    T.UINT8,
    T.UINT16,
    T.UINT32,
    T.UINT64,
    T.FLOAT16,
    T.BFLOAT16,
    T.FLOAT,
    T.DOUBLE,
}
LATE_SHARE = 1 / 2  # tests whose axes, ranks or windows come as inputs need a variant
LEFT_OUT = re.compile(
    r"bernoulli|training_dropout(?!_zero)|image_decoder"
    # onnxruntime and the test data disagree on what these mean
    r"|qlinearmatmul_.D_int8|maxunpool_export_with_output_shape|resize_downsample_scales_.*_align_corners"
)


def in_scope(folder: Path, model: onnx.ModelProto) -> bool:
    ends = [*model.graph.input, *model.graph.output]
    return (
        all(v.type.tensor_type.elem_type in TYPES for v in ends)
        and not LEFT_OUT.search(folder.name)
        and all(n.domain in ("", "ai.onnx") for n in model.graph.node)
    )


def make_symbolic(model: onnx.ModelProto) -> None:
    for i, value in enumerate(model.graph.input):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"d{i}_{axis}"
    for value in model.graph.output:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
    del model.graph.value_info[:]


def read(data: Path, kind: str, index: int) -> np.ndarray:
    return numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{index}.pb"))


def run_case(engine: str, folder: Path, model: onnx.ModelProto) -> str:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        run = engines.load(engine, file.name, 1)
    loaded = run.compilations()
    for data in sorted(folder.glob("test_data_set_*")):
        got = run({v.name: read(data, "input", i) for i, v in enumerate(model.graph.input)})
        isolate.expect(
            got, [read(data, "output", i) for i in range(len(model.graph.output))], atol=1e-6, noise=1e-6
        )
    return "late" if run.compilations() > loaded else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="tgjit")
    parser.add_argument("--symbolic", action="store_true")
    parser.add_argument("--at-least", type=int, default=1)
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("pattern", nargs="?", default="")
    args = parser.parse_args()
    engines.import_engine(args.engine)
    counts, late = collections.Counter(), 0
    for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        model = onnx.load(folder / "model.onnx")
        if not re.search(args.pattern, folder.name) or not in_scope(folder, model):
            continue
        if args.symbolic:
            make_symbolic(model)
        kind, detail = isolate.outcome(partial(run_case, args.engine, folder, model))
        counts[kind] += 1
        late += detail == "late"
        if kind != "pass" and not args.quiet:
            print(f"{kind:8}{folder.name}: {detail}", flush=True)
    print(
        f"{counts['pass']} of {counts.total()} pass; {counts['refused']} refused, {counts['wrong']} wrong, "
        f"{counts['crash']} crashed; {late} compiled after loading"
    )
    sys.exit(
        counts["wrong"] + counts["crash"] > 0
        or counts["pass"] < args.at_least
        or late > LATE_SHARE * counts.total()
    )


if __name__ == "__main__":
    main()
