"""Convolutions. A filter is [out, in / groups, ...], and a transposed one [in, out / groups, ...]."""

from __future__ import annotations

from typing import Any

from paddle.nn._arguments import floating, is_channels_last, per_axis, tensor, window_padding, with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.layer_names import convolution_prefix
from paddlewheel.ops.nn.conv import convolution
from paddlewheel.values.tensor import Tensor

__all__ = ["conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose", "conv3d", "conv3d_transpose"]


def convolve(
    dims: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
    name: str | None,
    output_padding: Any = None,
    output_size: Any = None,
) -> Tensor:
    """A convolution over `dims` axes, transposed if it has an `output_padding`."""
    last = is_channels_last(data_format, dims)
    with_rank(floating(x), (dims + 2,))
    with_rank(weight, (dims + 2,), "weight")
    if 0 in weight.shape[2:]:
        raise InvalidArgument(f"A filter cannot be empty, but its shape is {weight.shape}.")
    channels = weight.shape[0] if output_padding is None else weight.shape[1] * groups
    if bias is not None and (tensor(bias, "bias").ndim != 1 or bias.shape[0] == 1 != channels):  # It broadcasts.
        window = stride, padding, dilation, groups, data_format, name, output_padding, output_size
        return convolve(dims, x, weight, None, *window) + bias
    paddings, algorithm = window_padding(padding, dims, last)
    settings: dict[str, Any] = {
        "strides": per_axis(stride, dims, "stride"),
        "dilations": per_axis(dilation, dims, "dilation"),
    }
    if output_size is not None:
        if any(per_axis(output_padding, dims, "output_padding")):
            raise InvalidArgument("Give `output_size` or `output_padding`, not both.")
        wanted = output_size if isinstance(output_size, Tensor) else per_axis(output_size, dims, "output_size")
        settings["output_size"] = [wanted] if dims == 1 and isinstance(wanted, Tensor) else wanted
    elif output_padding:
        settings["output_padding"] = per_axis(output_padding, dims, "output_padding")
    if dims == 1:  # Paddle has no op for it, so the row becomes an image of height 1.
        settings = {key: [int(key != "output_padding"), *values] for key, values in settings.items()}
        x, weight, paddings = x.unsqueeze(2 - last), weight.unsqueeze(2), [0] * len(paddings) + paddings
    name = name or convolution_prefix(weight, groups, output_padding is not None)
    out = convolution(
        x,
        weight,
        bias,
        paddings=paddings,
        padding_algorithm=algorithm,
        groups=groups,
        data_format=("NHWC" if last else "NCHW") if dims < 3 or output_padding is not None else data_format,
        transposed=output_padding is not None,
        name=name,
        **settings,
    )
    return out.squeeze(2 - last) if dims == 1 else out


def _conv_nd(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    padding_algorithm: str | None = None,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    channel_dim: int = 1,
    op_type: str = "conv2d",
    use_cudnn: bool = True,
    name: str | None = None,
) -> Tensor:
    """What subclasses of `Conv2D` in model libraries call. The three settings after `data_format` are hints."""
    padding = padding_algorithm if padding_algorithm in ("SAME", "VALID") else padding
    return convolve(weight.ndim - 2, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv1d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """Slide filters over a sequence. `padding` is "SAME", "VALID", or one or two numbers for each axis."""
    return convolve(1, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv1d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCL",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv1d`. `output_padding` or `output_size` picks among the sizes that a stride allows."""
    return convolve(
        1, x, weight, bias, stride, padding, dilation, groups, data_format, name, output_padding, output_size
    )


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters over an image. `padding` is "SAME", "VALID", or one or two numbers for each axis."""
    return convolve(2, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv2d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    output_size: Any = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv2d`. `output_padding` or `output_size` picks among the sizes that a stride allows."""
    return convolve(
        2, x, weight, bias, stride, padding, dilation, groups, data_format, name, output_padding, output_size
    )


def conv3d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """Slide filters over a volume. `padding` is "SAME", "VALID", or one or two numbers for each axis."""
    return convolve(3, x, weight, bias, stride, padding, dilation, groups, data_format, name)


def conv3d_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    output_size: Any = None,
    data_format: str = "NCDHW",
    name: str | None = None,
) -> Tensor:
    """The transpose of `conv3d`. `output_padding` or `output_size` picks among the sizes that a stride allows."""
    return convolve(
        3, x, weight, bias, stride, padding, dilation, groups, data_format, name, output_padding, output_size
    )
