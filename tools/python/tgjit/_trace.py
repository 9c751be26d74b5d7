"""One trace of a jitted function: its inputs, and the guards under which what Python saw stays true."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import tgjit as tg
from tgjit import _core
from tgjit._arrays import Array
from tgjit._caller import position
from tgjit._errors import Error, Status
from tgjit._function import Function
from tgjit._sizes import Size
from tgjit._tensor import Tensor, apply_plainly, inputs_of, sizes_text, variables_of
from tgjit._tracing import body, open_trace

_Attributes = Mapping[str, int | float | str]
_DRAWS = {"normal", "randn", "uniform"}
# These need their very operands.
_ENDS = {"cond", "grad", "scan", "vjp", "vmap", "while_loop"}
_MAY_WANT_NUMBERS = (Status.ARGUMENT, Status.SHAPE, Status.UNSUPPORTED)
_HINT = (
    "A traced function cannot look at its arrays: use tgjit.cond, tgjit.where or tgjit.while_loop in place "
    "of if and while, tgjit.dynamic_slice in place of x[i:i + 3], and tgjit.array_api where NumPy would "
    "make an array"
)


class SizeGuard(NamedTuple):
    expression: str
    value: int
    asked_at: tuple[str, int]


class NumberGuard(NamedTuple):
    """For what Python made of float arguments, or of sizes in floating point."""

    probe: Function
    value: Array
    asked_at: tuple[str, int]

    def holds(self, feeds: Mapping[str, Array], symbols: Mapping[str, int]) -> bool:
        """By the bits, which tell -0.0 from 0.0."""
        found = run_on_its_share(self.probe, feeds, symbols)
        return found.shape == self.value.shape and found.tobytes() == self.value.tobytes()


def run_on_its_share(probe: Function, feeds: Mapping[str, Array], symbols: Mapping[str, int]) -> Array:
    own = {name: symbols[name] for name in probe._symbols() if name in symbols}
    return probe.run(None, {name: feeds[name] for name in probe._dtypes}, symbols=own)[0]


class Trace:
    def __init__(self, context: _core.Context) -> None:
        self.context = context
        self.inputs: list[Tensor] = []
        self.sizes: dict[str, int] = {}  # of arrays, in order
        self.integers: dict[str, int] = {}
        self.floats: dict[str, Array] = {}
        self.size_guards: dict[str, SizeGuard] = {}
        self.number_guards: list[NumberGuard] = []
        self.broadcasts: list[str] = []  # how sizes have met, as conditions
        self._names: set[str] = set()

    # ---- Arguments ----

    def _new_name(self, words: Sequence[Any]) -> str:
        name = re.sub(r"^(?=\d)|\W", "_", "_".join(map(str, words)), flags=re.ASCII)
        while name in self._names:
            name += "_"
        self._names.add(name)
        return name

    def add_array(self, path: Sequence[Any], array: Array, fixed_axes: int = 0) -> Tensor:
        """All sizes become symbols, but for those of the last `fixed_axes`."""
        shape: list[int | str] = list(array.shape)
        for axis in range(array.ndim - fixed_axes):
            shape[axis] = symbol = self._new_name([*path, f"size{axis}"])
            self.sizes[symbol] = array.shape[axis]
        self.inputs.append(tg.input(self._new_name(path), shape, array.dtype))
        return self.inputs[-1].copy()

    def add_integer(self, path: Sequence[Any], value: int) -> Size:
        name = self._new_name([*path, "value"])
        self.integers[name] = abs(value)
        return Size(f"-{name}" if value < 0 else name, self.context)

    def add_float(self, path: Sequence[Any], value: Array) -> Tensor:
        number = self.add_array(path, value)
        self.floats[str(number.name)] = value
        return tg.as_scalar(number)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        self._examples = {**self.sizes, **self.integers}
        _core.set_examples(self.context, list(self._examples.items()))
        token = open_trace.set(self)
        try:
            with body():
                yield
            self.broadcasts = _core.example_guards(self.context)
        finally:
            open_trace.reset(token)
            _core.set_examples(self.context, [])

    # ---- What Python asks ----

    def value_of(self, expression: str) -> int:
        """Its value in this call, which from now on is a guard."""
        try:
            value = _core.evaluate(self.context, expression, list(self._examples.items()))
        except Error as error:
            raise TypeError(f"{expression} is not known while tracing: {error}. {_HINT}") from None
        self.size_guards.setdefault(expression, SizeGuard(expression, value, position()))
        return value

    def read(self, tensor: Tensor) -> Array | None:
        """The values, under a guard. None if they are the same in every call."""
        if (expression := _core.as_expression(tensor._handle.context, tensor._handle)) is not None:
            return np.asarray(self.value_of(expression), tensor.dtype)
        needed = inputs_of([tensor])
        if arrays := [each.name for each in needed if each.name not in self.floats]:
            raise TypeError(f"this needs the values of a tensor that depends on {arrays[0]!r}. {_HINT}")
        if variables_of([tensor]):
            raise TypeError(f"this needs values that depend on a variable or a random draw. {_HINT}")
        try:
            probe = Function(needed, tensor, picklable=False)
        except Error as error:  # it waits for the iterations of a loop
            if error.code != Status.ARGUMENT:
                raise
            raise TypeError(f"{error}. {_HINT}") from None
        value = run_on_its_share(probe, self.floats, self._examples)
        if needed or probe._symbols():
            self.number_guards.append(NumberGuard(probe, value.copy(), position()))
        return value

    # ---- Operations that would miss the numbers ----

    def _pinned(self, x: Any, first_axis: int) -> Any:
        if not isinstance(x, Tensor) or not any(isinstance(size, Size) for size in x.shape[first_axis:]):
            return x
        shape = f"{sizes_text(x.shape[:first_axis])}, {self._with_numbers(sizes_text(x.shape[first_axis:]))}"
        return apply_plainly("broadcast_to", (x.copy(),), {"shape": shape.lstrip(", ")})[0]

    def _with_numbers(self, attribute: int | float | str) -> int | float | str:
        def number(name: re.Match[str]) -> str:
            return str(self.value_of(name[0])) if name[0] in self._examples else name[0]

        return re.sub(r"\w+", number, attribute) if isinstance(attribute, str) else attribute

    def _attempts(
        self, operands: Sequence[Any], attributes: _Attributes
    ) -> Iterator[tuple[Any, _Attributes]]:
        """With ever more sizes as numbers, and those of the first operand, which change most, last."""
        yield operands, attributes
        attributes = {name: self._with_numbers(value) for name, value in attributes.items()}
        yield operands, attributes
        others = [self._pinned(x, 0) for x in operands[1:]]
        for first_axis in (_core.MAX_RANK, 1, 0) if operands else ():
            yield [self._pinned(operands[0], first_axis), *others], attributes

    def apply(
        self, op: str, operands: Sequence[Any], attributes: _Attributes | None, context: _core.Context | None
    ) -> list[Tensor]:
        attributes = dict(attributes or {})
        if op == "squeeze" and "axes" not in attributes and isinstance(operands[0], Tensor):
            attributes["axes"] = str([axis for axis, size in enumerate(operands[0].shape) if size == 1])
        if op in ("conv", "conv_transpose"):  # kernels are written for their taps
            operands = [operands[0], self._pinned(operands[1], 0), *operands[2:]]
        for tensors, settings in self._attempts(operands, attributes):
            try:
                results = apply_plainly(op, tensors, settings, context)
            except Error as error:
                failure = error
                if error.code not in _MAY_WANT_NUMBERS or op in _ENDS:
                    break
            else:
                return apply_plainly("anew", results) if op in _DRAWS else results
        raise failure

    # ---- The result ----

    def facts(self) -> str | None:
        """The guards that the compiler can use, which are those on the sizes of arrays."""
        usable = [
            f"({guard.expression}) == {guard.value}"
            for guard in self.size_guards.values()
            if self.integers.keys().isdisjoint(re.findall(r"\w+", guard.expression))
        ]
        return ", ".join(usable) or None
