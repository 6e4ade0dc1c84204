"""The limits of each element type, and the other names that 3.x has for types and constants."""

from __future__ import annotations

import builtins
from dataclasses import dataclass

import numpy as np

from paddle._core.public import public
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import (
    DTypeLike,
    complex64 as cfloat,
    complex128 as cdouble,
    float16 as half,
    float32 as float,
    float64 as double,
)
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values import memory

__all__ = ["cdouble", "cfloat", "double", "finfo", "float", "half", "iinfo"]

short, int, long = dtypes.int16, dtypes.int32, dtypes.int64  # Not exported, lest `import *` hide Python's `int`.


class _Limits:
    def __repr__(self) -> str:
        shown = (
            f"{key}={value:g}" if isinstance(value, builtins.float) else f"{key}={value}"
            for key, value in vars(self).items()
        )
        return f"paddle.{'finfo' if isinstance(self, FloatLimits) else 'iinfo'}({', '.join(shown)})"


@dataclass(frozen=True, repr=False)
class FloatLimits(_Limits):
    min: builtins.float
    max: builtins.float
    eps: builtins.float
    resolution: builtins.float
    smallest_normal: builtins.float
    tiny: builtins.float
    bits: builtins.int
    dtype: str


@dataclass(frozen=True, repr=False)
class IntegerLimits(_Limits):
    min: builtins.int
    max: builtins.int
    bits: builtins.int
    dtype: str


@public(method=False, aliases={"type": "dtype"})
def finfo(dtype: DTypeLike) -> FloatLimits:
    """The range and the precision of a floating type, or of the parts of a complex one."""
    chosen = dtypes.as_dtype(dtype)
    if not chosen.is_inexact:
        raise InvalidArgument(f"finfo takes a floating or complex type, but got {chosen.label}.", hint="Use iinfo.")
    found = memory.float_limits(chosen)
    return FloatLimits(*(getattr(found, name) for name in FloatLimits.__annotations__))


@public(method=False)
def iinfo(dtype: DTypeLike) -> IntegerLimits:
    """The range of an integer type."""
    chosen = dtypes.as_dtype(dtype)
    if not chosen.is_integer:
        raise InvalidArgument(f"iinfo takes an integer type, but got {chosen.label}.", hint="Use finfo.")
    found = np.iinfo(chosen.numpy)
    return IntegerLimits(found.min, found.max, found.bits, chosen.label)
