"""Normalization as layers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.checks import one_of
from paddle._core.initializer import Constant
from paddle._core.param_attr import ParamAttr
from paddle._core.signatures import formerly
from paddle.nn._arguments import FORMATS, floating, with_rank
from paddle.nn.functional import norm
from paddle.nn.initializer import Normal
from paddle.nn.layer.configured import Configured
from paddle.nn.layer.layers import Layer
from paddle.nn.layer.spatial import Spatial
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import layer_names
from paddlewheel.dispatch.op_types import activated
from paddlewheel.ir import Variable
from paddlewheel.ops.nn import batch_norm, normalization
from paddlewheel.schema.attributes import as_ints
from paddlewheel.schema.spec import is_channels_last
from paddlewheel.values.tensor import Tensor

__all__ = [
    "BatchNorm", "BatchNorm1D", "BatchNorm2D", "BatchNorm3D", "GroupNorm", "InstanceNorm1D", "InstanceNorm2D",
    "InstanceNorm3D", "LayerNorm", "LocalResponseNorm", "SpectralNorm", "SyncBatchNorm",
]  # fmt: skip


def _affine(
    layer: Layer, size: int, weight_attr: Any, bias_attr: Any, dtype: Any = None, device: Any = None
) -> tuple[Any, Any]:
    layer._weight_attr, layer._bias_attr = weight_attr, bias_attr
    weight = layer.create_parameter([size], weight_attr, dtype, False, Constant(1.0), device)
    return weight, layer.create_parameter([size], bias_attr, dtype, True, None, device)


def _has_no_rate(attr: Any) -> bool:
    return isinstance(attr, ParamAttr) and attr.learning_rate == 0


class _Running(Layer):
    """The running mean and variance are parameters that are not trained, as in Paddle's checkpoints."""

    _keeps_float32 = True

    def _make_parameters(
        self,
        size: int,
        weight_attr: Any,
        bias_attr: Any,
        dtype: Any,
        names: Sequence[str | None],
        averaged: bool = True,
    ) -> None:
        self._dtype = "float64" if dtypes.or_default(dtype) is dtypes.float64 else "float32"
        self.weight, self.bias = _affine(self, size, weight_attr, bias_attr, self._dtype)
        self._mean, self._variance = (
            self.create_parameter(
                [size], ParamAttr(name, Constant(start), trainable=False, do_model_average=averaged), self._dtype
            )
            for name, start in zip(names, (0.0, 1.0), strict=True)
        )


class _BatchNormBase(_Running, Spatial):
    _ranks: Sequence[int] = (2, 3, 4, 5)
    _formats: Sequence[str] = ("NC", *FORMATS[1], *FORMATS[2], *FORMATS[3])

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        use_global_stats: bool | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features, self._momentum, self._epsilon = num_features, momentum, epsilon
        self._data_format, self._use_global_stats, self._name = data_format, use_global_stats, name
        names = (f"{name}_mean", f"{name}_variance") if name else (None, None)
        self._make_parameters(num_features, weight_attr, bias_attr, None, names)

    def _check_data_format(self, input: str | None = None) -> None:
        """Subclasses with a `forward` of their own call this and the next."""
        one_of(self._data_format if input is None else input, self._formats, "data_format")

    def _check_input_dim(self, input: Tensor) -> None:
        with_rank(input, self._ranks, "input")

    def forward(self, input: Tensor) -> Tensor:
        layout = one_of(self._data_format, self._formats, "data_format")
        state = self._mean, self._variance, self.weight, self.bias
        return norm.batch_norm(
            with_rank(input, self._ranks, "input"),
            *state,
            self.training,
            self._momentum,
            self._epsilon,
            layout,
            self._use_global_stats,
        )

    def extra_repr(self) -> str:
        layout = f", data_format={self._data_format}" * (self._data_format != "NCHW")
        return f"num_features={self._num_features}, momentum={self._momentum}, epsilon={self._epsilon}{layout}"


class BatchNorm2D(_BatchNormBase):
    """`functional.batch_norm` of images."""

    _ranks, _formats = (4,), FORMATS[2]


class BatchNorm1D(_BatchNormBase, dims=1):
    """`functional.batch_norm` of rows or sequences."""

    _ranks, _formats = (2, 3), ("NC", *FORMATS[1], *FORMATS[2])


