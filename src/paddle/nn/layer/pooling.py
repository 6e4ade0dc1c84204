"""Pooling as layers."""

from __future__ import annotations

from typing import Any

from paddle._core.public import export_definitions, public
from paddle.nn.functional import pooling
from paddle.nn.layer.configured import Configured, same_as
from paddle.nn.layer.spatial import Spatial
from paddlewheel.values.tensor import Tensor


class _Pool(Configured):
    _shown = "kernel_size stride padding"
    _attribute_prefix = ""
    _renamed = {"kernel_size": "ksize", "divisor_override": "divisor"}
    kernel_size = same_as("ksize")


class _Windowed(_Pool):
    def __init__(self, kernel_size: Any, stride: Any, padding: Any, name: str | None, **more: Any) -> None:
        super().__init__(kernel_size=kernel_size, stride=stride, padding=padding, name=name, **more)


class _Adaptive(Configured):
    output_size, return_indices = same_as("_output_size"), same_as("_return_mask")


class _Unpool(_Windowed, Spatial):
    _shown = "output_size"

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        data_format: str = "NCHW",
        output_size: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, name, data_format=data_format, output_size=output_size)

    @public(aliases={"input": "x"})
    def forward(self, x: Tensor, indices: Tensor, output_size: Any = None) -> Tensor:  # type: ignore[override]
        chosen = {} if output_size is None else {"output_size": output_size}
        return self._function(x, indices, **self._settings() | chosen)  # type: ignore[misc]


class _AvgPool(_Windowed, Spatial):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        exclusive: bool = True,
        divisor_override: float | None = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size,
            stride,
            padding,
            name,
            ceil_mode=ceil_mode,
            exclusive=exclusive,
            divisor_override=divisor_override,
            data_format=data_format,
        )


class _MaxPool(_Windowed, Spatial):
    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, name, return_mask=return_mask, ceil_mode=ceil_mode, data_format=data_format
        )


class _LPPool(_Windowed, Spatial):
    _shown = "norm_type kernel_size stride padding"

    def __init__(
        self,
        norm_type: float,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(
            kernel_size, stride, padding, name, norm_type=norm_type, ceil_mode=ceil_mode, data_format=data_format
        )


class _AdaptiveAvgPool(_Adaptive, Spatial):
    _shown = "output_size"

    def __init__(self, output_size: Any, data_format: str = "NCHW", name: str | None = None) -> None:
        super().__init__(output_size=output_size, data_format=data_format, name=name)


class _AdaptiveMaxPool(_Adaptive):
    @public(aliases={"return_indices": "return_mask"})
    def __init__(self, output_size: Any, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__(output_size=output_size, return_mask=return_mask, name=name)


class _FractionalMaxPool(Configured):
    _shown = "output_size return_mask"

    def __init__(
        self,
        output_size: Any,
        kernel_size: Any = None,
        random_u: float | None = None,
        return_mask: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            output_size=output_size, kernel_size=kernel_size, random_u=random_u, return_mask=return_mask, name=name
        )


class AvgPool1D(_Windowed, function=pooling.avg_pool1d):
    """`functional.avg_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        exclusive: bool = True,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, name, exclusive=exclusive, ceil_mode=ceil_mode)


class MaxPool1D(_Windowed, function=pooling.max_pool1d):
    """`functional.max_pool1d` as a layer."""

    def __init__(
        self,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        return_mask: bool = False,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, name, return_mask=return_mask, ceil_mode=ceil_mode)


class MaxUnPool1D(_Unpool, function=pooling.max_unpool1d, dims=1):
    """`functional.max_unpool1d` as a layer."""


class AdaptiveAvgPool1D(_Pool, function=pooling.adaptive_avg_pool1d):
    """`functional.adaptive_avg_pool1d` as a layer."""

    _shown = "output_size"

    def __init__(self, output_size: Any, name: str | None = None) -> None:
        super().__init__(output_size=output_size, name=name)


class AdaptiveMaxPool1D(_Pool, function=pooling.adaptive_max_pool1d):
    """`functional.adaptive_max_pool1d` as a layer."""

    _shown = "output_size return_mask"
    return_indices = same_as("return_mask")

    @public(aliases={"return_indices": "return_mask"})
    def __init__(self, output_size: Any, return_mask: bool = False, name: str | None = None) -> None:
        super().__init__(output_size=output_size, return_mask=return_mask, name=name)


class LPPool1D(_LPPool, function=pooling.lp_pool1d, dims=1):
    """`functional.lp_pool1d` as a layer."""


class AvgPool2D(_AvgPool, function=pooling.avg_pool2d, dims=2):
    """`functional.avg_pool2d` as a layer."""


class MaxPool2D(_MaxPool, function=pooling.max_pool2d, dims=2):
    """`functional.max_pool2d` as a layer."""


class MaxUnPool2D(_Unpool, function=pooling.max_unpool2d, dims=2):
    """`functional.max_unpool2d` as a layer."""


class AdaptiveAvgPool2D(_AdaptiveAvgPool, function=pooling.adaptive_avg_pool2d, dims=2):
    """`functional.adaptive_avg_pool2d` as a layer."""


class AdaptiveMaxPool2D(_AdaptiveMaxPool, function=pooling.adaptive_max_pool2d):
    """`functional.adaptive_max_pool2d` as a layer."""


class LPPool2D(_LPPool, function=pooling.lp_pool2d, dims=2):
    """`functional.lp_pool2d` as a layer."""


class FractionalMaxPool2D(_FractionalMaxPool, function=pooling.fractional_max_pool2d):
    """`functional.fractional_max_pool2d` as a layer."""


class AvgPool3D(_AvgPool, function=pooling.avg_pool3d, dims=3):
    """`functional.avg_pool3d` as a layer."""


class MaxPool3D(_MaxPool, function=pooling.max_pool3d, dims=3):
    """`functional.max_pool3d` as a layer."""


class MaxUnPool3D(_Unpool, function=pooling.max_unpool3d, dims=3):
    """`functional.max_unpool3d` as a layer."""


class AdaptiveAvgPool3D(_AdaptiveAvgPool, function=pooling.adaptive_avg_pool3d, dims=3):
    """`functional.adaptive_avg_pool3d` as a layer."""


class AdaptiveMaxPool3D(_AdaptiveMaxPool, function=pooling.adaptive_max_pool3d):
    """`functional.adaptive_max_pool3d` as a layer."""


class FractionalMaxPool3D(_FractionalMaxPool, function=pooling.fractional_max_pool3d):
    """`functional.fractional_max_pool3d` as a layer."""


AdaptiveMaxPool1d, AdaptiveMaxPool2d, AdaptiveMaxPool3d = AdaptiveMaxPool1D, AdaptiveMaxPool2D, AdaptiveMaxPool3D
LPPool1d, LPPool2d = LPPool1D, LPPool2D
AdaptiveAvgPool1d, AdaptiveAvgPool2d, AdaptiveAvgPool3d = AdaptiveAvgPool1D, AdaptiveAvgPool2D, AdaptiveAvgPool3D
MaxUnpool1d, MaxUnpool2d, MaxUnpool3d = MaxUnPool1D, MaxUnPool2D, MaxUnPool3D

export_definitions(globals())
