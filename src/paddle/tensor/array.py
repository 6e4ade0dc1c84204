"""Tensor arrays and the counters that index them. In eager mode an array is a Python list."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.public import public
from paddlewheel.control import arrays
from paddlewheel.control.arrays import is_array
from paddlewheel.core import dtypes
from paddlewheel.core.errors import OutOfRange, WrongType
from paddlewheel.ir import Variable as Variable
from paddlewheel.ops.control import flow
from paddlewheel.ops.creation import constants, copies
from paddlewheel.values.tensor import Tensor

__all__ = ["array_length", "array_read", "array_write", "create_array", "increment", "tensor_array_to_tensor"]


def _index(i: Any) -> Tensor:
    if isinstance(i, int) and not isinstance(i, bool):
        return constants.full(shape=[1], value=i, dtype=dtypes.int64)
    if not isinstance(i, Tensor) or not i.dtype.is_integer:
        raise WrongType(f"The index `i` must be an integer tensor, but got {i!r}.")
    return i if i.dtype is dtypes.int64 else copies.cast(i, dtype=dtypes.int64, source=i.dtype)


@public(method=False)
def create_array(dtype: dtypes.DTypeLike, initialized_list: Sequence[Tensor] | None = None) -> Any:
    """A tensor array that is empty, or holds the tensors of `initialized_list`."""
    items = () if initialized_list is None else initialized_list
    if not isinstance(items, list | tuple) or not all(isinstance(item, Tensor) for item in items):
        raise WrongType(f"`initialized_list` must be a list of tensors, but got {initialized_list!r}.")
    return arrays.of(items, dtype)


@public(method=False)
def array_write(x: Tensor, i: Tensor | int, array: Any = None) -> Any:
    """Put `x` at index `i` of `array`, or of a new one, and return the array. The index one past the end appends."""
    if not isinstance(x, Tensor):
        raise WrongType(f"`x` must be a tensor, but got {type(x).__name__}.")
    array = create_array(x.dtype) if array is None else arrays.checked(array)
    if is_array(array):
        return flow.array_write(x, _index(i), array, out=array)
    position = int(_index(i))
    if not 0 <= position <= len(array):
        raise OutOfRange(f"Cannot write at index {position} of an array of length {len(array)}.")
    array[position : position + 1] = [x]
    return array


@public(method=False)
def array_read(array: Any, i: Tensor | int) -> Tensor:
    """The tensor at index `i`."""
    return flow.array_read(array, _index(i)) if is_array(arrays.checked(array)) else array[int(_index(i))]


@public(method=False)
def array_length(array: Any) -> Any:
    """The number of items: an int in eager mode, and an int64 variable of shape [1] in a program."""
    return flow.array_length(array) if is_array(arrays.checked(array)) else len(array)


def tensor_array_to_tensor(
    input: Any, axis: int = 1, use_stack: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Concatenate or stack the items of an array. Also returns each item's size along `axis`."""
    input = arrays.of_list(input) if isinstance(input, list) else input
    joined, sizes = flow.array_to_tensor(arrays.checked(input), axis=axis, use_stack=use_stack, name=name)
    return joined, sizes.astype(dtypes.int64) if isinstance(input, list) and dialect.current.int64_counts else sizes


def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add `value` to the one element of `x`, in place, and return `x`."""
    if not isinstance(x, Tensor):
        raise WrongType(f"`x` must be a tensor, but got {type(x).__name__}.")
    return flow.increment(x, step=value, out=x, name=name)
