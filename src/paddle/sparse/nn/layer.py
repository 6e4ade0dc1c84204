"""The functions of `functional` as layers, and batch normalization of the values that are kept."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle import nn
from paddle._core.checks import one_of
from paddle.nn.layer.spatial import Spatial
from paddle.sparse.creation import SparseTensor
from paddle.sparse.nn import functional
from paddle.sparse.unary import checked
from paddlewheel.core.errors import Unimplemented

__all__ = [
    "BatchNorm", "Conv2D", "Conv3D", "LeakyReLU", "MaxPool3D", "ReLU", "ReLU6", "Softmax", "SubmConv2D", "SubmConv3D",
    "SyncBatchNorm",
]  # fmt: skip

_Size = int | Sequence[int]


class ReLU(nn.ReLU, function=functional.relu):
    """`functional.relu` as a layer."""


class ReLU6(nn.ReLU6, function=functional.relu6):
    """`functional.relu6` as a layer."""


class LeakyReLU(nn.LeakyReLU, function=functional.leaky_relu):
    """`functional.leaky_relu` as a layer."""


class Softmax(nn.Softmax, function=functional.softmax):
    """`functional.softmax` as a layer."""


class MaxPool3D(nn.Layer):
    """`functional.max_pool3d` as a layer."""

    def __init__(
        self,
        kernel_size: _Size,
        stride: _Size | None = None,
        padding: _Size = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NDHWC",
        name: str | None = None,
    ) -> None:
        super().__init__()
        if return_mask:
            raise Unimplemented("Sparse pooling has no `return_mask`.")
        self._settings = kernel_size, stride, padding, ceil_mode, data_format

    def forward(self, x: Any) -> SparseTensor:
        return functional.max_pool3d(x, *self._settings)


class BatchNorm(nn.BatchNorm1D):
    """Batch normalization over the sites that are kept."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NDHWC",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        one_of(data_format, ("NHWC", "NDHWC"), "data_format")
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, "NC", use_global_stats, name)

    def forward(self, input: Any) -> SparseTensor:
        input = checked(input)
        return input._with(super().forward(input.values()))


class SyncBatchNorm(nn.SyncBatchNorm):
    """`BatchNorm`, with statistics over all processes."""

    def forward(self, x: Any) -> SparseTensor:
        x = checked(x)
        return x._with(super().forward(x.values()))


class _Convolution(Spatial):
    _channels_last = True

    def _make(
        self, channels: tuple[int, int], kernel_size: _Size, padding_mode: str, attrs: tuple[Any, Any], *settings: Any
    ) -> None:
        super().__init__()
        if padding_mode != "zeros":
            raise Unimplemented(f"Sparse convolutions pad with zeros, but `padding_mode` is {padding_mode!r}.")
        kernel = [kernel_size] * self._dims if isinstance(kernel_size, int) else list(kernel_size)
        start = nn.initializer.Normal(0.0, math.sqrt(2 / (channels[0] * math.prod(kernel))))
        self.weight = self.create_parameter([*kernel, *channels], attrs[0], default_initializer=start)
        self.bias = self.create_parameter([channels[1]], attrs[1], is_bias=True)
        self._settings = settings


class _Spreading(_Convolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Size,
        stride: _Size = 1,
        padding: _Size = 0,
        dilation: _Size = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NHWC",
    ) -> None:
        settings = stride, padding, dilation, groups, data_format
        self._make((in_channels, out_channels), kernel_size, padding_mode, (weight_attr, bias_attr), *settings)

    def forward(self, x: SparseTensor) -> SparseTensor:
        return (functional.conv2d if self._dims == 2 else functional.conv3d)(x, self.weight, self.bias, *self._settings)


class _Submanifold(_Convolution):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: _Size,
        stride: _Size = 1,
        padding: _Size = 0,
        dilation: _Size = 1,
        groups: int = 1,
        padding_mode: str = "zeros",
        key: str | None = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NHWC",
        backend: str | None = None,
    ) -> None:
        settings = stride, padding, dilation, groups, data_format
        self._make((in_channels, out_channels), kernel_size, padding_mode, (weight_attr, bias_attr), *settings)

    def forward(self, x: SparseTensor) -> SparseTensor:
        convolve = functional.subm_conv2d if self._dims == 2 else functional.subm_conv3d
        return convolve(x, self.weight, self.bias, *self._settings)


class Conv2D(_Spreading, dims=2):
    """A sparse convolution that keeps each site whose window holds one."""


class Conv3D(_Spreading, dims=3):
    """`Conv2D` for volumes."""


class SubmConv2D(_Submanifold, dims=2):
    """A sparse convolution that keeps the input's own sites. `key` and `backend` only tune Paddle's kernels."""


class SubmConv3D(_Submanifold, dims=3):
    """`SubmConv2D` for volumes."""
