"""What a tensor is like, and the parts of a complex one."""

from __future__ import annotations

from typing import Any

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.public import public
from paddle.tensor._operands import tensor_argument
from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import complexes
from paddlewheel.values.tensor import Tensor

__all__ = ["imag", "is_complex", "is_floating_point", "is_integer", "numel", "rank", "real", "shape"]


@public(method=False)
def shape(input: Tensor) -> Tensor:
    """The shape as a tensor, which in a program has the sizes that `x.shape` gives as -1. It is int32 until 3.0."""
    sizes = copies.shape(input)
    if not dialect.of(sizes).int64_shape:
        return sizes
    return copies.cast(sizes, dtype=dtypes.int64, source=dtypes.int32)


def rank(input: Tensor) -> Tensor:
    """The number of axes, as a tensor."""
    return scalar(constants.full(value=tensor_argument(input, "input").ndim, dtype=dtypes.int32))


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as a tensor."""
    return scalar(copies.numel(x, name=name))


def _type_of(x: Any) -> dtypes.DType:
    if not isinstance(x, Tensor):
        raise WrongType(f"Expected a tensor, but got {type(x).__name__}.")
    return x.dtype


def is_complex(x: Tensor) -> bool:
    return _type_of(x).is_complex


def is_floating_point(x: Tensor) -> bool:
    return _type_of(x).is_floating_point


def is_integer(x: Tensor) -> bool:
    return _type_of(x).is_integer


def real(x: Tensor, name: str | None = None) -> Tensor:
    """A copy of the real parts."""
    return complexes.real(x, name=name)


def imag(x: Tensor, name: str | None = None) -> Tensor:
    """A copy of the imaginary parts."""
    return complexes.imag(x, name=name)
