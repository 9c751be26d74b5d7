"""Compares each name of tgjit.array_api, and of its arrays, with array-api-strict on seeded cases.

python array_api.py [NAME...] [--seed N] [--rounds N] [--symbolic]

A case that array-api-strict refuses is outside the standard, and is left out. A name passes if all its cases
do, and its signature. With --symbolic, the operands are the arguments of a jitted function, so all their
sizes are symbols; the cases that have no operand, or give no array, are then left out.
"""

import argparse
import inspect
import operator
import sys
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import array_api_strict as strict
import numpy as np

import tgjit
from array_api_cases import ALL, MAKERS, Case, Draw

# Errors are counted in the dtype's epsilon, times the size of the element or else of the largest one.
ULPS = {"ulps": 8, "near": 8, "norm": 32}
SHOWN = 3
NOT_STANDARD = {"Device", "ArrayAPIStrictFlags", "__version__", "fft", "linalg"}
DTYPE_NAMES = {getattr(strict, name): name for name in ALL}
StrictArray = type(strict.asarray(0))
TENSORS = (tgjit.Tensor, tgjit.Complex)
NEED_VALUES = {"__dlpack__", "from_dlpack"}


def standard_names() -> set[str]:
    names = {name for name in strict.__all__ if name not in NOT_STANDARD and "strict_flags" not in name}
    return names | {f"fft.{name}" for name in strict.fft.__all__}


def evaluate(text: str, xp: Any, operands: list[Any]) -> Any:
    *statements, result = text.split("; ")
    names = {"xp": xp, "np": np, "operator": operator, **dict(zip("abc", operands, strict=False))}
    exec("\n".join(statements), names)
    return eval(result, names)


def leaves(value: Any) -> list[Any]:
    """With each container's kind and fields, so that those are compared too."""
    if not isinstance(value, list | tuple):
        return [value]
    kind = getattr(value, "_fields", isinstance(value, tuple))
    return [kind, len(value), *(leaf for item in value for leaf in leaves(item))]


def expected_of(case: Case) -> list[Any] | None:
    def plain(value: Any) -> Any:
        if not isinstance(value, StrictArray):
            return np.dtype(DTYPE_NAMES[value]) if isinstance(value, type(strict.bool)) else value
        array = np.from_dlpack(value)
        narrow = {"float64": "float32", "complex128": "complex64"}.get(array.dtype.name)
        return array.astype(narrow) if case.has_default_dtype and narrow else array

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            result = evaluate(
                case.reference or case.text, strict, [strict.asarray(x, copy=True) for x in case.arrays]
            )
            return [plain(leaf) for leaf in leaves(result)]
    except (TypeError, ValueError, IndexError, OverflowError):
        return None


def lazy_results(case: Case) -> list[Any]:
    found = leaves(evaluate(case.text, tgjit.array_api, [tgjit.tensor(x) for x in case.arrays]))
    for x in found:
        if isinstance(x, TENSORS) and not all(type(size) is int for size in x.shape):
            raise ValueError(f"the shape is {x.shape}")
    return [x.numpy() if isinstance(x, TENSORS) else x for x in found]


def parts_of(x: Any) -> list[Any]:
    return [x.real, x.imag] if x.dtype.kind == "c" else [x]


def compiled_results(case: Case) -> list[Any]:
    def function(*operands: Any) -> list[Any]:
        return leaves(evaluate(case.text, tgjit.array_api, [x.copy() for x in operands]))

    return tgjit.jit(function)(*map(np.asarray, case.arrays))


def has_open_signs(expected: np.ndarray, case: Case) -> Any:
    """The standard leaves the sign of a complex result's 0 or infinity open beside a NaN, and mostly where
    neither part of the operand is finite."""
    if expected.dtype.kind != "c" or case.rule != "ulps":
        return False
    operand = case.arrays[0]
    return np.isnan(expected) | ~(np.isfinite(operand.real) | np.isfinite(operand.imag))


def wrong_floats(got: np.ndarray, expected: np.ndarray, case: Case) -> np.ndarray:
    """The rules: "exact" is the same number with the same sign, and "equal" lets 0 be -0. "ulps" and "near"
    are those with an error by each element's size. "norm", for sums, allows one by the largest element of
    the operands and results."""
    size = np.hypot(
        *(np.nan_to_num(x, posinf=0, neginf=0) for x in (expected.real, expected.imag)), dtype="f8"
    )
    if case.rule == "norm":
        size = max(np.max(abs(x), where=np.isfinite(x), initial=0) for x in (size, *case.arrays))
    limits, is_open = np.finfo(got.dtype), has_open_signs(expected, case)
    bound = ULPS.get(case.rule, 0) * (limits.eps * size + limits.smallest_subnormal)
    wrong = np.zeros(got.shape, bool)
    for mine, theirs in zip(parts_of(got), parts_of(expected), strict=True):
        is_same = (mine == theirs) | (np.isnan(mine) & np.isnan(theirs))
        if case.rule in ("exact", "ulps"):
            wrong |= (mine == theirs) & (np.signbit(mine) != np.signbit(theirs)) & ~np.asarray(is_open)
        is_same |= np.isnan(expected) & is_open & (abs(mine) == abs(theirs))
        wrong |= ~(is_same | (abs(mine.astype(np.float64) - theirs) <= bound))
    return wrong


