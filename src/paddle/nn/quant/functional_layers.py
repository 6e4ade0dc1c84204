"""Tensor functions as layers, so that quantization can find their results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.nn import Layer

__all__ = [
    "FloatFunctionalLayer", "add", "concat", "divide", "flatten", "matmul", "multiply", "reshape", "subtract",
    "transpose",
]  # fmt: skip


class FloatFunctionalLayer(Layer):
    """A layer that is called with the arguments of the function in `paddle` whose name it has."""

    _function: Callable[..., Any]

    def __init__(self) -> None:
        super().__init__()

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._function(*inputs, **kwargs)


add, concat, divide, flatten, matmul, multiply, reshape, subtract, transpose = (
    type(name, (FloatFunctionalLayer,), {"_function": staticmethod(getattr(paddle, name)), "__module__": __name__})
    for name in __all__[1:]
)
