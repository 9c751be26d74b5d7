from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray
from typing_extensions import Self

__version__: str
MAX_RANK: int

class Program:
    def __init__(
        self,
        source: bytes | bytearray | memoryview,
        source_is_path: bool,
        data_folder: bytes | None,
        threads: int,
        cpu: str | None,
        facts: str | None,
        forbid_variants: bool,
        separate_dimensions: bool,
        memory_limit: int,
        /,
    ) -> None: ...
    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        *,
        symbols: dict[str, int] | None = None,
    ) -> list[NDArray[Any]]: ...
    def trim(self) -> None: ...
    def stats(self) -> dict[str, int]: ...
    def _inputs(self) -> list[tuple[str, str, list[int | str]]]: ...
    def _outputs(self) -> list[tuple[str, str, list[int | str]]]: ...

class Context:
    def __new__(cls, memory_limit: int, threads: int, /) -> Self: ...

class Handle:
    @property
    def context(self) -> Context: ...

_Position = tuple[str, int]
_Array = tuple[NDArray[Any], int]
_Bindings = Sequence[tuple[str, int]]
_Handles = Sequence[Handle]
_Attribute = tuple[str, int, bool, float, list[str]]

def list_operations() -> list[tuple[str, str | None, list[str], int, bool, list[_Attribute]]]: ...
def numpy_from_capsule(capsule: object, /) -> NDArray[Any]: ...
def apply(
    context: Context,
    op: str,
    operands: Sequence[Handle | None],
    attributes: tuple[tuple[str, int | float | str], ...],
    at: _Position,
    /,
) -> list[Handle]: ...
def constant(context: Context, array: _Array, shares: bool, at: _Position, /) -> list[Handle]: ...
def named(context: Context, tensor: Handle, name: str, /) -> Handle: ...
def seed(context: Context, seed: int, /) -> None: ...
def simplify(context: Context, text: str, /) -> int | str: ...
def describe(context: Context, tensor: Handle, /) -> tuple[str, list[int | str], str | None, str, bool]: ...
def operands_of(context: Context, tensor: Handle, /) -> list[Handle | None]: ...
def attributes_of(context: Context, tensor: Handle, /) -> list[tuple[str, str, list[int | float | str]]]: ...
def find_sources(context: Context, tensors: _Handles, variables: bool, /) -> list[Handle]: ...
def statistics(context: Context, /) -> list[tuple[str, int]]: ...
def realize(context: Context, tensors: _Handles, symbols: _Bindings, at: _Position, /) -> list[Handle]: ...
def to_numpy(context: Context, tensor: Handle, /) -> NDArray[Any]: ...
def to_dlpack(context: Context, tensor: Handle, versioned: bool, copies: bool, /) -> object: ...
def compile(
    context: Context,
    into: Program,
    inputs: _Handles,
    outputs: _Handles,
    threads: int,
    cpu: str | None,
    facts: str | None,
    forbid_variants: bool,
    memory_limit: int,
    /,
) -> None: ...
def write_variable(context: Context, variable: Handle, values: _Array, /) -> None: ...
def sgd(
    context: Context, parameters: _Handles, rate: float, momentum: float, decay: float, nesterov: bool, /
) -> Handle: ...
def adam(
    context: Context,
    parameters: _Handles,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
    decouples: bool,
    /,
) -> Handle: ...
def minimize(
    context: Context, optimizer: Handle, loss: Handle, given: bool, gradients: _Handles, at: _Position, /
) -> list[Handle]: ...
def set_rate(context: Context, optimizer: Handle, rate: float, /) -> None: ...
def optimizer_variables(context: Context, optimizer: Handle, /) -> list[Handle]: ...
def checkpoint(context: Context, path: bytes, variables: _Handles, saves: bool, /) -> None: ...
def load_npy(context: Context, path: bytes, /) -> Handle: ...
def save_npy(context: Context, path: bytes, array: _Array, /) -> None: ...
def load_safetensors(context: Context, path: bytes, /) -> list[tuple[str, Handle]]: ...
def load_metadata(context: Context, path: bytes, /) -> list[tuple[str, str]]: ...
def save_safetensors(
    context: Context,
    path: bytes,
    names: Sequence[str],
    arrays: tuple[_Array, ...],
    keys: Sequence[str],
    values: Sequence[str],
    /,
) -> None: ...
def load_onnx(
    context: Context, path: bytes, folder: bytes | None, variables: Sequence[str], /
) -> list[list[Handle]]: ...
def save_onnx(
    context: Context, path: bytes, inputs: _Handles, outputs: _Handles, external: bool, /
) -> None: ...
def check_onnx(context: Context, path: bytes, /) -> list[tuple[str, bool]]: ...
def load_json(context: Context, path: bytes, /) -> list[list[Handle]]: ...
def save_json(context: Context, path: bytes, outputs: _Handles, /) -> None: ...
def list_formats(context: Context, /) -> list[str]: ...
def display(
    context: Context,
    outputs: _Handles,
    format: int,
    symbols: _Bindings,
    width: int,
    left_to_right: bool,
    box_kernels: bool,
    /,
) -> str: ...
def register_op(
    context: Context,
    definition: object,
    name: str,
    operands: int,
    results: int,
    has_shape: bool,
    composes: bool,
    runs: bool,
    has_gradient: bool,
    /,
) -> None: ...
