"""Lazy tensors. tgjit._ops gives them a method for each operation."""

import math
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import tgjit as tg
from tgjit import _core, _views
from tgjit._arrays import Array, as_array, lend
from tgjit._caller import is_formatting, position
from tgjit._context import current, using
from tgjit._dtypes import dtype_name, is_complex_dtype, numpy_dtype
from tgjit._errors import Error, NeedsReal, Status
from tgjit._sizes import Size, size_text, wrap_size
from tgjit._spellings import Device, Spellings, in_place
from tgjit._tracing import differentiated, open_trace, ticks

if TYPE_CHECKING:
    from tgjit._complex import Complex
    from tgjit._ops import Methods
else:
    Methods = object

Operand: TypeAlias = "Tensor | Size | ArrayLike"
_CPU = (1, 0)  # as DLPack numbers devices
# The operators that take a complex operand, with their names in the array API.
_OF_COMPLEX = {"sub": "subtract", "mul": "multiply", "div": "divide"} | {
    op: op for op in ("add", "pow", "matmul", "equal", "not_equal")
}


def _operator(op: str, reflected: bool = False) -> Callable[["Tensor", Operand], "Tensor"]:
    def method(self: "Tensor", other: Operand) -> "Tensor":
        if other is None or isinstance(other, str):
            return NotImplemented  # type: ignore[no-any-return]
        operands = (other, self) if reflected else (self, other)
        if op in _OF_COMPLEX and is_complex(other):
            return getattr(tg.array_api, _OF_COMPLEX[op])(*operands)  # type: ignore[no-any-return]
        return apply(op, operands)

    return method


def _operators(
    op: str,
) -> tuple[Callable[["Tensor", Operand], "Tensor"], Callable[["Tensor", Operand], "Tensor"]]:
    return _operator(op), _operator(op, reflected=True)


