"""Layers as functions. Each call makes new parameters, named after the layer as `fc_0.w_0` is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.checks import FLOAT_TYPE, FLOATS, INDICES, NUMBERS, expects, list_of, one_of
from paddle._core.importer import lazy
from paddle._core.initializer import Constant
from paddle._core.parameters import new_parameter
from paddle._core.unsupported import PARAMETER_SERVERS, refused
from paddle.base.layer_helper import layer_scope, new_weight, one_attr_each
from paddle.static.nn.windows import Convolution, convert_to_list, require_flag
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch.op_types import activated, call
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.loss import pointwise
from paddlewheel.ops.math import arithmetic
from paddlewheel.ops.nn import activation as activation_ops, embedding as tables, features
from paddlewheel.values.tensor import Tensor


@expects(x=FLOATS | list_of(FLOATS))
def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A fully connected layer over the axes from `num_flatten_dims` on.

    Several inputs get a weight each, and add up.
    """
    inputs, products = as_list(x), []
    with layer_scope("fc", name) as prefix:
        for each, attr in zip(inputs, one_attr_each(weight_attr, len(inputs)), strict=True):
            kept = each.ndim - 1 if num_flatten_dims == -1 else num_flatten_dims
            if min(each.shape[kept:], default=-1) < 0:
                raise InvalidArgument(f"fc needs known sizes from axis {kept} on, but the shape is {list(each.shape)}.")
            weight = new_weight(prefix, attr, [math.prod(each.shape[kept:]), size], each.dtype)
            products.append(matmul.mul(each, weight, x_num_col_dims=kept))
        out = products[0] if len(products) == 1 else arithmetic.add_n(products)
        bias = new_parameter(prefix, bias_attr, [size], out.dtype, is_bias=True)
        return activated(out if bias is None else arithmetic.add(out, bias, axis=kept), activation)


def _convolve(
    convolution: Convolution,
    x: Tensor,
    filters: int,
    filter_size: Any,
    attrs: tuple[Any, Any],
    use_cudnn: bool,
    act: str | None,
    name: str | None,
) -> Tensor:
    require_flag(use_cudnn, "use_cudnn")
    channels = convolution.split(x.shape)[0]
    with layer_scope("conv", name or convolution.new_name(channels, filters, use_cudnn)) as prefix:
        if filter_size is None:
            filter_size = convolution.filter_for_output(x.shape)
        weight, bias = convolution.parameters(prefix, channels, filters, filter_size, *attrs, x.dtype)
        return activated(convolution(x, weight, bias), act)


