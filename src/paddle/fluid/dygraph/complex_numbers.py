"""In 1.8 `paddle.complex` was a module. It is a function since, so it carries those names as attributes."""

from __future__ import annotations

from collections.abc import Callable

import paddle
from paddle.fluid import layers
from paddlewheel.values.tensor import Tensor


def ComplexVariable(real: Tensor, imag: Tensor) -> Tensor:
    """A tensor of complex numbers, which every function accepts as it does any other."""
    return paddle.complex(real, imag)


def reshape(x: Tensor, shape: list[int], inplace: bool = False, name: str | None = None) -> Tensor:
    return layers.reshape(x, shape, name=name)


def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    return layers.kron(x, y, name=name)


def trace(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None) -> Tensor:
    return layers.trace(input, offset, dim1, dim2, name=name)


def _elementwise(kind: str) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None, *, act: str | None = None) -> Tensor:
        return getattr(layers, kind)(x, y, axis, act, name)

    function.__name__ = function.__qualname__ = kind
    return function


namespace = paddle.complex
vars(namespace).update(
    {f"elementwise_{kind}": _elementwise(f"elementwise_{kind}") for kind in ("add", "sub", "mul", "div")},
    __path__=[],
    __spec__=None,
    kron=kron,
    matmul=layers.matmul,
    reshape=reshape,
    sum=layers.reduce_sum,
    trace=trace,
    transpose=layers.transpose,
)
