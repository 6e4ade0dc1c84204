"""Activations."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.backend import kernels
from paddlewheel.core import randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Edge, Graph, Operation, Variable
from paddlewheel.native import functions
from paddlewheel.native.language import Vector, fma, where
from paddlewheel.ops.math import summation, unary
from paddlewheel.ops.nn import native_softmax, native_tanh, windows
from paddlewheel.ops.rules import as_axis, inexact, same, with_size
from paddlewheel.schema import FLOAT32, RANDOM, UNKNOWN, Exact, Legacy, Onnx, Pir, Spec, composite

_LEAST_FOR_OUR_TANH = 1 << 14  # For fewer elements, the calls cost more than they save.
_LEAST_LOG = -64.0
_LEAST_SHARE = math.exp(_LEAST_LOG)


def _along_axis(x: Spec, *, axis: int) -> Spec:
    as_axis(axis, x.ndim)
    return same(x)


@op(legacy="relu", pir=True, onnx=Onnx("Relu", exact=True), infer=same, on_shards=True)
def relu(x: torch.Tensor) -> torch.Tensor:
    return x.relu()


relu.fused(lambda x: functions.at_least(x, 0.0))


@relu.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.threshold_backward(out_grad, out, 0)


@op(legacy="tanh", pir=True, onnx=Onnx("Tanh", exact=True), infer=inexact, on_shards=True)
def tanh(x: torch.Tensor) -> torch.Tensor:
    return x.tanh() if x.numel() < _LEAST_FOR_OUR_TANH else native_tanh.tanh(x)


tanh.fused(functions.tanh)


@tanh.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.tanh_backward(out_grad, out)


@op(legacy="sigmoid", pir=True, infer=inexact, on_shards=True)
def sigmoid(x: torch.Tensor) -> torch.Tensor:
    return x.sigmoid()


sigmoid.fused(functions.sigmoid)


@sigmoid.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor) -> torch.Tensor:
    return kernels.sigmoid_backward(out_grad, out)


@sigmoid.onnx(exact=True)
def _(g: Graph, x: Edge, *, operation: Operation) -> Any:
    """ONNX Runtime's own is 0 below 1e-7, which does for a gate but not for a probability."""
    (name,) = operation.output("Out")
    if {each.type for each in operation.block.operations if name in each.reads()} == {"elementwise_mul"}:
        return g.Sigmoid(x)
    return g.Reciprocal(g.Add(g.Exp(g.Neg(x)), g.number(1, x)))


@op(legacy="gelu", pir=True, infer=same, on_shards=True)
def gelu(x: torch.Tensor, *, approximate: bool = False) -> torch.Tensor:
    return torch.nn.functional.gelu(x, approximate="tanh" if approximate else "none")


@gelu.fused
def _(x: Vector, *, approximate: bool) -> Vector:
    if approximate:
        return x * functions.sigmoid(x * fma(x * x, 0.044715, 1.0) * math.sqrt(8 / math.pi))
    return x * functions.normal_cdf(x)


@gelu.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, approximate: bool) -> torch.Tensor:
    return kernels.gelu_backward(out_grad, x, approximate="tanh" if approximate else "none")


@gelu.onnx(exact=True)
def _(g: Graph, x: Edge, *, approximate: bool) -> Any:
    if approximate:
        cubic = g.Add(x, g.Mul(g.Mul(g.Mul(x, x), x), g.number(0.044715, x)))
        gate = g.Tanh(g.Mul(cubic, g.number(0.7978845608028654, x)))
    else:
        gate = g.Erf(g.Div(x, g.number(2**0.5, x)))
    return g.Mul(g.Mul(x, g.Add(gate, g.number(1, x))), g.number(0.5, x))


@op(legacy=Legacy("softmax", hints="data_format"), pir=True, infer=_along_axis, precision=FLOAT32, on_shards=True)
def softmax(x: torch.Tensor, *, axis: int = -1) -> torch.Tensor:
    """As in Paddle on a CPU, no share is 0, so that a loss of its logarithm is finite and has a gradient."""
    out = native_softmax.softmax(x, axis)
    return _floored(summation.softmax(x, axis), _LEAST_SHARE) if out is None else out


def logs_of_shares(x: torch.Tensor, axis: int) -> torch.Tensor:
    """The logarithm of what `softmax` gives, its floor included."""
    return _floored(summation.log_softmax(x, axis), _LEAST_LOG)


def _floored(out: torch.Tensor, least: float) -> torch.Tensor:
    if out.is_cpu and out.element_size() >= 4:
        out.data.clamp_min_(least)  # Unseen by autograd, whose rule reads the result.
    return out


