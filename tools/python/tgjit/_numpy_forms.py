"""What each of NumPy's functions is on tensors. A form takes, by NumPy's names, the arguments that it can
honour, and gives NotImplemented for values of them that it cannot."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tgjit as tg
from tgjit import array_api as xp
from tgjit._complex import by_parts
from tgjit._tensor import Tensor, as_tensor
from tgjit.array_api._manipulation import axis_numbers

Form = Callable[..., Any]

# ---- Reductions ----


def reduction(op: Form) -> Form:
    def form(a: Any, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Any:
        if dtype is None:
            return op(as_tensor(a), axis=axis, keepdims=keepdims)
        return op(as_tensor(a).astype(dtype), axis=axis, keepdims=keepdims).astype(dtype)

    return form


def _spread(op: Form) -> Form:
    def form(
        a: Any, axis: Any = None, ddof: float = 0, keepdims: bool = False, correction: Any = None
    ) -> Any:
        return op(a, axis=axis, correction=ddof if correction is None else correction, keepdims=keepdims)

    return form


def scan(op: Form) -> Form:
    return lambda a, axis=None, dtype=None: op(a.ravel() if axis is None else a, axis=axis, dtype=dtype)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_matrix = len(axis_numbers(axis, x.ndim)) > 1
    if ord is not None and (ord != "fro" if is_matrix else isinstance(ord, str)):
        return NotImplemented
    sizes = abs(x) if x.dtype.kind == "c" else x
    return tg.norm(sizes, 2 if ord in (None, "fro") else ord, axis, keepdims)


def _average(a: Any, axis: Any = None, weights: Any = None, keepdims: bool = False) -> Any:
    a = as_tensor(a)
    if weights is None:
        return a.mean(axis, keepdims)
    weights = xp.asarray(weights, dtype=xp.result_type(a, 1.0))
    if weights.ndim != a.ndim:
        if weights.ndim != 1 or not isinstance(axis, int):
            return NotImplemented
        weights = xp.moveaxis(weights[(..., *[None] * (a.ndim - 1))], 0, axis)
    return (a * weights).sum(axis, keepdims) / weights.sum(axis, keepdims)


def _nan_sum(x: Any, axis: Any, keepdims: bool) -> Any:
    return xp.sum(xp.where(xp.isnan(x), 0, x), axis=axis, keepdims=keepdims)


def _nan_mean(x: Any, axis: Any, keepdims: bool) -> Any:
    return _nan_sum(x, axis, keepdims) / (~xp.isnan(x)).sum(axis, keepdims)


def _nan_extreme(op: Form, never: float) -> Form:
    def form(x: Tensor, axis: Any, keepdims: bool) -> Any:
        if x.dtype.kind in "biu":
            return op(x, axis, keepdims)
        return tg.where(
            x.is_nan().all(axis, keepdims), np.nan, op(x.is_nan().where(never, x), axis, keepdims)
        )

    return reduction(form)


# ---- Products ----


def _dot(a: Any, b: Any) -> Any:
    ranks = np.ndim(a), np.ndim(b)
    if 0 in ranks or ranks[1] <= 2:
        return xp.multiply(a, b) if 0 in ranks else xp.matmul(a, b)
    return xp.tensordot(as_tensor(a), as_tensor(b), axes=([-1], [-2]))


def _outer(a: Any, b: Any) -> Any:
    a, b = as_tensor(a), as_tensor(b)
    return a.reshape(-1, 1) * b.ravel() if "c" in (a.dtype.kind, b.dtype.kind) else tg.outer(a, b)


# ---- Elements ----


def _round(a: Any, decimals: int = 0) -> Any:
    if not decimals or (decimals > 0 and a.dtype.kind in "biu"):
        return xp.round(a)
    if a.dtype.kind in "biu":
        return _round(a.astype(xp.float64), decimals).astype(a.dtype)
    unit = 10.0 ** abs(decimals)
    return xp.round(a * unit) / unit if decimals > 0 else xp.round(a / unit) * unit


def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    # The factor keeps unsigned integers from wrapping.
    is_near = (xp.abs(xp.subtract(xp.multiply(a, 1.0), b)) <= atol + rtol * xp.abs(b)) & xp.isfinite(b)
    is_close = is_near | xp.equal(a, b)
    return is_close | (xp.isnan(a) & xp.isnan(b)) if equal_nan else is_close


def _nan_to_num(x: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if x.dtype.kind in "biu":
        return x.copy()
    limits = xp.finfo(x.dtype)
    high, low = limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    return by_parts(
        lambda y: y.is_nan().where(nan, (y == np.inf).where(high, (y == -np.inf).where(low, y))), x
    )


# ---- Shapes ----


def _pad(array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0) -> Any:
    if mode not in ("constant", "edge", "reflect", "wrap") or np.ndim(constant_values):
        return NotImplemented
    before, after = np.broadcast_to(np.array(pad_width, object), (array.ndim, 2)).T
    if isinstance(array, Tensor):
        return array.pad(before, after, mode, constant_values)
    fill = complex(constant_values)
    return tg.Complex(
        array.real.pad(before, after, mode, fill.real), array.imag.pad(before, after, mode, fill.imag)
    )


def _split(ary: Tensor, indices_or_sections: Any, axis: int = 0) -> list[Tensor]:
    if np.ndim(indices_or_sections):
        return tg.split(ary, indices=indices_or_sections, axis=axis)
    return tg.split_evenly(ary, indices_or_sections, axis)


def _at_least(rank: int, parts: Sequence[Any]) -> list[Tensor]:
    return [part[(None,) * (rank - part.ndim)] for part in map(as_tensor, parts)]


def _columns(tup: Sequence[Any]) -> Any:
    return xp.concat([x.reshape(-1, 1) if x.ndim < 2 else x for x in map(as_tensor, tup)], axis=1)


def _diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    corner = xp.moveaxis(a, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    with tg.using(a.device.context):
        steps = tg.arange(tg.size("min({}, {})".format(*corner.shape[-2:])))
    return corner[..., steps, steps]


def _diag(v: Any, k: int = 0) -> Any:
    if v.ndim != 1:
        return _diagonal(v, k) if v.ndim == 2 else NotImplemented
    steps, side = xp.arange(v.shape[0], device=v.device), v.shape[0] + abs(k)
    return (
        xp.zeros((side, side), dtype=v.dtype, device=v.device)
        .at[steps + max(-k, 0), steps + max(k, 0)]
        .set(v)
    )


def _windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    sizes = window_shape if isinstance(window_shape, Sequence) else [window_shape]
    axes = range(x.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    for size, (number,) in zip(sizes, [axis_numbers(each, x.ndim) for each in axes], strict=True):
        x = x.sliding_windows(size, number)
    return x


# ---- Searching ----


def _unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    equal_nan: bool = True,
) -> Any:
    values, *others = tg.unique(ar, equal_nan)
    wanted = [
        x
        for x, is_wanted in zip(others, (return_index, return_inverse, return_counts), strict=True)
        if is_wanted
    ]
    return (values, *wanted) if wanted else values


def _where(condition: Any, *choices: Any) -> Any:
    return xp.where(condition, *choices) if choices else xp.nonzero(condition)


# ---- Fourier transforms ----


def _along_one(transform: Form) -> Form:
    return lambda a, n=None, axis=-1, norm="backward": transform(a, n=n, axis=axis, norm=norm)


def _along_several(transform: Form, default: Any) -> Form:
    return lambda a, s=None, axes=default, norm="backward": transform(a, s=s, axes=axes, norm=norm)


_TRANSFORMS = ("fft", "ifft", "rfft", "irfft")
_FOURIER: dict[str, Form] = {
    **{name: _along_one(getattr(xp.fft, name)) for name in (*_TRANSFORMS, "hfft", "ihfft")},
    **{f"{name}n": _along_several(getattr(xp.fft, f"{name}n"), None) for name in _TRANSFORMS},
    **{f"{name}2": _along_several(getattr(xp.fft, f"{name}n"), (-2, -1)) for name in _TRANSFORMS},
    "fftshift": lambda x, axes=None: xp.fft.fftshift(x, axes=axes),
    "ifftshift": lambda x, axes=None: xp.fft.ifftshift(x, axes=axes),
}

# ---- The tables ----

# The ufuncs that have another name in tgjit.array_api, and in tgjit.
UFUNCS: dict[str, Form] = {
    **{
        f"arc{name}": getattr(xp, f"a{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (np.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / np.pi)),
    "absolute": xp.abs,
    "conjugate": xp.conj,
    "fabs": tg.abs,
    "invert": tg.bitwise_not,
    "left_shift": tg.shift_left,
    "power": xp.pow,
    "right_shift": tg.shift_right,
    "rint": xp.round,
    "vecdot": lambda a, b: xp.vecdot(as_tensor(a), as_tensor(b)),
    "expit": tg.sigmoid,  # SciPy's
}
REDUCTIONS: dict[str, Form] = {
    "add": xp.sum,
    "multiply": xp.prod,
    "maximum": xp.max,
    "minimum": xp.min,
    "logical_and": xp.all,
    "logical_or": xp.any,
    "logaddexp": tg.log_sum_exp,
}
SCANS: dict[str, Form] = {"add": xp.cumulative_sum, "multiply": xp.cumulative_prod}
# Those whose `at` is a method of x.at[key].
UPDATES = {"add": "add", "subtract": "subtract", "multiply": "multiply", "minimum": "min", "maximum": "max"}

FUNCTIONS: dict[Form, Form] = {
    **{getattr(np.fft, name): form for name, form in _FOURIER.items()},
    np.all: reduction(xp.all),
    np.amax: reduction(xp.max),
    np.amin: reduction(xp.min),
    np.angle: lambda z: tg.atan2(z.imag, z.real),
    np.any: reduction(xp.any),
    np.append: lambda arr, values, axis=None: xp.concat([arr, values], axis=axis),
    np.argmax: lambda a, axis=None, keepdims=False: tg.argmax(a, axis, keepdims),
    np.argmin: lambda a, axis=None, keepdims=False: tg.argmin(a, axis, keepdims),
    np.argsort: lambda a, axis=-1, kind=None, stable=None: tg.argsort(a, axis),
    np.argwhere: lambda a: tg.stack(xp.nonzero(a), 1),
    np.around: _round,
    np.average: _average,
    np.broadcast_to: lambda array, shape: array.broadcast_to(shape),
    np.clip: lambda a, a_min=None, a_max=None, min=None, max=None: tg.clip(
        a, min if a_min is None else a_min, max if a_max is None else a_max
    ),
    np.column_stack: _columns,
    np.copy: lambda a: a.copy(),
    np.count_nonzero: lambda a, axis=None, keepdims=False: xp.count_nonzero(a, axis=axis, keepdims=keepdims),
    np.cumprod: scan(xp.cumulative_prod),
    np.cumsum: scan(xp.cumulative_sum),
    np.diag: _diag,
    np.diagonal: _diagonal,
    np.diff: lambda a, n=1, axis=-1, prepend=None, append=None: xp.diff(
        as_tensor(a), axis=axis, n=n, prepend=prepend, append=append
    ),
    np.expand_dims: lambda a, axis: a.unsqueeze(axis),
    np.flatnonzero: lambda a: xp.nonzero(a.ravel())[0],
    np.flip: lambda m, axis=None: m.flip(axis),
    np.fliplr: lambda m: m.flip(1),
    np.flipud: lambda m: m.flip(0),
    np.full_like: lambda a, fill_value, dtype=None: xp.full_like(a, fill_value, dtype=dtype),
    np.hstack: lambda tup: xp.concat(_at_least(1, tup), axis=int(np.ndim(tup[0]) > 1)),
    np.imag: lambda val: val.imag,
    np.isclose: _is_close,
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
    np.isin: lambda element, test_elements, assume_unique=False, invert=False: xp.isin(
        element, test_elements, invert=invert
    ),
    np.isrealobj: lambda x: x.dtype.kind != "c",
    np.lib.stride_tricks.sliding_window_view: _windows,
    np.linalg.norm: _norm,
    np.max: reduction(xp.max),
    np.mean: reduction(xp.mean),
    np.median: lambda a, axis=None, keepdims=False: tg.median(a, axis, keepdims),
    np.min: reduction(xp.min),
    np.moveaxis: lambda a, source, destination: xp.moveaxis(a, source, destination),
    np.nan_to_num: _nan_to_num,
    np.nanmax: _nan_extreme(tg.max, -np.inf),
    np.nanmean: reduction(_nan_mean),
    np.nanmin: _nan_extreme(tg.min, np.inf),
    np.nansum: reduction(_nan_sum),
    np.ndim: lambda a: a.ndim,
    np.nonzero: lambda a: xp.nonzero(a),
    np.ones_like: lambda a, dtype=None: xp.ones_like(a, dtype=dtype),
    np.outer: _outer,
    np.pad: _pad,
    np.prod: reduction(xp.prod),
    np.ptp: lambda a, axis=None, keepdims=False: tg.max(a, axis, keepdims) - tg.min(a, axis, keepdims),
    np.ravel: lambda a: a.ravel(),
    np.real: lambda val: val.real,
    np.repeat: lambda a, repeats, axis=None: xp.repeat(as_tensor(a), repeats, axis=axis),
    np.reshape: lambda a, shape=None, newshape=None: a.reshape(newshape if shape is None else shape),
    np.roll: lambda a, shift, axis=None: a.roll(shift, axis),
    np.round: _round,
    np.searchsorted: lambda a, v, side="left", sorter=None: xp.searchsorted(a, v, side=side, sorter=sorter),
    np.shape: lambda a: a.shape,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.sort: lambda a, axis=-1, kind=None, stable=None: tg.sort(a, axis),
    np.split: _split,
    np.squeeze: lambda a, axis=None: a.squeeze(axis),
    np.stack: lambda arrays, axis=0: xp.stack(arrays, axis=axis),
    np.std: _spread(xp.std),
    np.sum: reduction(xp.sum),
    np.swapaxes: lambda a, axis1, axis2: by_parts(lambda part: part.swap_axes(axis1, axis2), a),
    np.take: lambda a, indices, axis=None: as_tensor(a).take(indices, axis),
    np.take_along_axis: lambda arr, indices, axis=-1: xp.take_along_axis(as_tensor(arr), indices, axis=axis),
    np.tensordot: lambda a, b, axes=2: xp.tensordot(as_tensor(a), as_tensor(b), axes=axes),
    np.tile: lambda A, reps: xp.tile(as_tensor(A), reps),
    np.trace: lambda a, offset=0, axis1=0, axis2=1: xp.sum(_diagonal(a, offset, axis1, axis2), axis=-1),
    np.transpose: lambda a, axes=None: a.T if axes is None else a.transpose(axes),
    np.tril: lambda m, k=0: xp.tril(m, k=k),
    np.triu: lambda m, k=0: xp.triu(m, k=k),
    np.unique: _unique,
    np.var: _spread(xp.var),
    np.vstack: lambda tup: xp.concat(_at_least(2, tup)),
    np.zeros_like: lambda a, dtype=None: xp.zeros_like(a, dtype=dtype),
}
# These have no signature to read, or take any number of operands, so their arguments come as they were given.
POSITIONAL: dict[Form, Form] = {
    np.atleast_1d: lambda x: x.copy() if x.ndim else x[None],
    np.atleast_2d: lambda x: _at_least(2, [x])[0],
    np.bincount: lambda x, weights=None, minlength=0: tg.bincount(x, weights, minlength),
    np.broadcast_arrays: lambda *arrays: xp.broadcast_arrays(*map(as_tensor, arrays)),
    np.concatenate: lambda arrays, axis=0: xp.concat(arrays, axis=axis),
    np.dot: _dot,
    np.einsum: lambda equation, *operands, optimize=False: (
        tg.einsum(equation, *operands) if isinstance(equation, str) else NotImplemented
    ),
    np.empty_like: lambda prototype, dtype=None: xp.empty_like(prototype, dtype=dtype),
    np.meshgrid: lambda *xi, indexing="xy": xp.meshgrid(*map(as_tensor, xi), indexing=indexing),
    np.vdot: lambda a, b: xp.vecdot(as_tensor(a).ravel(), as_tensor(b).ravel()),
    np.where: _where,
}