class BatchNorm3D(_BatchNormBase, dims=3):
    """`functional.batch_norm` of volumes."""

    _ranks, _formats = (5,), (*FORMATS[3], *FORMATS[2])


class SyncBatchNorm(_BatchNormBase):
    """Batch norm whose statistics are those of the batches of all ranks together."""

    def __init__(
        self,
        num_features: int,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(num_features, momentum, epsilon, weight_attr, bias_attr, data_format, None, name)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self._use_global_stats or batch_norm.rank_count() == 1:
            return super().forward(x)
        return batch_norm.batch_norm_over_ranks(
            x,
            self.weight,
            self.bias,
            self._mean,
            self._variance,
            momentum=self._momentum,
            epsilon=self._epsilon,
            data_layout=self._data_format,
        )

    @classmethod
    def convert_sync_batchnorm(cls, layer: Layer) -> Layer:
        """Replace each batch norm in `layer`, or `layer` itself, by one of these with the same parameters."""
        if isinstance(layer, _BatchNormBase):
            twin = cls.__new__(cls)
            twin.__setstate__(layer.__getstate__())
            layer = twin
        for name, child in list(layer._sub_layers.items()):
            if child is not None:
                layer.add_sublayer(name, cls.convert_sync_batchnorm(child))
        return layer


class BatchNorm(_Running):
    """Batch norm of any rank, as 1.x had it, followed by the activation `act`.

    `is_test` starts it in evaluation mode. Before 3.0 it counts only in programs, but there whatever the mode.
    """

    _starts_in_test = True
    _scope: str | None = None  # The start of its name, if `fluid` called it as in 1.6.

    def __init__(
        self,
        num_channels: int,
        act: str | None = None,
        is_test: bool = False,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        param_attr: Any = None,
        bias_attr: Any = None,
        dtype: Any = "float32",
        data_layout: str = "NCHW",
        in_place: bool = False,
        moving_mean_name: str | None = None,
        moving_variance_name: str | None = None,
        do_model_average_for_mean_and_var: bool = True,
        use_global_stats: bool = False,
        trainable_statistics: bool = False,
    ) -> None:
        super().__init__(self._scope)
        self._param_attr, self._act, self._is_test, self._in_place = param_attr, act, is_test, in_place
        self._momentum, self._epsilon, self._data_layout = momentum, epsilon, data_layout
        self._use_global_stats, self._trainable_statistics = use_global_stats, trainable_statistics
        names = moving_mean_name, moving_variance_name
        self._make_parameters(num_channels, param_attr, bias_attr, dtype, names, do_model_average_for_mean_and_var)
        if dialect.current.is_test_evaluates and self._starts_in_test:
            self.training, self._is_test = not is_test, False
        elif dialect.current.rate_freezes_norm and use_global_stats and _has_no_rate(param_attr):
            for parameter in self.parameters():
                parameter.stop_gradient = True

    def forward(self, input: Tensor) -> Tensor:
        training = self.training and not (self._is_test and isinstance(self._mean, Variable))
        frozen = True if self._use_global_stats else False if self._trainable_statistics else None
        state = self._mean, self._variance, self.weight, self.bias
        with layer_names.uncounted("batch_norm"):
            out = norm.batch_norm(input, *state, training, self._momentum, self._epsilon, self._data_layout, frozen)
        return activated(out, self._act)


class LayerNorm(Layer):
    """`functional.layer_norm` as a layer. Its weight and bias are flat."""

    @formerly("self normalized_shape epsilon weight_attr bias_attr name")
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        epsilon: float = 1e-05,
        *,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
        eps: float | None = None,
    ) -> None:
        super().__init__()
        self._normalized_shape = list(as_ints(normalized_shape))
        self._epsilon = epsilon if eps is None else eps
        attrs = elementwise_affine and weight_attr, elementwise_affine and bias and bias_attr
        self.weight, self.bias = _affine(self, math.prod(self._normalized_shape), *attrs, dtype, device)

    def forward(self, input: Tensor) -> Tensor:
        return norm.layer_norm(input, self._normalized_shape, self.weight, self.bias, self._epsilon)

    def extra_repr(self) -> str:
        return f"normalized_shape={self._normalized_shape}, epsilon={self._epsilon}"


