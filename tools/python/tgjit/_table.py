"""Makes a function from each entry of the library's table of operations."""

import inspect
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tgjit import _core
from tgjit._dtypes import NAMES, dtype_name
from tgjit._measured import MEASURED, apply_measured
from tgjit._sizes import size_text
from tgjit._tensor import Tensor, apply_all, sizes_text

REQUIRED = inspect.Parameter.empty
# Always a list, even of one.
SEVERAL_RESULTS = {"clip_by_global_norm", "gru", "lstm", "nonzero", "rnn", "split_evenly", "top_k", "unique"}
# These follow all other parameters, if they are optional.
LAST = {"class_weights", "dtype", "generator", "when"}
# Without an axis, NumPy's count all elements and the library's count rows.
AMBIGUOUS_WITHOUT_AXIS = {"put", "take"}
PAD_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")
# The stubs list these of the library's synonyms.
ALIASES = {"axes": "axis", "keep": "keepdims"}


def _flag(value: Any) -> int:
    """Strict, since NumPy often has a dtype or a text in a flag's place."""
    if not isinstance(value, int | np.bool_ | np.integer):
        raise TypeError(f"expected True or False, got {value!r}")
    return int(bool(value))


Converter = Callable[[Any], int | float | str]
_FLAG, _INTEGER, _DTYPE, _CHOICE = 1, 2, 7, 8
_FLATTENS_BY_DEFAULT = 2
# By tg_attribute_kind: the type in stubs, and what the library is given.
_KINDS: dict[int, tuple[str, Converter]] = {
    _FLAG: ("bool", _flag),
    _INTEGER: ("int", operator.index),
    3: ("int | Sequence[int]", sizes_text),
    4: ("float", float),
    5: ("SizeLike", size_text),
    6: ("SizeLike | Sequence[SizeLike]", sizes_text),
    _DTYPE: ("DTypeLike", dtype_name),
    _CHOICE: ("str", str),
    9: ("str", str),
}


class Parameter(NamedTuple):
    name: str
    annotation: str
    default: Any
    convert: Converter | None = None  # None for an operand


def _attribute(name: str, kind: int, required: bool, default: float, choices: list[str]) -> Parameter:
    annotation, convert = _KINDS[kind]
    if kind == _CHOICE:
        annotation = f"Literal{choices!r}"
    if required:
        return Parameter(name, annotation, REQUIRED, convert)
    if math.isnan(default):
        return Parameter(name, f"{annotation} | None", None, convert)
    if kind in (_DTYPE, _CHOICE):
        return Parameter(name, annotation, (choices or NAMES)[int(default)], convert)
    return Parameter(name, annotation, {_FLAG: bool, _INTEGER: int}.get(kind, float)(default), convert)


class Operation:
    """Required operands and attributes come first, then the optional ones, and those of LAST last."""

    def __init__(
        self,
        name: str,
        summary: str | None,
        operands: list[str],
        required: int,
        variadic: bool,
        attributes: list[Any],
        flattening: int,
    ) -> None:
        self.name, self.summary, self.operands, self.variadic = name, summary, operands, variadic
        listed = [
            Parameter(operand, "Operand", REQUIRED)
            if at < required
            else Parameter(operand, "Operand | None", None)
            for at, operand in enumerate(operands)
        ]
        if variadic:
            listed[-1] = Parameter(
                operands[-1], "Sequence[Operand]", REQUIRED if len(operands) == required else ()
            )
        listed += [_attribute(*attribute) for attribute in attributes]
        listed.sort(
            key=lambda each: (
                each.default is not REQUIRED,
                each.default is not REQUIRED and each.name in LAST,
            )
        )
        self.parameters = {parameter.name: parameter for parameter in listed}
        if flattening:
            axis = self.parameters["axis"]
            default = None if flattening == _FLATTENS_BY_DEFAULT else axis.default
            self.parameters["axis"] = axis._replace(annotation="int | None", default=default)
        self.aliases = {ALIASES[known]: known for known in ALIASES if known in self.parameters}
        self.required = [each.name for each in self.parameters.values() if each.default is REQUIRED]
        self.is_method = len(operands) > variadic

    def bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        if len(arguments) > len(self.parameters):
            raise TypeError(
                f"{self.name}() takes {', '.join(self.parameters)}, and got {len(arguments)} arguments"
            )
        given = dict(zip(self.parameters, arguments, strict=False))
        for keyword, value in keywords.items():
            name = (
                keyword
                if keyword in self.parameters
                else next(filter(self.parameters.get, _core.list_synonyms(keyword)), None)
            )
            if name is None:
                raise TypeError(
                    f"{self.name}() has no argument {keyword!r}: it takes {', '.join(self.parameters)}"
                )
            if name in given:
                raise TypeError(f"{self.name}() got {name!r} twice")
            given[name] = value
        for name in self.required:
            if given.get(name) is None:
                raise TypeError(f"{self.name}() needs {name!r}")
        return given

    def check_spelling(self, given: dict[str, Any]) -> None:
        """Refuses what NumPy's function of this name would take otherwise."""
        if self.name in AMBIGUOUS_WITHOUT_AXIS and "axis" not in given and np.ndim(given["x"]) > 1:
            raise TypeError(f"{self.name}() needs axis=0 for rows, or x.reshape(-1) for elements as in NumPy")
        if self.name == "pad" and isinstance(given["after"], str) and given["after"] in PAD_MODES:
            raise TypeError("write tgjit.pad(x, before, after, mode), or np.pad(x, widths, mode)")

    def apply(self, given: dict[str, Any]) -> Tensor | Sequence[Tensor]:
        self.check_spelling(given)
        operands = [given.pop(name, None) for name in self.operands]
        if self.variadic:
            operands.extend(() if (listed := operands.pop()) is None else listed)
        has_no_axis = "axis" in self.parameters and given.get("axis", self.parameters["axis"].default) is None
        attributes: dict[str, int | float | str] = {"axis": "None"} if has_no_axis else {}
        for name, value in given.items():
            convert = self.parameters[name].convert
            try:
                if convert and value is not None:
                    attributes[name] = convert(value)
            except (TypeError, ValueError) as cause:
                raise TypeError(f"{self.name}(): {name!r}: {cause}") from None
        results = (apply_measured if self.name in MEASURED else apply_all)(self.name, operands, attributes)
        if self.name == "nonzero":
            return tuple(results)  # which is a key
        return results if self.name in SEVERAL_RESULTS or len(results) > 1 else results[0]

    def function(self) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            return self.apply(self.bind(arguments, keywords))

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        shown = [
            inspect.Parameter(each.name, kind, default=each.default) for each in self.parameters.values()
        ]
        call.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        call.__name__ = call.__qualname__ = self.name
        call.__module__, call.__doc__ = "tgjit", self.summary
        return call


# Python spells these in its own way, in tgjit._special, _gradients and _control.
SPECIAL = {"arange", "constant", "einsum", "split", "variable", "with"} | {"grad", "vjp"}
SPECIAL |= {"branch_on", "cond", "each_row", "loop_state", "scan", "vmap", "while_loop"}
OPERATIONS = {
    entry[0]: Operation(*entry) for entry in sorted(_core.list_operations()) if entry[0] not in SPECIAL
}
