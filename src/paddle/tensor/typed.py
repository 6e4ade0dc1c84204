"""Constructors named for an element type, and `paddle.tensor(...)`, which 3.x took over from PyTorch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._core.importer import make_callable
from paddle._core.public import public
from paddle.tensor.creation import as_tensor, empty
from paddlewheel.values.tensor import Tensor

__all__ = [
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor", "HalfTensor",
    "IntTensor", "LongTensor", "ShortTensor",
]  # fmt: skip


def _constructor(dtype: str) -> Callable[..., Tensor]:
    @public(method=False)
    def make(*args: Any, **kwargs: Any) -> Tensor:
        """A tensor of the given data or, given integers, of that shape."""
        if all(isinstance(arg, int) for arg in args):
            return empty(list(args) or [0], dtype, **kwargs)
        return as_tensor(*args, dtype=dtype, **kwargs)  # type: ignore[misc]

    return make


BFloat16Tensor, HalfTensor, FloatTensor, DoubleTensor = map(_constructor, ("bfloat16", "float16", "float32", "float64"))
BoolTensor, ByteTensor, CharTensor = map(_constructor, ("bool", "uint8", "int8"))
ShortTensor, IntTensor, LongTensor = map(_constructor, ("int16", "int32", "int64"))


make_callable("paddle.tensor", as_tensor)
