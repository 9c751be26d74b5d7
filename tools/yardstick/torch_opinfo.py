"""Runs PyTorch's own samples of each operator (OpInfo) through torch.compile, and compares with eager mode.

A sample counts if one of our programs took part in it. It agrees if it meets torch.testing's tolerance for
its dtype. Counted apart are those that meet it only with ten times the relative tolerance taken of the
largest element, as sums in another order may, and those that do so only against eager mode in f64. A sample
that PyTorch's own aot_eager back end gets wrong too is not ours. Needs torch and expecttest.
"""

import argparse
import contextlib
import logging
import re
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
from torch.utils._pytree import tree_leaves, tree_map_only

from tgjit.torch._explain import Observer
from tgjit.torch._table import RULES, operator_name

UNINITIALISED = re.compile(r"(new_)?empty")
UNCHECKED = "nn.functional.ctc_loss"  # eager mode overruns its buffers where the lengths do not fit
UNSTABLE = ("sort", "argsort", "topk")


def outcome(function: Callable[..., Any], sample: SampleInput, differentiates: bool) -> list[Any]:
    """The results, and then any gradients."""
    arguments = (sample.input, *sample.args), sample.kwargs
    torch.manual_seed(0)
    results = tree_leaves(function(*arguments[0], **arguments[1]))
    ys = [y for y in results if isinstance(y, torch.Tensor) and y.requires_grad and y.is_floating_point()]
    if differentiates and ys:
        xs = [x for x in tree_leaves(arguments) if isinstance(x, torch.Tensor) and x.requires_grad]
        weights = [torch.arange(y.numel()).cos().reshape(y.shape).to(y.dtype) for y in ys]
        results += torch.autograd.grad(ys, xs, weights, materialize_grads=True)
    return tree_map_only(torch.Tensor, lambda each: each.detach().clone(), results)


def compare(got: list[Any], expected: list[Any]) -> str:
    """Raises unless they agree."""
    with contextlib.suppress(AssertionError):
        torch.testing.assert_close(got, expected, equal_nan=True)
        return "agree"
    for ours, theirs in zip(got, expected, strict=True):
        tolerance = {}
        if isinstance(theirs, torch.Tensor) and theirs.is_floating_point() and theirs.numel():
            relative, absolute = default_tolerances(theirs)
            largest = theirs.nan_to_num(0, 0, 0).abs().max().item()
            tolerance = {"rtol": relative, "atol": absolute + 10 * relative * largest}
        torch.testing.assert_close(ours, theirs, equal_nan=True, **tolerance)
    return "agree by the largest element"


def with_their_ties(x: torch.Tensor, ours: torch.Tensor, theirs: torch.Tensor) -> torch.Tensor:
    """Their positions, if ours are distinct and pick the same values. The order of ties is left open."""
    for axis in range(x.ndim if ours.dtype == torch.int64 and ours.shape == theirs.shape else 0):
        with contextlib.suppress(RuntimeError):
            are_distinct = ours.sort(axis).values.diff(dim=axis).all()
            if are_distinct and torch.equal(x.gather(axis, ours), x.gather(axis, theirs)):
                return theirs
    return ours


def with_ones(sample: SampleInput) -> Iterator[SampleInput]:
    """For each of its first sizes, the sample with 1 in the place of that size."""
    tensors = [x for x in tree_leaves((sample.input, sample.args)) if isinstance(x, torch.Tensor)]
    for size in [*dict.fromkeys(size for x in tensors for size in x.shape if size > 1)][:3]:

        def shrink(x: Any, size: int = size) -> Any:
            if not isinstance(x, torch.Tensor):
                return x
            part = x.detach()[tuple(slice(1 if each == size else None) for each in x.shape)]
            return part.clone(memory_format=torch.contiguous_format).requires_grad_(x.requires_grad)

        yield sample.transform(shrink)


def attempt(op: OpInfo, sample: SampleInput, backend: Any, expected: list[Any], args: Any) -> str:
    function = op.get_op()
    torch.compiler.reset()
    compiled = torch.compile(lambda *a, **k: function(*a, **k), backend=backend, dynamic=args.dynamic)
    verdict = check(op, compiled, sample, expected, args)
    for smaller in with_ones(sample) if args.ones and op.name != UNCHECKED else ():
        try:
            expected = outcome(function, smaller, args.gradients)
        except Exception:
            continue
        check(op, compiled, smaller, expected, args)
    return verdict


