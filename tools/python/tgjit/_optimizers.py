"""Optimisers, as PyTorch defines them."""

from collections.abc import Iterable, Mapping
from typing import Any

from tgjit import _core
from tgjit._caller import position
from tgjit._context import using
from tgjit._ranks import Ranks
from tgjit._sizes import Size
from tgjit._tensor import Tensor, handles

Parameters = Iterable[Tensor] | Iterable[Mapping[str, Any]]
PYTORCH_KEYS = {"params": "parameters", "lr": "rate", "eps": "epsilon"}


def _groups(parameters: Parameters) -> list[dict[str, Any]]:
    listed: list[Any] = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not any(isinstance(each, Mapping) for each in listed):
        return [{"parameters": listed}]
    if not all(isinstance(each, Mapping) for each in listed):
        raise TypeError("an optimiser takes either variables or groups of them, and got both")
    groups = [{PYTORCH_KEYS.get(key, key): value for key, value in each.items()} for each in listed]
    if not all("parameters" in group for group in groups):
        raise TypeError("each group needs the key 'parameters'")
    return groups


class Optimizer:
    """Holds its parameters, its state and its learning rate, which are all variables.

    In place of variables it takes groups: dicts with "parameters", and any rate or settings of their own.
    Gradients are averaged over the `ranks` and over `accumulate` steps, of which only the last updates, each
    weighted by its batch. They are then clipped to the global norm `max_norm`.
    """

    _handle: _core.Handle

    def __init__(
        self,
        parameters: Parameters,
        rate: float,
        settings: dict[str, Any],
        max_norm: float | None,
        accumulate: int,
        ranks: Ranks | None,
    ) -> None:
        if accumulate < 1:
            raise ValueError(f"accumulate must be at least 1, not {accumulate}")
        if max_norm is not None and not max_norm > 0:
            raise ValueError(f"max_norm must be above 0 or None, not {max_norm}")
        self._rate, self._settings = rate, settings
        first, *others = _groups(parameters)
        variables, own_rate = first.pop("parameters"), first.pop("rate", rate)
        self._handle = self._group(None, variables, rate, **self._overridden(first))
        self.set_rate(own_rate, group=0)
        for group in others:
            self.add_group(**group)
        shared = None if ranks is None else ranks._handle
        _core.configure(self._handle.context, self._handle, shared, accumulate, max_norm or 0)

    def _overridden(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        for name in settings.keys() - self._settings.keys():
            raise TypeError(f"a group has no setting {name!r}: it takes rate, {', '.join(self._settings)}")
        return {**self._settings, **settings}

    def _group(
        self, handle: _core.Handle | None, parameters: Iterable[Tensor], rate: float, **settings: Any
    ) -> _core.Handle:
        """Adds a group to the optimiser `handle`, or makes one of it."""
        raise NotImplementedError

    def add_group(self, parameters: Iterable[Tensor], rate: float | None = None, **settings: Any) -> None:
        """More parameters, for the steps built from now on. What is not given is as for the optimiser."""
        rate = self._rate if rate is None else rate
        self._group(self._handle, parameters, rate, **self._overridden(settings))

    def minimize(
        self,
        loss: Tensor,
        gradients: Iterable[Tensor] | None = None,
        *,
        weight: Tensor | Size | float | None = None,
    ) -> Tensor:
        """`loss`, with one update of the parameters: each time that it is computed, a step is taken.

        With ranks or accumulation, the batch counts as `weight`: by default, what the loss's mean divides by.
        """
        _, (total, *given) = handles([loss, *(() if gradients is None else gradients)])
        with using(self._handle.context):
            share = None if weight is None else handles([weight])[1][0]
        results = _core.minimize(
            self._handle.context, self._handle, total, share, gradients is not None, given, position()
        )
        return Tensor(results[0])

    def set_rate(self, rate: float, *, group: int | None = None) -> None:
        """Holds from the next step on, with no compilation. Without a group, all keep their ratios to it."""
        _core.set_rate(self._handle.context, self._handle, rate, group is not None, group or 0)
        if group is None:
            self._rate = rate

    @property
    def variables(self) -> list[Tensor]:
        """The parameters, then its own variables: all that a checkpoint needs."""
        return [Tensor(each) for each in _core.optimizer_variables(self._handle.context, self._handle)]


class SGD(Optimizer):
    def __init__(
        self,
        parameters: Parameters,
        rate: float,
        *,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        max_norm: float | None = None,
        accumulate: int = 1,
        ranks: Ranks | None = None,
    ) -> None:
        settings = {"momentum": momentum, "weight_decay": weight_decay, "nesterov": nesterov}
        super().__init__(parameters, rate, settings, max_norm, accumulate, ranks)

    def _group(
        self, handle: _core.Handle | None, parameters: Iterable[Tensor], rate: float, **settings: Any
    ) -> _core.Handle:
        momentum, decay, nesterov = settings["momentum"], settings["weight_decay"], settings["nesterov"]
        return _core.sgd(*handles(parameters), handle, rate, momentum, decay, nesterov)


class _AdamKind(Optimizer):
    _decouples: bool

    def _group(
        self, handle: _core.Handle | None, parameters: Iterable[Tensor], rate: float, **settings: Any
    ) -> _core.Handle:
        given = (*settings["betas"], settings["epsilon"], settings["weight_decay"])
        beta1, beta2, epsilon, decay = (setting or -0.0 for setting in given)  # the C API's TG_ZERO
        return _core.adam(*handles(parameters), handle, rate, beta1, beta2, epsilon, decay, self._decouples)


class Adam(_AdamKind):
    _decouples = False

    def __init__(
        self,
        parameters: Parameters,
        rate: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0,
        max_norm: float | None = None,
        accumulate: int = 1,
        ranks: Ranks | None = None,
    ) -> None:
        settings = {"betas": betas, "epsilon": epsilon, "weight_decay": weight_decay}
        super().__init__(parameters, rate, settings, max_norm, accumulate, ranks)


class AdamW(_AdamKind):
    _decouples = True

    def __init__(
        self,
        parameters: Parameters,
        rate: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
        max_norm: float | None = None,
        accumulate: int = 1,
        ranks: Ranks | None = None,
    ) -> None:
        settings = {"betas": betas, "epsilon": epsilon, "weight_decay": weight_decay}
        super().__init__(parameters, rate, settings, max_norm, accumulate, ranks)
