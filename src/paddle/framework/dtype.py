"""Element types."""

from __future__ import annotations

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import (
    DType as dtype,
    DTypeLike,
    bfloat16,
    bool_ as bool,
    complex64,
    complex128,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

__all__ = [
    "bfloat16", "bool", "complex64", "complex128", "dtype", "float8_e4m3fn", "float8_e5m2", "float16", "float32",
    "float64", "get_default_dtype", "int8", "int16", "int32", "int64", "set_default_dtype", "uint8", "uint16",
    "uint32", "uint64",
]  # fmt: skip


def get_default_dtype() -> str:
    """The name of the type that new floating-point tensors and parameters have."""
    return dtypes.default().label


def set_default_dtype(d: DTypeLike) -> None:
    dtypes.set_default(d)