class Tensor(Spellings, Methods):
    """A recipe for an array. Nothing is computed until its values are asked for, or it is compiled."""

    __slots__ = ("__weakref__", "_constant", "_handle", "_is_array", "_is_copy", "_tick", "_view", "_views")

    def __init__(self, handle: _core.Handle) -> None:
        if not isinstance(handle, _core.Handle):
            raise TypeError("tgjit.tensor(values) makes a tensor")
        self._handle, self._tick = handle, next(ticks)
        self._constant: Array | None = None
        self._is_copy = False
        self._is_array = False  # of the array API, or made from one: `+=` reaches its views
        self._view: _views.View | None = None
        self._views: weakref.WeakValueDictionary[int, Tensor] | None = None

    def _describe(self) -> tuple[str, list[int | str], str | None, str, bool]:
        return _core.describe(self._handle.context, self._handle)

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._describe()[0])

    @property
    def shape(self) -> tuple[int | Size, ...]:
        return tuple(wrap_size(size, self._handle.context, (self._handle,)) for size in self._describe()[1])

    @property
    def ndim(self) -> int:
        return len(self._describe()[1])

    @property
    def size(self) -> int | Size:
        count: int | Size = math.prod(self.shape)  # type: ignore[type-var, assignment, unused-ignore]
        return count

    @property
    def name(self) -> str | None:
        return self._describe()[2]

    @property
    def op(self) -> str:
        """The operation that made it."""
        return self._describe()[3]

    @property
    def operands(self) -> tuple["Tensor | None", ...]:
        """What that operation took, with None for one that was left out."""
        found = _core.operands_of(self._handle.context, self._handle)
        return tuple(None if handle is None else Tensor(handle) for handle in found)

    @property
    def attributes(self) -> dict[str, Any]:
        """Its other arguments, with the defaults filled in: numbers, sizes, tuples of them, and text."""
        context, attributes = self._handle.context, dict[str, Any]()
        for name, text, items in _core.attributes_of(context, self._handle):
            values = tuple(Size(item, context) if isinstance(item, str) else item for item in items)
            is_list = text.startswith("[") if values else text == "[]"
            attributes[name] = values if is_list else values[0] if values else text
        return attributes

    @property
    def is_variable(self) -> bool:
        return self._describe()[4]

    @property
    def device(self) -> Device:
        return Device(self._handle.context)

    @property
    def real(self) -> "Tensor":
        return self

    @property
    def imag(self) -> "Tensor":
        """Zeros."""
        attributes = {"shape": sizes_text(self.shape), "dtype": self._describe()[0]}
        return apply("zeros", (), attributes, self._handle.context)

    @property
    def T(self) -> "Tensor":
        return apply("transpose", (self,))

    @property
    def mT(self) -> "Tensor":
        return apply("swap_axes", (self,), {"a": -1, "b": -2})

    def named(self, name: str) -> "Tensor":
        """The same values under a name, for outputs, errors and displays."""
        return Tensor(_core.named(self._handle.context, self._handle, name))

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Tensor":
        """A complex dtype gives a Complex."""
        if is_complex_dtype(dtype):
            return tensor(self, dtype)
        if not copy and dtype_name(dtype) == self._describe()[0]:
            return self
        return apply("cast", (self,), {"dtype": dtype_name(dtype)})

    def reshape(self, *shape: Any) -> "Tensor":
        """Takes the sizes one by one, or as one shape. One may be -1."""
        return apply("reshape", (self,), {"shape": sizes_text(shape[0] if len(shape) == 1 else shape)})

    def ravel(self) -> "Tensor":
        flat = self.reshape(-1)
        flat._view = flat._view and flat._view._replace(needs_no_gaps=True)
        return flat

    def transpose(self, *order: Any) -> "Tensor":
        """Takes the axes one by one, or as one sequence; with none, reverses them."""
        return (
            apply("transpose", (self,), {"order": sizes_text(order[0] if len(order) == 1 else order)})
            if order
            else self.T
        )

    def split(self, sizes: Any, axis: int = 0) -> list["Tensor"]:
        """Cuts an axis into parts of these sizes."""
        if isinstance(sizes, int | Size):
            raise TypeError(
                f"write x.split_evenly({sizes}) for that many parts, or x.split([...]) with their sizes"
            )
        return apply_all("split", (self,), {"sizes": sizes_text(sizes), "axis": axis})

    # ---- Values ----

    def realize(self, /, **symbols: int) -> "Tensor":
        """A constant with the present values, and no history."""
        return realize([self], **symbols)[0]

    def numpy(self) -> Array:
        """The values, read-only since they may be a constant's own. np.array(tensor) is a writable copy."""
        if self._constant is None and self.op == "constant":
            self._constant = self._read()
        return self._read() if self._constant is None else self._constant.view()

    def _read(self, assigns: bool = True) -> Array:
        trace = open_trace.get()
        if trace and self.op != "constant" and (guarded := trace.read(self)) is not None:
            return guarded
        return _core.to_numpy(self._handle.context, self._handle, not assigns, True)

    def item(self) -> Any:
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def write(self, values: Operand) -> None:
        """Sets a variable now, to values of its shape and dtype."""
        array = np.asarray(values, self.dtype) if is_plain(values) else as_array(values)
        _core.write_variable(self._handle.context, self._handle, lend(array))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False and self.op != "constant":
            raise ValueError("only a constant has values to share: realize() the tensor, or allow a copy")
        if copy is False and dtype is not None and np.dtype(dtype) != self.dtype:
            raise ValueError(f"{self.dtype} cannot become {np.dtype(dtype)} without a copy")
        refuse_to_lose_gradient(self, "an array of NumPy's")
        values = self.numpy()
        return values.astype(values.dtype if dtype is None else dtype, copy=bool(copy))

    def __dlpack__(
        self,
        *,
        stream: None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if stream is not None or dl_device not in (None, _CPU):
            raise BufferError("a tensor is in the CPU's memory, and has no stream")
        versioned = max_version is not None and max_version[0] >= 1
        if copy is False and not versioned:
            raise BufferError("a tensor is read-only, which DLPack cannot say before version 1")
        if copy is False and self.is_variable:
            raise BufferError("a variable's values can only be copied")
        # PyTorch writes to what is marked read-only, so a constant's own memory is given only on demand.
        return _core.to_dlpack(self._handle.context, self._handle, versioned, copy is False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def __bool__(self) -> bool:
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self._read(not is_formatting()).item())

    def __float__(self) -> float:
        if not is_formatting():
            refuse_to_lose_gradient(self, "a float of Python's")
        return float(self._read(not is_formatting()).item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(
                f"expected an integer, got a tensor of {self.dtype}{list(self.shape)}; sizes divide with //"
            )
        if variables_of([self]):
            raise TypeError("a size would not follow the variable that it is read from: write int(tensor)")
        return operator.index(self._read(not is_formatting()).item())

    def _text(self) -> str | None:
        """The values, unless they wait for inputs, symbols or the iterations of a loop."""
        if inputs_of([self]) or any(isinstance(size, Size) for size in self.shape):
            return None
        try:
            shown = self.astype(np.float32) if self._describe()[0] == "bf16" else self
            return str(_core.to_numpy(shown._handle.context, shown._handle, True, True))
        except Error as error:
            if error.code != Status.ARGUMENT:
                raise
            return None

    def __str__(self) -> str:
        return self._text() or repr(self)

    def __format__(self, spec: str) -> str:
        return format(self._read(assigns=False).item(), spec) if spec else str(self)

    def __repr__(self) -> str:
        """Debuggers call this, so it computes no step of training, and does not raise."""
        dtype, shape, name, op, is_variable = self._describe()
        head = f"<Tensor {'' if name is None else f'{name!r} '}{op} {dtype}[{', '.join(map(str, shape))}]"
        try:
            values = self._text() if is_variable or not variables_of([self]) else None
        except Exception:
            values = None
        return f"{head}>" if values is None else f"{head}:{chr(10) if chr(10) in values else ' '}{values}>"

    def __reduce__(self) -> tuple[Any, ...]:
        from tgjit._pickling import reduced_tensor  # which imports this module

        return reduced_tensor(self)

    def __copy__(self) -> "Tensor":
        other = Tensor(self._handle)
        other._is_copy, other._is_array = True, self._is_array
        return other

    # ---- Operators ----

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("div")
    __floordiv__, __rfloordiv__ = _operators("floor_div")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("shift_left")
    __rshift__, __rrshift__ = _operators("shift_right")
    __ifloordiv__ = in_place(operator.floordiv)
    __imod__ = in_place(operator.mod)
    __iand__ = in_place(operator.and_)
    __ior__ = in_place(operator.or_)
    __ixor__ = in_place(operator.xor)
    __ilshift__ = in_place(operator.lshift)
    __irshift__ = in_place(operator.rshift)
    __lt__ = _operator("less")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater")
    __ge__ = _operator("greater_equal")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]

    def __hash__(self) -> int:
        """In a jitted function, a float argument is a key like any float."""
        return hash(self.item()) if open_trace.get() and is_scalar(self) else object.__hash__(self)

    def __divmod__(self, other: Operand) -> tuple["Tensor", "Tensor"]:
        return self // other, self % other

    def __round__(self, digits: int | None = None) -> Any:
        """As Python's, which needs the value."""
        return round(self.item(), digits)

    def __neg__(self) -> "Tensor":
        return apply("neg", (self,))

    def __pos__(self) -> "Tensor":
        return self.copy()

    def __abs__(self) -> "Tensor":
        return apply("abs", (self,))

    def __invert__(self) -> "Tensor":
        return apply("bitwise_not", (self,))

    def __getitem__(self, key: Any) -> "Tensor":
        from tgjit._indexing import Key  # which imports this module

        taken: Tensor = Key(key, self).get(self)
        return taken

    def __setitem__(self, key: Any, value: Any) -> None:
        """Gives this object, and its views, a new value. What was computed from the old one stays right."""
        from tgjit._indexing import Key

        # The second half of x[key] += y has nothing left to do.
        if not (Key(key, self).gave(self, value) and value._shares_memory()):
            self._assign(self.at[key].set(value))

    def _as_array(self) -> "Tensor":
        self._is_array = True
        return self

    _assign = _views.assign
    _shares_memory = _views.shares_memory

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor of rank 0 has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[row] for row in range(len(self)))


