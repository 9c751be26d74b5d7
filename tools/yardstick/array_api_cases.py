"""Seeded cases for each name of the array API standard. Each is an expression of `xp` and arrays a, b, c."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

SIGNED, UNSIGNED = ([f"{sign}int{bits}" for bits in (8, 16, 32, 64)] for sign in ("", "u"))
BOOL, FLOATS, COMPLEX = ["bool"], ["float32", "float64"], ["complex64", "complex128"]
INTEGERS, FLOATING = SIGNED + UNSIGNED, FLOATS + COMPLEX
REAL, NUMERIC = INTEGERS + FLOATS, INTEGERS + FLOATING
ALL = BOOL + NUMERIC
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 2.5, -3.0, math.inf, -math.inf, math.nan]


class Case(NamedTuple):
    name: str
    text: str
    arrays: Sequence[np.ndarray] = ()
    # How results are compared: array_api.py has the rules.
    rule: str = "exact"
    has_default_dtype: bool = False
    # What array-api-strict is asked in its place, where it departs from the standard.
    reference: str | None = None


class Draw:
    """Random operands and arguments."""

    def __init__(self, seed: Sequence[int]) -> None:
        self.random = np.random.default_rng(seed)

    def pick(self, choices: Sequence[Any]) -> Any:
        return choices[self.random.integers(len(choices))]

    def number(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def flag(self) -> bool:
        return self.pick([False, True])

    def shape(self, least_rank: int = 0, empty: bool = True) -> tuple[int, ...]:
        sizes = [self.pick([1, 2, 3, 4, 5]) for _ in range(self.number(least_rank, 4))]
        if sizes and self.number(0, 5) < 2:
            sizes[self.number(0, len(sizes) - 1)] = self.pick([0, 37] if empty else [37])
        return tuple(sizes)

    def partner(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A shape that broadcasts to this one."""
        return tuple(
            self.pick([size, size, 1]) for size in shape[self.pick([0, self.number(0, len(shape))]) :]
        )

    def axis(self, rank: int) -> int:
        return self.number(-rank, rank - 1)

    def axes(self, rank: int, count: int | None = None) -> tuple[int, ...]:
        chosen = self.random.permutation(rank)[: self.number(0, rank) if count is None else count]
        return tuple(int(axis) - rank * self.flag() for axis in chosen)

    def any_axes(self, rank: int) -> Any:
        return self.pick([None, self.axes(rank), self.axis(rank) if rank else None])

    def small(self, dtype: str, shape: Sequence[int]) -> np.ndarray:
        """Near 1 in size, with ties and zeros."""
        kind = np.dtype(dtype).kind
        if kind in "biu":
            return np.asarray(self.random.integers(-3 * (kind == "i"), 2 if kind == "b" else 4, shape), dtype)
        parts = self.random.standard_normal((2, *shape))
        parts = np.where(self.random.random(shape) < 0.3, parts.round() + 0.0, parts)
        return np.asarray(parts[0] + 1j * parts[1] if kind == "c" else parts[0], dtype)

    def wide(self, dtype: str, shape: Sequence[int]) -> np.ndarray:
        """Half from the whole range of an integer, or from twelve orders of magnitude."""
        small, is_wide = self.small(dtype, shape), self.random.random(shape) < 0.5
        if dtype not in INTEGERS:
            return np.asarray(small * 10 ** (is_wide * self.random.uniform(-6, 6, shape)), dtype)
        limits = np.iinfo(dtype)
        return np.where(is_wide, self.random.integers(limits.min, limits.max, shape, dtype, True), small)

    def odd(self, dtype: str, shape: Sequence[int]) -> np.ndarray:
        """Small, with NaN and infinities now and then."""
        x = self.small(dtype, shape)
        if dtype in FLOATS and self.flag():
            return np.where(
                self.random.random(shape) < 0.1, self.random.choice(SPECIAL[-3:], shape), x
            ).astype(dtype)
        return x

    def akin(self, dtype: str, among: Sequence[str] = ALL) -> str:
        """A dtype with which the standard promotes this one."""
        groups = (BOOL, FLOATING, UNSIGNED, INTEGERS[:-1])
        return self.pick([each for each in among if any(dtype in g and each in g for g in groups)])

    def wider(self, dtype: str) -> str:
        """Real stays real, since complex products of infinities are open."""
        return np.result_type(dtype, self.akin(dtype, BOOL + REAL)).name

    def scalar(self, dtype: str) -> Any:
        numbers = {"b": [True, False], "f": [2, -1.5, 0.5, 0], "c": [2, -1.5, 1 - 2j]}
        return self.pick(numbers.get(np.dtype(dtype).kind, [1, 2, 3]))

    def key(self, shape: Sequence[int]) -> str:
        """Of integers, slices, None and an ellipsis."""

        def entry(size: int) -> str:
            if size and self.number(0, 2) == 0:
                return str(self.axis(size))
            step = self.pick(["", 1, 2, -1, -3])
            start = self.pick(["", self.axis(size) if size else ""])
            return f"{start}:{self.pick(['', self.axis(size) if size else ''])}:{step}"

        entries = [entry(size) for size in shape]
        if self.flag() or not entries:
            first = self.number(0, len(entries))
            entries[first : self.number(first, len(entries))] = ["..."]
        return ", ".join(entries)


