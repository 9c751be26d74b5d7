"""Runs ONNX's own operator tests, which the onnx package generates.

usage: conformance.py [--engine tgjit] [--symbolic] [--at-least N] [--workers N] [--quiet] [PATTERN]

In scope: every test whose inputs and outputs are tensors of bool, 2- to 64-bit integers or
4- to 64-bit floats, in the default domain or ai.onnx.ml, with a result that does not depend on a random
generator. Outputs of the narrow types are compared exactly, in the dtype that holds their values.
--symbolic gives every input axis a name of its own in place of its size.
--workers shares the tests among lasting processes, for a device that is slow to open. A crash then ends all.
Fails on any wrong answer or crash, when fewer than N pass, and when over half compile after loading.
"""

import argparse
import collections
import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import onnx
from onnx import TensorProto as T
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

import engines
import isolate

NARROW = {
    **dict.fromkeys([T.INT4, T.INT2], np.int8),
    **dict.fromkeys([T.UINT4, T.UINT2], np.uint8),
    **dict.fromkeys([T.FLOAT8E4M3FN, T.FLOAT8E4M3FNUZ, T.FLOAT8E5M2, T.FLOAT8E5M2FNUZ], np.float32),
    **dict.fromkeys([T.FLOAT8E8M0, T.FLOAT4E2M1], np.float32),
}
TYPES = {
    *NARROW,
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
    r"|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    # floats out of an integer's range, for which ONNX defines nothing: onnxruntime wraps, the data do not
    r"|cast(like)?_FLOAT(16)?_to_U?INT[24]"
)


def all_cases() -> list[TestCase]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        return sorted(collect_testcases(), key=lambda case: case.name)


def in_scope(name: str, model: onnx.ModelProto) -> bool:
    ends = [*model.graph.input, *model.graph.output]
    return (
        all(v.type.tensor_type.elem_type in TYPES for v in ends)
        and not LEFT_OUT.search(name)
        and all(n.domain in ("", "ai.onnx", "ai.onnx.ml") for n in model.graph.node)
    )


def make_symbolic(model: onnx.ModelProto) -> None:
    for i, value in enumerate(model.graph.input):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            dim.dim_param = f"d{i}_{axis}"
    for value in model.graph.output:
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
    del model.graph.value_info[:]


def arrays(values: list[np.ndarray | T]) -> list[np.ndarray]:
    return [numpy_helper.to_array(v) if isinstance(v, T) else np.asarray(v) for v in values]


def expect(got: list[np.ndarray], want: list[np.ndarray]) -> None:
    holders = [NARROW.get(helper.np_dtype_to_tensor_dtype(x.dtype)) for x in want]
    want = [x.astype(holder) if holder else x for x, holder in zip(want, holders, strict=True)]
    isolate.expect(got, want, atol=1e-6, noise=1e-6)
    for index, holder in enumerate(holders):
        if holder and not np.array_equal(got[index], want[index], equal_nan=True):
            raise isolate.Wrong(f"output {index} is {got[index].tolist()}, not {want[index].tolist()}")


def run_case(engine: str, case: TestCase) -> str:
    model = case.model
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        run = engines.load(engine, file.name, 1)
    loaded = run.compilations()
    for inputs, outputs in case.data_sets:
        got = run({v.name: x for v, x in zip(model.graph.input, arrays(inputs), strict=True)})
        expect(got, arrays(outputs))
    return "late" if run.compilations() > loaded else ""


def outcomes(engine: str, cases: list[TestCase], workers: int | None) -> Iterator[tuple[str, str]]:
    checks = [partial(run_case, engine, case) for case in cases]
    if not workers:
        return map(isolate.outcome, checks)
    return ProcessPoolExecutor(workers, get_context("fork")).map(isolate.attempt, checks, chunksize=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="tgjit")
    parser.add_argument("--symbolic", action="store_true")
    parser.add_argument("--at-least", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--quiet", action="store_true")
    parser.add_argument("pattern", nargs="?", default="")
    args = parser.parse_args()
    engines.import_engine(args.engine)
    counts, late = collections.Counter(), 0
    cases = [
        case for case in all_cases() if re.search(args.pattern, case.name) and in_scope(case.name, case.model)
    ]
    for case in cases if args.symbolic else []:
        make_symbolic(case.model)
    for case, (kind, detail) in zip(cases, outcomes(args.engine, cases, args.workers), strict=True):
        counts[kind] += 1
        late += detail == "late"
        if kind != "pass" and not args.quiet:
            print(f"{kind:8}{case.name}: {detail}", flush=True)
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
