"""A compiled ONNX model, with the methods of onnxruntime's InferenceSession."""

import os
import pickle
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tgjit import _core
from tgjit._arrays import Array
from tgjit._dtypes import numpy_dtype, onnx_type
from tgjit._feeds import regular_feeds
from tgjit._origin import Origin
from tgjit._ports import Carry, Index, batch_axes, carried_pairs, output_parts
from tgjit._stream import Stream


class Port(SimpleNamespace):
    """An input or output. A size that can change is given as text, such as "past + seq"."""

    name: str
    type: str
    shape: list[int | str]


def _ports(described: list[tuple[str, str, list[int | str]]]) -> list[Port]:
    return [Port(name=name, type=onnx_type(dtype), shape=shape) for name, dtype, shape in described]


def byte_limit(memory_limit: int | None) -> int:
    """The library takes 0 for no limit."""
    if memory_limit is not None and memory_limit < 0:
        raise ValueError(f"memory_limit is negative ({memory_limit})")
    return memory_limit or 0


def blank(kind: type[_core.Program]) -> _core.Program:
    """For a pickle's state to fill."""
    return _core.Program.__new__(kind)


def _own(option: object) -> object:
    """The caller may go on to change a mapping."""
    return dict(option) if isinstance(option, Mapping) else option


class Session(_core.Program):
    """A model compiled for every size of its dynamic dimensions. Threads may call `run` at once."""

    def __init__(
        self,
        model: str | os.PathLike[str] | bytes | bytearray | memoryview,
        threads: int | None = None,
        *,
        cpu: str | None = None,
        facts: str | None = None,
        forbid_variants: bool = False,
        memory_limit: int | None = None,
        data_folder: str | os.PathLike[str] | None = None,
        separate_dimensions: bool = False,
        quantize: str | None = None,
        padding: str | None = None,
        carry: Carry = None,
        parts: Mapping[str, Index] | None = None,
        free_batch: bool | Mapping[str, int] = False,
        device: str | None = None,
        picklable: bool = True,
    ) -> None:
        """Compiles an ONNX model, given by its path or as its bytes.

        threads: those that the runs share; by default $OMP_NUM_THREADS, else the usable processors.
        cpu: an LLVM processor name such as "x86-64-v3"; by default $TGJIT_CPU, else this machine's.
        facts: what holds at every call, such as "batch == 1, seq <= 512".
        forbid_variants: raise where a call would need a further compilation.
        memory_limit: the most bytes that one run may need, with its outputs and its stream.
        data_folder: where external data lies; by default, beside the model's file.
        separate_dimensions: expect from the start that dimensions of one name differ.
        quantize: "int8" or "int4", to round the weights while loading; results are then approximate.
        padding: the input that is 0 at padded positions; their work is skipped, and their results are zeros.
        carry: the outputs that a stream feeds back, each with its input; or "auto", for the usual names.
        parts: outputs of which only a part is wanted, such as {"logits": np.s_[:, -1:]}.
        free_batch: make a fixed batch dynamic: the inputs' first axes, or such as {"x": 0, "h0": 1}.
        device: "cpu", "opencl" or such as "opencl:1"; by default $TGJIT_DEVICE, else the CPU.
        picklable: False lets go of a model's bytes, which are otherwise kept for pickles and pictures.
        """
        is_path = isinstance(model, str | os.PathLike)
        if not is_path and not isinstance(model, bytes | bytearray | memoryview):
            raise TypeError(f"model must be a path or bytes, and is a {type(model).__name__}")
        self._origin = None
        if picklable:
            model = bytes(model) if isinstance(model, bytearray | memoryview) else model
            self._origin = Origin(model, data_folder)
        super().__init__(
            os.fsencode(model) if isinstance(model, str | os.PathLike) else np.frombuffer(model, np.uint8),
            is_path,
            None if data_folder is None else os.fsencode(data_folder),
            0 if threads is None else threads,
            cpu,
            facts,
            forbid_variants,
            separate_dimensions,
            byte_limit(memory_limit),
            quantize,
            padding,
            carried_pairs(carry),
            carry == "auto",
            output_parts(parts),
            free_batch is True,
            batch_axes(free_batch),
            device,
        )
        self._input_dtypes = {
            name: numpy_dtype(dtype) for name, dtype, _ in self._inputs() + self._optional_inputs()
        }
        self._optional_names = {name for name, _, _ in self._optional_inputs()}
        inputs, outputs = self._inputs(), self._outputs()
        pairs = [(index, output) for index, output in enumerate(self._carried_outputs()) if output >= 0]
        self._carried = {inputs[index][0]: index for index, _ in pairs}
        self._carry = {outputs[output][0]: inputs[index][0] for index, output in pairs}
        if self._origin:
            self._origin.note_data(self._data_files())
        self._options = {
            "threads": threads,
            "cpu": cpu,
            "facts": facts,
            "forbid_variants": forbid_variants,
            "memory_limit": memory_limit,
            "separate_dimensions": separate_dimensions,
            "quantize": quantize,
            "padding": padding,
            "carry": _own(carry),
            "parts": _own(parts),
            "free_batch": _own(free_batch),
            "device": device,
        }

    @property
    def carry(self) -> dict[str, str]:
        """The outputs that its streams carry, each with its input."""
        return dict(self._carry)

    def stream(self, state: Mapping[str, ArrayLike] | None = None) -> Stream:
        """A new stream. The carried inputs that `state` does not name start as zeros, or empty."""
        stream = Stream(self)
        if state is not None:
            stream._start_with(state)
        return stream

    def get_inputs(self) -> list[Port]:
        """The inputs, in the model's order."""
        return _ports(self._inputs())

    def get_overridable_initializers(self) -> list[Port]:
        """The inputs that have a value in the file, and need not be fed."""
        return _ports(self._optional_inputs())

    def get_outputs(self) -> list[Port]:
        """The outputs, in the order in which `run` returns them by default."""
        ports = _ports(self._outputs())
        for port, labels in zip(ports, self._labels(), strict=True):
            if isinstance(labels, list):
                key = "string" if isinstance(labels[0][0], str) else "int64"
                port.type, port.shape = f"seq(map({key},tensor(float)))", []
            elif labels is not None:
                port.type = "tensor(string)"
        return ports

    def _regular_feeds(self, feeds: object) -> dict[str, Array]:
        """`run` calls this for feeds that it cannot take as they are."""
        return regular_feeds(feeds, self._input_dtypes, self._optional_names)

    def __getstate__(self) -> dict[str, Any]:
        if self._origin is None:
            raise pickle.PicklingError("the session was made with picklable=False")
        return vars(self).copy()

    def __setstate__(self, state: dict[str, Any]) -> None:
        origin = state["_origin"]
        Session.__init__(self, origin.contents(), data_folder=origin.data_folder, **state["_options"])
        origin.check_data(self._data_files())
        vars(self).update(state)

    def __reduce__(self) -> tuple[Any, ...]:
        return blank, (type(self),), self.__getstate__()

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from tgjit._notebook import pictures_of_file  # which imports this module

        return {} if self._origin is None else pictures_of_file(self._origin)
