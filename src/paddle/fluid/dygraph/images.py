"""The convolution and pooling classes of 1.x. `use_cudnn` is a hint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS, expects
from paddle.fluid.dygraph.common import FluidLayer
from paddle.fluid.dygraph.scoped import Settings, channels, scoped
from paddle.static.nn.windows import Convolution, pooled, pooling, require_flag
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch.op_types import activated
from paddlewheel.values.tensor import Tensor

Sizes = int | Sequence[int]
_WINDOW = "num_filters filter_size stride padding dilation groups param_attr bias_attr use_cudnn act dtype"
_ENLARGING = "num_filters output_size filter_size padding stride dilation groups param_attr bias_attr use_cudnn act"


def _channels_and_filter(given: Settings, input: Tensor) -> Settings:
    """Up to 1.6 a transposed convolution could work its filter out from `output_size`."""
    if given.get("filter_size") is not None:
        return channels(given, input)
    steps = given.get("stride", 1), given.get("padding", 0), given.get("dilation", 1), given.get("groups")
    layout = "NCHW" if input.ndim == 4 else "NCDHW"
    convolution = Convolution.of(input.ndim - 2, *steps, layout, True, given.get("output_size"))
    return channels(given, input) | {"filter_size": convolution.filter_for_output(input.shape)}


class _Convolving(FluidLayer):
    def _build(
        self, convolution: Convolution, sizes: tuple[int, int, Sizes], attrs: tuple[Any, Any], use_cudnn: bool
    ) -> None:
        require_flag(use_cudnn, "use_cudnn")
        self._num_channels, self._num_filters, self._filter_size = sizes
        self._convolution, self._use_cudnn = convolution, use_cudnn
        self._param_attr, self._bias_attr = attrs
        self._output_size = convolution.attrs["output_size"] or []
        self._stride, self._padding = convolution.attrs["strides"], convolution.attrs["paddings"]
        self._dilation, self._groups = convolution.attrs["dilations"], convolution.attrs["groups"]
        self.weight, self.bias = convolution.parameters(self._full_name, *sizes, *attrs, self._dtype)

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return activated(self._convolution(input, self.weight, self.bias), self._act)


@scoped(_WINDOW, channels)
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
    __init__, _build_from = Conv2D.__init__, vars(Conv2D)["_build_from"]


@scoped(_ENLARGING, _channels_and_filter)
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


@scoped(f"{_ENLARGING} name", _channels_and_filter)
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


@scoped("pool_size pool_type pool_stride pool_padding global_pooling use_cudnn ceil_mode exclusive dtype")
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
        self._pool_size, self._pool_stride = self._attrs["ksize"], self._attrs["strides"]
        self._pool_padding, self._pool_type, self._use_cudnn = self._attrs["paddings"], pool_type.lower(), use_cudnn
        self._global_pooling, self._ceil_mode, self._exclusive = global_pooling, ceil_mode, exclusive

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return pooled(input, self._attrs)