def sizes_text(sizes: Any) -> str:
    is_list = (
        isinstance(sizes, Iterable) and not isinstance(sizes, str | Tensor) and getattr(sizes, "ndim", 1) > 0
    )
    return ", ".join(map(size_text, sizes)) if is_list else size_text(sizes)


def have_one_shape(a: Tensor, b: Tensor) -> bool:
    """By their very expressions, so that no symbol is asked for its value."""
    return a._describe()[1] == b._describe()[1]


def is_scalar(x: object) -> bool:
    """Whether it stands for a number of Python's, which takes the dtype that it meets."""
    return isinstance(x, Tensor) and _core.is_scalar(x._handle.context, x._handle)


def refuse_to_lose_gradient(x: Tensor, becoming: str) -> None:
    if x._handle in (differentiated.get() or ()):
        raise TypeError(
            f"a tensor that is being differentiated would become {becoming}, which has no gradient: use "
            "tgjit's operations, or stop_gradient(), numpy() or item() if that is meant"
        )


def is_plain(value: object) -> bool:
    return type(value) in (list, tuple, range, bool, int, float, complex)


def is_complex(value: Any) -> bool:
    if isinstance(value, Tensor | Size | float | int | str):
        return False
    dtype = np.asarray(value).dtype if is_plain(value) else getattr(value, "dtype", None)
    return bool(dtype.kind == "c" if isinstance(dtype, np.dtype) else getattr(dtype, "is_complex", False))


