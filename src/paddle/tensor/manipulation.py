"""Rearranging tensors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.ops import basic, joining
from paddlewheel.values.tensor import Tensor

__all__ = ["cast", "concat", "split"]


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    return basic.cast(x, dtype=dtype, source=x.dtype)


def concat(x: Sequence[Tensor], axis: Any = 0, name: str | None = None) -> Tensor:
    return joining.concat(x, axis=axis, name=name)


def split(x: Tensor, num_or_sections: Any, axis: Any = 0, name: str | None = None) -> list[Tensor]:
    if isinstance(num_or_sections, list | tuple):
        return joining.split(x, sections=num_or_sections, axis=axis, name=name)
    return joining.split(x, num=num_or_sections, axis=axis, name=name)
