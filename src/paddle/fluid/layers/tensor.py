"""Making tensors, and joining, sorting and testing whole ones. `force_cpu` and `device` are hints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core import parameters
from paddle._core.checks import INT, INTS, NUMBERS, REAL, TENSOR, VALUE_TYPE, VALUES, instance, list_of, one_of
from paddle._core.dialect import one
from paddle._core.fluid_calls import layer, left_open
from paddle.base.layer_helper import LayerHelper
from paddle.fluid.layers.algebra import into, kron as kron, sums as sums, trace as trace
from paddle.tensor import array
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import WrongType
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import beside, mode
from paddlewheel.dispatch.op_types import call
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import reduction
from paddlewheel.ops.shape import joining
from paddlewheel.values.tensor import Tensor

__all__ = [
    "arange", "argmax", "argmin", "argsort", "assign", "cast", "concat", "create_global_var", "create_parameter",
    "create_tensor", "diag", "eye", "fill_constant", "fill_constant_batch_size_like", "full", "full_like", "has_inf",
    "has_nan", "isfinite", "linspace", "ones", "ones_like", "range", "reverse", "tensor_array_to_tensor", "topk",
    "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

Shape = Sequence[int | Tensor] | Tensor
ARRAY = instance("an array", np.ndarray)

create_parameter = layer(parameters.create_parameter)
create_global_var = layer(parameters.create_global_var)


def stopped(x: Tensor, stop: bool = True) -> Tensor:
    x.stop_gradient = stop
    return x


def settled(x: Tensor, out: Tensor | None, device: str | None, stop_gradient: bool) -> Tensor:
    """Apply the arguments that 1.8's newest creation functions share."""
    one_of(device, (None, "cpu", "gpu"), "device")
    return stopped(into(out, x), stop_gradient)


@layer(dtype=VALUE_TYPE)
def create_tensor(dtype: DTypeLike, name: str | None = None, persistable: bool = False) -> Tensor:
    """A variable without a value, for `assign` to fill."""
    helper = LayerHelper("create_tensor", name=name)
    return helper.create_variable(name=helper.name, dtype=dtype, persistable=persistable)


@layer(x=TENSOR)
def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Convert the elements to another type."""
    return copies.cast(x, dtype=dtype, source=x.dtype)


@layer(input=VALUES | list_of(VALUES), axis=INT | INTS)
def concat(input: Tensor | Sequence[Tensor], axis: Any = 0, name: str | None = None) -> Tensor:
    """Join tensors, or the items of a tensor array, along an axis."""
    items = as_list(input)
    if len(items) == 1 and isinstance(items[0], Tensor) and array.is_array(items[0]):
        return array.tensor_array_to_tensor(items[0], axis, name=name)[0]
    return joining.concat(items, axis=axis, name=name)


@layer
def tensor_array_to_tensor(
    input: Any, axis: int = 1, name: Any = None, use_stack: Any = False
) -> tuple[Tensor, Tensor]:
    """Concatenate or stack the items of an array. Also returns each item's size along `axis`."""
    if isinstance(name, bool):  # Later releases take `use_stack` before `name`.
        name, use_stack = use_stack or None, name
    joined, sizes = array.tensor_array_to_tensor(input, axis, use_stack, name)
    return joined, left_open(sizes)


@layer(input=VALUES | ARRAY | REAL | instance("a list", list, tuple))
def assign(input: Any, output: Tensor | None = None) -> Tensor:
    """Copy a tensor or an array, into `output` if that is given."""
    with mode.named("assign"):
        return paddle.assign(input if isinstance(input, Tensor) else np.atleast_1d(input), output)