class GroupNorm(Layer):
    """`functional.group_norm` as a layer. A `ParamAttr` freezes a parameter by a `learning_rate` of 0 alone."""

    @formerly("self num_groups num_channels epsilon weight_attr bias_attr data_format name")
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        epsilon: float = 1e-05,
        *,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
        eps: float | None = None,
    ) -> None:
        super().__init__()
        is_channels_last(data_format)
        self._num_groups, self._num_channels, self._data_format = num_groups, num_channels, data_format
        self._epsilon = epsilon if eps is None else eps
        given = weight_attr, bias_attr
        if dialect.current.group_norm_constants:  # Checkpoints hold them.
            weight_attr, bias_attr = (
                ParamAttr(trainable=False) if each is False else each for each in (weight_attr, bias_attr)
            )
        self.weight, self.bias = _affine(
            self, num_channels, affine and weight_attr, affine and bias_attr, dtype, device
        )
        for parameter, attr in zip((self.weight, self.bias), given, strict=True):
            if parameter is not None and isinstance(attr, ParamAttr):  # In Paddle the rate overrides `trainable`.
                parameter.trainable = not _has_no_rate(attr)

    def forward(self, input: Tensor) -> Tensor:
        return norm.group_norm(input, self._num_groups, self._epsilon, self.weight, self.bias, self._data_format)

    def extra_repr(self) -> str:
        return f"num_groups={self._num_groups}, num_channels={self._num_channels}, epsilon={self._epsilon}"


class _InstanceNormBase(Spatial):
    """It keeps no running statistics, so `momentum` changes nothing. Leaving out one parameter leaves out both."""

    _ranks: Sequence[int] = (4,)

    def __init__(
        self,
        num_features: int,
        epsilon: float = 1e-05,
        momentum: float = 0.9,
        weight_attr: Any = None,
        bias_attr: Any = None,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_features = num_features
        self._epsilon = epsilon
        self._momentum = momentum
        self._data_format = data_format
        attrs = (False, False) if weight_attr is False or bias_attr is False else (weight_attr, bias_attr)
        self.scale, self.bias = _affine(self, num_features, *attrs)

    def _check_input_dim(self, input: Tensor) -> None:
        with_rank(input, self._ranks, "input")

    def forward(self, input: Tensor) -> Tensor:
        return norm.instance_norm(
            with_rank(input, self._ranks, "input"),
            weight=self.scale,
            bias=self.bias,
            eps=self._epsilon,
            data_format=self._data_format,
        )

    def extra_repr(self) -> str:
        return f"num_features={self._num_features}, epsilon={self._epsilon}"


class InstanceNorm2D(_InstanceNormBase):
    """`functional.instance_norm` of images."""


class InstanceNorm1D(_InstanceNormBase, dims=1):
    """`functional.instance_norm` of sequences."""

    _ranks = (2, 3)


class InstanceNorm3D(_InstanceNormBase, dims=3):
    """`functional.instance_norm` of volumes."""

    _ranks = (5,)


class LocalResponseNorm(Configured, function=norm.local_response_norm):
    """`functional.local_response_norm` as a layer."""

    _shown = "size alpha beta k"
    _attribute_prefix = ""

    def __init__(
        self,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(size=size, alpha=alpha, beta=beta, k=k, data_format=data_format, name=name)


class SpectralNorm(Layer):
    """Divide a weight, whose rows lie along the axis `dim`, by an estimate of its largest singular value."""

    def __init__(
        self,
        weight_shape: Sequence[int],
        dim: int = 0,
        power_iters: int = 1,
        eps: float = 1e-12,
        dtype: Any = "float32",
    ) -> None:
        super().__init__(dtype=dtype)
        if not -len(weight_shape) <= dim < len(weight_shape) or min(weight_shape) < 1:
            raise InvalidArgument(f"`dim` must be an axis of the known shape {list(weight_shape)}, but it is {dim}.")
        self._weight_shape, self._dim, self._power_iters, self._eps = list(weight_shape), dim, power_iters, eps
        self.weight_u, self.weight_v = (
            self.create_parameter([size], ParamAttr(initializer=Normal(), trainable=False), dtype)
            for size in (weight_shape[dim], math.prod(weight_shape) // weight_shape[dim])
        )

    def forward(self, x: Tensor) -> Tensor:
        return normalization.spectral_norm(
            floating(x), self.weight_u, self.weight_v, dim=self._dim, power_iters=self._power_iters, eps=self._eps
        )
