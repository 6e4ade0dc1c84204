"""The convolution and pooling classes of 1.x. `use_cudnn` is a hint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS, expects
from paddle.fluid.dygraph.common import FluidLayer
from paddle.static.nn.windows import Convolution, pooled, pooling, require_flag
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch.op_types import activated
from paddlewheel.values.tensor import Tensor

Sizes = int | Sequence[int]


class _Convolving(FluidLayer):
    def _build(
        self, convolution: Convolution, sizes: tuple[int, int, Sizes], attrs: tuple[Any, Any], use_cudnn: bool
    ) -> None:
        require_flag(use_cudnn, "use_cudnn")
        self._num_channels, self._num_filters, self._filter_size = sizes
        self._convolution = convolution
        self._stride, self._padding = convolution.attrs["strides"], convolution.attrs["paddings"]
        self._dilation, self._groups = convolution.attrs["dilations"], convolution.attrs["groups"]
        self.weight, self.bias = convolution.parameters(self._full_name, *sizes, *attrs, self._dtype)

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return activated(self._convolution(input, self.weight, self.bias), self._act)


class Conv2D(_Convolving):
    """Convolve images."""

    _axes = (2, "NCHW")

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: Sizes,
        stride: Sizes = 1,
        padding: Any = 0,
        dilation: Sizes = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        FluidLayer.__init__(self, dtype, act)
        convolution = Convolution.of(self._axes[0], stride, padding, dilation, groups, self._axes[1])
        self._build(convolution, (num_channels, num_filters, filter_size), (param_attr, bias_attr), use_cudnn)


class Conv3D(_Convolving):
    """Convolve volumes."""

    _axes = (3, "NCDHW")
    __init__ = Conv2D.__init__


class Conv2DTranspose(_Convolving):
    """Enlarge images by a transposed convolution."""

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: Sizes,
        output_size: Sizes | None = None,
        padding: Any = 0,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        convolution = Convolution.of(2, stride, padding, dilation, groups, "NCHW", True, output_size)
        self._build(convolution, (num_channels, num_filters, filter_size), (param_attr, bias_attr), use_cudnn)


class Conv3DTranspose(_Convolving):
    """Enlarge volumes by a transposed convolution."""

    def __init__(
        self,
        num_channels: int,
        num_filters: int,
        filter_size: Sizes,
        padding: Any = 0,
        stride: Sizes = 1,
        dilation: Sizes = 1,
        groups: int | None = None,
        param_attr: Any = None,
        bias_attr: Any = None,
        use_cudnn: bool = True,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        convolution = Convolution.of(3, stride, padding, dilation, groups, "NCDHW", True)
        self._build(convolution, (num_channels, num_filters, filter_size), (param_attr, bias_attr), use_cudnn)


class Pool2D(FluidLayer):
    """The "max" or "avg" of each window. An exclusive average leaves the padding out."""

    def __init__(
        self,
        pool_size: Sizes = -1,
        pool_type: str = "max",
        pool_stride: Sizes = 1,
        pool_padding: Any = 0,
        global_pooling: bool = False,
        use_cudnn: bool = True,
        ceil_mode: bool = False,
        exclusive: bool = True,
        data_format: str = "NCHW",
    ) -> None:
        super().__init__()
        require_flag(use_cudnn, "use_cudnn")
        window = pool_size, pool_type.lower(), pool_stride, pool_padding
        self._attrs = pooling(2, *window, global_pooling, ceil_mode, exclusive, data_format.upper())

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return pooled(input, self._attrs)