@softmax.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor, *, axis: int) -> torch.Tensor:
    if summation.is_long_axis(out, axis):
        weighted, whole = (each.sum(axis, True, dtype=torch.float64) for each in (out_grad * out, out))
        return out * (out_grad - (weighted / whole).to(out.dtype))
    return kernels.softmax_backward(out_grad, out, axis, out.dtype)


softmax.onnx(lambda g, x, *, axis: g.Softmax(x, axis=axis), exact=True)


@op(
    legacy="log_softmax",
    pir=True,
    onnx=lambda g, x, *, axis: g.LogSoftmax(x, axis=axis),
    infer=_along_axis,
    precision=FLOAT32,
)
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


@op(legacy="elu", pir=True, onnx=lambda g, x, *, alpha: g.Elu(x, alpha=alpha), infer=same)
def elu(x: torch.Tensor, *, alpha: float = 1.0) -> torch.Tensor:
    return functional.elu(x, alpha)


@op(legacy="selu", pir=True, onnx=lambda g, x, *, scale, alpha: g.Selu(x, alpha=alpha, gamma=scale), infer=same)
def selu(x: torch.Tensor, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> torch.Tensor:
    return functional.elu(x, alpha) * scale


@op(legacy=Legacy("hard_shrink", named="hardshrink"), pir=True, infer=same)
def hardshrink(x: torch.Tensor, *, threshold: float = 0.5) -> torch.Tensor:
    return functional.hardshrink(x, threshold)


@op(legacy=Legacy("softshrink", threshold="lambda"), pir=True, infer=same)
def softshrink(x: torch.Tensor, *, threshold: float = 0.5) -> torch.Tensor:
    return functional.softshrink(x, threshold)


@op(legacy="tanh_shrink", pir=True, infer=same, precision=FLOAT32)
def tanh_shrink(x: torch.Tensor) -> torch.Tensor:
    return x - x.tanh()


@op(legacy=Legacy("hard_sigmoid", named="hardsigmoid"), pir=True, infer=same)
def hardsigmoid(x: torch.Tensor, *, slope: float = 0.2, offset: float = 0.5) -> torch.Tensor:
    return functional.hardtanh((x * slope).add_(offset), 0.0, 1.0)


@hardsigmoid.gradient
def _(out: torch.Tensor, out_grad: torch.Tensor, *, slope: float) -> torch.Tensor:
    return kernels.hardtanh_backward(out_grad, out, 0.0, 1.0).mul_(slope)


hardsigmoid.fused(lambda x, *, slope, offset: functions.clip(fma(x, slope, offset), 0.0, 1.0))


hardsigmoid.onnx(lambda g, x, *, slope, offset: g.HardSigmoid(x, alpha=slope, beta=offset), exact=True)


@op(legacy=Legacy("hard_swish", named="hardswish"), pir=Pir(lacks="threshold scale offset"), infer=same)
def hardswish(x: torch.Tensor, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> torch.Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return functional.hardswish(x)
    return x * functional.hardtanh(x + offset, 0.0, threshold) / scale


@hardswish.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, threshold: float, scale: float, offset: float) -> torch.Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return kernels.hardswish_backward(out_grad, x)
    gate, grad = functional.hardtanh(x + offset, 0.0, threshold), out_grad / scale
    return grad * gate + kernels.hardtanh_backward(grad * x, gate, 0.0, threshold)


@hardswish.fused
def _(x: Vector, *, threshold: float, scale: float, offset: float) -> Vector:
    return x * functions.clip(x + offset, 0.0, threshold) * (1 / Vector.of(scale))


@hardswish.onnx(exact=Exact(unless="threshold scale offset"))
def _(g: Graph, x: Edge, *, threshold: float, scale: float, offset: float) -> Any:
    gated = g.Mul(x, g.HardSigmoid(x, alpha=1 / threshold, beta=offset / threshold))
    return gated if threshold == scale else g.Mul(gated, g.number(threshold / scale, x))


@op(legacy=Legacy("brelu", named="hardtanh"), pir=True, infer=same)
def hardtanh(x: torch.Tensor, *, t_min: float = 0.0, t_max: float = 24.0) -> torch.Tensor:
    return functional.hardtanh(x, t_min, t_max)


hardtanh.fused(lambda x, *, t_min, t_max: functions.clip(x, t_min, t_max))


hardtanh.onnx(lambda g, x, *, t_min, t_max: unary.onnx_clip(g, x, min=t_min, max=t_max))


@op(legacy="relu6", pir=Pir(lacks="threshold"), infer=same)
def relu6(x: torch.Tensor, *, threshold: float = 6.0) -> torch.Tensor:
    return functional.hardtanh(x, 0.0, threshold)


relu6.fused(lambda x, *, threshold: functions.clip(x, 0.0, threshold))


@relu6.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, threshold: float) -> torch.Tensor:
    return kernels.hardtanh_backward(out_grad, x, 0.0, threshold)


