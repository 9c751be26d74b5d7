"""Small graphs of the kinds that tensor engines get wrong, each with the right answer.

usage: edges.py [--engine tgjit] [--cases FILE] [PATTERN]

A case is (graph in ONNX's text form, (inputs, outputs), ...), its calls made in order on one
session. ERROR stands for a clean error, after which the session must still work. Nothing may be
compiled after loading, except once in a case whose name ends in _variant.
"""

import argparse
import re
import runpy
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

import engines
import isolate

ERROR = "error"


def typed(values: Sequence[Any], specs: Sequence[onnx.ValueInfoProto]) -> list[np.ndarray]:
    return [
        np.asarray(v, onnx.helper.tensor_dtype_to_np_dtype(s.type.tensor_type.elem_type))
        for v, s in zip(values, specs, strict=True)
    ]


def run_case(engine: str, model: onnx.ModelProto, calls: list[tuple[Any, Any]], variants: int) -> None:
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        run = engines.load(engine, file.name, 2)
    loaded = run.compilations()
    for inputs, outputs in calls:
        feeds = dict(zip([v.name for v in model.graph.input], typed(inputs, model.graph.input), strict=True))
        if outputs is not ERROR:
            isolate.expect(run(feeds), typed(outputs, model.graph.output), rtol=1e-4, atol=1e-30)
            continue
        try:
            run(feeds)
        except SystemError:
            raise
        except Exception:
            continue
        raise isolate.Wrong("an answer, where an error is right")
    if run.compilations() - loaded > variants:
        raise isolate.Wrong(f"{run.compilations() - loaded} compilations after loading")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="tgjit")
    parser.add_argument("--cases", default=Path(__file__).with_name("edge_cases.py"))
    parser.add_argument("pattern", nargs="?", default="")
    args = parser.parse_args()
    engines.import_engine(args.engine)
    cases = runpy.run_path(str(args.cases), {"ERROR": ERROR})["CASES"]
    results = []
    for name, (graph, *calls) in cases.items():
        if re.search(args.pattern, name):
            model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {name} {graph}')
            kind, detail = isolate.outcome(
                partial(run_case, args.engine, model, calls, int(name.endswith("_variant")))
            )
            results.append(kind == "pass")
            if kind != "pass":
                print(f"{kind:8}{name}: {detail}", flush=True)
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
    sys.exit(not results or not all(results))


if __name__ == "__main__":
    main()
