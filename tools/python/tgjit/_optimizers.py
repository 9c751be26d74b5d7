"""Optimisers, as PyTorch defines them."""

from collections.abc import Iterable

from tgjit import _core
from tgjit._caller import position
from tgjit._tensor import Tensor, handles


class Optimizer:
    """Holds its parameters, its state and its learning rate, which are all variables."""

    def __init__(self, handle: _core.Handle) -> None:
        self._handle = handle

    def minimize(self, loss: Tensor, gradients: Iterable[Tensor] | None = None) -> Tensor:
        """`loss`, with one update of the parameters: each time that it is computed, a step is taken."""
        _, (total, *given) = handles([loss, *(() if gradients is None else gradients)])
        results = _core.minimize(
            self._handle.context, self._handle, total, gradients is not None, given, position()
        )
        return Tensor(results[0])

    def set_rate(self, rate: float) -> None:
        """Holds from the next step on, with no compilation."""
        _core.set_rate(self._handle.context, self._handle, rate)

    @property
    def variables(self) -> list[Tensor]:
        """The parameters, then its own variables: all that a checkpoint needs."""
        return [Tensor(each) for each in _core.optimizer_variables(self._handle.context, self._handle)]


class SGD(Optimizer):
    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float,
        *,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(_core.sgd(*handles(parameters), rate, momentum, weight_decay, nesterov))


def _adam(
    parameters: Iterable[Tensor], rate: float, settings: tuple[float, ...], decouples: bool
) -> _core.Handle:
    beta1, beta2, epsilon, decay = (setting or -0.0 for setting in settings)  # the C API's TG_ZERO
    return _core.adam(*handles(parameters), rate, beta1, beta2, epsilon, decay, decouples)


class Adam(Optimizer):
    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(_adam(parameters, rate, (*betas, epsilon, weight_decay), decouples=False))


class AdamW(Optimizer):
    def __init__(
        self,
        parameters: Iterable[Tensor],
        rate: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(_adam(parameters, rate, (*betas, epsilon, weight_decay), decouples=True))
