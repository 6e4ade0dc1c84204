"""Element types and variable kinds, with the numbers that Paddle's files give them."""

from __future__ import annotations

import enum
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch

from paddlewheel.core.errors import BadChoice, WrongType

DTypeLike: TypeAlias = "DType | str | np.dtype[Any] | type | int"

_KNOWN: dict[Any, DType] = {}
PRINTING = SimpleNamespace(as_var_types=False, as_dense=True)  # The API sets these as the release does.


class DType:
    """An element type. There is one object for each, so `is` compares them."""

    def __init__(self, label: str, name: str, code: int, stored_as: str | None = None) -> None:
        self.label = label  # "float32"
        self.name = name  # "FP32"
        self.value = code
        self.torch: torch.dtype = getattr(torch, label)
        self.numpy: np.dtype[Any] = np.dtype(stored_as or label)
        self.itemsize: int = self.numpy.itemsize
        self.is_floating_point: bool = self.torch.is_floating_point
        self.is_complex: bool = self.torch.is_complex
        self.is_inexact = self.is_floating_point or self.is_complex
        self.is_integer = not self.is_inexact and label != "bool"
        for key in (self, label, code, self.torch, self.numpy):
            _KNOWN.setdefault(key, self)

    def __repr__(self) -> str:
        return f"VarType.{self.name}" if PRINTING.as_var_types else f"paddle.{self.label}"

    def __int__(self) -> int:
        return self.value

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.label,)


bool_ = DType("bool", "BOOL", 0)
int16 = DType("int16", "INT16", 1)
int32 = DType("int32", "INT32", 2)
int64 = DType("int64", "INT64", 3)
float16 = DType("float16", "FP16", 4)
float32 = DType("float32", "FP32", 5)
float64 = DType("float64", "FP64", 6)
uint8 = DType("uint8", "UINT8", 20)
int8 = DType("int8", "INT8", 21)
# NumPy has no bfloat16, so Paddle passes its bits as uint16, and reads any uint16 array that way.
bfloat16 = DType("bfloat16", "BF16", 22, stored_as="uint16")
complex64 = DType("complex64", "COMPLEX64", 23)
complex128 = DType("complex128", "COMPLEX128", 24)
float8_e4m3fn = DType("float8_e4m3fn", "FP8_E4M3FN", 32, stored_as="int8")
float8_e5m2 = DType("float8_e5m2", "FP8_E5M2", 33, stored_as="int8")
uint16 = DType("uint16", "UINT16", 36)
uint32 = DType("uint32", "UINT32", 37)
uint64 = DType("uint64", "UINT64", 38)
_KNOWN["uint16"] = bfloat16

ALL: tuple[DType, ...] = tuple(dict.fromkeys(_KNOWN.values()))
FROM_TORCH: dict[torch.dtype, DType] = {dtype.torch: dtype for dtype in ALL}


class Kind(enum.IntEnum):
    """What a variable holds."""

    LOD_TENSOR = 7
    DENSE_TENSOR = 7
    SELECTED_ROWS = 8
    FEED_MINIBATCH = 9
    FETCH_LIST = 10
    STEP_SCOPES = 11
    LOD_RANK_TABLE = 12
    LOD_TENSOR_ARRAY = 13
    DENSE_TENSOR_ARRAY = 13
    PLACE_LIST = 14
    READER = 15
    RAW = 17
    TUPLE = 18
    STRING = 25
    STRINGS = 26
    VOCAB = 27
    FEED_LIST = 28
    SPARSE_COO = 30
    SPARSE_CSR = 31

    def __str__(self) -> str:
        return f"VarType.{self.name.replace('LOD_TENSOR', 'DENSE_TENSOR') if PRINTING.as_dense else self.name}"


def as_dtype(dtype: Any) -> DType:
    """Accept a name, a NumPy or Python type, a file's code or a `DType`."""
    try:
        return _KNOWN[dtype]
    except (KeyError, TypeError):
        pass
    try:
        if dtype is not None:
            return _KNOWN[np.dtype(dtype)]
    except (KeyError, TypeError):
        pass
    raise BadChoice(f"Expected an element type such as 'float32' or 'int64', but got {dtype!r}.")


def promote(first: DType, second: DType) -> DType:
    return first if first is second else FROM_TORCH[torch.promote_types(first.torch, second.torch)]


_default = float32


def default() -> DType:
    """The type of new floating-point tensors. PyTorch's own default is left alone."""
    return _default


def set_default(dtype: DTypeLike) -> None:
    global _default
    chosen = as_dtype(dtype)
    if chosen not in (float16, bfloat16, float32, float64):
        raise WrongType(f"The default type must be float16, bfloat16, float32 or float64, but got {chosen.label}.")
    _default = chosen


def or_default(dtype: DTypeLike | None) -> DType:
    return _default if dtype is None else as_dtype(dtype)