relu6.onnx(lambda g, x, *, threshold: unary.onnx_clip(g, x, min=0, max=threshold), exact=Exact(unless="threshold"))


@op(legacy=Legacy("leaky_relu", negative_slope="alpha"), pir=Pir(wide="negative_slope"), infer=same)
def leaky_relu(x: torch.Tensor, *, negative_slope: float = 0.02) -> torch.Tensor:
    return functional.leaky_relu(x, negative_slope)


leaky_relu.fused(lambda x, *, negative_slope: where(x > 0, x, x * negative_slope))


@leaky_relu.gradient
def _(x: torch.Tensor, out_grad: torch.Tensor, *, negative_slope: float) -> torch.Tensor:
    return kernels.leaky_relu_backward(out_grad, x, negative_slope, False)


leaky_relu.onnx(lambda g, x, *, negative_slope: g.LeakyRelu(x, alpha=negative_slope), exact=True)


@op(legacy=Legacy("thresholded_relu", later="value"), pir=True, infer=same)
def thresholded_relu(x: torch.Tensor, *, threshold: float = 1.0, value: float = 0.0) -> torch.Tensor:
    return functional.threshold(x, threshold, value)


@op(legacy=Legacy("logsigmoid", named="log_sigmoid"), pir=True, infer=same)
def logsigmoid(x: torch.Tensor) -> torch.Tensor:
    return x.sigmoid().log() if x.is_complex() else functional.logsigmoid(x)


@op(legacy="softplus", pir=Pir(wide="beta threshold"), infer=same, precision=FLOAT32)
def softplus(x: torch.Tensor, *, beta: float = 1.0, threshold: float = 20.0) -> torch.Tensor:
    if x.is_complex():
        return torch.where(x.real * beta > threshold, x, (x * beta).exp().log1p() / beta)
    return functional.softplus(x, beta, threshold)


@softplus.onnx
def _onnx_softplus(g: Graph, x: Edge, *, beta: float, threshold: float) -> Any:
    scaled = g.Mul(x, g.number(beta, x))
    return g.Where(g.Greater(scaled, g.number(threshold, x)), x, g.Div(g.Softplus(scaled), g.number(beta, x)))


@op(legacy="softsign", pir=True, onnx="Softsign", infer=same)
def softsign(x: torch.Tensor) -> torch.Tensor:
    return x / (1 + x.abs())


@op(legacy="mish", pir=Pir(threshold="lambda"), infer=same)
def mish(x: torch.Tensor, *, threshold: float = 20.0) -> torch.Tensor:
    return x * functional.softplus(x, 1.0, threshold).tanh() if 0 < threshold < 20 else functional.mish(x)


@mish.onnx
def _(g: Graph, x: Edge, *, threshold: float) -> Any:
    return g.Mul(x, g.Tanh(_onnx_softplus(g, x, beta=1, threshold=threshold if threshold > 0 else 20)))


@op(legacy="silu", pir=True, onnx=Onnx(lambda g, x: g.Mul(x, g.Sigmoid(x)), exact=True), infer=same, on_shards=True)
def silu(x: torch.Tensor) -> torch.Tensor:
    return x * x.sigmoid() if x.is_complex() else functional.silu(x)


silu.fused(functions.silu)


@op(legacy="swish", pir=Pir(lacks="beta"), infer=same)
def swish(x: torch.Tensor, *, beta: float = 1.0) -> torch.Tensor:
    return functional.silu(x) if beta == 1 else x * (x * beta).sigmoid()


swish.fused(lambda x, *, beta: functions.silu(x) if beta == 1 else x * functions.sigmoid(x * beta))


@swish.onnx(exact=Exact(unless="beta"))
def _(g: Graph, x: Edge, *, beta: float) -> Any:
    return g.Mul(x, g.Sigmoid(x if beta == 1 else g.Mul(x, g.number(beta, x))))


@op(legacy="prelu", pir=True, infer=same)
def prelu(x: torch.Tensor, alpha: torch.Tensor, *, mode: str = "all", data_format: str = "NCHW") -> torch.Tensor:
    """There is one slope for `all`, one for each `channel`, or one for each `element` of a sample."""
    if mode == "element":
        return torch.where(x > 0, x, x * alpha.reshape(x.shape[1:]))
    slopes = alpha.reshape(-1).to(x.dtype)
    if mode == "all":
        return torch.prelu(x, slopes)
    return windows.restored(torch.prelu(windows.channels_first(x, data_format), slopes), data_format)


@prelu.onnx(layout="data_format", exact=Exact(unless="data_format"))
def _(g: Graph, x: Edge, alpha: Edge, *, mode: str) -> Any:
    return g.PRelu(x, alpha if mode == "element" else g.per_channel(alpha, x))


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
