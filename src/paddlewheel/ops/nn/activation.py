"""Activations."""

from __future__ import annotations

import math

import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core import randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ir import Variable
from paddlewheel.ir.builder import Builder
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import windows
from paddlewheel.ops.rules import as_axis, floating, same, with_size
from paddlewheel.schema import RANDOM, UNKNOWN, Legacy, Pir, Spec
from paddlewheel.schema.pir import composite

_LEAST_LOG = -64.0
_LEAST_SHARE = math.exp(_LEAST_LOG)


def _real_valued(x: Spec) -> Spec:
    return Spec(x.shape, floating(x.dtype))


def _along_axis(x: Spec, *, axis: int) -> Spec:
    as_axis(axis, x.ndim)
    return same(x)


@op(legacy="relu", pir=True, infer=same)
def relu(x: torch.Tensor) -> torch.Tensor:
    return x.relu()


@relu.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.threshold_backward(out_grad, out, 0)


@op(legacy="tanh", pir=True, infer=_real_valued)
def tanh(x: torch.Tensor) -> torch.Tensor:
    return x.tanh()


@tanh.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.tanh_backward(out_grad, out)


@op(legacy="sigmoid", pir=True, infer=_real_valued)
def sigmoid(x: torch.Tensor) -> torch.Tensor:
    return x.sigmoid()


@sigmoid.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.sigmoid_backward(out_grad, out)


@op(legacy="gelu", pir=True, infer=same)
def gelu(x: torch.Tensor, *, approximate: bool = False) -> torch.Tensor:
    return torch.nn.functional.gelu(x, approximate="tanh" if approximate else "none")


@gelu.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, approximate: bool) -> torch.Tensor:
    return kernels.gelu_backward(out_grad, x, approximate="tanh" if approximate else "none")


@op(legacy="softmax", pir=True, infer=_along_axis)
def softmax(x: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """As in Paddle on a CPU, no share is 0, so that a loss of its logarithm is finite and has a gradient."""
    out = summation.softmax(x, axis)
    if out.is_cpu and out.element_size() >= 4:
        out.data.clamp_min_(_LEAST_SHARE)  # Unseen by autograd, whose rule reads the result.
    return out


def logs_of_shares(x: torch.Tensor, axis: int) -> torch.Tensor:
    """The logarithm of what `softmax` gives, its floor included."""
    logs = summation.log_softmax(x, axis)
    if logs.is_cpu and logs.element_size() >= 4:
        logs.data.clamp_min_(_LEAST_LOG)
    return logs


@softmax.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor, *, axis: int) -> torch.Tensor:
    if summation.is_long_axis(out, axis):
        return out * (out_grad - (out_grad * out).sum(axis, True))
    return kernels.softmax_backward(out_grad, out, axis, out.dtype)


@op(legacy="log_softmax", pir=True, infer=_along_axis)
def log_softmax(x: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    return summation.log_softmax(x, axis)


@log_softmax.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor, *, axis: int) -> torch.Tensor:
    if summation.is_long_axis(out, axis):
        return out_grad - out.exp() * out_grad.sum(axis, True)
    return kernels.log_softmax_backward(out_grad, out, axis, out.dtype)


@op(legacy="celu", pir=True, infer=same)
def celu(x: torch.Tensor, *, alpha: float = 1.0) -> torch.Tensor:
    return functional.celu(x, alpha)


@op(legacy="elu", pir=True, infer=same)
def elu(x: torch.Tensor, *, alpha: float = 1.0) -> torch.Tensor:
    return functional.elu(x, alpha)


