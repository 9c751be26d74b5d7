"""Compares compiled f32 gradients and optimiser steps with PyTorch's in f64, at two sizes of one program.

It needs only NumPy, PyTorch and the shared library, whose operations it applies by name.
"""

import argparse
import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

SIZES = ({"n": 3, "m": 11}, {"n": 8, "m": 30})
TOLERANCE = 2e-5  # of the largest element of a gradient
F32, I64, MAX_RANK = 11, 4, 12
Handle = ctypes.c_void_p


class Array(ctypes.Structure):
    _fields_ = (
        ("data", Handle),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_int),
        ("sizes", ctypes.c_int64 * MAX_RANK),
        ("strides", ctypes.c_int64 * MAX_RANK),
        ("private", Handle * 2),
    )


def listed(handles: Sequence[Handle | None]) -> tuple[Any, int]:
    return (Handle * len(handles))(*handles), len(handles)


class Library:
    """One context, and the program last compiled in it. Nothing is freed: the run is short."""

    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path))
        self.c.tg_call_output.restype = ctypes.POINTER(Array)
        self.error = ctypes.create_string_buffer(8192)
        self.context = self.make("tg_context_new", None)

    def make(self, name: str, *arguments: object) -> Handle:
        function = getattr(self.c, name)
        function.restype = Handle
        return Handle(function(*arguments))

    def check(self, succeeded: object) -> None:
        if not succeeded:
            raise RuntimeError(self.error.raw[ctypes.sizeof(ctypes.c_int) :].partition(b"\0")[0].decode())

    def attribute(self, name: str, value: object) -> Handle:
        if isinstance(value, float):
            return self.make("tg_attribute_number", self.context, name.encode(), ctypes.c_double(value))
        return self.make("tg_attribute_text", self.context, name.encode(), str(value).lower().encode())

    def apply(self, op: str, *operands: Handle | None, **attributes: object) -> Handle:
        given = [self.attribute(*pair) for pair in attributes.items()]
        return self.make("tg_apply", self.context, op.encode(), *listed(operands), *listed(given))

    def compile(self, inputs: Sequence[Handle], outputs: Sequence[Handle]) -> None:
        self.program = self.make("tg_compile", *listed(inputs), *listed(outputs), None, self.error)
        self.check(self.program)
        self.call, self.output_count = self.make("tg_call_new", self.program), len(outputs)

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        for i, array in enumerate(arrays):
            dtype, strides = (
                F32 if array.dtype == np.float32 else I64,
                (s // array.itemsize for s in array.strides),
            )
            self.c.tg_call_set_input_at(
                self.call, i, Array(array.ctypes.data, dtype, array.ndim, array.shape, tuple(strides))
            )
        self.check(self.c.tg_call_run(self.call, self.error) == 0)
        outputs = [self.c.tg_call_output(self.call, i).contents for i in range(self.output_count)]
        floats = ctypes.POINTER(ctypes.c_float)
        return [np.ctypeslib.as_array(ctypes.cast(a.data, floats), a.sizes[: a.rank]).copy() for a in outputs]


@dataclass
class Case:
    op: str
    operands: str  # shapes between bars; "#" marks integers below 10, and "-" an operand that is left out
    peer: Callable[..., torch.Tensor]
    attributes: dict[str, object] = field(default_factory=dict)


def recurrent(function: Callable[..., Any], gate_order: list[int]) -> Callable[..., torch.Tensor]:
    """PyTorch's own layer, given weights whose gates are in ONNX's order."""

    def peer(x: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
        reordered = [torch.cat([w.chunk(len(gate_order))[gate] for gate in gate_order]) for w in weights]
        zeros = x.new_zeros(1, x.shape[1], weights[1].shape[1])
        state = (zeros, zeros) if function is torch.lstm else zeros
        return function(x, state, reordered, True, 1, 0.0, True, False, False)[0]

    return peer


def cases() -> list[Case]:
    f, attention = functional, functional.scaled_dot_product_attention
    activations = ("relu", "gelu", "silu", "sigmoid", "softplus", "mish", "selu", "tanh")
    image, heads = "n,16,m,m+1", "n,8,m,32"
    return [
        *(Case(name, "n,m", getattr(f, name)) for name in activations),
        Case("linear", "n,m,96|80,96|80", f.linear),
        Case("matmul", "n,1,m,40|3,40,m", torch.matmul),
        Case(
            "einsum",
            "n,m,7|7,5,m",
            lambda a, b: torch.einsum("ijk,klj->il", a, b),
            {"equation": "ijk,klj->il"},
        ),
        Case("softmax", "n,m", lambda x: x.softmax(-1)),
        Case("cumprod", "n,m", lambda x: x.cumprod(-1)),
        Case("layer_norm", "n,m,96|96|96", lambda x, w, b: f.layer_norm(x, [96], w, b)),
        Case("rms_norm", "n,m,96|96", lambda x, w: f.rms_norm(x, [96], w, 1e-5)),
        Case("group_norm", f"{image}|16|16", lambda x, w, b: f.group_norm(x, 4, w, b), {"groups": 4}),
        Case(
            "batch_norm_training",
            f"{image}|-|-|16|16",
            lambda x, w, b: f.batch_norm(x, None, None, w, b, True),
        ),
        Case("embedding", "10,48|#n,m", lambda table, ids: f.embedding(ids, table)),
        Case("cross_entropy", "m,10|#m", f.cross_entropy),
        Case("mean_squared_error", "n,m|n,m", f.mse_loss),
        Case(
            "attention",
            f"{heads}|{heads}|{heads}",
            lambda *a: attention(*a, is_causal=True),
            {"causal": True},
        ),
        Case("attention", f"{heads}|n,2,m+5,32|n,2,m+5,32|m,m+5", lambda *a: attention(*a, enable_gqa=True)),
        Case("conv", f"{image}|24,16,3,3|24", lambda *a: f.conv2d(*a, padding=1), {"padding": "same_upper"}),
        Case("conv", "n,3,m,m|8,3,5,5|8", lambda *a: f.conv2d(*a, stride=2), {"strides": 2}),
        Case("conv", f"{image}|16,1,3,3|16", lambda *a: f.conv2d(*a, groups=16), {"groups": 16}),
        Case(
            "conv",
            "n,6,m|8,3,3",
            lambda *a: f.conv1d(*a, None, 3, 0, 2, 2),
            {"strides": 3, "dilations": 2, "groups": 2},
        ),
        Case("conv_transpose", f"{image}|16,8,4,4|8", lambda *a: f.conv_transpose2d(*a, 2), {"strides": 2}),
        Case("max_pool", image, lambda x: f.max_pool2d(x, 2), {"window": 2}),
        Case(
            "max_pool",
            image,
            lambda x: f.max_pool2d(x, 3, 2, 1),
            {"window": 3, "strides": 2, "before": 1, "after": 1},
        ),
        Case("average_pool", image, lambda x: f.avg_pool2d(x, 3, 1), {"window": 3, "strides": 1}),
        Case("lstm", "m,n,20|96,20|96,24|96|96", recurrent(torch.lstm, [0, 2, 3, 1])),
        Case(
            "gru", "m,n,20|72,20|72,24|72|72", recurrent(torch.gru, [1, 0, 2]), {"linear_before_reset": True}
        ),
        Case("rnn", "m,n,20|8,20|8,8|8|8", recurrent(torch.rnn_tanh, [0])),
    ]


def draw(shape: str, sizes: dict[str, int], random: np.random.Generator) -> np.ndarray:
    terms = (size.split("+") for size in shape.lstrip("#").split(","))
    numbers = [sum(sizes.get(term) or int(term) for term in size) for size in terms]
    return (
        random.integers(0, 10, numbers)
        if shape[0] == "#"
        else random.normal(0, 0.4, numbers).astype(np.float32)
    )


def distance(ours: np.ndarray, theirs: torch.Tensor) -> float:
    expected = theirs.detach().numpy()
    return (
        float(np.abs(ours - expected).max() / np.abs(expected).max())
        if ours.shape == expected.shape
        else np.inf
    )


def gradient_error(tg: Library, case: Case, random: np.random.Generator) -> float:
    """Of sum(sin(y[i]) * cos(i)), which weighs each element differently."""
    operands = [
        None
        if shape == "-"
        else tg.apply(
            "input", name=f"x{i}", dtype="i64" if shape[0] == "#" else "f32", shape=shape.lstrip("#")
        )
        for i, shape in enumerate(case.operands.split("|"))
    ]
    shapes, inputs = [shape for shape in case.operands.split("|") if shape != "-"], [x for x in operands if x]
    floats = [i for i, shape in enumerate(shapes) if shape[0] != "#"]
    y = tg.apply("sin", tg.apply("flatten", tg.apply(case.op, *operands, **case.attributes)))
    places = tg.make("tg_arange", tg.context, F32, None, tg.make("tg_tensor_size", y, 0), None)
    loss = tg.apply("sum", tg.apply("mul", y, tg.apply("cos", places)))
    gradients = tg.apply("grad", loss, *(inputs[i] for i in floats))
    tg.compile(inputs, [tg.make("tg_result", gradients, i) for i in range(len(floats))])
    errors: list[float] = []
    for sizes in SIZES:
        arrays = [draw(shape, sizes, random) for shape in shapes]
        tensors = [
            torch.tensor(a).double().requires_grad_() if i in floats else torch.tensor(a)
            for i, a in enumerate(arrays)
        ]
        values = case.peer(*tensors).flatten().sin()
        expected = torch.autograd.grad(
            values @ torch.arange(len(values)).double().cos(), [tensors[i] for i in floats]
        )
        errors += map(distance, tg.run(arrays), expected)
    return float(np.max(errors))


def optimizer_error(tg: Library, name: str, random: np.random.Generator) -> float:
    """Of the weights after 20 steps of a linear classifier, at changing batch sizes."""
    x, labels = (
        tg.apply("input", name="x", shape="n,30"),
        tg.apply("input", name="labels", dtype="i64", shape="n"),
    )
    ours, theirs = (
        tg.apply("variable_zeros", shape="10,30"),
        torch.zeros(10, 30, dtype=torch.float64, requires_grad=True),
    )
    optimizer = tg.make(f"tg_{name.lower()}", *listed([ours]), ctypes.c_double(0.05), None, tg.error)
    step = tg.make("tg_minimize", optimizer, tg.apply("cross_entropy", tg.apply("linear", x, ours), labels))
    tg.compile([x, labels], [tg.apply("with", ours, step)])
    peer, errors = getattr(torch.optim, name)([theirs], 0.05), []
    for done in range(21):
        batch = [draw(shape, {"n": 5 + done}, random) for shape in ("n,30", "#n")]
        (before,) = tg.run(batch)
        errors += [distance(before, theirs)] if done else []
        peer.zero_grad()
        functional.cross_entropy(
            torch.tensor(batch[0]).double() @ theirs.T, torch.tensor(batch[1])
        ).backward()
        peer.step()
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, default=Path(__file__).parents[2] / "build/libtgjit.so")
    tg, random, verdicts = Library(parser.parse_args().library), np.random.default_rng(0), []

    def report(what: str, error: float) -> None:
        compilations = tg.c.tg_program_statistic(tg.program, 0)
        verdicts.append(error <= TOLERANCE and compilations == 1)
        print(
            f"{'ok   ' if verdicts[-1] else 'WRONG'} {error:7.1e}  compilations {compilations}  {what}",
            flush=True,
        )

    for case in cases():
        report(f"{case.op}({case.operands}) {case.attributes or ''}", gradient_error(tg, case, random))
    for name in ("SGD", "Adam", "AdamW"):
        report(name, optimizer_error(tg, name, random))
    print(f"{sum(verdicts)} of {len(verdicts)} agree with PyTorch {torch.__version__}")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
