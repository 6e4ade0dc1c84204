"""Batch normalization, on one rank or over all."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from paddlewheel.backend import kernels
from paddlewheel.core.errors import InvalidArgument, Unimplemented, one_of
from paddlewheel.dispatch import op
from paddlewheel.ir import Edge, Graph
from paddlewheel.native.batch_norm import Layer
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import native_batch_norm, standardization, windows
from paddlewheel.ops.rules import agreed, same
from paddlewheel.schema import IO, MIXED, Dynamic, Exact, Legacy, Pir, Spec
from paddlewheel.schema.spec import is_channels_last
from paddlewheel.schema.spelling import Attrs


def uses_batch_statistics(attrs: Attrs) -> bool:
    return not attrs["use_global_stats"] and (not attrs["is_test"] or attrs["trainable_statistics"])


_MOST_PIXELS = summation.RUN // 4  # Paddle sums an image in vectors, and the variance magnifies an error of the mean.


def _batch_kernel_drifts(x: torch.Tensor) -> bool:
    """Only on contiguous images does it keep totals in float64. Otherwise it adds row after row, like Paddle's."""
    if x.numel() <= _MOST_PIXELS * x.shape[1]:
        return False
    pixels = x.shape[2:].numel()
    if pixels == 1:
        return len(x) > summation.RUN and summation.can_drift(x)
    return (pixels > summation.CANCELLING_RUN or not x.is_contiguous()) and summation.can_drift(x)


def _per_channel(x: torch.Tensor, *vectors: Any) -> list[Any]:
    shape = (1, -1, *[1] * (x.ndim - 2))
    return [None if each is None else each.view(shape) for each in vectors]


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
    if native_batch_norm.takes(x, scale, bias, mean, variance):
        found = native_batch_norm.normalize(x, scale, bias, mean, variance, Layer(training, momentum, epsilon))
        if found is not None:
            return windows.restored(found[0], layout), found[1]
    if x.ndim < 2 or any(each is not None and each.shape != x.shape[1:2] for each in (scale, bias, mean, variance)):
        raise InvalidArgument(f"Scale, bias, mean and variance must each have a value for each channel in {layout}.")
    if training and x.numel() == x.shape[1]:  # One value has no statistics, so Paddle passes it on as it is.
        return windows.restored(x.clone(), layout), (x, mean)
    running = (None, None) if training else (mean, variance)
    if training and _batch_kernel_drifts(x):
        axes = (0, *range(2, x.ndim))
        factor, shift = _per_channel(x, scale, bias)
        out, *statistics = standardization.standardize(x, factor, shift, axes, epsilon)
        batch_mean, inverse_std = (each.view(-1) for each in statistics)
    elif not training and summation.is_recorded(scale, bias) and _batch_kernel_drifts(x):
        factor = (variance.detach() + epsilon).rsqrt()
        centre, factor, shift = _per_channel(x, mean.detach(), factor if scale is None else factor * scale, bias)
        out = (x - centre) * factor
        out, batch_mean, inverse_std = (out if shift is None else out + shift).to(x.dtype), mean, variance
    else:
        out, batch_mean, inverse_std = torch.native_batch_norm(x, scale, bias, *running, training, 0.0, epsilon)
    if training:
        # Paddle's running variance is the biased one, and its momentum is the share that is kept.
        mean.lerp_(batch_mean.detach().to(mean.dtype), 1 - momentum)
        variance.lerp_(inverse_std.detach().pow(-2).sub_(epsilon).relu_().to(variance.dtype), 1 - momentum)
    return windows.restored(out, layout), (x, scale, *running, batch_mean, inverse_std, training, epsilon)


def _batch_norm_spelling(type_: str, hints: str = "") -> Legacy:
    momentum = Dynamic("momentum", tensor="MomentumTensor")
    return Legacy(type_, out="Y", momentum=momentum, unused=["SavedMean", "SavedVariance", ...], hints=hints)


def _in_pir(name: str, legacy: str) -> Pir:
    results = "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace"
    return Pir(name, legacy=legacy, operands="x mean variance scale bias", results=results, data_layout="data_format")