def specials(dtype: str) -> np.ndarray:
    limits = np.finfo(dtype)
    if dtype in FLOATS:
        ends = [limits.max, limits.smallest_normal, limits.smallest_subnormal]
        return np.array([*SPECIAL, *ends, *(-end for end in ends)], dtype)
    return np.array([complex(*parts) for parts in itertools.product(SPECIAL, repeat=2)], dtype)


# Each makes the cases of a name for one dtype.
Maker = Callable[[str, Draw, str], Iterator[Case]]
MAKERS: dict[str, list[tuple[Maker, Sequence[str]]]] = {}


def cases_of(names: str, dtypes: Sequence[str]) -> Callable[[Maker], Maker]:
    def register(maker: Maker) -> Maker:
        for name in names.split():
            MAKERS.setdefault(name, []).append((maker, dtypes))
        return maker

    return register


# ---- Elementwise functions and operators ----

ROUNDED = "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh tan tanh"
OPERATORS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=",
}  # fmt: skip
COMPLEX_ARITHMETIC = "multiply __mul__ divide __truediv__ pow __pow__ square reciprocal sign"
# NumPy's expm1 has other special cases than the standard, and its log1p loses digits near 0.
OF_COMPLEX = {
    "expm1": "xp.where(xp.isfinite(xp.exp(a)) & xp.isfinite(a), xp.expm1(a), xp.exp(a) - 1)",
    "log1p": "xp.where((abs(a) < 0.5) & (a != 0), 2 * xp.atanh(a / (2 + a)), xp.log1p(a))",
}


def elementwise_rule(name: str, *dtypes: str) -> str:
    if name in ("maximum", "minimum"):
        return "equal"
    if name in ("pow", "__pow__") and set(dtypes) & set(COMPLEX):
        return "norm"
    if set(dtypes) & set(COMPLEX) and name in f"{COMPLEX_ARITHMETIC} abs __abs__ sqrt".split():
        return "ulps" if name == "sqrt" else "near"
    is_rounded = name in f"{ROUNDED} atan2 hypot pow __pow__".split()
    return "norm" if name == "logaddexp" else "ulps" if is_rounded else "exact"


