"""Convolution and pooling with the arguments of 1.x, for its functions and its layer classes alike."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.parameters import new_parameter
from paddle.base.layer_helper import new_weight
from paddle.nn._arguments import FORMATS
from paddle.nn.initializer import NormalInitializer
from paddlewheel.core import unique_name
from paddlewheel.core.errors import BadChoice, InvalidArgument
from paddlewheel.ir import former_names
from paddlewheel.ops.nn import conv, pool
from paddlewheel.values.tensor import Tensor


def convert_to_list(value: Any, n: int, name: str, dtype: Any = int) -> list[Any]:
    """One number for each of `n` axes, from one number or from that many."""
    items = [value] * n if isinstance(value, numbers.Number) else value
    if not hasattr(items, "__len__") or isinstance(items, str) or len(items) != n:
        raise InvalidArgument(f"`{name}` must be one number or {n}, but it is {value!r}.")
    try:
        return [item if isinstance(item, Tensor) else dtype(item) for item in items]
    except (TypeError, ValueError):
        raise InvalidArgument(f"`{name}` must consist of numbers, but it is {value!r}.") from None


def padding_attrs(padding: Any, dims: int, data_format: str) -> dict[str, Any]:
    """Padding is "SAME", "VALID", one number, one or two for each spatial axis, or a pair for every axis."""
    one_of(data_format, FORMATS[dims], "data_format")
    if isinstance(padding, str):
        one_of(padding.upper(), ("SAME", "VALID"), "padding")
        return {"paddings": [0] * dims, "padding_algorithm": padding.upper(), "data_format": data_format}
    if isinstance(padding, list | tuple) and len(padding) == dims + 2 and isinstance(padding[0], list | tuple):
        batch, *spatial = padding
        if any(batch) or any(spatial.pop(-1 if data_format.endswith("C") else 0)):
            raise InvalidArgument(f"The batch and channel axes cannot be padded, but the padding is {padding}.")
        padding = [each for pair in spatial for each in pair]
    both_ends = isinstance(padding, list | tuple) and len(padding) == 2 * dims
    paddings = convert_to_list(padding, 2 * dims if both_ends else dims, "padding")
    if both_ends and paddings[::2] == paddings[1::2]:
        paddings = paddings[::2]
    return {"paddings": paddings, "padding_algorithm": "EXPLICIT", "data_format": data_format}


def require_flag(value: Any, name: str) -> None:
    if not isinstance(value, bool):
        raise BadChoice(f"`{name}` must be True or False, but it is {value!r}.")


@dataclass
class Convolution:
    """A convolution's settings, checked."""

    dims: int
    attrs: dict[str, Any]
    has_groups: bool

    @staticmethod
    def of(
        dims: int,
        stride: Any,
        padding: Any,
        dilation: Any,
        groups: int | None,
        data_format: str,
        transposed: bool = False,
        output_size: Any = None,
    ) -> Convolution:
        if groups is not None and groups < 1:
            raise InvalidArgument(f"`groups` must be positive, but it is {groups}.")
        attrs = padding_attrs(padding, dims, data_format)
        attrs.update(strides=convert_to_list(stride, dims, "stride"), groups=groups or 1, transposed=transposed)
        attrs.update(dilations=convert_to_list(dilation, dims, "dilation"))
        if output_size is not None and not isinstance(output_size, Tensor):
            output_size = convert_to_list(output_size, dims, "output_size")
        return Convolution(
            dims, {**attrs, "output_size": () if output_size is None else output_size}, groups is not None
        )

    def new_name(self, channels: int, filters: int, use_cudnn: bool) -> str:
        """What the names of a new layer's parameters start with. Only a `groups` that was given makes it depthwise."""
        kind = f"conv{self.dims}d" + "_transpose" * self.attrs["transposed"]
        fitting = filters == channels if self.attrs["transposed"] else channels > 0 and filters % channels == 0
        if use_cudnn or self.dims != 2 or channels != self.attrs["groups"] or not fitting:
            return unique_name.generate(kind)
        depthwise = "depthwise_" + kind
        return unique_name.generate(depthwise) if self.has_groups else former_names.generate(kind, depthwise)

    def split(self, shape: Sequence[int]) -> tuple[int, Sequence[int]]:
        """The channels and the spatial sizes of an input."""
        if len(shape) != self.dims + 2:
            raise InvalidArgument(f"The input must have {self.dims + 2} axes, but its shape is {list(shape)}.")
        return (shape[-1], shape[1:-1]) if self.attrs["data_format"].endswith("C") else (shape[1], shape[2:])

    def filter_for_output(self, shape: Sequence[int]) -> list[int]:
        """The size of the filter with which a transposed convolution reaches `output_size`."""
        wanted, sizes, paddings = self.attrs["output_size"], self.split(shape)[1], self.attrs["paddings"]
        if not isinstance(wanted, list) or min(sizes) < 0:
            raise InvalidArgument("Without `filter_size`, both `output_size` and the input's size must be known.")
        cuts = map(
            sum,
            zip(paddings[::2], paddings[1::2], strict=True)
            if len(paddings) > self.dims
            else zip(paddings, paddings, strict=True),
        )
        axes = zip(wanted, sizes, self.attrs["strides"], cuts, self.attrs["dilations"], strict=True)
        return [(out - (size - 1) * stride + cut - 1) // dilation + 1 for out, size, stride, cut, dilation in axes]

    def parameters(
        self, prefix: str, channels: int, filters: int, filter_size: Any, param_attr: Any, bias_attr: Any, dtype: Any
    ) -> tuple[Tensor, Tensor | None]:
        window, groups = convert_to_list(filter_size, self.dims, "filter_size"), self.attrs["groups"]
        if param_attr is False:
            raise AssertionError("A convolution needs a filter, so `param_attr` cannot be False.")
        if channels < 1 or channels % groups or filters % groups or min(window) < 1:
            raise InvalidArgument(
                f"The {channels} input channels and {filters} filters must be known multiples of the {groups} groups, "
                f"and the filter's size, {window}, must be positive."
            )
        if self.attrs["transposed"]:
            weight = new_weight(prefix, param_attr, [channels, filters // groups, *window], dtype)
        else:
            start = NormalInitializer(0.0, math.sqrt(2 / (math.prod(window) * channels)))
            weight = new_weight(prefix, param_attr, [filters, channels // groups, *window], dtype, start)
        return weight, new_parameter(prefix, bias_attr, [filters], dtype, is_bias=True)

    def __call__(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return conv.convolution(x, weight, bias, **self.attrs)


def pooling(
    dims: int,
    size: Any,
    pool_type: str,
    stride: Any,
    padding: Any,
    global_pooling: bool,
    ceil_mode: bool,
    exclusive: bool,
    data_format: str,
) -> dict[str, Any]:
    """The attributes of the op, checked."""
    one_of(pool_type, ("max", "avg"), "pool_type")
    if not global_pooling and isinstance(size, int) and size == -1:
        raise InvalidArgument("`pool_size` must be given, unless `global_pooling` is set.")
    attrs = padding_attrs(padding, dims, data_format)
    if ceil_mode and attrs["padding_algorithm"] == "VALID":
        raise InvalidArgument("'VALID' padding cannot be combined with `ceil_mode`.")
    attrs.update(ksize=convert_to_list(size, dims, "pool_size"), strides=convert_to_list(stride, dims, "pool_stride"))
    attrs.update(pooling_type=pool_type, global_pooling=global_pooling, ceil_mode=ceil_mode, exclusive=exclusive)
    return attrs


def pooled(x: Tensor, attrs: dict[str, Any], name: str | None = None) -> Tensor:
    """Pool with what `pooling` gave. Releases disagree on the average of a window that overhangs the padding."""
    op = pool.pool2d if len(attrs["ksize"]) == 2 else pool.pool3d
    if dialect.current.whole_windows and pool.counts_overhang(x.shape, attrs, least_size=1):
        return op(x, **attrs, whole_windows=True, name=name)
    if dialect.current.lacks_fluid and pool.counts_overhang(x.shape, attrs):
        raise InvalidArgument(
            f"With exclusive=False, windows of {attrs['ksize']} can overhang the padded input {list(x.shape)}. "
            "Paddle 1.x divides their sums by the whole window, and later releases by the part inside.",
            hint="Say which is meant: `paddlewheel run --as 1.8` or `--as 2.4`, or set PADDLEWHEEL_AS.",
        )
    return op(x, **attrs, name=name)
