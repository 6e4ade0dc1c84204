"""Batch and layer normalization."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops import windows
from paddlewheel.ops.rules import agreed, as_axis, same
from paddlewheel.schema import Dynamic, Legacy, Spec
from paddlewheel.schema.spelling import Attrs


def uses_batch_statistics(attrs: Attrs) -> bool:
    return not attrs["use_global_stats"] and (not attrs["is_test"] or attrs["trainable_statistics"])


def _normalize(
    x: Any,
    scale: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    training: bool,
    momentum: float,
    epsilon: float,
    layout: str,
) -> tuple[torch.Tensor, Any]:
    x = windows.channels_first(x, layout)
    if x.ndim < 2 or any(each is not None and each.shape != x.shape[1:2] for each in (scale, bias, mean, variance)):
        raise InvalidArgument(f"Scale, bias, mean and variance must each have a value for each channel in {layout}.")
    if training and x.numel() == x.shape[1]:  # One value has no statistics, so Paddle passes it on as it is.
        return windows.restored(x.clone(), layout), (x, mean)
    running = (None, None) if training else (mean, variance)
    out, batch_mean, inverse_std = torch.native_batch_norm(x, scale, bias, *running, training, 0.0, epsilon)
    if training:
        # Paddle's running variance is the biased one, and its momentum is the share that is kept.
        mean.lerp_(batch_mean.detach().to(mean.dtype), 1 - momentum)
        variance.lerp_(inverse_std.detach().pow(-2).sub_(epsilon).relu_().to(variance.dtype), 1 - momentum)
    return windows.restored(out, layout), (x, scale, *running, batch_mean, inverse_std, training, epsilon)


def _batch_norm_spelling(type_: str) -> Legacy:
    momentum = Dynamic("momentum", tensor="MomentumTensor")
    return Legacy(type_, out="Y", momentum=momentum, unused=["SavedMean", "SavedVariance", ...])


@op(
    legacy=[_batch_norm_spelling("batch_norm"), _batch_norm_spelling("sync_batch_norm")],
    writes={"mean": "MeanOut", "variance": "VarianceOut"},
    writing=uses_batch_statistics,
)
def batch_norm(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> torch.Tensor:
    training = not use_global_stats and (not is_test or trainable_statistics)
    return _normalize(x, scale, bias, mean, variance, training, momentum, epsilon, data_layout)[0]


@batch_norm.infer
def _(x: Spec, scale: Spec | None, bias: Spec | None, mean: Spec, variance: Spec, *, data_layout: str) -> Spec:
    if not 2 <= x.ndim <= 5:
        raise InvalidArgument(f"The input must have 2 to 5 axes, but its shape is {list(x.shape)}.")
    agreed(windows.split_shape(x.shape, data_layout)[1], mean.numel, "The input's channels and the mean's")
    return same(x)


@batch_norm.saving
def _(x: Any, scale: Any, bias: Any, mean: Any, variance: Any, **attrs: Any) -> tuple[torch.Tensor, Any]:
    settings = uses_batch_statistics(attrs), attrs["momentum"], attrs["epsilon"], attrs["data_layout"]
    return _normalize(x, scale, bias, mean, variance, *settings)


@batch_norm.gradient
def _(
    saved: Any, out_grad: torch.Tensor, *, data_layout: str, wanted: tuple[bool, ...]
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    if len(saved) == 2:
        return out_grad.clone(), torch.zeros_like(saved[1]), torch.zeros_like(saved[1])
    grad = windows.channels_first(out_grad, data_layout)
    if grad.stride() != saved[0].stride():  # The kernel is several times slower on operands of unlike layout.
        grad = torch.empty_like(saved[0]).copy_(grad)
    x_grad, scale_grad, bias_grad = kernels.batch_norm_backward(grad, *saved, wanted[:3])
    return windows.restored(x_grad, data_layout) if wanted[0] else None, scale_grad, bias_grad


def _layer_norm(x: torch.Tensor, scale: Any, bias: Any, epsilon: float, axis: int) -> tuple[torch.Tensor, Any]:
    shape = x.shape[axis:]
    if len(shape) > 1:  # Paddle keeps scale and bias flat.
        scale, bias = (None if each is None else each.reshape(shape) for each in (scale, bias))
    out, mean, inverse_std = torch.native_layer_norm(x, shape, scale, bias, epsilon)
    return out, (x, shape, mean, inverse_std, scale, bias)


@op(legacy=Legacy("layer_norm", out="Y", unused=["Mean", "Variance", ...]))
def layer_norm(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> torch.Tensor:
    return _layer_norm(x, scale, bias, epsilon, begin_norm_axis)[0]


@layer_norm.infer
def _(x: Spec, scale: Spec | None, bias: Spec | None, *, begin_norm_axis: int) -> Spec:
    size = x.shaped(x.shape[as_axis(begin_norm_axis, x.ndim) :]).numel
    for each in filter(None, (scale, bias)):
        agreed(size, each.numel, "The normalized size and that of the scale and the bias")
    return same(x)


@layer_norm.saving
def _(x: torch.Tensor, scale: Any, bias: Any, *, epsilon: float, begin_norm_axis: int) -> tuple[torch.Tensor, Any]:
    return _layer_norm(x, scale, bias, epsilon, begin_norm_axis)


@layer_norm.gradient
def _(
    scale_shape: Any, bias_shape: Any, saved: Any, out_grad: torch.Tensor, *, wanted: tuple[bool, bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    x_grad, scale_grad, bias_grad = kernels.layer_norm_backward(out_grad, *saved, wanted)
    return (
        x_grad,
        scale_grad.reshape(scale_shape) if wanted[1] else None,
        bias_grad.reshape(bias_shape) if wanted[2] else None,
    )


@op(
    legacy=_batch_norm_spelling("inplace_abn"),
    infer=same,
    writes={"mean": "MeanOut", "variance": "VarianceOut"},
    writing=uses_batch_statistics,
)
def activated_batch_norm(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    *,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = False,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
    activation: str = "",
    alpha: float = 0.1,
) -> torch.Tensor:
    if activation not in ("", "identity", "leaky_relu", "elu"):
        raise InvalidArgument(f"`activation` must be identity, leaky_relu or elu, but it is {activation!r}.")
    training = not use_global_stats and (not is_test or trainable_statistics)
    out = _normalize(x, scale, bias, mean, variance, training, momentum, epsilon, data_layout)[0]
    return out if activation in ("", "identity") else getattr(torch.nn.functional, activation)(out, alpha)