@op(legacy="selu", pir=True, infer=same)
def selu(x: torch.Tensor, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> torch.Tensor:
    return functional.elu(x, alpha) * scale


@op(legacy=Legacy("hard_shrink", named="hardshrink"), pir=True, infer=same)
def hardshrink(x: torch.Tensor, *, threshold: float = 0.5) -> torch.Tensor:
    return functional.hardshrink(x, threshold)


@op(legacy=Legacy("softshrink", threshold="lambda"), pir=True, infer=same)
def softshrink(x: torch.Tensor, *, threshold: float = 0.5) -> torch.Tensor:
    return functional.softshrink(x, threshold)


@op(legacy="tanh_shrink", pir=True, infer=same)
def tanh_shrink(x: torch.Tensor) -> torch.Tensor:
    return x - x.tanh()


@op(legacy=Legacy("hard_sigmoid", named="hardsigmoid"), pir=True, infer=same)
def hardsigmoid(x: torch.Tensor, *, slope: float = 0.2, offset: float = 0.5) -> torch.Tensor:
    return functional.hardtanh((x * slope).add_(offset), 0.0, 1.0)


@op(legacy=Legacy("hard_swish", named="hardswish"), pir=Pir(lacks="threshold scale offset"), infer=same)
def hardswish(x: torch.Tensor, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> torch.Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return functional.hardswish(x)
    return x * functional.hardtanh(x + offset, 0.0, threshold) / scale


@op(legacy=Legacy("brelu", named="hardtanh"), pir=True, infer=same)
def hardtanh(x: torch.Tensor, *, t_min: float = 0.0, t_max: float = 24.0) -> torch.Tensor:
    return functional.hardtanh(x, t_min, t_max)


@op(legacy="relu6", pir=Pir(lacks="threshold"), infer=same)
def relu6(x: torch.Tensor, *, threshold: float = 6.0) -> torch.Tensor:
    return functional.hardtanh(x, 0.0, threshold)


@op(legacy=Legacy("leaky_relu", negative_slope="alpha"), pir=Pir(wide="negative_slope"), infer=same)
def leaky_relu(x: torch.Tensor, *, negative_slope: float = 0.02) -> torch.Tensor:
    return functional.leaky_relu(x, negative_slope)


@op(legacy="thresholded_relu", pir=True, infer=same)
def thresholded_relu(x: torch.Tensor, *, threshold: float = 1.0, value: float = 0.0) -> torch.Tensor:
    return functional.threshold(x, threshold, value)


@op(legacy=Legacy("logsigmoid", named="log_sigmoid"), pir=True, infer=same)
def logsigmoid(x: torch.Tensor) -> torch.Tensor:
    return x.sigmoid().log() if x.is_complex() else functional.logsigmoid(x)


@op(legacy="softplus", pir=Pir(wide="beta threshold"), infer=same)
def softplus(x: torch.Tensor, *, beta: float = 1.0, threshold: float = 20.0) -> torch.Tensor:
    if x.is_complex():
        return torch.where(x.real * beta > threshold, x, (x * beta).exp().log1p() / beta)
    return functional.softplus(x, beta, threshold)


@op(legacy="softsign", pir=True, infer=same)
def softsign(x: torch.Tensor) -> torch.Tensor:
    return x / (1 + x.abs())


@op(legacy="mish", pir=Pir(threshold="lambda"), infer=same)
def mish(x: torch.Tensor, *, threshold: float = 20.0) -> torch.Tensor:
    return x * functional.softplus(x, 1.0, threshold).tanh() if 0 < threshold < 20 else functional.mish(x)


@op(legacy="silu", pir=True, infer=same)
def silu(x: torch.Tensor) -> torch.Tensor:
    return x * x.sigmoid() if x.is_complex() else functional.silu(x)


@op(legacy="swish", pir=Pir(lacks="beta"), infer=same)
def swish(x: torch.Tensor, *, beta: float = 1.0) -> torch.Tensor:
    return functional.silu(x) if beta == 1 else x * (x * beta).sigmoid()


@op(legacy="prelu", pir=True, infer=same)
def prelu(x: torch.Tensor, alpha: torch.Tensor, *, mode: str = "all", data_format: str = "NCHW") -> torch.Tensor:
    """There is one slope for `all`, one for each `channel`, or one for each `element` of a sample."""
    if mode == "element":
        return torch.where(x > 0, x, x * alpha.reshape(x.shape[1:]))
    slopes = alpha.reshape(-1).to(x.dtype)
    if mode == "all":
        return torch.prelu(x, slopes)
    return windows.restored(torch.prelu(windows.channels_first(x, data_format), slopes), data_format)


@op(legacy=Legacy("rrelu", out=("Out", "Noise")), pir=True, infer=lambda x: (same(x), same(x)), effects=RANDOM)
def rrelu(
    x: torch.Tensor, *, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    slopes = torch.full_like(x, (lower + upper) / 2)
    if not is_test:
        slopes.uniform_(lower, upper, generator=randomness.generator(x.device))
    slopes.masked_fill_(x >= 0, 1)
    return x * slopes, slopes


@op(legacy="maxout", pir=True)
def maxout(x: torch.Tensor, *, groups: int, axis: int = 1) -> torch.Tensor:
    axis = as_axis(axis, x.ndim)
    return x.unflatten(axis, (-1, groups)).max(axis + 1).values


@maxout.infer
def _(x: Spec, *, groups: int, axis: int) -> Spec:
    channels = x.shape[as_axis(axis, x.ndim)]
    if groups < 1 or (channels != UNKNOWN and channels % groups):
        raise InvalidArgument(f"`groups` must divide the {channels} channels, but it is {groups}.")
    return x.shaped(with_size(x.shape, axis, channels // groups))


@op(legacy="gumbel_softmax", pir=True, infer=same, effects=RANDOM)
def gumbel_softmax(x: torch.Tensor, *, temperature: float = 1.0, hard: bool = False, axis: int = -1) -> torch.Tensor:
    noise = torch.empty_like(x).exponential_(generator=randomness.generator(x.device)).log_()
    soft = summation.softmax((x - noise) / temperature, axis)
    if not hard:
        return soft
    return torch.zeros_like(soft).scatter_(axis, soft.argmax(axis, keepdim=True), 1.0) + (soft - soft.detach())


@op(legacy="soft_relu", pir=True, infer=same)
def soft_relu(x: torch.Tensor, *, threshold: float = 40.0) -> torch.Tensor:
    return functional.softplus(x.clamp(-threshold, threshold))


@composite("swiglu")
def _(b: Builder, x: Variable, y: Variable | None) -> Variable:
    if y is None:
        halves = [b.variable("split", x.spec.shaped((*x.spec.shape[:-1], x.spec.shape[-1] // 2))) for _ in range(2)]
        b.spell("split", {"X": x}, {"Out": halves}, {"num": 2, "axis": -1})
        x, y = halves
    return b.call("elementwise_mul", b.call("silu", x), y)
