"""Operations of one's own."""

import ast
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tgjit import _core
from tgjit._arrays import Array, as_array
from tgjit._caller import position
from tgjit._context import current, using
from tgjit._tensor import Operand, Tensor, context_of, handles, operand_in

Rule = Callable[..., Any]


class Definition(NamedTuple):
    """What the extension's callbacks call."""

    name: str
    operands: int
    results: int
    rules: dict[str, Rule | None]

    def _call(self, rule: str, count: int, /, *arguments: Any, **attributes: Any) -> list[Any]:
        function = self.rules[rule]
        assert function
        answer = function(*arguments, **attributes)
        values = list(answer) if isinstance(answer, list | tuple) else [answer]
        if len(values) != count or (rule != "gradient" and any(value is None for value in values)):
            raise TypeError(f"{self.name}: {rule} must return {count} values, and returned {answer!r}")
        return values

    def build(
        self, rule: str, context: _core.Context, attributes: list[tuple[str, str]], *lists: list[_core.Handle]
    ) -> tuple[list[_core.Handle | None]]:
        tensors = [Tensor(handle) for part in lists for handle in part]
        keywords = {name: ast.literal_eval(text) for name, text in attributes}
        with using(context):
            made = self._call(
                rule, self.operands if rule == "gradient" else self.results, *tensors, **keywords
            )
            return ([None if value is None else handles([value])[1][0] for value in made],)

    def fill(self, operands: list[Array], results: list[Array]) -> None:
        for result, value in zip(
            results, map(as_array, self._call("run", self.results, *operands)), strict=True
        ):
            if value.shape != result.shape:
                raise ValueError(
                    f"{self.name}: run gave the shape {value.shape}, and its shape rule {result.shape}"
                )
            np.copyto(result, value, "same_kind")


def _literal(name: str, value: object) -> str:
    try:
        ast.literal_eval(repr(value))
    except (SyntaxError, ValueError):
        raise TypeError(f"the attribute {name!r} must be a Python literal, and is {value!r}") from None
    return repr(value)


def custom_op(
    name: str,
    *,
    operands: int = 1,
    results: int = 1,
    compose: Rule | None = None,
    run: Rule | None = None,
    shape: Rule | None = None,
    gradient: Rule | None = None,
) -> Rule:
    """Registers an operation in the current context, and returns its function, whose keywords are attributes.

    compose(*operands, **attributes) builds the results from other operations, and so fuses.
    run(*arrays), in its place, computes them from NumPy arrays during each call, and needs `shape`.
    shape(*operands, **attributes) gives any tensors of the results' dtypes and shapes.
    gradient(*operands, *results, *result_gradients, **attributes) gives one an operand, or None for zeros.

    A rule refuses its arguments by raising. It may be called again, and may use no tensor from outside.
    """
    context = current()
    rules = {"shape": shape, "compose": compose, "run": run, "gradient": gradient}
    definition = Definition(name, operands, results, rules)
    _core.register_op(
        context, definition, name, operands, results, bool(shape), bool(compose), bool(run), bool(gradient)
    )

    def function(*given: Operand, **attributes: object) -> Any:
        texts = {key: _literal(key, value) for key, value in attributes.items()}
        own = context_of(given)
        operands = [operand_in(own, value, given) for value in given]
        made = [
            Tensor(each) for each in _core.apply(own, name, True, operands, tuple(texts.items()), position())
        ]
        return made if results > 1 else made[0]

    function.__name__ = function.__qualname__ = name
    return function
