"""Times matrix products as a share of the machine's limits, from one row to thousands.

usage: products.py [--engine tgjit] [--threads 2] [--at-least SHARE] [PATTERN]

"FMA" is the arithmetic rate as a share of the one from limits.c, which is built for $TGJIT_CPU when that
is set. Few rows are bound by reading the operands instead, so those cases also show GB/s and its share of
the memory bandwidth; operands that fit in a cache can pass 100%. PATTERN picks cases by their labels, and
with --at-least, such as 0.85, the exit status says whether each reaches that share of the FMA rate.
"""

import argparse
import math
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import engines
import race
import zoo

ROUNDS, FEW_ROWS = 5, 16


@dataclass(frozen=True)
class Product:
    """a @ b, with a symbolic row count. A constant b is a weight; otherwise every size is symbolic."""

    rows: tuple[int, ...]
    inner: int
    columns: int
    constant: bool = False
    transposed: str = ""  # the operands that are stored transposed
    batch: int | None = None

    def label(self, rows: int) -> str:
        left = "a.T" if "a" in self.transposed else "a"
        right = ("w" if self.constant else "b") + (".T" if "b" in self.transposed else "")
        return f"{left}@{right} {f'{self.batch}*' if self.batch else ''}{rows}x{self.inner}x{self.columns}"

    def stored(self, operand: str, rows: int | str, columns: int | str) -> list[int | str]:
        shape = [columns, rows] if operand in self.transposed else [rows, columns]
        return [self.batch, *shape] if self.batch else shape


PRODUCTS = [
    Product((1, 2, 4, 8, 16, 37, 64, 256, 1000, 4096), 1024, 1024, constant=True),
    Product((1, 4, 13, 256), 4096, 8192, constant=True),
    Product((1, 256), 768, 3072, constant=True, transposed="b"),
    Product((256,), 768, 3072, constant=True, transposed="a"),
    Product((1, 64, 512), 32768, 256, constant=True),
    Product((4096,), 64, 64, constant=True),
    Product((4096,), 512, 10, constant=True),
    Product((1, 4, 16, 64, 256, 2048), 2048, 2048),
    Product((1, 4, 64, 1024), 1024, 1024, transposed="b"),
    Product((64, 1024), 1024, 1024, transposed="a"),
    Product((1024,), 1024, 1024, transposed="ab"),
    Product((1, 64, 256), 65536, 256),
    Product((64,), 65536, 64, transposed="a"),
    Product((333,), 777, 555),
    Product((1, 128), 64, 128, transposed="b", batch=96),
    Product((128,), 128, 64, batch=96),
    Product((512,), 512, 512, batch=8),
]


@dataclass(frozen=True)
class Case:
    label: str
    run: engines.Run
    feeds: zoo.Feeds
    want: np.ndarray
    gflop: float
    gigabytes: float | None  # of the operands, where there are few rows


def build_model(product: Product, b: np.ndarray) -> onnx.ModelProto:
    inner, columns = (product.inner, product.columns) if product.constant else ("inner", "columns")
    shapes = {"a": product.stored("a", "rows", inner), "b": product.stored("b", inner, columns)}
    order = [0, 2, 1] if product.batch else [1, 0]
    nodes = [helper.make_node("Transpose", [name], [f"{name}.T"], perm=order) for name in product.transposed]
    nodes.append(
        helper.make_node("MatMul", [f"{n}.T" if n in product.transposed else n for n in "ab"], ["y"])
    )
    graph = helper.make_graph(
        nodes,
        "product",
        [
            helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, shapes[n])
            for n in ("a" if product.constant else "ab")
        ],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(b, "b")] if product.constant else [],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def product_cases(product: Product, args: argparse.Namespace) -> Iterator[Case]:
    chosen = [rows for rows in product.rows if re.search(args.pattern, product.label(rows))]
    if not chosen:
        return
    rng = np.random.default_rng(0)
    b = rng.standard_normal(product.stored("b", product.inner, product.columns), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "product.onnx"
        onnx.save(build_model(product, b), path)
        run = engines.load(args.engine, str(path), args.threads)
    for rows in chosen:
        a = rng.standard_normal(product.stored("a", rows, product.inner), np.float32)
        want = (a.mT if "a" in product.transposed else a) @ (b.mT if "b" in product.transposed else b)
        feeds = {"a": a} if product.constant else {"a": a, "b": b}
        gigabytes = (a.nbytes + b.nbytes) / 1e9 if rows <= FEW_ROWS else None
        yield Case(product.label(rows), run, feeds, want, 2 * want.size * product.inner / 1e9, gigabytes)


def ffn_cases(args: argparse.Namespace) -> Iterator[Case]:
    for case in zoo.CASES["ffn"]["race"]:
        rows = case["dims"]["batch"]
        if re.search(args.pattern, label := f"ffn {rows}"):
            path, feeds = zoo.model_path("ffn"), zoo.feeds("ffn", case["dims"])
            want = engines.load("onnxruntime", path, 1)(feeds)[0]
            gigabytes = os.path.getsize(path) / 1e9 if rows <= FEW_ROWS else None
            yield Case(
                label, engines.load(args.engine, path, args.threads), feeds, want, case["gflop"], gigabytes
            )


def all_cases(args: argparse.Namespace) -> Iterator[Case]:
    for product in PRODUCTS:
        yield from product_cases(product, args)
    yield from ffn_cases(args)


def measure(case: Case, limits: dict[str, float]) -> float:
    """Prints a line, and returns the share of the FMA rate, or NaN for a wrong answer."""
    right = zoo.relative_error(case.run(case.feeds), [case.want]) <= zoo.TOLERANCE
    time.sleep(4 * race.SETTLE_SECONDS)  # NumPy's threads spin for a while after making `want`
    seconds = statistics.median(race.time_round(case.run, case.feeds, number) for number in range(ROUNDS))
    share = case.gflop / seconds / limits["gflops"]
    line = f"{case.label:28}{seconds * 1e3:10.4f}{case.gflop / seconds:9.1f}{share:6.0%}"
    if case.gigabytes:
        line += f"{case.gigabytes / seconds:8.1f}{case.gigabytes / seconds / limits['read_gbs']:8.0%}"
    print(line if right else f"{line}  WRONG", flush=True)
    return share if right else math.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", default="tgjit")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--at-least", type=float, default=0)
    parser.add_argument("pattern", nargs="?", default="")
    args = parser.parse_args()
    cpu = os.environ.get("TGJIT_CPU") or "native"
    limits = race.machine_limits(args.threads, cpu)
    print(cpu, limits)
    print(f"{'rows x inner x columns':28}{'ms':>10}{'GFLOP/s':>9}{'FMA':>6}{'GB/s':>8}{'memory':>8}")
    shares = [measure(case, limits) for case in all_cases(args)]
    if not shares:
        parser.error(f"no case matches {args.pattern!r}")
    sys.exit(not all(share >= args.at_least for share in shares))


if __name__ == "__main__":
    main()
