"""Convolutions as layers."""

from __future__ import annotations

import math
from typing import Any

from paddle._core.checks import one_of
from paddle.nn._arguments import is_channels_last, per_axis, window_padding, x_or_input
from paddle.nn.functional.common import pad
from paddle.nn.functional.conv import convolve
from paddle.nn.initializer import Normal
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.spatial import Spatial
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.layer_names import convolution_prefix
from paddlewheel.ops.nn.conv import convolution
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Conv1D", "Conv1DTranspose", "Conv1d", "Conv2D", "Conv2DTranspose", "Conv2d", "Conv3D", "Conv3DTranspose", "Conv3d",
]  # fmt: skip


class _ConvNd(Layer):
    _op_type, _use_cudnn = "conv2d", True  # Hints, which subclasses pass to `_conv_nd`.

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        transposed: bool,
        dims: int,
        stride: Any = 1,
        padding: Any = 0,
        padding_mode: str = "zeros",
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if weight_attr is False or groups < 1 or in_channels % groups or out_channels % groups:
            raise InvalidArgument(
                f"A convolution needs a weight, and its {groups} groups must divide "
                f"its {in_channels} input and {out_channels} output channels."
            )
        last = is_channels_last(data_format, dims)
        self._in_channels, self._out_channels, self._groups = in_channels, out_channels, groups
        self._param_attr, self._bias_attr, self._dtype = weight_attr, bias_attr, dtypes.or_default(dtype).label
        self._data_format, self._channel_dim = data_format, dims + 1 if last else 1
        self._kernel_size = per_axis(kernel_size, dims, "kernel_size")
        self._stride, self._dilation = per_axis(stride, dims, "stride"), per_axis(dilation, dims, "dilation")
        self._padding, self.output_padding = padding, output_padding
        self._padding_mode = one_of(padding_mode, ("zeros", "reflect", "replicate", "circular"), "padding_mode")
        self._updated_padding, self._padding_algorithm = window_padding(padding, dims, last)
        if padding_mode != "zeros":
            if self._padding_algorithm == "SAME":
                raise InvalidArgument(f"The padding mode {padding_mode!r} needs `padding` as numbers.")
            numbers, step = self._updated_padding, len(self._updated_padding) // dims
            self._reversed_padding_repeated_twice = [
                numbers[i * step + end] for i in reversed(range(dims)) for end in (0, step - 1)
            ]
            self._updated_padding = [0] * dims
        if transposed:
            shape, start = [in_channels, out_channels // groups], None
        else:
            shape = [out_channels, in_channels // groups]
            start = Normal(0.0, math.sqrt(2 / max(in_channels * math.prod(self._kernel_size), 1)))
        self.weight = self.create_parameter(shape + self._kernel_size, weight_attr, dtype, False, start, device)
        self.bias = self.create_parameter([out_channels], bias_attr, dtype, True, None, device)

    @x_or_input
    def forward(self, x: Any = None, *, input: Any = None) -> Tensor:
        x = x if input is None else input
        if self._padding_mode != "zeros":
            x = pad(x, self._reversed_padding_repeated_twice, self._padding_mode, data_format=self._data_format)
        if len(self._kernel_size) == 1:
            padding = self._padding if self._padding_mode == "zeros" else 0
            return convolve(
                1,
                x,
                self.weight,
                self.bias,
                self._stride,
                padding,
                self._dilation,
                self._groups,
                self._data_format,
                None,
            )
        return convolution(
            x,
            self.weight,
            self.bias,
            strides=self._stride,
            paddings=self._updated_padding,
            padding_algorithm=self._padding_algorithm,
            dilations=self._dilation,
            groups=self._groups,
            data_format=self._data_format,
            name=convolution_prefix(self.weight, self._groups),
        )

    def extra_repr(self) -> str:
        ones = [1] * len(self._kernel_size)
        settings = [
            ("stride", self._stride, ones), ("padding", self._padding, 0),
            ("padding_mode", self._padding_mode, "zeros"), ("output_padding", self.output_padding, 0),
            ("dilation", self._dilation, ones), ("groups", self._groups, 1), ("data_format", self._data_format, None),
        ]  # fmt: skip
        shown = "".join(f", {name}={value}" for name, value, default in settings if value != default)
        return f"{self._in_channels}, {self._out_channels}, kernel_size={self._kernel_size}{shown}"


class _Convolution(_ConvNd, Spatial):
    _former_order = """self in_channels out_channels kernel_size stride padding dilation groups padding_mode
        weight_attr bias_attr data_format"""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        *,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, False, self._dims, stride, padding, padding_mode, 0, dilation,
            groups, weight_attr, bias_attr if bias else False, data_format, device, dtype,
        )  # fmt: skip


class _Transposed(_ConvNd):
    def forward(self, x: Tensor, output_size: Any = None) -> Tensor:  # type: ignore[override]
        window = self._stride, self._padding, self._dilation, self._groups, self._data_format
        more = self.output_padding if output_size is None else 0
        return convolve(len(self._kernel_size), x, self.weight, self.bias, *window, None, more, output_size)


class _DilationFirst(_Transposed, Spatial):
    """`Conv1DTranspose` alone takes `groups` before `dilation`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, True, self._dims, stride, padding, "zeros", output_padding,
            dilation, groups, weight_attr, bias_attr, data_format,
        )  # fmt: skip


class Conv1D(_Convolution, dims=1):
    """`functional.conv1d` as a layer."""


class Conv1DTranspose(_Transposed):
    """`functional.conv1d_transpose` as a layer."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCL",
    ) -> None:
        super().__init__(
            in_channels, out_channels, kernel_size, True, 1, stride, padding, "zeros", output_padding, dilation, groups,
            weight_attr, bias_attr, data_format,
        )  # fmt: skip


class Conv2D(_Convolution, dims=2):
    """`functional.conv2d` as a layer."""


class Conv2DTranspose(_DilationFirst, dims=2):
    """`functional.conv2d_transpose` as a layer."""


class Conv3D(_Convolution, dims=3):
    """`functional.conv3d` as a layer."""


class Conv3DTranspose(_DilationFirst, dims=3):
    """`functional.conv3d_transpose` as a layer."""


Conv1d, Conv2d, Conv3d = Conv1D, Conv2D, Conv3D
