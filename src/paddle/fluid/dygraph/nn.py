"""The layer classes of 1.x: normalization and losses here, and the others from their own modules."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any

from paddle import nn
from paddle._core import dialect
from paddle._core.checks import FLOATS, INDICES, expects, one_of
from paddle._core.dialect import one
from paddle._core.param_attr import ParamAttr
from paddle.fluid import layers
from paddle.fluid.dygraph.common import (
    FC,
    NCE,
    BilinearTensorProduct,
    Dropout,
    Embedding,
    FluidLayer,
    GRUUnit,
    Linear,
    PRelu,
    TreeConv,
)
from paddle.fluid.dygraph.images import Conv2D, Conv2DTranspose, Conv3D, Conv3DTranspose, Pool2D
from paddle.fluid.dygraph.scoped import scoped
from paddle.nn import Flatten, functional
from paddle.static.nn.normalization import power_iteration_vectors, scale_and_shift
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch.mode import require_mode
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ops.nn import normalization
from paddlewheel.values.tensor import Tensor

__all__ = [
    "FC", "NCE", "BCELoss", "BatchNorm", "BilinearTensorProduct", "Conv2D", "Conv2DTranspose", "Conv3D",
    "Conv3DTranspose", "Dropout", "Embedding", "Flatten", "GRUUnit", "GroupNorm", "InstanceNorm", "L1Loss", "LayerNorm",
    "Linear", "MSELoss", "NLLLoss", "PRelu", "Pool2D", "SpectralNorm", "TreeConv",
]  # fmt: skip


class BatchNorm(nn.BatchNorm):
    """`nn.BatchNorm` as it was while `fluid` had it: `is_test` counts only in programs."""

    _starts_in_test = False


if not dialect.INITIAL.is_test_evaluates:
    BatchNorm = nn.BatchNorm  # type: ignore[misc, assignment]
scoped(
    """num_channels act is_test momentum epsilon param_attr bias_attr dtype data_layout in_place moving_mean_name
    moving_variance_name do_model_average_for_mean_and_var fuse_with_relu use_global_stats trainable_statistics"""
)(BatchNorm)


@scoped(
    "scale shift begin_norm_axis epsilon param_attr bias_attr act",
    lambda given, input: {"normalized_shape": input.shape[given.get("begin_norm_axis", 1) :]},
)
class LayerNorm(FluidLayer):
    """Normalize over the last axes, whose sizes are `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        scale: bool = True,
        shift: bool = True,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        act: str | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        self._normalized_shape = (
            list(normalized_shape) if isinstance(normalized_shape, Sequence) else [normalized_shape]
        )
        self._epsilon, size = epsilon, math.prod(self._normalized_shape)
        self._scale, self._shift, self._param_attr, self._bias_attr = scale, shift, param_attr, bias_attr
        attrs = bool(scale) and param_attr, bool(shift) and bias_attr
        self.weight, self.bias = scale_and_shift(self._full_name, *attrs, size, dtype)

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        first = input.ndim - len(self._normalized_shape)
        if first < 0 or input.shape[first:] != self._normalized_shape:
            raise InvalidArgument(f"The shape must end in {self._normalized_shape}, but it is {list(input.shape)}.")
        out = normalization.layer_norm(input, self.weight, self.bias, epsilon=self._epsilon, begin_norm_axis=first)
        return activated(out, self._act)


@scoped("groups epsilon param_attr bias_attr act data_layout", lambda _, input: {"channels": input.shape[1]})
class GroupNorm(FluidLayer):
    """Normalize groups of channels in each sample. Scale and bias exist only if their settings are given."""

    def __init__(
        self,
        channels: int,
        groups: int,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        act: str | None = None,
        data_layout: str = "NCHW",
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype, act)
        one_of(data_layout, ("NCHW", "NHWC"), "data_layout")
        self._attrs = {"groups": groups, "epsilon": epsilon, "data_layout": data_layout}
        self._channels, self._groups, self._epsilon = channels, groups, epsilon
        self._param_attr, self._bias_attr = param_attr, bias_attr
        self.weight, self.bias = scale_and_shift(
            self._full_name, param_attr or False, bias_attr or False, channels, dtype
        )

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return activated(normalization.group_norm(input, self.weight, self.bias, **self._attrs)[0], self._act)


class InstanceNorm(FluidLayer):
    """Normalize each channel of each sample."""

    def __init__(
        self,
        num_channels: int,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype)
        self._epsilon, self._param_attr, self._bias_attr = epsilon, param_attr, bias_attr
        self.scale, self.bias = scale_and_shift(self._full_name, param_attr, bias_attr, num_channels, dtype)

    @expects(input=FLOATS)
    def forward(self, input: Tensor) -> Tensor:
        return normalization.instance_norm(input, self.scale, self.bias, epsilon=self._epsilon)


@scoped("dim power_iters eps name", lambda _, weight: {"weight_shape": weight.shape})
class SpectralNorm(FluidLayer):
    """Divide a weight by an estimate of its largest singular value, with axis `dim` as the rows."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(dtype)
        self._attrs = {"dim": dim, "power_iters": power_iters, "eps": eps}
        self._weight_shape, self._dim, self._power_iters, self._eps = list(weight_shape), dim, power_iters, eps
        self.weight_u, self.weight_v = power_iteration_vectors(self._full_name, weight_shape, dim, dtype)

    @expects(weight=FLOATS)
    def forward(self, weight: Tensor) -> Tensor:
        return normalization.spectral_norm(weight, self.weight_u, self.weight_v, **self._attrs)


class _OverSequences(FluidLayer):
    """A function of `fluid.layers` as a class. It needs a LoD, and so a program, where a name finds its parameter."""

    def _named(self, attr: Any, suffix: str) -> Any:
        require_mode("static", type(self).__name__, "It works on sequences with a LoD, which only programs have.")
        attr = copy.copy(ParamAttr._to_attr(attr))
        if attr:
            attr.name = attr.name or f"{self._full_name}.{suffix}"
        return attr


class RowConv(_OverSequences):
    """`layers.row_conv` as a class."""

    def __init__(
        self, name_scope: str, future_context_size: int, param_attr: Any = None, act: str | None = None
    ) -> None:
        super().__init__(act=act, name_scope=name_scope)
        self._size, self._param_attr = future_context_size, self._named(param_attr, "w_0")

    def forward(self, input: Tensor) -> Tensor:
        return layers.row_conv(input, self._size, self._param_attr, self._act)


class SequenceConv(_OverSequences):
    """`layers.sequence_conv` as a class."""

    def __init__(
        self,
        name_scope: str,
        num_filters: int,
        filter_size: int = 3,
        filter_stride: int = 1,
        padding: bool | None = None,
        bias_attr: Any = None,
        param_attr: Any = None,
        act: str | None = None,
    ) -> None:
        super().__init__(act=act, name_scope=name_scope)
        self._sizes = num_filters, filter_size, filter_stride, padding is not False
        self._attrs = {"param_attr": self._named(param_attr, "w_0"), "bias_attr": self._named(bias_attr, "b_0")}

    def forward(self, input: Tensor) -> Tensor:
        return layers.sequence_conv(input, *self._sizes, **self._attrs, act=self._act)


class _Loss(FluidLayer):
    def __init__(self, reduction: str = "mean") -> None:
        super().__init__()
        one_of(reduction, ("mean", "sum", "none"), "reduction")
        self.reduction = reduction


class MSELoss(_Loss):
    """The squared differences, reduced to the shape [1] unless `reduction` is "none"."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return one(functional.mse_loss(input, label, self.reduction))


class L1Loss(_Loss):
    """The absolute differences, reduced to the shape [1] unless `reduction` is "none"."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return one(functional.l1_loss(input, label, self.reduction))


class BCELoss(_Loss):
    """The binary cross entropy of probabilities."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean") -> None:
        super().__init__(reduction)
        vars(self)["weight"] = weight

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return one(functional.binary_cross_entropy(input, label, self.weight, self.reduction))


class NLLLoss(_Loss):
    """The negative log-probability of each label."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", ignore_index: int = -100) -> None:
        super().__init__(reduction)
        vars(self).update(weight=weight, ignore_index=ignore_index)

    @expects(input=FLOATS, label=INDICES)
    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        return one(functional.nll_loss(input, label, self.weight, self.ignore_index, self.reduction))
