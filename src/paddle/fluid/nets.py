"""Common combinations of layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOATS
from paddle._core.fluid_calls import layer
from paddle.fluid import layers
from paddlewheel.core.errors import InvalidArgument, WrongType
from paddlewheel.values.tensor import Tensor

__all__ = ["glu", "img_conv_group", "scaled_dot_product_attention", "sequence_conv_pool", "simple_img_conv_pool"]

Sizes = int | Sequence[int]


def simple_img_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: Sizes,
    pool_size: Sizes,
    pool_stride: Sizes,
    pool_padding: Sizes = 0,
    pool_type: str = "max",
    global_pooling: bool = False,
    conv_stride: Sizes = 1,
    conv_padding: Sizes = 0,
    conv_dilation: Sizes = 1,
    conv_groups: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    use_cudnn: bool = True,
) -> Tensor:
    """A convolution, its activation, and pooling."""
    geometry = conv_stride, conv_padding, conv_dilation, conv_groups
    features = layers.conv2d(input, num_filters, filter_size, *geometry, param_attr, bias_attr, use_cudnn, act)
    return layers.pool2d(features, pool_size, pool_type, pool_stride, pool_padding, global_pooling, use_cudnn)


def img_conv_group(
    input: Tensor,
    conv_num_filter: Sequence[int],
    pool_size: Sizes,
    conv_padding: Any = 1,
    conv_filter_size: Any = 3,
    conv_act: str | None = None,
    param_attr: Any = None,
    conv_with_batchnorm: bool | Sequence[bool] = False,
    conv_batchnorm_drop_rate: float | Sequence[float] = 0.0,
    pool_stride: Sizes = 1,
    pool_type: str = "max",
    use_cudnn: bool = True,
) -> Tensor:
    """A block of VGG: convolutions, each perhaps with batch norm and dropout, and then pooling.

    A setting that is a list has one item for each convolution.
    """
    settings = conv_padding, conv_filter_size, param_attr, conv_with_batchnorm, conv_batchnorm_drop_rate
    columns = [each if isinstance(each, list | tuple) else [each] * len(conv_num_filter) for each in settings]
    if any(len(column) != len(conv_num_filter) for column in columns):
        raise InvalidArgument(f"Each list of settings needs an item for each of {len(conv_num_filter)} convolutions.")
    x = input
    for filters, padding, size, attr, normalized, drop_rate in zip(conv_num_filter, *columns, strict=True):
        act = None if normalized else conv_act
        x = layers.conv2d(x, filters, size, padding=padding, param_attr=attr, act=act, use_cudnn=use_cudnn)
        if normalized:
            x = layers.batch_norm(x, conv_act)
            x = layers.dropout(x, drop_rate) if drop_rate else x
    return layers.pool2d(x, pool_size, pool_type, pool_stride, use_cudnn=use_cudnn)


@layer(input=FLOATS)
def sequence_conv_pool(
    input: Tensor,
    num_filters: int,
    filter_size: int,
    param_attr: Any = None,
    act: str = "sigmoid",
    pool_type: str = "max",
    bias_attr: Any = None,
) -> Tensor:
    """A convolution along each sequence, pooled to one row for each."""
    features = layers.sequence_conv(
        input, num_filters, filter_size, param_attr=param_attr, bias_attr=bias_attr, act=act
    )
    return layers.sequence_pool(features, pool_type)


@layer(input=FLOATS)
def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half along an axis, gated by the sigmoid of the second."""
    values, gates = layers.split(input, 2, dim)
    return values * layers.sigmoid(gates)


@layer(queries=FLOATS, keys=FLOATS, values=FLOATS)
def scaled_dot_product_attention(
    queries: Tensor, keys: Tensor, values: Tensor, num_heads: int = 1, dropout_rate: float = 0.0
) -> Tensor:
    """Attention over `[batch, length, features]`. With several heads, each input first goes through a new `fc`."""
    inputs = queries, keys, values
    if len({each.dtype for each in inputs}) > 1:
        raise WrongType(f"Queries, keys and values must have one type, but have {[each.dtype for each in inputs]}.")
    shapes = [list(each.shape) for each in inputs]
    fitting = all(len(each) == 3 for each in shapes) and shapes[0][2] == shapes[1][2] and shapes[1][1] == shapes[2][1]
    if not fitting or any(each[2] % num_heads for each in shapes):
        raise InvalidArgument(f"The shapes {shapes} are not those of queries, keys and values for {num_heads} heads.")

    def heads(x: Tensor) -> Tensor:
        x = x if num_heads == 1 else layers.fc(x, x.shape[2], num_flatten_dims=2)
        return layers.transpose(layers.reshape(x, [0, 0, num_heads, x.shape[2] // num_heads]), [0, 2, 1, 3])

    q, k, v = map(heads, inputs)
    weights = layers.softmax(layers.matmul(q, k, transpose_y=True, alpha=(shapes[1][2] // num_heads) ** -0.5))
    weights = layers.dropout(weights, dropout_rate) if dropout_rate else weights
    return layers.reshape(layers.transpose(layers.matmul(weights, v), [0, 2, 1, 3]), [0, 0, shapes[2][2]])