def check(op: OpInfo, compiled: Any, sample: SampleInput, expected: list[Any], args: Any) -> str:
    got = outcome(compiled, sample, args.gradients)
    if UNINITIALISED.match(op.name):
        got, expected = (tree_map_only(torch.Tensor, torch.zeros_like, each) for each in (got, expected))
    if op.name in UNSTABLE and not sample.kwargs.get("stable"):
        got[-1] = with_their_ties(sample.input, got[-1], expected[-1])
    try:
        return compare(got, expected)
    except AssertionError:
        if args.dtype not in (torch.float32, torch.float16, torch.bfloat16):
            raise
        compare(got, in_f64(op.get_op(), sample, expected, args))
        return "agree with eager mode in f64"


def in_f64(function: Callable[..., Any], sample: SampleInput, like: list[Any], args: Any) -> list[Any]:
    """Eager mode's results with less of its own rounding."""

    def widen(x: Any) -> Any:
        is_narrow = isinstance(x, torch.Tensor) and x.dtype == args.dtype
        return x.detach().double().requires_grad_(x.requires_grad) if is_narrow else x

    results = zip(outcome(function, sample.transform(widen), args.gradients), like, strict=True)
    return [wide.to(own.dtype) if isinstance(own, torch.Tensor) else wide for wide, own in results]


def judge(op: OpInfo, sample: SampleInput, args: Any, reached: set[str]) -> str:
    try:
        expected = outcome(op.get_op(), sample, args.gradients)
    except Exception:
        return "refused in eager mode"
    observer = Observer()
    try:
        verdict = attempt(op, sample, observer, expected, args)
    except Exception as fault:
        try:
            attempt(op, sample, "aot_eager", expected, args)
        except Exception:
            return "wrong in aot_eager too"
        print(f"WRONG {op.full_name}: {sample.summary()}: {' '.join(str(fault).split())[:700]}", flush=True)
        return "WRONG"
    reached |= {operator_name(node.target) for each in observer.segments for node in each.run.nodes}
    if args.verbose:
        for fallback in observer.explanation.fallbacks:
            print(f"  {op.full_name}: {fallback.operator}: {fallback.reason}")
    return verdict if observer.segments else "not lowered"


def samples_of(op: OpInfo, args: Any) -> Iterator[SampleInput]:
    if args.dtype not in op.supported_dtypes("cpu") or (args.gradients and not op.supports_autograd):
        return
    samples = list(op.sample_inputs("cpu", args.dtype, requires_grad=args.gradients))
    for sample in samples[:: -(-len(samples) // (args.most or len(samples) or 1)) or 1]:
        with contextlib.suppress(RuntimeError):  # a sparse tensor has no strides
            sample = sample.noncontiguous() if args.strided else sample
        yield sample


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", type=lambda name: getattr(torch, name), default=torch.float32)
    parser.add_argument("--dynamic", action="store_true", help="with symbolic sizes")
    parser.add_argument("--ones", action="store_true", help="call each trace again, with sizes of 1")
    parser.add_argument("--gradients", action="store_true", help="compare those too")
    parser.add_argument("--strided", action="store_true", help="give the inputs gaps")
    parser.add_argument("--most", type=int, help="samples of an operator, evenly spaced")
    parser.add_argument("--verbose", action="store_true", help="list what falls back")
    parser.add_argument("pattern", nargs="?", default="")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    totals, reached, lowered = Counter[str](), set[str](), 0
    for op in op_db:
        if re.search(args.pattern, op.full_name):
            verdicts = Counter(judge(op, sample, args, reached) for sample in samples_of(op, args))
            lowered += any(verdict.startswith(("agree", "WRONG")) for verdict in verdicts)
            totals += verdicts
            if args.verbose:
                print(op.full_name, dict(verdicts), flush=True)
    print(
        f"{lowered} OpInfos reach our programs, through {len(reached & {*RULES})} of {len(RULES)} operators"
    )
    print("not reached:", *sorted(RULES.keys() - reached))
    print(", ".join(f"{count} {verdict}" for verdict, count in totals.most_common()))
    sys.exit(totals["WRONG"] > 0 or not lowered)


if __name__ == "__main__":
    main()