@cases_of(f"{ROUNDED} sqrt reciprocal", FLOATING)
@cases_of("abs negative positive sign square round isfinite isinf isnan real conj", NUMERIC)
@cases_of("__abs__ __neg__ __pos__", NUMERIC)
@cases_of("ceil floor trunc", REAL)
@cases_of("signbit", FLOATS)
@cases_of("imag", COMPLEX)
@cases_of("bitwise_invert __invert__", BOOL + INTEGERS)
@cases_of("logical_not", BOOL)
def unary(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    text = {"__abs__": "abs(a)", "__neg__": "-a", "__pos__": "+a", "__invert__": "~a"}.get(
        name, f"xp.{name}(a)"
    )
    rule = elementwise_rule(name, dtype)
    operands = [draw.small(dtype, draw.shape()), draw.wide(dtype, (200,))]
    if dtype in COMPLEX and name == "reciprocal":  # which is open at 0
        operands = [np.where(x == 0, 1, x).astype(dtype) for x in operands]
    if dtype in FLOATS or (dtype in COMPLEX and name not in COMPLEX_ARITHMETIC.split()):
        operands.append(specials(dtype))
    reference = OF_COMPLEX.get(name) if dtype in COMPLEX else None
    yield from (Case(name, text, [a], rule, reference=reference) for a in operands)


def second_operand(name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Less what the standard leaves open for integers."""
    if b.dtype.kind not in "iu":
        return b
    if "shift" in name or "pow" in name:
        return np.asarray(b % 70)
    return (
        np.where(b == 0, 1, b).astype(b.dtype) if name in "floor_divide remainder __floordiv__ __mod__" else b
    )


@cases_of("add subtract multiply pow __add__ __sub__ __mul__ __pow__", NUMERIC)
@cases_of("divide __truediv__", FLOATING)
@cases_of("floor_divide remainder __floordiv__ __mod__ maximum minimum", REAL)
@cases_of("less less_equal greater greater_equal __lt__ __le__ __gt__ __ge__", REAL)
@cases_of("equal not_equal __eq__ __ne__", ALL)
@cases_of("atan2 copysign hypot logaddexp nextafter", FLOATS)
@cases_of("bitwise_and bitwise_or bitwise_xor __and__ __or__ __xor__", BOOL + INTEGERS)
@cases_of("bitwise_left_shift bitwise_right_shift __lshift__ __rshift__", INTEGERS)
@cases_of("logical_and logical_or logical_xor", BOOL)
def binary(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    symbol = OPERATORS.get(name[2:-2])
    form = f"({{}}) {symbol} ({{}})" if symbol else f"xp.{name}({{}}, {{}})"
    other = dtype if name == "nextafter" else draw.akin(dtype, MAKERS[name][0][1])
    shape, number = draw.shape(), draw.scalar(dtype)
    a, b = draw.small(dtype, shape), draw.small(other, draw.partner(shape))
    if dtype in COMPLEX or other in COMPLEX:  # whose quotients and powers of 0 are open
        a, b = (np.where(x == 0, 1, x).astype(x.dtype) for x in (a, b))
    rule = elementwise_rule(name, dtype)
    yield Case(
        name, form.format("a", "b"), [a, second_operand(name, a, b)], elementwise_rule(name, dtype, other)
    )
    yield Case(name, form.format("a", number), [a], rule)
    yield Case(name, form.format(number, "a"), [second_operand(name, a, a)], rule)
    if symbol and name[2:-2] not in ("lt", "le", "gt", "ge", "eq", "ne"):
        yield Case(name, f"a {symbol}= b; a", [a, second_operand(name, a, a)], rule)
    if dtype not in COMPLEX:
        a, b = draw.wide(dtype, (200,)), draw.wide(dtype, (200,))
        yield Case(name, form.format("a", "b"), [a, second_operand(name, a, b)], rule)
    if dtype in FLOATS or (dtype in COMPLEX and name not in COMPLEX_ARITHMETIC.split()):
        yield Case(name, form.format("a", "b"), [specials(dtype)[:, None], specials(dtype)], rule)


@cases_of("clip", REAL)
def clip(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    shape = draw.shape()
    arrays = [draw.odd(dtype, shape), np.minimum(draw.odd(dtype, draw.partner(shape)), 1).astype(dtype)]
    for bounds in ("", ", b, 2", ", min=1", ", max=b"):
        yield Case(name, f"xp.clip(a{bounds})", arrays, "equal")


@cases_of("where", ALL)
def where(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    shape = draw.shape()
    arrays = [
        draw.small("bool", shape),
        draw.odd(dtype, draw.partner(shape)),
        draw.odd(draw.akin(dtype), shape),
    ]
    for choices in ("b, c", f"b, {draw.scalar(dtype)}", f"{draw.scalar(dtype)}, b"):
        yield Case(name, f"xp.where(a, {choices})", arrays)


# ---- Reductions, searches and sets ----


@cases_of("sum prod", NUMERIC)
@cases_of("mean", FLOATING)
@cases_of("std var", FLOATS)
@cases_of("max min argmax argmin", REAL)
@cases_of("all any count_nonzero", ALL)
def reduction(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for _ in range(2):
        a = draw.odd(dtype, draw.shape(empty=name[-3:] not in ("max", "min")))
        axis = draw.pick([None, *range(-a.ndim, a.ndim)]) if name.startswith("arg") else draw.any_axes(a.ndim)
        more = {
            **dict.fromkeys(("sum", "prod"), draw.pick(["", f", dtype=xp.{draw.wider(dtype)}"])),
            **dict.fromkeys(("std", "var"), f", correction={draw.pick([0, 1, 0.5])}"),
        }.get(name, "")
        rule = "equal" if name in ("max", "min") else "norm"
        yield Case(name, f"xp.{name}(a, axis={axis}, keepdims={draw.flag()}{more})", [a], rule)


@cases_of("cumulative_sum cumulative_prod diff", NUMERIC)
def scan(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    a = draw.odd(dtype, draw.shape(1))
    yield Case(name, f"xp.{name}(a)", [draw.small(dtype, (9,))], "norm")
    choices = ["n=2", "n=0", "prepend=a", "append=a, prepend=a, n=3"]
    if name != "diff":
        choices = ["include_initial=True", f"dtype=xp.{dtype}", f"dtype=xp.{draw.wider(dtype)}"]
    for more in choices:
        yield Case(name, f"xp.{name}(a, axis={draw.axis(a.ndim)}, {more})", [a], "norm")


@cases_of("sort argsort", REAL)
def sort(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for descending in (False, True):
        a = draw.pick([draw.odd, draw.wide])(dtype, draw.shape(1))
        yield Case(name, f"xp.{name}(a, axis={draw.axis(a.ndim)}, descending={descending})", [a], "equal")


@cases_of("searchsorted", REAL)
def searchsorted(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    a, b = draw.odd(dtype, (draw.pick([0, 1, 7, 50]),)), draw.odd(draw.akin(dtype, REAL), draw.shape())
    side = draw.pick(["left", "right"])
    yield Case(name, f"xp.searchsorted(a, b, side={side!r})", [np.sort(a), b])
    yield Case(name, f"xp.searchsorted(a, {draw.scalar(dtype)}, sorter=b)", [a, np.argsort(a)])


@cases_of("nonzero", ALL)
def nonzero(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    yield Case(name, "xp.nonzero(a)", [draw.odd(dtype, draw.shape(1))])


@cases_of("unique_all unique_counts unique_inverse unique_values", ALL)
def unique(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    # Their order is open, and NumPy's unique_values alone does not sort.
    rule = "set" if name == "unique_values" else "equal"
    # So is which NaN is which, and only its unique_all numbers them in order.
    in_order = "xp.unique_inverse(a)._replace(inverse_indices=xp.unique_all(a).inverse_indices)"
    reference = in_order if name == "unique_inverse" else None
    yield Case(name, f"xp.{name}(a)", [draw.odd(dtype, draw.shape())], rule, reference=reference)


@cases_of("isin", INTEGERS)
def isin(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    arrays = [draw.odd(dtype, draw.shape()), draw.odd(draw.akin(dtype), draw.shape())]
    for operands in ("a, b", f"a, {draw.scalar(dtype)}", f"{draw.scalar(dtype)}, a"):
        yield Case(name, f"xp.isin({operands})", arrays)
    yield Case(name, "xp.isin(a, b, invert=True)", arrays, reference="~xp.isin(a, b)")  # which ignores it


# ---- Shapes and indexing ----


def movements(draw: Draw, shape: tuple[int, ...]) -> dict[str, list[str]]:
    """The arguments for an array `a`, and `b` of its shape."""
    rank, count = len(shape), draw.number(0, len(shape))
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = draw.axes(rank)
    return {
        "broadcast_arrays": ["a[None, ...], b", "xp.reshape(a, (-1, 1)), xp.reshape(b, (-1,))", "a"],
        "broadcast_to": [f"a, {(2, *(draw.pick([0, 3]) if size == 1 else size for size in shape))}"],
        "concat": [f"[a, b, a], axis={draw.axis(rank) if rank else None}", "(a, b), axis=None"],
        "expand_dims": [f"a, axis={draw.axis(rank + 1)}", f"a, {draw.axes(rank + 2, 2)}"],
        "flip": [f"a, axis={draw.any_axes(rank)}"],
        "moveaxis": [f"a, {draw.axes(rank, count)}, {draw.axes(rank, count)}"],
        "permute_dims": [f"a, {draw.axes(rank, rank)}"],
        "repeat": [f"a, {draw.number(0, 3)}, axis={draw.pick([None, *range(-rank, rank)])}"],
        "reshape": [f"a, {shape[::-1]}, copy=True", "a, (1, -1)"],
        "roll": [f"a, {draw.number(-9, 9)}", f"a, {tuple(draw.number(-9, 9) for _ in axes)}, axis={axes}"],
        "squeeze": [f"a, axis={tuple(ones)}", "a[None, ...], 0"],
        "stack": [f"[a, b], axis={draw.axis(rank + 1)}"],
        "tile": [f"a, {tuple(draw.number(0, 3) for _ in range(draw.number(0, 3)))}"],
    }


@cases_of(" ".join(movements(Draw([0]), ())), ALL)
def movement(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    shape = draw.shape()
    for arguments in movements(draw, shape)[name]:
        yield Case(
            name, f"xp.{name}({arguments})", [draw.odd(dtype, shape), draw.odd(draw.akin(dtype), shape)]
        )


@cases_of("take take_along_axis repeat unstack", ALL)
def gather(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    a = draw.odd(dtype, draw.shape(1, empty=False))
    axis, kind = draw.axis(a.ndim), draw.pick(SIGNED)
    size, shape = a.shape[axis], [draw.pick([each, 1]) for each in a.shape]
    shape[axis] = draw.number(0, 4)
    b = draw.random.integers(-size, size, shape if name == "take_along_axis" else shape[axis]).astype(kind)
    if name == "repeat":
        b = draw.random.integers(0, 3, draw.pick([size, 1])).astype(kind)
    yield Case(name, f"xp.{name}({'a' if name == 'unstack' else 'a, b'}, axis={axis})", [a, b])


@cases_of("tril triu matrix_transpose mT T", ALL)
def matrix(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    a = draw.odd(dtype, draw.shape(2)[: 2 if name == "T" else None])
    call = f"xp.{name}(a, k={draw.number(-3, 3)})" if name.startswith("tri") else f"xp.{name}(a)"
    yield Case(name, f"a.{name}" if name.endswith("T") else call, [a])


@cases_of("__getitem__", ALL)
def getitem(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for _ in range(3):
        a = draw.odd(dtype, draw.shape())
        yield Case(name, f"a[{draw.pick(['', 'None, '])}{draw.key(a.shape)}{draw.pick(['', ', None'])}]", [a])
        yield Case(name, "a[b]", [a, draw.small("bool", a.shape[: draw.number(0, a.ndim)])])
    shape = draw.shape()
    indices = [draw.random.integers(-3, 3, each) for each in (shape, draw.partner(shape))]
    yield Case(name, "a[b, 1, c]", [draw.odd(dtype, (3, 2, 4)), *indices])


@cases_of("__setitem__", ALL)
def setitem(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for _ in range(2):
        a = draw.odd(dtype, draw.shape())
        key, mask = draw.key(a.shape), draw.small("bool", a.shape[: draw.number(0, a.ndim)])
        yield Case(name, f"a[{key}] = b; a", [a, draw.odd(dtype, draw.partner(eval(f"a[{key}]").shape))])
        yield Case(name, f"a[{key}] = {draw.scalar(dtype)}; a", [a])
        yield Case(name, "a[b] = c; a", [a, mask, draw.odd(dtype, draw.partner(a[mask].shape))])


@cases_of("__iter__ __bool__ __complex__ shape ndim size dtype device to_device __array_namespace__", ALL)
@cases_of("__dlpack__ __dlpack_device__ from_dlpack", ALL)
@cases_of("__int__ __float__", BOOL + REAL)
@cases_of("__index__", INTEGERS)
def protocol(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    of_elements = {
        "__bool__": "bool(a)",
        "__complex__": "complex(a)",
        "__int__": "int(a)",
        "__float__": "float(a)",
    }
    text = {
        **of_elements,
        "__index__": "operator.index(a)",
        "__iter__": "list(xp.reshape(a, (-1,))[: min(a.size, 3)])",
        "device": "a.device == xp.asarray(0, device=a.device).device",
        "to_device": "a.to_device(a.device)",
        "__array_namespace__": "a.__array_namespace__() is xp is a.__array_namespace__(api_version=None)",
        "__dlpack__": "xp.asarray(np.from_dlpack(a))",
        "__dlpack_device__": "tuple(map(int, a.__dlpack_device__()))",
        "from_dlpack": "xp.from_dlpack(a, copy=True), xp.from_dlpack(np.from_dlpack(a))",
    }.get(name, f"a.{name}")
    yield Case(name, text, [draw.wide(dtype, () if name in (*of_elements, "__index__") else draw.shape())])


# ---- Products and transforms ----


@cases_of("matmul __matmul__ tensordot vecdot", NUMERIC)
def product(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for _ in range(2):
        left = draw.shape(1)
        if name == "tensordot":
            count = draw.number(0, len(left))
            axes = draw.axes(len(left), count)
            right = (*(left[axis] for axis in axes), 2)
            text = f"xp.tensordot(a, b, axes={axes, tuple(range(count))})"
            if draw.flag():
                right, text = (*left[len(left) - count :], 3), f"xp.tensordot(a, b, axes={count})"
        elif name == "vecdot":
            axis = draw.number(-len(left), -1)
            right, text = (*draw.partner(left[:axis]), *left[axis:]), f"xp.vecdot(a, b, axis={axis})"
        else:
            right = draw.pick([left[-1:], (*draw.partner(left[:-2]), left[-1], draw.number(0, 5))])
            text = "xp.matmul(a, b)" if name == "matmul" else "a @ b"
        yield Case(name, text, [draw.small(dtype, left), draw.small(draw.akin(dtype), right)], "norm")


@cases_of("fft.fft fft.ifft fft.irfft fft.hfft fft.fftn fft.ifftn fft.irfftn", COMPLEX)
@cases_of("fft.rfft fft.ihfft fft.rfftn", FLOATS)
def transform(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for norm in ("backward", "ortho", "forward"):
        a = draw.small(dtype, (*draw.shape(empty=False)[:2], draw.pick([2, 8, 11, 30])))
        axes = draw.axes(a.ndim, draw.number(1, a.ndim))
        sizes = tuple(draw.pick([1, 2, 7, 12]) for _ in axes)
        more = f"s={sizes}, axes={axes}" if name.endswith("n") else f"n={sizes[0]}, axis={axes[0]}"
        yield Case(name, f"xp.{name}(a, norm={norm!r})", [a], "norm")
        yield Case(name, f"xp.{name}(a, {more}, norm={norm!r})", [a], "norm")


@cases_of("fft.fftshift fft.ifftshift", FLOATING)
def shift(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    a = draw.small(dtype, draw.shape(1))
    yield Case(name, f"xp.{name}(a, axes={draw.any_axes(a.ndim) or None})", [a])


@cases_of("fft.fftfreq fft.rfftfreq", FLOATS)
def frequencies(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    yield Case(name, f"xp.{name}({draw.number(1, 20)})", (), "ulps", has_default_dtype=True)
    yield Case(name, f"xp.{name}({draw.number(1, 20)}, d=0.3, dtype=xp.{dtype})", (), "ulps")


# ---- Creation and dtypes ----


@cases_of("zeros ones full empty zeros_like ones_like full_like empty_like", ALL)
def filled(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    is_like, rule = name.endswith("like"), "shape" if name.startswith("empty") else "exact"
    first = "a" if is_like else draw.pick([draw.shape(), 3])
    value = draw.pick([draw.wide(dtype, ()).item(), draw.scalar(dtype)]) if name.startswith("full") else None
    arguments = f"{first}" if value is None else f"{first}, {value!r}"
    yield Case(name, f"xp.{name}({arguments}, dtype=xp.{dtype})", [draw.small("int8", draw.shape())], rule)
    if is_like or dtype != "uint64":
        yield Case(name, f"xp.{name}({arguments})", [draw.small(dtype, draw.shape())], rule, not is_like)


@cases_of("asarray", ALL)
def asarray(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    a = draw.wide(dtype, draw.shape()[:2])
    yield Case(name, f"xp.asarray({draw.small(dtype, a.shape).tolist()})", has_default_dtype=True)
    yield Case(name, f"xp.asarray({a.tolist()}, dtype=xp.{dtype})")
    yield Case(name, f"xp.asarray(a, dtype=xp.{np.result_type(dtype, draw.akin(dtype))})", [a])
    for copy in (True, False, None):
        yield Case(name, f"b = xp.asarray(a, copy={copy}); b[...] = {draw.scalar(dtype)}; a", [a])


@cases_of("arange", REAL)
def arange(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    start, stop, step = (
        draw.number(0, 9),
        draw.number(0, 40),
        draw.pick([1, 3, -2] + [0.3, -0.7] * (dtype in FLOATS)),
    )
    yield Case(name, f"xp.arange({stop})")
    yield Case(name, f"xp.arange({start}, {stop}, {step})", (), "norm", has_default_dtype=True)
    yield Case(name, f"xp.arange({start}, stop={stop}, step={step}, dtype=xp.{dtype})", (), "norm")
    if dtype in INTEGERS:
        last = np.iinfo(dtype).max
        yield Case(name, f"xp.arange({last - 7}, {last}, 2, dtype=xp.{dtype})")


@cases_of("linspace", FLOATING)
def linspace(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for count in (0, 1, draw.number(2, 40)):
        arguments = f"{draw.scalar(dtype)}, {draw.scalar(dtype)}, {count}, endpoint={draw.flag()}"
        yield Case(name, f"xp.linspace({arguments})", (), "norm", has_default_dtype=True)
        yield Case(name, f"xp.linspace({arguments}, dtype=xp.{dtype})", (), "norm")


@cases_of("eye", ALL)
def eye(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    yield Case(name, f"xp.eye({draw.number(0, 4)})", has_default_dtype=True)
    yield Case(
        name, f"xp.eye({draw.number(0, 4)}, {draw.number(0, 4)}, k={draw.number(-4, 4)}, dtype=xp.{dtype})"
    )


@cases_of("meshgrid", NUMERIC)
def meshgrid(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    lines = [draw.small(dtype, (draw.number(0, 4),)) for _ in range(3)]
    yield Case(
        name, f"xp.meshgrid(*[a, b, c][:{draw.number(0, 3)}], indexing={draw.pick(['xy', 'ij'])!r})", lines
    )


@cases_of("astype", ALL)
def astype(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    for target in BOOL + COMPLEX if dtype in COMPLEX else ALL:
        # A float must fit in the integer.
        a = abs(draw.small(dtype, (9,))) if dtype in FLOATS and target in INTEGERS else draw.wide(dtype, (9,))
        yield Case(name, f"xp.astype(a, xp.{target})", [a])
    yield Case(
        name, "xp.astype(a, a.dtype, copy=False) is a, xp.astype(a, a.dtype) is a", [draw.small(dtype, (2,))]
    )


@cases_of("result_type can_cast isdtype", ALL)
@cases_of("finfo", FLOATING)
@cases_of("iinfo", INTEGERS)
def about_dtypes(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating"]
    others = [f"xp.{each}" for each in ALL]
    texts = {
        "result_type": [
            f"xp.result_type(a, {x})" for x in [*others, f"xp.{draw.akin(dtype)}, {draw.scalar(dtype)}"]
        ],
        "can_cast": [f"xp.can_cast({draw.pick(['a', 'a.dtype'])}, {each})" for each in others],
        "isdtype": [
            f"xp.isdtype(a.dtype, {x})" for x in [*map(repr, kinds), "'numeric'", "('bool', xp.int8)"]
        ],
        "finfo": [f"xp.finfo(a).{x}" for x in ("bits", "eps", "max", "min", "smallest_normal", "dtype")],
        "iinfo": [f"xp.iinfo(a.dtype).{x}" for x in ("bits", "max", "min", "dtype")],
    }
    yield from (Case(name, text, [draw.small(dtype, ())]) for text in texts[name])


@cases_of(
    f"e inf nan pi newaxis __array_api_version__ broadcast_shapes __array_namespace_info__ {' '.join(ALL)}",
    BOOL,
)
def constant(name: str, draw: Draw, dtype: str) -> Iterator[Case]:
    shapes, info = [draw.shape() for _ in range(9)], "xp.__array_namespace_info__()"
    texts = {
        "broadcast_shapes": [
            f"xp.broadcast_shapes({draw.partner(x)}, {draw.partner(x)}, ())" for x in shapes
        ],
        "__array_namespace_info__": [
            f"{info}.capabilities()['boolean indexing'], {info}.capabilities()['data-dependent shapes']",
            f"sorted({info}.capabilities()), sorted({info}.default_dtypes())",
            f"{info}.default_dtypes()['real floating'] == xp.asarray(1.0).dtype",
            f"{info}.default_dtypes()['complex floating'] == xp.asarray(1j).dtype",
            f"{info}.default_device() == xp.asarray(1).device in {info}.devices()",
            f"sorted({info}.dtypes().items()), sorted({info}.dtypes(kind=('bool', 'integral')))",
        ],
    }
    yield from (Case(name, text) for text in texts.get(name, [f"xp.{name}"]))
