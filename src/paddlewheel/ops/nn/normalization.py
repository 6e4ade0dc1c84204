"""Layer, group, instance and the other normalizations that keep no running statistics of a batch."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Edge, Graph, Variable
from paddlewheel.ops.creation.ranges import as_operand
from paddlewheel.ops.math import arithmetic, reduction, summation, unary
from paddlewheel.ops.nn import standardization, windows
from paddlewheel.ops.rules import agreed, as_axis, same, with_size
from paddlewheel.ops.shape import layout
from paddlewheel.schema import FLOAT32, MIXED, Legacy, Pir, Spec, composite


def _grouped(
    x: torch.Tensor, scale: torch.Tensor | None, bias: torch.Tensor | None, groups: int, epsilon: float
) -> tuple[torch.Tensor, ...]:
    if x.ndim < 2 or groups < 1 or x.shape[1] % groups:
        raise InvalidArgument(f"The input must have channels that divide into {groups} groups.")
    if scale is None and bias is not None:  # PyTorch's gradient fails for a bias alone.
        scale = torch.ones_like(bias)
    batch, channels, *sizes = x.shape
    pixels = math.prod(sizes)
    # The kernel's statistics are exact at any size, but its gradient sums over pixels and samples in float32.
    is_long = pixels > summation.CANCELLING_RUN or batch > summation.RUN
    if is_long and x.numel() and summation.is_recorded(x, scale, bias) and summation.can_drift(x):
        grouped = x.contiguous().view(batch, groups, -1, pixels)
        scale, bias = (None if each is None else each.reshape(1, *grouped.shape[1:3], 1) for each in (scale, bias))
        out, *statistics = standardization.standardize(grouped, scale, bias, (2, 3), epsilon)
        return out.view(x.shape), *(each.view(batch, groups).to(x.dtype) for each in statistics)
    # With sizes of 1, an image can count as channels-last, and that gradient kernel crashes unless `x` wants one too.
    rows = x.contiguous().view(batch, channels, pixels)
    out, *statistics = torch.native_group_norm(rows, scale, bias, batch, channels, pixels, groups, epsilon)
    return out.view(x.shape), *statistics


@op(
    legacy=Legacy("group_norm", out=("Y", "Mean", "Variance")),
    pir=Pir(wide="epsilon", data_layout="data_format"),
    precision=FLOAT32,
)
def group_norm(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    out, mean, inverse_std = _grouped(windows.channels_first(x, data_layout), scale, bias, groups, epsilon)
    return windows.restored(out, data_layout), mean.detach(), inverse_std.detach().pow(-2).sub_(epsilon)


@group_norm.infer
def _(x: Spec, scale: Spec | None, bias: Spec | None, *, groups: int, data_layout: str) -> tuple[Spec, Spec, Spec]:
    batch, channels, _ = windows.split_shape(x.shape, data_layout)
    if groups < 1 or (channels > 0 and channels % groups):
        raise InvalidArgument(f"`groups` must divide the {channels} channels, but it is {groups}.")
    return same(x), x.shaped((batch, groups)), x.shaped((batch, groups))


def _onnx_groups(g: Graph, x: Edge, groups: int, epsilon: float) -> Any:
    if groups < 0:
        raise Unimplemented("Its number of channels is known only at run time.")
    ones, zeros = g.vector([1] * groups, x.dtype), g.vector([0] * groups, x.dtype)
    return g.Reshape(g.InstanceNormalization(g.reshaped(x, [0, groups, -1]), ones, zeros, epsilon=epsilon), g.Shape(x))


@group_norm.onnx(layout="data_layout")
def _(g: Graph, x: Edge, scale: Edge | None, bias: Edge | None, *, groups: int, epsilon: float) -> Any:
    return g.scaled(_onnx_groups(g, x, groups, epsilon), x, scale, bias)


@op(
    legacy=Legacy("instance_norm", out="Y", unused=["SavedMean", "SavedVariance", ...]),
    pir=True,
    infer=same,
    precision=MIXED,
)
def instance_norm(
    x: torch.Tensor, scale: torch.Tensor | None, bias: torch.Tensor | None, *, epsilon: float = 1e-5
) -> torch.Tensor:
    return _grouped(x, scale, bias, x.shape[1], epsilon)[0]


@instance_norm.onnx
def _(g: Graph, x: Edge, scale: Edge | None, bias: Edge | None, *, epsilon: float) -> Any:
    return g.scaled(_onnx_groups(g, x, scale.shape[0] if scale else x.shape[1], epsilon), x, scale, bias)


@op(infer=same)
def rms_norm(x: torch.Tensor, scale: torch.Tensor | None, *, epsilon: float, begin_norm_axis: int) -> torch.Tensor:
    shape = x.shape[begin_norm_axis:]
    return functional.rms_norm(x, shape, None if scale is None else scale.reshape(shape).to(x.dtype), epsilon)


@rms_norm.decompose
def _(x: Any, scale: Any, *, epsilon: float, begin_norm_axis: int) -> Any:
    wide = as_operand(x, dtypes.float32) if x.dtype.itemsize < 4 else x
    mean = reduction.mean(unary.square(wide), axis=list(range(begin_norm_axis, x.ndim)), keepdim=True)
    out = arithmetic.multiply(wide, unary.rsqrt(arithmetic.scale(mean, bias=epsilon)))
    if scale is not None:
        out = arithmetic.multiply(out, as_operand(layout.reshape(scale, shape=x.shape[begin_norm_axis:]), out.dtype))
    return as_operand(out, x.dtype)


@op(legacy="spectral_norm", pir=True, infer=same)
def spectral_norm(
    weight: torch.Tensor, u: torch.Tensor, v: torch.Tensor, *, dim: int = 0, power_iters: int = 1, eps: float = 1e-12
) -> torch.Tensor:
    """Divide by the largest singular value, as power iteration from `u` and `v` estimates it. They stay as they are."""
    matrix = weight.movedim(dim, 0).flatten(1)
    with torch.no_grad():
        u, v = u.detach().flatten(), v.detach().flatten()
        for _ in range(power_iters):
            v = matrix.T @ u
            v = v / (summation.norm(v) + eps)
            u = matrix @ v
            u = u / (summation.norm(u) + eps)
    return weight / (u @ matrix @ v)


@op(legacy=Legacy("lrn", out=["MidOut", "Out"]), pir=Pir(results="Out MidOut"), infer=lambda x: (same(x), same(x)))
def lrn(
    x: torch.Tensor, *, n: int = 5, k: float = 2.0, alpha: float = 1e-4, beta: float = 0.75, data_format: str = "NCHW"
) -> tuple[torch.Tensor, torch.Tensor]:
    """Unlike PyTorch's, this sums the squares of `n` channels and does not average them."""
    axis = 3 if data_format == "NHWC" else 1
    squares = functional.pad(x.square().movedim(axis, -1), ((n - 1) // 2, n // 2))
    energy = k + alpha * squares.unfold(-1, n, 1).sum(-1).movedim(-1, axis)
    return energy, x * energy.pow(-beta)


@op(
    legacy=Legacy("norm", out=["Out", "Norm"], named="l2_normalize"),
    pir=Pir("norm", extra={"is_test": False}),
    infer=lambda x, *, axis: (same(x), x.shaped(with_size(x.shape, axis, 1))),
)
def l2_normalize(x: torch.Tensor, *, axis: int, epsilon: float = 1e-10) -> tuple[torch.Tensor, torch.Tensor]:
    length = (x.square().sum(axis, keepdim=True) + epsilon).sqrt()
    return x / length, length


@op(legacy="affine_channel", pir=True, infer=same)
def affine_channel(
    x: torch.Tensor, scale: torch.Tensor, bias: torch.Tensor, *, data_layout: str = "NCHW"
) -> torch.Tensor:
    shape = [-1] + [1] * (x.ndim - 2) * (data_layout == "NCHW")
    return torch.addcmul(bias.reshape(shape), x, scale.reshape(shape))


affine_channel.onnx(lambda g, x, scale, bias: g.scaled(x, x, scale, bias), layout="data_layout")


@op(
    legacy=Legacy(
        "data_norm",
        out=["Y", "Means", "Scales"],
        scale_w="scale_w",
        bias="bias",
        hints="data_layout epsilon summary_decay_rate sync_stats",
    ),
    infer=lambda x, size, *others: (same(x), same(size), same(size)),
)
def data_norm(
    x: torch.Tensor,
    batch_size: torch.Tensor,
    batch_sum: torch.Tensor,
    batch_square_sum: torch.Tensor,
    scale_w: torch.Tensor | None,
    bias: torch.Tensor | None,
    *,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """With `slot_dim`, columns come in groups of that many, and a group whose first column is zero stays zero."""
    means, scales = (batch_sum / batch_size).detach(), (batch_size / batch_square_sum).sqrt().detach()
    y = (x - means) * scales
    if enable_scale_and_shift and scale_w is not None and bias is not None:
        y = y * scale_w + bias
        if slot_dim > 0:
            y = y * (x[:, ::slot_dim].abs() >= 1e-7).repeat_interleave(slot_dim, 1)
    return y, means, scales


_MOST_ROWS, _MOST_COLUMNS = 4 * summation.RUN, summation.CANCELLING_RUN  # For the gradient of layer norm.


def _layer_norm(x: torch.Tensor, scale: Any, bias: Any, epsilon: float, axis: int) -> tuple[torch.Tensor, Any]:
    shape = x.shape[axis:]
    if len(shape) > 1:  # Paddle keeps scale and bias flat.
        scale, bias = (None if each is None else each.reshape(shape) for each in (scale, bias))
    out, mean, inverse_std = torch.native_layer_norm(x, shape, scale, bias, epsilon)
    return out, (x, shape, mean, inverse_std, scale, bias)


@op(legacy=Legacy("layer_norm", out="Y", unused=["Mean", "Variance", ...]), pir=True, precision=FLOAT32 | MIXED)
def layer_norm(
    x: torch.Tensor,
    scale: torch.Tensor | None,
    bias: torch.Tensor | None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> torch.Tensor:
    """The kernel's statistics are exact at any size, but its gradient sums along rows and down columns in float32."""
    if x.numel() > _MOST_ROWS and summation.is_recorded(x, scale, bias) and summation.can_drift(x):
        columns = math.prod(x.shape[begin_norm_axis:])
        if columns > _MOST_COLUMNS:
            scale, bias = (None if each is None else each.reshape(1, columns) for each in (scale, bias))
            return standardization.standardize(x.reshape(-1, columns), scale, bias, (1,), epsilon)[0].view(x.shape)
        if x.numel() > _MOST_ROWS * columns and summation.is_recorded(scale, bias):
            blocks = x.reshape(-1, *x.shape[begin_norm_axis:]).split(_MOST_ROWS)
            return torch.cat([_layer_norm(block, scale, bias, epsilon, 1)[0] for block in blocks]).view(x.shape)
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


def _layer_gradients(grad: torch.Tensor, saved: Any, wanted: tuple[bool, bool, bool]) -> Any:
    x, shape, mean, inverse_std, scale, bias = saved
    columns = shape.numel()
    many_rows = mean.numel() > _MOST_ROWS and (wanted[1] or wanted[2])
    if not (many_rows or columns > _MOST_COLUMNS) or not summation.can_drift(x):
        return kernels.layer_norm_backward(grad, *saved, wanted)
    grad, rows, mean, inverse_std = (each.reshape(mean.numel(), -1) for each in (grad, x, mean, inverse_std))
    scale, bias = (None if each is None else each.reshape(-1) for each in (scale, bias))
    if columns > _MOST_COLUMNS:
        grads = standardization.gradients(grad, rows, scale, mean, inverse_std, (1,), (1, columns), wanted)
        x_grad, *others = (None if each is None else each.to(x.dtype) for each in grads)
    else:
        blocks = zip(*(each.split(_MOST_ROWS) for each in (grad, rows, mean, inverse_std)), strict=True)
        found = [kernels.layer_norm_backward(*each[:2], (columns,), *each[2:], scale, bias, wanted) for each in blocks]
        x_grad = torch.cat([each[0] for each in found]) if wanted[0] else None
        others = [torch.stack([each[k] for each in found]).sum(0) if wanted[k] else None for k in (1, 2)]
    return None if x_grad is None else x_grad.view(x.shape), *others


@layer_norm.gradient
def _(
    scale_shape: Any, bias_shape: Any, saved: Any, out_grad: torch.Tensor, *, wanted: tuple[bool, bool, bool]
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    x_grad, scale_grad, bias_grad = _layer_gradients(out_grad, saved, wanted)
    return (
        x_grad,
        scale_grad.reshape(scale_shape) if wanted[1] else None,
        bias_grad.reshape(bias_shape) if wanted[2] else None,
    )


@layer_norm.onnx(exact=True)
def _(g: Graph, x: Edge, scale: Any, bias: Any, *, epsilon: float, begin_norm_axis: int) -> Any:
    shape = g.Shape(x, start=begin_norm_axis)
    if scale is None or begin_norm_axis % x.ndim != x.ndim - 1:
        scale = g.Reshape(scale, shape) if scale else g.Expand(g.scalar(1, x.dtype), shape)
        bias = bias and g.Reshape(bias, shape)
    return g.LayerNormalization(x, scale, bias, axis=begin_norm_axis, epsilon=epsilon)


@composite("rms_norm")
def _(b: Builder, x: Variable, scale: Variable | None, *, normalized_shape: list[int], epsilon: float) -> Any:
    mean = b.call("reduce_mean", b.call("square", x), dim=list(range(-max(len(normalized_shape), 1), 0)), keep_dim=True)
    normalized = b.call("elementwise_mul", x, b.call("rsqrt", b.call("scale", mean, bias=epsilon)))
    return normalized if scale is None else b.call("elementwise_mul", normalized, scale)