def difference(got: Any, expected: Any, case: Case) -> str | None:
    if not isinstance(expected, np.ndarray):
        return None if repr(got) == repr(expected) else f"{got!r} for {expected!r}"
    if not isinstance(got, np.ndarray) or (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"{describe(got)} for {describe(expected)}"
    if case.rule == "set":
        got, expected = np.sort(got), np.sort(expected)
    with np.errstate(all="ignore"):
        wrong = wrong_floats(got, expected, case) if got.dtype.kind in "fc" else got != expected
    if case.rule == "shape" or not wrong.any():
        return None
    shown = [
        f"{got[at]} for {expected[at]} at {operands_at(at, got.shape, case)}"
        for at in map(tuple, np.argwhere(wrong)[:SHOWN].tolist())
    ]
    return f"{wrong.sum()} of {wrong.size} elements differ: {'; '.join(shown)}"


def operands_at(at: tuple[int, ...], shape: tuple[int, ...], case: Case) -> Any:
    """Their elements, if they broadcast to the result, and else the position."""
    try:
        return [np.broadcast_to(x, shape)[at].item() for x in case.arrays]
    except ValueError:
        return at


def describe(x: Any) -> str:
    return f"{x.dtype}{list(x.shape)}" if isinstance(x, np.ndarray) else repr(x)


def parameters(function: Any) -> list[tuple[Any, ...]]:
    """array-api-strict has a mark of its own for some defaults of None."""
    return [
        (each.name, each.kind, None if "UNDEF" in repr(each.default) else each.default)
        for each in inspect.signature(function).parameters.values()
    ]


def signature_difference(name: str) -> str | None:
    """Empty if there is none, and None for what is no function."""
    theirs = operator.attrgetter(name)(strict) if name in standard_names() else None
    if not inspect.isfunction(theirs):
        return None
    mine = operator.attrgetter(name)(tgjit.array_api)
    return "" if parameters(mine) == parameters(theirs) else f"the signature is {inspect.signature(mine)}"


def cases(name: str, seed: int, rounds: int = 1) -> Iterator[Case]:
    draw = Draw([seed, zlib.crc32(name.encode())])
    for maker, dtypes in MAKERS[name] * rounds:
        for dtype in dtypes:
            yield from maker(name, draw, dtype)


def outcome(case: Case, symbolic: bool = False) -> str | None:
    """What differs, which is empty if nothing does. None for a case that is left out."""
    expected = expected_of(case)
    if expected is None:
        return None
    has_arrays = case.arrays and any(isinstance(x, np.ndarray) for x in expected)
    if symbolic and (not has_arrays or case.name in NEED_VALUES):
        return None
    try:
        got = compiled_results(case) if symbolic else lazy_results(case)
        found = next(filter(None, (difference(*pair, case) for pair in zip(got, expected, strict=True))), "")
    except Exception as error:
        found = f"{type(error).__name__}: {error}"
    return found and f"{case.text[:100]} of {', '.join(map(describe, case.arrays))}: {found}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=sorted(standard_names() | set(MAKERS)))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--symbolic", action="store_true")
    options = parser.parse_args()
    by_name, left_out = {}, 0
    for name in options.names:
        found = [outcome(case, options.symbolic) for case in cases(name, options.seed, options.rounds)]
        left_out += found.count(None)
        if compared := [each for each in found if each is not None]:
            signature = signature_difference(name)
            by_name[name] = compared if signature is None else [*compared, signature]
        elif not options.symbolic:
            by_name[name] = ["it has no case"]
        for fault in filter(None, by_name.get(name, [])):
            print(f"{name}: {fault}", flush=True)
    every = [each for found in by_name.values() for each in found]
    passed = sum(not any(found) for found in by_name.values())
    print(f"{every.count('')} of {len(every)} cases pass, and all those of {passed} of {len(by_name)} names")
    print(f"{left_out} more were left out")
    return int(passed < 0.95 * len(by_name))


if __name__ == "__main__":
    sys.exit(main())
