"""Making tensors."""

from __future__ import annotations

import builtins
import contextlib
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.parameters import create_global_var as create_global_var, create_parameter as create_parameter
from paddle._core.public import into, public
from paddle.tensor._operands import inexact, tensor_argument
from paddle.tensor.matrices import *  # noqa: F403
from paddlewheel.core import dtypes, nests, unique_name
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.dispatch import beside, mode
from paddlewheel.ir import Variable
from paddlewheel.ops.creation import constants, copies, ranges
from paddlewheel.ops.math import complexes
from paddlewheel.ops.shape import joining
from paddlewheel.values import memory
from paddlewheel.values.tensor import Tensor

__all__ = [
    "arange", "as_tensor", "asarray", "assign", "clone", "complex", "create_tensor", "empty",
    "empty_like", "eye", "fill_constant", "from_numpy", "full", "full_like", "linspace", "logspace", "ones",
    "ones_like", "polar", "range", "to_tensor", "zeros", "zeros_like",
]  # fmt: skip

Shape: TypeAlias = "Sequence[int | Tensor] | Tensor"
Scalar: TypeAlias = "float | Tensor"


def as_new_shape(shape: Any, op_name: str) -> Shape:
    """Refuse what cannot be the shape of a new tensor. Eagerly one integer is a length."""
    if not isinstance(shape, list | tuple | Tensor | np.ndarray):
        if isinstance(shape, int | np.integer) and not mode.is_static():
            return as_new_shape([int(shape)], op_name)
        raise WrongType(f"The shape for {op_name} must be a list or a tensor, but got {shape!r}.")
    for size in [shape] if isinstance(shape, Tensor) else shape:
        if type(size) is int and size >= 0:
            continue
        if not (size.dtype.is_integer if isinstance(size, Tensor) else isinstance(size, int | np.integer)):
            raise WrongType(f"The shape for {op_name} must hold integers, but it is {shape!r}.")
        if not isinstance(size, Tensor) and size < 0:
            raise InvalidArgument(
                f"The shape for {op_name} must hold no negative size, but it is {list(shape)}.",
                hint="For a size that is known only at run time, use paddle.shape(x).",
            )
    return shape  # type: ignore[return-value]


@public(method=False, aliases={"device": "place"})
def to_tensor(data: Any, dtype: DTypeLike | None = None, place: Any = None, stop_gradient: bool = True) -> Tensor:
    """Copy an array, a number, nested lists or a tensor into a new tensor that has no history.

    An array keeps its element type. Python's floats get the default type and its integers int64.
    """
    chosen = None if dtype is None else dtypes.as_dtype(dtype)
    if not mode.is_static():
        if chosen is None and type(data) in (list, tuple):
            data, chosen = _listed(data)
        made = memory.copied(data, chosen, place, stop_gradient)
        return made if dialect.current.zero_d or made.ndim else to_tensor(scalar(made), None, place, stop_gradient)
    made = scalar(_in_program(data, chosen))
    made.stop_gradient = stop_gradient
    return made


def _listed(data: Any) -> tuple[Any, DType | None]:
    """Lists of int32 give int64 and those of float16 the default type. In 3.x, lists of tensors keep their type."""
    first = data
    while type(first) in (list, tuple) and first:
        first = first[0]
    if isinstance(first, Tensor) and dialect.current.data_keeps_type:
        return data, dtypes.float64 if first.dtype is dtypes.float64 else None
    kind = first.dtype.label if isinstance(first, Tensor) else str(getattr(first, "dtype", ""))
    if isinstance(first, np.ndarray | np.generic | Tensor) and kind.endswith(("int32", "float16")):
        with contextlib.suppress(ValueError):  # Rows of unequal lengths, which are explained when they are copied.
            array = np.array(data)
            if array.dtype in (np.int32, np.float16):
                return array, dtypes.int64 if array.dtype == np.int32 else dtypes.default()
    return data, None


def _in_program(data: Any, dtype: DType | None) -> Tensor:
    if isinstance(data, Tensor):
        return copies.cast(data, dtype=dtype, source=data.dtype) if dtype else copies.assign(data)
    if variables := beside.variables(nests.flatten(data)):
        return joining.stack([_in_program(item, dtype or variables[0].dtype) for item in data])
    if dtype is None and type(data) in (list, tuple):
        data, dtype = _listed(data)
    known = memory.copied(data, dtype, "cpu", True)
    return constants.assign_value(values=known.numpy(), shape=known.shape, dtype=known.dtype)