@expects(input=FLOATS)
def conv2d(
    input: Tensor,
    num_filters: int,
    filter_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    padding: Any = 0,
    dilation: int | Sequence[int] = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Convolve images. `use_cudnn` changes only the generated names of a depthwise convolution."""
    convolution = Convolution.of(2, stride, padding, dilation, groups, data_format)
    return _convolve(convolution, input, num_filters, filter_size, (param_attr, bias_attr), use_cudnn, act, name)


@expects(input=FLOATS)
def conv3d(
    input: Tensor,
    num_filters: int,
    filter_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    padding: Any = 0,
    dilation: int | Sequence[int] = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """Convolve volumes."""
    convolution = Convolution.of(3, stride, padding, dilation, groups, data_format)
    return _convolve(convolution, input, num_filters, filter_size, (param_attr, bias_attr), use_cudnn, act, name)


@expects(input=FLOATS)
def conv2d_transpose(
    input: Tensor,
    num_filters: int,
    output_size: Any = None,
    filter_size: int | Sequence[int] | None = None,
    padding: Any = 0,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Enlarge images by a transposed convolution. Without `filter_size` it follows from `output_size`."""
    convolution = Convolution.of(2, stride, padding, dilation, groups, data_format, True, output_size)
    return _convolve(convolution, input, num_filters, filter_size, (param_attr, bias_attr), use_cudnn, act, name)


@expects(input=FLOATS)
def conv3d_transpose(
    input: Tensor,
    num_filters: int,
    output_size: Any = None,
    filter_size: int | Sequence[int] | None = None,
    padding: Any = 0,
    stride: int | Sequence[int] = 1,
    dilation: int | Sequence[int] = 1,
    groups: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    use_cudnn: bool = True,
    act: str | None = None,
    name: str | None = None,
    data_format: str = "NCDHW",
) -> Tensor:
    """Enlarge volumes by a transposed convolution."""
    convolution = Convolution.of(3, stride, padding, dilation, groups, data_format, True, output_size)
    return _convolve(convolution, input, num_filters, filter_size, (param_attr, bias_attr), use_cudnn, act, name)


@expects(x=FLOATS, offset=FLOATS)
def deform_conv2d(
    x: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
    deformable_groups: int = 1,
    im2col_step: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
) -> Tensor:
    """Convolve at sampling points that `offset` moves and `mask`, if given, weighs."""
    convolution = Convolution.of(2, stride, convert_to_list(padding, 2, "padding"), dilation, groups, "NCHW")
    with layer_scope("deformable_conv", name) as prefix:
        channels = convolution.split(x.shape)[0]
        weight, bias = convolution.parameters(
            prefix, channels, num_filters, filter_size, weight_attr, bias_attr, x.dtype
        )
        attrs = {**convolution.attrs, "deformable_groups": deformable_groups, "im2col_step": im2col_step}
        inputs = {"Input": x, "Offset": offset, "Mask": mask, "Filter": weight}
        out = call("deformable_conv_v1" if mask is None else "deformable_conv", inputs, attrs)["Output"]
        return out if bias is None else arithmetic.add(out, bias, axis=1)


def look_up(op: Any, ids: Tensor, table: Tensor, padding_idx: int | None, is_sparse: bool) -> Tensor:
    """Rows of `table`. A negative `padding_idx` counts from the end."""
    padding = -1 if padding_idx is None else padding_idx % table.shape[0]
    if is_sparse:
        vars(table).update(_is_sparse_table=True, _keeps_rows=not dialect.of(table).dense_lookups)
    return op(ids, table, padding_idx=padding, is_sparse=is_sparse)


@expects(input=INDICES, dtype=FLOAT_TYPE)
def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Look up rows of a new table, which adds an axis. The table is whole in each process, distributed or not."""
    with layer_scope("embedding") as prefix:
        return look_up(tables.embedding, input, new_weight(prefix, param_attr, size, dtype), padding_idx, is_sparse)


__getattr__ = lazy(__name__, {"paddle.fluid.layers": "deformable_conv row_conv"})
sparse_embedding = refused("sparse_embedding", PARAMETER_SERVERS)


def slope_shape(mode: str, shape: Sequence[int], data_format: str = "NCHW") -> list[int]:
    """The shape of PReLU's parameter for an input's."""
    one_of(mode, ("all", "channel", "element"), "mode")
    if mode == "channel":
        return [1, 1, 1, shape[-1]] if data_format != "NC" and data_format.endswith("C") else [1, shape[1], 1, 1]
    return [1] if mode == "all" else [1, *shape[1:]]


@expects(x=FLOATS)
def prelu(x: Tensor, mode: str, param_attr: Any = None, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """A leaky rectifier that learns one slope, or one for each "channel" or "element"."""
    one_of(data_format, ("NC", "NCL", "NCHW", "NCDHW", "NLC", "NHWC", "NDHWC"), "data_format")
    with layer_scope("prelu", name) as prefix:
        slope = new_weight(prefix, param_attr, slope_shape(mode, x.shape, data_format), x.dtype, Constant(0.25))
        layout = "NCHW" if data_format[1] == "C" else "NHWC"
        return activation_ops.prelu(x, slope, mode=mode, data_format=layout)


@expects(x=FLOATS, y=FLOATS)
def bilinear_tensor_product(
    x: Tensor,
    y: Tensor,
    size: int,
    act: str | None = None,
    name: str | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
) -> Tensor:
    """Column `k` of the result is `x · W[k] · y` for each row, plus a bias."""
    if x.ndim != 2 or y.ndim != 2:
        raise InvalidArgument(
            f"Both inputs must be matrices, but their shapes are {list(x.shape)} and {list(y.shape)}."
        )
    with layer_scope("bilinear_tensor_product", name) as prefix:
        weight = new_weight(prefix, param_attr, [size, x.shape[1], y.shape[1]], x.dtype)
        bias = new_parameter(prefix, bias_attr, [1, size], x.dtype, is_bias=True)
        return activated(pointwise.bilinear(x, y, weight, bias), act)


@expects(input=FLOATS, cvm=NUMBERS)
def continuous_value_model(input: Tensor, cvm: Tensor, use_cvm: bool = True) -> Tensor:
    """Turn the first two columns, shows and clicks, into a log count and a log rate, or drop them."""
    return features.cvm(input, cvm, use_cvm=use_cvm)
