"""Bringing numbers, arrays and tensors of different types together for one operation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DType, DTypeLike
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch.beside import constant as constant, from_array as from_array
from paddlewheel.dispatch.calling import tensor_argument as tensor_argument
from paddlewheel.ops import rules
from paddlewheel.ops.creation import copies
from paddlewheel.schema import Spec
from paddlewheel.values.tensor import Tensor

Operand: TypeAlias = "Tensor | bool | int | float | complex"
Axis: TypeAlias = "int | Sequence[int] | Tensor | None"

NUMBERS = (bool, int, float, complex)


def ends_with_name(*args: Any) -> bool:
    """Whether a call is in the order of 2.6, when the name stood where newer parameters stand now."""
    return isinstance(args[-1], str)


def from_front(axis: Any, x: Tensor) -> Any:
    """An axis for the ops that Paddle runs wrongly, or not at all, if a saved one counts from the end."""
    return rules.as_axis(axis, tensor_argument(x).ndim) if type(axis) is int and axis < 0 else axis


def cast(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    """`x` itself where it has the type already, or none is asked for."""
    if dtype is None or x.dtype is dtype or x.dtype is (dtype := dtypes.as_dtype(dtype)):
        return x
    return copies.cast(x, dtype=dtype, source=x.dtype)


def inexact(x: Tensor) -> Tensor:
    return x if tensor_argument(x).dtype.is_inexact else cast(x, dtypes.float32)


def type_with_number(dtype: DType, number: Any) -> DType:
    """A number widens a tensor's type only if it is of a higher kind, or an integer that does not fit."""
    if isinstance(number, complex):
        return dtype if dtype.is_complex else dtypes.complex128 if dtype is dtypes.float64 else dtypes.complex64
    if dtype.is_inexact or isinstance(number, bool):
        return dtype
    if isinstance(number, float):
        return dtypes.float32
    if dtype is dtypes.int64 or not dtype.is_integer:
        return dtypes.int64
    limits = np.iinfo(dtype.numpy)
    return dtype if limits.min <= number <= limits.max else dtypes.int64


def _beside(x: Tensor, other: Any) -> tuple[Tensor, Tensor]:
    if isinstance(other, np.generic):
        other = other.item()
    if isinstance(other, NUMBERS):
        dtype = type_with_number(x.dtype, other)
        return cast(x, dtype), constant(x, other, dtype)
    if isinstance(other, np.ndarray | list | tuple):
        return pair(x, from_array(x, other))
    raise WrongType(f"Expected a tensor, a number or an array as the other operand, but got {type(other).__name__}.")


def pair(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """Two tensors of one type. A 0-d tensor does not widen another of its own kind."""
    if not isinstance(x, Tensor):
        return _beside(y, x)[::-1] if isinstance(y, Tensor) else pair(tensor_argument(x), y)
    if not isinstance(y, Tensor):
        return _beside(x, y)
    if x.dtype is y.dtype:
        return x, y
    dtype = rules.promoted(Spec((1,) * x.ndim, x.dtype), Spec((1,) * y.ndim, y.dtype))
    return cast(x, dtype), cast(y, dtype)
