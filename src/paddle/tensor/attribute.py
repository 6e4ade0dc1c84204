"""What a tensor is like, as a tensor or as a bool."""

from __future__ import annotations

from paddlewheel.ops import basic
from paddlewheel.values.tensor import Tensor

__all__ = ["shape"]


def shape(input: Tensor) -> Tensor:
    return basic.shape(input)
