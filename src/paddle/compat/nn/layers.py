"""Pooling, linear, softmax and unfolding layers with PyTorch's arguments and layouts."""

from __future__ import annotations

from typing import Any

from paddle import nn
from paddle.compat.nn import functional
from paddlewheel.values.tensor import Tensor

__all__ = ["AvgPool1D", "AvgPool1d", "AvgPool2D", "AvgPool2d", "AvgPool3D", "AvgPool3d", "Linear", "Softmax", "Unfold"]


class AvgPool1D(nn.AvgPool1D):
    """Padding counts towards the average by default."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, exclusive=not count_include_pad, ceil_mode=ceil_mode)


class _CountingPadding:
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, not count_include_pad, divisor_override)  # type: ignore[call-arg]


class AvgPool2D(_CountingPadding, nn.AvgPool2D):
    """Padding counts towards the average by default."""


class AvgPool3D(_CountingPadding, nn.AvgPool3D):
    """Padding counts towards the average by default."""


AvgPool1d, AvgPool2d, AvgPool3d = AvgPool1D, AvgPool2D, AvgPool3D


class Linear(nn.Layer):
    """The weight is [out, in]. It and the bias start uniform within `1 / sqrt(in_features)`."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        limit = max(in_features, 1) ** -0.5
        start = {"dtype": dtype, "default_initializer": nn.initializer.Uniform(-limit, limit)}
        self.weight = self.create_parameter([out_features, in_features], **start)
        self.bias = self.create_parameter([out_features], is_bias=True, **start) if bias else None
        if device is not None:
            self.to(device)

    def forward(self, input: Tensor) -> Tensor:
        return functional.linear(input, self.weight, self.bias)


class Softmax(nn.Layer):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Tensor) -> Tensor:
        return functional.softmax(input, self.dim)


class Unfold(nn.Unfold):
    def __init__(self, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