@op(
    legacy=[_batch_norm_spelling("batch_norm"), _batch_norm_spelling("sync_batch_norm")],
    pir=[_in_pir("batch_norm", "batch_norm"), _in_pir("sync_batch_norm_", "sync_batch_norm")],
    writes={"mean": "MeanOut", "variance": "VarianceOut"},
    writing=uses_batch_statistics,
    precision=MIXED,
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


def _long_batch_gradients(grad: torch.Tensor, saved: Any, wanted: tuple[bool, ...]) -> tuple[Any, Any, Any]:
    x, scale, running_mean, variance, mean, inverse_std, training, epsilon = saved
    if not training:
        mean, inverse_std = running_mean, (variance + epsilon).rsqrt()
    scale, mean, inverse_std = _per_channel(x, scale, mean, inverse_std)
    axes = (0, *range(2, x.ndim)) if training else ()
    grads = standardization.gradients(grad, x, scale, mean, inverse_std, axes, mean.shape, wanted)
    x_grad, scale_grad, bias_grad = (None if each is None else each.to(x.dtype) for each in grads)
    return x_grad, *(None if each is None else each.view(-1) for each in (scale_grad, bias_grad))  # type: ignore[return-value]


@batch_norm.gradient
def _(
    saved: Any, out_grad: torch.Tensor, *, data_layout: str, wanted: tuple[bool, ...]
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    if isinstance(saved, native_batch_norm.Saved):
        x_grad, scale_grad, bias_grad = saved.gradients(windows.channels_first(out_grad, data_layout))
        return windows.restored(x_grad, data_layout), scale_grad, bias_grad
    if len(saved) == 2:
        return out_grad.clone(), torch.zeros_like(saved[1]), torch.zeros_like(saved[1])
    grad = windows.channels_first(out_grad, data_layout)
    if grad.stride() != saved[0].stride():  # The kernel is several times slower on operands of unlike layout.
        grad = torch.empty_like(saved[0]).copy_(grad)
    if (saved[-2] or wanted[1] or wanted[2]) and _batch_kernel_drifts(saved[0]):
        x_grad, scale_grad, bias_grad = _long_batch_gradients(grad, saved, wanted)
    else:
        x_grad, scale_grad, bias_grad = kernels.batch_norm_backward(grad, *saved, wanted[:3])
    return windows.restored(x_grad, data_layout) if wanted[0] else None, scale_grad, bias_grad


_MOST_DEVIATIONS = 64  # Runtimes scale first and shift after, which loses a mean that lies further from zero.


def _by_batch_statistics(g: Graph, x: Edge, scale: Edge | None, bias: Edge | None, epsilon: float) -> Any:
    axes = [0, *range(2, x.ndim)]
    centred = g.Sub(x, mean := g.ReduceMean(x, axes=axes))
    deviation = g.Sqrt(g.Add(g.ReduceMean(g.Mul(centred, centred), axes=axes), g.scalar(epsilon, x.dtype)))
    is_single = g.Equal(g.Size(x), g.Size(mean))  # One value has no statistics, and passes as it is.
    return g.Where(is_single, x, g.scaled(g.Div(centred, deviation), x, scale, bias))


@batch_norm.onnx(
    layout="data_layout", ignores="momentum", exact=Exact(unless="trainable_statistics", nonnegative="variance")
)
def _(
    g: Graph,
    x: Edge,
    scale: Any,
    bias: Any,
    mean: Edge,
    variance: Edge,
    *,
    epsilon: float,
    is_test: bool,
    use_global_stats: bool,
    trainable_statistics: bool,
) -> Any:
    if not use_global_stats and (trainable_statistics or not is_test):
        return _by_batch_statistics(g, x, scale, bias, epsilon)
    if mean.shape[0] < 0:
        raise Unimplemented("Its number of channels is known only at run time.")
    ones, zeros = (g.vector([each] * mean.shape[0], x.dtype) for each in (1, 0))
    known = mean.content is not None and variance.content is not None
    is_near = known and np.all(np.abs(mean.content) <= _MOST_DEVIATIONS * np.sqrt(np.abs(variance.content + epsilon)))
    if is_near or g.made_by(x) in ("Conv", "ConvTranspose"):
        return g.BatchNormalization(x, scale or ones, bias or zeros, mean, variance, epsilon=epsilon)
    centred = g.Sub(x, g.per_channel(mean, x))
    return g.BatchNormalization(centred, scale or ones, bias or zeros, zeros, variance, epsilon=epsilon)


@op(
    extends=batch_norm,
    legacy=_batch_norm_spelling("inplace_abn", hints="use_sync_bn"),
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
    activation: str = "",
    alpha: float = 0.1,
    **attrs: Any,
) -> torch.Tensor:
    one_of(activation, ("", "identity", "leaky_relu", "elu"), "activation")
    out = batch_norm.kernel(x, scale, bias, mean, variance, **attrs)
    return out if activation in ("", "identity") else getattr(torch.nn.functional, activation)(out, alpha)


def rank_count() -> int:
    """How many processes train together."""
    distributed = torch.distributed
    return int(distributed.get_world_size()) if distributed.is_available() and distributed.is_initialized() else 1


class _SumOverRanks(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: object, x: torch.Tensor) -> torch.Tensor:
        total = x.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: object, grad: torch.Tensor) -> torch.Tensor:
        return _SumOverRanks.apply(grad)


@op(
    infer=same,
    writes={"mean": "MeanOut", "variance": "VarianceOut"},
    writing=lambda attrs: not attrs["is_test"],
    effects=IO,
)
def batch_norm_over_ranks(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    mean: torch.Tensor,
    variance: torch.Tensor,
    *,
    momentum: float,
    epsilon: float,
    data_layout: str,
    is_test: bool = False,
) -> torch.Tensor:
    """Batch norm whose statistics are those of all ranks' batches together."""
    axis = -1 if is_channels_last(data_layout) else 1
    rows, centre, spread = x.movedim(axis, -1).to(mean.dtype), mean, variance
    if not is_test:
        flat = rows.flatten(0, -2)
        total, count = _SumOverRanks.apply(torch.stack([flat.sum(0), torch.full_like(mean, len(flat))]))
        centre = total / count
        spread = _SumOverRanks.apply((flat - centre).square().sum(0)) / count
        mean.lerp_(centre.detach(), 1 - momentum)
        variance.lerp_(spread.detach(), 1 - momentum)
    out = (rows - centre) * (spread + epsilon).rsqrt()
    out = out if scale is None else out * scale
    return (out if bias is None else out + bias).movedim(-1, axis).to(x.dtype)
