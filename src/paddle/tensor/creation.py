"""Making tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from paddle._release import scalar
from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch import mode
from paddlewheel.ops import basic, creation
from paddlewheel.values import memory
from paddlewheel.values.tensor import Tensor

__all__ = ["arange", "assign", "clone", "full", "full_like", "ones", "ones_like", "to_tensor", "zeros", "zeros_like"]


def to_tensor(data: Any, dtype: DTypeLike | None = None, place: Any = None, stop_gradient: bool = True) -> Tensor:
    """Copy an array, a number, nested lists or a tensor into a new tensor."""
    chosen = None if dtype is None else dtypes.as_dtype(dtype)
    if not mode.is_static():
        return scalar(memory.copied(data, chosen, place, stop_gradient))
    made = assign(data if isinstance(data, Tensor) else memory.copied(data, chosen, "cpu", True).numpy())
    made.stop_gradient = stop_gradient
    return made


def assign(x: Any, output: Tensor | None = None) -> Tensor:
    if isinstance(x, Tensor):
        return basic.assign(x, out=output)
    array = np.asarray(x)
    return basic.assign_value(values=array, shape=array.shape, dtype=array.dtype, out=output)


def clone(x: Tensor, name: str | None = None) -> Tensor:
    return basic.assign(x, name=name)


def full(shape: Any, fill_value: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return basic.full(shape=shape, value=fill_value, dtype=dtypes.or_default(dtype), name=name)


def zeros(shape: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return full(shape, 0.0, dtype, name)


def ones(shape: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return full(shape, 1.0, dtype, name)


def full_like(x: Tensor, fill_value: Any, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return basic.full_like(x, value=fill_value, dtype=dtype or x.dtype, name=name)


def zeros_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return full_like(x, 0, dtype, name)


def ones_like(x: Tensor, dtype: DTypeLike | None = None, name: str | None = None) -> Tensor:
    return full_like(x, 1, dtype, name)


def arange(
    start: Any = 0, end: Any = None, step: Any = 1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    bounds = (0, start, step) if end is None else (start, end, step)
    dtype = dtype or (dtypes.default() if any(isinstance(each, float) for each in bounds) else dtypes.int64)
    return creation.arange(
        *(e.astype(dtype) if isinstance(e, Tensor) else full([1], e, dtype) for e in bounds), name=name
    )
