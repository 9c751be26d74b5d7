"""Tensors compiled into a function of their inputs."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, overload

from tgjit import _core
from tgjit._arrays import Array
from tgjit._dtypes import numpy_dtype
from tgjit._feeds import regular_feeds
from tgjit._notebook import pictures
from tgjit._pickling import Graph
from tgjit._session import blank, byte_limit
from tgjit._tensor import Tensor, handles

Outputs = Tensor | Sequence[Tensor] | Mapping[str, Tensor]


def listed(outputs: Outputs) -> list[Tensor]:
    """A mapping's keys become the names of its tensors."""
    if isinstance(outputs, Mapping):
        return [output.named(name) for name, output in outputs.items()]
    return [outputs] if isinstance(outputs, Tensor) else list(outputs)


class Function(_core.Program):
    """Machine code for every size of the inputs. Threads may call it at once."""

    def __init__(
        self,
        inputs: Outputs,
        outputs: Outputs,
        *,
        threads: int | None = None,
        cpu: str | None = None,
        facts: str | None = None,
        forbid_variants: bool = False,
        memory_limit: int | None = None,
        quantize: str | None = None,
        device: str | None = None,
        picklable: bool = True,
    ) -> None:
        """The options are those of Session. The default device is that of the tensors' context."""
        sources = sources_of(inputs)
        context, both = handles([*sources, *listed(outputs)])
        _core.compile(
            context,
            self,
            both[: len(sources)],
            both[len(sources) :],
            threads or 0,
            cpu,
            facts,
            forbid_variants,
            byte_limit(memory_limit),
            quantize,
            device,
        )
        self._dtypes = {name: numpy_dtype(dtype) for name, dtype, _ in self._inputs()}
        self._single = isinstance(outputs, Tensor)
        self._keys = list(outputs) if isinstance(outputs, Mapping) else None
        self._tensors = [Tensor(handle) for handle in both] if picklable else None
        self._options = {
            "threads": threads,
            "cpu": cpu,
            "facts": facts,
            "forbid_variants": forbid_variants,
            "memory_limit": memory_limit,
            "quantize": quantize,
            "device": device or getattr(context, "_device", None),
        }

    def __call__(self, /, *arrays: Any, **keywords: Any) -> Any:
        """Takes inputs in order or by name, and symbols by name. Its arrays are grouped as the outputs."""
        if len(arrays) > len(self._dtypes):
            raise TypeError(f"the function takes {len(self._dtypes)} inputs, and got {len(arrays)}")
        feeds, symbols = dict(zip(self._dtypes, arrays, strict=False)), {}
        for name, value in keywords.items():
            if name in feeds:
                raise TypeError(f"the input {name!r} is given twice")
            if name in self._dtypes or not isinstance(value, Integral):
                feeds[name] = value
            else:
                symbols[name] = int(value)
        results = self.run(None, feeds, symbols=symbols)
        if self._keys is not None:
            return dict(zip(self._keys, results, strict=True))
        return results[0] if self._single else results

    def _regular_feeds(self, feeds: object) -> dict[str, Array]:
        """`run` calls this for feeds that it cannot take as they are."""
        return regular_feeds(feeds, self._dtypes)

    def __getstate__(self) -> dict[str, Any]:
        if self._tensors is None:
            raise pickle.PicklingError("the function was compiled with picklable=False")
        return {**vars(self), "_tensors": Graph(self._tensors)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        tensors, count = state["_tensors"].tensors, len(state["_dtypes"])
        Function.__init__(self, tensors[:count], tensors[count:], **state["_options"])
        vars(self).update(state, _tensors=tensors)

    def __reduce__(self) -> tuple[Any, ...]:
        return blank, (type(self),), self.__getstate__()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return {} if self._tensors is None else pictures(self._tensors[len(self._dtypes) :])


def sources_of(inputs: Outputs) -> list[Tensor]:
    """Inputs keep their own names."""
    return listed(list(inputs.values()) if isinstance(inputs, Mapping) else inputs)


@overload
def compile(inputs: Outputs, outputs: Outputs, **options: Any) -> Function: ...
@overload
def compile(inputs: Outputs, **options: Any) -> Callable[[Callable[..., Outputs]], Function]: ...
def compile(inputs: Outputs, outputs: Outputs | None = None, **options: Any) -> Any:
    """Compiles the outputs as a function of the inputs, with the options of Function.

    Without outputs it is a decorator, which calls its function once, on the inputs, to get them.
    """
    if outputs is not None:
        return Function(inputs, outputs, **options)
    if callable(inputs):
        raise TypeError('compile needs inputs, as in @tgjit.compile([tgjit.input("x", "batch, 784")])')
    return lambda build: Function(inputs, build(*(x.copy() for x in sources_of(inputs))), **options)