@overload
def tensor(values: "Complex", dtype: DTypeLike | None = None) -> "Complex": ...  # type: ignore[overload-overlap]
@overload
def tensor(values: Operand, dtype: DTypeLike | None = None) -> Tensor: ...
def tensor(values: Any, dtype: DTypeLike | None = None) -> "Tensor | Complex":
    """A constant with a copy of the values. Python's floats become f32, and its integers i64. Complex values,
    or a complex dtype, give a Complex."""
    from tgjit._complex import as_complex  # which imports this module

    if is_complex_dtype(dtype):
        return as_complex(values, dtype)
    if is_plain(values) and dtype is not None:
        return _real_tensor(values, dtype)
    if is_plain(values):
        array = as_array(values)
        values = array.astype(
            {"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype), copy=False
        )
    if is_complex(values):
        return as_complex(values) if dtype is None else as_complex(values).astype(dtype)
    return _real_tensor(values, dtype)


def _real_tensor(values: Operand, dtype: DTypeLike | None = None) -> Tensor:
    if isinstance(values, Tensor | Size):
        made = Tensor(operand_in(current(), values, ()))
        made._is_array = isinstance(values, Tensor) and values._is_array
    else:
        if is_plain(values) and dtype is not None and dtype_name(dtype) != "bf16":
            array = np.asarray(values, numpy_dtype(dtype_name(dtype)))
        else:
            array = as_array(values)
        if is_plain(values) and array.dtype.kind == "f" and (dtype is None or dtype_name(dtype) == "bf16"):
            array = array.astype(np.float32)
        made = Tensor(_core.constant(current(), lend(array), False, position())[0])
        if dtype is None or dtype_name(dtype) == dtype_name(array.dtype):
            return made
    return made if dtype is None else made.astype(dtype)


def as_tensor(value: Operand) -> Tensor:
    """A Complex passes too."""
    return value if isinstance(value, Tensor | tg.Complex) else tensor(value)  # type: ignore[return-value]


def from_dlpack(source: Any) -> Tensor:
    """A constant that shares a row-major array's memory, which must not change while the tensor, or anything
    made from it, lives. Other layouts, small arrays and complex ones are copied."""
    if is_complex(source):
        return tg.array_api.asarray(source)  # type: ignore[no-any-return]
    return Tensor(_core.constant(current(), lend(as_array(source)), True, position())[0])


def operand_in(context: _core.Context, value: Any, partners: Sequence[Any]) -> _core.Handle:
    if isinstance(value, Tensor):
        return value._handle
    if isinstance(value, np.number):
        value = value.item()
    if isinstance(value, Size):
        return apply("from_expr", (), {"value": str(value)}, context)._handle
    if isinstance(value, float) or (type(value) is int and -(2**63) <= value < 2**63):
        return apply(
            "scalar" if isinstance(value, float) else "integer", (), {"value": value}, context
        )._handle
    if is_plain(value) and (value := as_array(value)).dtype.kind == "f":
        value = value.astype(widest_float([each for each in partners if isinstance(each, Tensor)]))
    if is_complex(value):
        raise NeedsReal(
            "this takes real tensors: use NumPy's function or tgjit.array_api's, or the parts .real and .imag"
        )
    with using(context):
        return _real_tensor(value)._handle


def widest_float(partners: Sequence[Tensor]) -> np.dtype[Any]:
    """The dtype that Python's floats take beside these: f32, unless one is f64 and no mere number."""
    return numpy_dtype(_core.literal_dtype(*handles(partners)))


def context_of(values: Iterable[object]) -> _core.Context:
    return next((value._handle.context for value in values if isinstance(value, Tensor)), None) or current()


def handles(values: Iterable[Operand]) -> tuple[_core.Context, list[_core.Handle]]:
    """The context of the tensors among the values, and all of them as its tensors."""
    listed = [values] if isinstance(values, Tensor) else list(values)
    context = context_of(listed)
    return context, [operand_in(context, value, ()) for value in listed]


def apply_all(
    op: str,
    operands: Sequence[Any],
    attributes: Mapping[str, int | float | str] | None = None,
    context: _core.Context | None = None,
) -> list[Tensor]:
    trace = open_trace.get()
    return (trace.apply if trace else apply_plainly)(op, operands, attributes, context)


def apply_plainly(
    op: str,
    operands: Sequence[Any],
    attributes: Mapping[str, int | float | str] | None = None,
    context: _core.Context | None = None,
) -> list[Tensor]:
    context = context or context_of(operands)
    given = [None if value is None else operand_in(context, value, operands) for value in operands]
    pairs = tuple(attributes.items()) if attributes else ()
    results = [Tensor(result) for result in _core.apply(context, op, False, given, pairs, position())]
    if any(type(operand) is Tensor and operand._is_array for operand in operands):
        for result in results:
            result._is_array = True
    if (followed := differentiated.get()) and op != "stop_gradient" and not followed.isdisjoint(given):
        followed.update(result._handle for result in results if result.dtype.kind not in "biu")
    if op in _views.VIEWS:
        _views.link(results, op, operands, attributes)
    return results


def apply(
    op: str,
    operands: Sequence[Any],
    attributes: Mapping[str, int | float | str] | None = None,
    context: _core.Context | None = None,
) -> Tensor:
    return apply_all(op, operands, attributes, context)[0]


def realize(tensors: Iterable[Tensor], /, **symbols: int) -> list[Tensor]:
    """Constants with the tensors' present values, from one run. Keywords give values to symbols."""
    context, given = handles(tensors)
    listed = [Tensor(handle) for handle in given]
    if open_trace.get() and (inputs_of(listed) or variables_of(listed)):  # each call has other values
        return [apply("stop_gradient", (each,)) for each in listed]
    results = _core.realize(context, given, list(symbols.items()), position()) if given else []
    return [Tensor(_apart(context, result) if len(results) > 1 else result) for result in results]


def _apart(context: _core.Context, result: _core.Handle) -> _core.Handle:
    """The results of one run hold each other's memory. Realizing one again parts it, and copies nothing."""
    try:
        return _core.realize(context, [result], [], position())[0]
    except Error:  # at the memory limit, and the run cannot be taken back
        return result


def inputs_of(tensors: Iterable[Tensor]) -> list[Tensor]:
    """The inputs that the tensors descend from, oldest first."""
    return [Tensor(found) for found in _core.find_sources(*handles(tensors), False)]


def variables_of(tensors: Iterable[Tensor]) -> list[Tensor]:
    """The variables that the tensors descend from, oldest first."""
    return [Tensor(found) for found in _core.find_sources(*handles(tensors), True)]
