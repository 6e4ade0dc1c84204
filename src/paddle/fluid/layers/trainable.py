"""The layers that make parameters. Most are those of `paddle.static.nn`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core.checks import FLOAT_TYPE, FLOATS, INDICES, one_of
from paddle._core.fluid_calls import former_keywords, layer
from paddle.base.layer_helper import layer_scope, new_weight
from paddle.static.nn import common, normalization
from paddlewheel.core import unique_name
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.nn import embedding as tables
from paddlewheel.values.tensor import Tensor

__all__ = [
    "batch_norm", "bilinear_tensor_product", "continuous_value_model", "conv2d", "conv2d_transpose", "conv3d",
    "conv3d_transpose", "data_norm", "embedding", "fc", "group_norm", "inplace_abn", "instance_norm", "layer_norm",
    "prelu", "spectral_norm",
]  # fmt: skip

conv2d, conv2d_transpose = layer(common.conv2d), layer(common.conv2d_transpose)
conv3d, conv3d_transpose = layer(common.conv3d), layer(common.conv3d_transpose)
bilinear_tensor_product = layer(common.bilinear_tensor_product)
continuous_value_model = layer(common.continuous_value_model)
# Only oneDNN read `fuse_with_relu`, and `act` applies the rectifier.
batch_norm = former_keywords(fuse_with_relu=None)(layer(normalization.batch_norm))
data_norm = former_keywords(use_mkldnn=None)(layer(normalization.data_norm))
group_norm, instance_norm = layer(normalization.group_norm), layer(normalization.instance_norm)
layer_norm, spectral_norm = layer(normalization.layer_norm), layer(normalization.spectral_norm)


@former_keywords(is_test=None, use_mkldnn=None)
@layer
def fc(
    input: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    param_attr: Any = None,
    bias_attr: Any = None,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A fully connected layer over the axes from `num_flatten_dims` on. Several inputs are weighed and added."""
    return common.fc(input, size, num_flatten_dims, param_attr, bias_attr, act, name)


@layer(input=INDICES, dtype=FLOAT_TYPE)
def embedding(
    input: Tensor,
    size: Sequence[int],
    is_sparse: bool = False,
    is_distributed: bool = False,
    padding_idx: int | None = None,
    param_attr: Any = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Look up rows of a new table. They replace the last axis of the ids, whose size is 1."""
    with layer_scope("embedding") as prefix:
        table = new_weight(prefix, param_attr, size, dtype)
        return common.look_up(tables.lookup_table, input, table, padding_idx, is_sparse)


@layer
def prelu(
    x: Tensor, mode: str, param_attr: Any = None, name: str | None = None, *, data_format: str = "NCHW"
) -> Tensor:
    """A leaky rectifier that learns one slope for "all", or one for each "channel" or "element"."""
    return common.prelu(x, mode, param_attr, data_format, name)


@layer(input=FLOATS)
def inplace_abn(
    input: Tensor,
    act: str | None = None,
    is_test: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    param_attr: Any = None,
    bias_attr: Any = None,
    data_layout: str = "NCHW",
    name: str | None = None,
    moving_mean_name: str | None = None,
    moving_variance_name: str | None = None,
    do_model_average_for_mean_and_var: bool = True,
    use_global_stats: bool = False,
    act_alpha: float = 1.0,
) -> Tensor:
    """Batch norm and then "leaky_relu" or "elu" with `act_alpha`. A program's `input` becomes the result."""
    one_of(act, (None, "identity", "leaky_relu", "elu"), "act")
    attrs = is_test, momentum, epsilon, param_attr, bias_attr, data_layout, False
    names = name or unique_name.generate("inplace_abn"), moving_mean_name, moving_variance_name
    out = batch_norm(input, None, *attrs, *names, do_model_average_for_mean_and_var, use_global_stats)
    out = out if act in (None, "identity") else activated(out, {"type": act, "alpha": act_alpha})
    return normalization.written_over(input, out)