@public(method=False)
def as_tensor(
    data: Any, dtype: DTypeLike | None = None, device: Any = None, requires_grad: bool = False, pin_memory: bool = False
) -> Tensor:
    """`to_tensor` with PyTorch's arguments. Unlike PyTorch's, it always copies. `pin_memory` is only a hint."""
    return to_tensor(data, dtype, device, stop_gradient=not requires_grad)


@public(method=False)
def asarray(
    obj: Any,
    *,
    dtype: DTypeLike | None = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor that has the type and the device is returned as it is, unless `copy` demands a copy."""
    made = obj._converted(device, dtype) if isinstance(obj, Tensor) and not copy else to_tensor(obj, dtype, device)
    if requires_grad:
        made.stop_gradient = False
    if copy is False and made is not obj:
        raise InvalidArgument("`copy` is False, but only a tensor with this type and device needs no copy.")
    return made


@public(method=False)
def from_numpy(ndarray: Any) -> Tensor:
    """A tensor with a copy of the array. PyTorch's function of this name shares the memory; Paddle's does not."""
    if not isinstance(ndarray, np.ndarray):
        raise WrongType(f"Expected a NumPy array, but got {type(ndarray).__name__}.")
    return to_tensor(ndarray)


@public(method=False)
def assign(x: Any, output: Tensor | None = None) -> Tensor:
    """A copy of a tensor, an array, a list or a number. It goes into `output` if that is given."""
    if isinstance(x, Tensor):
        made = x
    elif not isinstance(x, np.ndarray | np.generic | list | tuple | int | float):
        raise WrongType(f"Expected a tensor, an array, a list or a number, but got {type(x).__name__}.")
    elif any(isinstance(leaf, Tensor) for leaf in nests.flatten(x)):
        made = to_tensor(x)
    else:
        array = x if isinstance(x, np.ndarray) else np.array(x, ndmin=1)
        if array.dtype == np.float64 and not (isinstance(x, np.ndarray) and dialect.current.data_keeps_type):
            array = array.astype("float32")
        if output is None or mode.is_static():
            return constants.assign_value(values=array, shape=array.shape, dtype=array.dtype, out=output)
        made = to_tensor(array)
    return copies.assign(made) if output is None else beside.assigned(output, made)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    """A copy through which gradients flow."""
    return copies.assign(x, name=name)


@public(method=False)
def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """An empty tensor or variable, to be given a value with `assign`."""
    return beside.blank(name=name or unique_name.generate("create_tensor"), dtype=dtype, persistable=persistable)


def _number(value: Any) -> Any:
    return float(value) if isinstance(value, str) else value


@public(method=False)
def fill_constant(
    shape: Shape,
    dtype: DTypeLike,
    value: Scalar | str,
    force_cpu: bool = False,
    out: Tensor | None = None,
    place: Any = None,
    name: str | None = None,
) -> Tensor:
    """A tensor with `value` in every element. `force_cpu` is only a hint."""
    if place is not None:
        return full(shape, value, dtype, name, device=place)  # type: ignore[call-arg]
    shape = as_new_shape(shape, "full")
    dtype = dtypes.as_dtype(dtype)
    value = ranges.as_operand(value, dtype) if isinstance(value, Variable) else _number(value)
    made: Tensor = constants.full(shape=shape, value=value, dtype=dtype, name=name, out=out)
    return made if dialect.current.zero_d else scalar(made)


@public(method=False, creates=True)
def full(shape: Shape, fill_value: Scalar | str, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor with `fill_value` in every element. Without `dtype`, integers too give the default floating type."""
    if dtype is None:
        own = type(fill_value) in (bool, builtins.complex) and dialect.current.full_infers_type
        dtype = type(fill_value) if own else dtypes.default()
    return fill_constant([shape] if isinstance(shape, int) else shape, dtype, fill_value, name=name)


@public(method=False, spread=0, creates=True)
def zeros(shape: Shape, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return fill_constant(shape, dtypes.or_default(dtype), 0.0, name=name)


@public(method=False, spread=0, creates=True)
def ones(shape: Shape, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return fill_constant(shape, dtypes.or_default(dtype), 1.0, name=name)


@public(method=False, spread=0, creates=True)
def empty(shape: Shape, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor whose values are not specified."""
    shape = as_new_shape(shape, "empty")
    return constants.empty(shape=shape, dtype=dtypes.or_default(dtype), name=name)


def _type_like(x: Tensor, dtype: DTypeLike | None) -> DTypeLike:
    return tensor_argument(x).dtype if dtype is None else dtype


@public(creates=True)
def full_like(x: Tensor, fill_value: Scalar | str, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """`full`, with the shape of `x` and by default its type."""
    if isinstance(fill_value, Variable):
        return fill_constant(copies.shape(x), _type_like(x, dtype), fill_value, name=name)
    return constants.full_like(x, value=_number(fill_value), dtype=_type_like(x, dtype), name=name)


@public(creates=True)
def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return constants.full_like(x, value=0, dtype=_type_like(x, dtype), name=name)


@public(creates=True)
def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return constants.full_like(x, value=1, dtype=_type_like(x, dtype), name=name)


@public(creates=True)
def empty_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """A tensor with the shape of `x` whose values are not specified."""
    return constants.full_like(x, value=0, dtype=_type_like(x, dtype), name=name)


@public(method=False, aliases={"n": "num_rows", "m": "num_columns"}, creates=True)
def eye(
    num_rows: int | Tensor,
    num_columns: int | Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """A matrix with ones on its diagonal. By default it is square."""
    columns = num_rows if num_columns is None else num_columns
    if not all(isinstance(n, Tensor) or (isinstance(n, int | np.integer) and n >= 0) for n in (num_rows, columns)):
        raise WrongType(f"The numbers of rows and columns must be integers from 0, but got {num_rows} and {columns}.")
    return ranges.eye(num_rows=num_rows, num_columns=columns, dtype=dtypes.or_default(dtype), name=name)


def _is_fractional(value: Any) -> bool:
    return value.dtype.is_inexact if isinstance(value, Tensor) else isinstance(value, float | np.floating)


@public(method=False, creates=True)
def arange(
    start: Scalar = 0,
    end: Scalar | None = None,
    step: Scalar = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The numbers from `start` up to but not including `end`, or from 0 up to `start`."""
    if end is None:
        start, end = 0, start
    if dtype is None:
        dtype = dtypes.default() if any(map(_is_fractional, (start, end, step))) else dtypes.int64
    return ranges.arange(start=start, end=end, step=step, dtype=dtype, name=name)


@public(method=False, creates=True)
def range(
    start: Scalar = 0,
    end: Scalar | None = None,
    step: Scalar = 1,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Like `arange`, but with `end` itself if a step lands on it, and floating by default."""
    if end is None:
        start, end = 0, start
    start, end, step = (inexact(each) if isinstance(each, Tensor) else each for each in (start, end, step))
    steps: Any = (end - start) / step
    count = steps.floor() if isinstance(steps, Tensor) else math.floor(steps)
    return arange(start, start + (count + 0.5) * step, step, dtypes.or_default(dtype), name)


def _spaced(op: Any, dtype: DTypeLike | None, name: str | None, num: int | Tensor, *numbers: Scalar) -> Tensor:
    num = int(num) if isinstance(num, float) and not num % 1 else num
    if not (num.dtype.is_integer if isinstance(num, Tensor) else isinstance(num, int | np.integer)):
        raise WrongType(f"`num` must be an integer, but got {num!r}.")
    start, stop, *base = (each if isinstance(each, Tensor) else full([1], each, "float64") for each in numbers)
    made = op(start, stop, ranges.as_operand(num, dtypes.int32), *base, dtype=dtypes.or_default(dtype), name=name)
    return made if isinstance(count := beside.integer(num), Tensor) else beside.declared(made, [count])


@public(method=False, aliases={"end": "stop", "steps": "num"}, creates=True)
def linspace(
    start: Scalar, stop: Scalar, num: int | Tensor, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, both included."""
    return _spaced(ranges.linspace, dtype, name, num, start, stop)


@public(method=False)
def logspace(
    start: Scalar,
    stop: Scalar,
    num: int | Tensor,
    base: Scalar = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`base` to the power of each number of `linspace`."""
    return _spaced(ranges.logspace, dtype, name, num, start, stop, base)


@public(method=False)
def complex(real: Tensor, imag: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their two parts, which broadcast."""
    return into(complexes.complex_(real, imag, name=name), out)


def polar(abs: Tensor, angle: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Complex numbers from their magnitudes and angles."""
    abs, angle = tensor_argument(abs, "abs"), tensor_argument(angle, "angle")
    return into(complex(abs * angle.cos(), abs * angle.sin(), name), out)