@layer(shape=INTS | ARRAY, dtype=VALUE_TYPE, out=TENSOR)
def fill_constant(
    shape: Shape,
    dtype: DTypeLike,
    value: Any,
    force_cpu: bool = False,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """A tensor with one value everywhere."""
    value = float(value) if isinstance(value, str) else value
    return stopped(constants.full(shape=shape, value=value, dtype=dtype, out=out, name=name))


@layer(input=TENSOR)
def fill_constant_batch_size_like(
    input: Tensor,
    shape: Sequence[int],
    dtype: DTypeLike,
    value: float,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool = False,
) -> Tensor:
    """As `fill_constant`, with one size taken from `input`."""
    sizes = {"shape": shape, "input_dim_idx": input_dim_idx, "output_dim_idx": output_dim_idx}
    return stopped(constants.full_batch_size_like(input, value=value, dtype=dtype, **sizes))


def ones(shape: Shape, dtype: DTypeLike, force_cpu: bool = False) -> Tensor:
    """A tensor of ones."""
    return fill_constant(shape, dtype, 1)


def zeros(shape: Shape, dtype: DTypeLike, force_cpu: bool = False, name: str | None = None) -> Tensor:
    """A tensor of zeros."""
    return fill_constant(shape, dtype, 0, name=name)


@layer
def full(
    shape: Shape,
    fill_value: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor with one value everywhere, float32 by default."""
    return settled(fill_constant(shape, dtype or "float32", fill_value, name=name), out, device, stop_gradient)


@layer(input=TENSOR, dtype=VALUE_TYPE)
def full_like(
    input: Tensor,
    fill_value: Any,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    stop_gradient: bool = True,
    name: str | None = None,
) -> Tensor:
    """A tensor of the same shape with one value everywhere, float32 by default."""
    filled = constants.full_like(input, value=fill_value, dtype=dtype or "float32", name=name)
    return settled(filled, out, device, stop_gradient)


@layer(x=VALUES, out=VALUES)
def zeros_like(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Zeros of the same shape and type."""
    return stopped(constants.full_like(x, value=0, out=out))


@layer(x=VALUES, out=VALUES)
def ones_like(x: Tensor, out: Tensor | None = None) -> Tensor:
    """Ones of the same shape and type."""
    return constants.full_like(x, value=1, out=out)


@layer(start=REAL | NUMBERS, end=REAL | NUMBERS, step=REAL | NUMBERS, dtype=VALUE_TYPE)
def range(start: Any, end: Any, step: Any, dtype: DTypeLike, name: str | None = None) -> Tensor:
    """Numbers from `start` up to but not including `end`."""
    return stopped(left_open(paddle.arange(start, end, step, dtype=dtype, name=name), 0))


def arange(start: Any, end: Any, step: Any = 1, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    """As `range`, in float32 by default."""
    return range(start, end, step, dtype or "float32", name)


@layer(start=REAL | NUMBERS, stop=REAL | NUMBERS, num=INT | INTS)
def linspace(
    start: Any, stop: Any, num: int | Tensor, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """`num` evenly spaced numbers, both ends included."""
    return left_open(paddle.linspace(start, stop, num, dtype=dtype or "float32", name=name), 0)


@layer(num_rows=INT, num_columns=INT, batch_shape=list_of(INT))
def eye(
    num_rows: int,
    num_columns: int | None = None,
    batch_shape: Sequence[int] | None = None,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """An identity matrix, repeated over `batch_shape`."""
    sizes = [num_rows, num_rows if num_columns is None else num_columns]
    if not all(isinstance(size, int) and size >= 0 for size in [*sizes, *(batch_shape or ())]):
        raise WrongType(f"Sizes must be integers of at least 0, but they are {sizes} and {batch_shape}.")
    matrix = paddle.eye(*sizes, dtype=dtype, name=name)  # type: ignore[arg-type, misc]
    return stopped(matrix if batch_shape is None else paddle.tile(matrix, [*batch_shape, 1, 1]))


@layer(diagonal=NUMBERS | ARRAY)
def diag(diagonal: Any) -> Tensor:
    """A square matrix with these values on its diagonal."""
    return stopped(paddle.diag(diagonal if isinstance(diagonal, Tensor) else assign(diagonal)))


@layer(input=NUMBERS, diagonal=INT)
def tril(input: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero what lies above a diagonal."""
    return paddle.tril(input, diagonal, name=name)


@layer(input=NUMBERS, diagonal=INT)
def triu(input: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Zero what lies below a diagonal."""
    return paddle.triu(input, diagonal, name=name)


@layer(x=TENSOR, axis=INT | list_of(INT))
def reverse(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    """Reverse the order along some axes."""
    return paddle.flip(x, as_list(axis))


@layer(x=TENSOR)
def argmax(x: Tensor, axis: int = 0) -> Tensor:
    """The position of the largest element along an axis."""
    with mode.named("arg_max"):
        return stopped(one(paddle.argmax(x, axis)))


@layer(x=TENSOR)
def argmin(x: Tensor, axis: int = 0) -> Tensor:
    """The position of the smallest element along an axis."""
    with mode.named("arg_min"):
        return stopped(one(paddle.argmin(x, axis)))


@layer(input=NUMBERS)
def argsort(input: Tensor, axis: int = -1, descending: bool = False, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The sorted values, and where each came from. As in 1.x, no gradient flows through either in a program."""
    with mode.named("argsort", name):
        found = call("argsort", {"X": input}, {"axis": axis, "descending": descending})
    return beside.stopped_in_program(found["Out"]), stopped(found["Indices"])


@layer(input=NUMBERS)
def topk(input: Tensor, k: int | Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The `k` largest values along the last axis and their positions. As in 1.x, no gradient flows through either."""
    with mode.named("top_k", name):
        found = (
            call("top_k", {"X": input, "K": k}, {}) if isinstance(k, Tensor) else call("top_k", {"X": input}, {"k": k})
        )
    return stopped(found["Out"]), stopped(found["Indices"])


@layer(x=TENSOR)
def has_inf(x: Tensor) -> Tensor:
    """Whether any element is infinite."""
    return reduction.has_inf([x])


@layer(x=TENSOR)
def has_nan(x: Tensor) -> Tensor:
    """Whether any element is not a number."""
    return reduction.has_nan([x])


@layer(x=NUMBERS)
def isfinite(x: Tensor) -> Tensor:
    """Whether all elements are finite."""
    return reduction.all_finite([x])
