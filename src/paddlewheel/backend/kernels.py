"""PyTorch's own backward and fused kernels, which have no public name. Each has a fallback made of public ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch


def direct(overload: Any) -> Callable[..., Any]:
    """An operator of `torch.ops` without its Python wrapper."""
    function: Callable[..., Any] = getattr(overload, "_op", overload)
    return function


def _aten(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Use the ATen operator of this name if this PyTorch has it, and the decorated function if not."""

    def choose(fallback: Callable[..., Any]) -> Callable[..., Any]:
        packet = getattr(torch.ops.aten, name, None)
        return fallback if packet is None else direct(packet.default)

    return choose


def _by_autograd(function: Callable[..., Any], grad: torch.Tensor, *inputs: torch.Tensor | None) -> Any:
    leaves = [None if each is None else each.detach().requires_grad_() for each in inputs]
    with torch.enable_grad():
        found = iter(torch.autograd.grad(function(*leaves), [each for each in leaves if each is not None], grad))
    return [None if each is None else next(found) for each in leaves]


@_aten("threshold_backward")
def threshold_backward(grad: torch.Tensor, out: torch.Tensor, threshold: float) -> torch.Tensor:
    return grad * (out > threshold)


@_aten("hardtanh_backward")
def hardtanh_backward(grad: torch.Tensor, x: torch.Tensor, low: float, high: float) -> torch.Tensor:
    return torch.where((x <= low) | (x >= high), 0, grad)


@_aten("leaky_relu_backward")
def leaky_relu_backward(grad: torch.Tensor, x: torch.Tensor, slope: float, is_result: bool) -> torch.Tensor:
    return torch.where(x > 0, grad, grad * slope)


@_aten("hardswish_backward")
def hardswish_backward(grad: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return _by_autograd(torch.nn.functional.hardswish, grad, x)[0]


@_aten("tanh_backward")
def tanh_backward(grad: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    return grad * (1 - out * out)


@_aten("sigmoid_backward")
def sigmoid_backward(grad: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    return grad * out * (1 - out)


@_aten("gelu_backward")
def gelu_backward(grad: torch.Tensor, x: torch.Tensor, *, approximate: str) -> torch.Tensor:
    return _by_autograd(lambda x: torch.nn.functional.gelu(x, approximate=approximate), grad, x)[0]


@_aten("_softmax_backward_data")
def softmax_backward(grad: torch.Tensor, out: torch.Tensor, axis: int, dtype: torch.dtype) -> torch.Tensor:
    return out * (grad - (grad * out).sum(axis, keepdim=True))


@_aten("_log_softmax_backward_data")
def log_softmax_backward(grad: torch.Tensor, out: torch.Tensor, axis: int, dtype: torch.dtype) -> torch.Tensor:
    return grad - out.exp() * grad.sum(axis, keepdim=True)


@_aten("nll_loss_forward")
def nll_loss_forward(logs: torch.Tensor, label: torch.Tensor, *settings: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """The total and how many labels count. `settings` are no weights, the reduction 2 and the ignored label."""
    total = torch.nn.functional.nll_loss(logs, label, ignore_index=settings[2], reduction="sum")
    return total, (label != settings[2]).sum(dtype=logs.dtype)


@_aten("nll_loss_backward")
def nll_loss_backward(grad: torch.Tensor, logs: torch.Tensor, label: torch.Tensor, *settings: Any) -> torch.Tensor:
    """`settings` are no weights, the reduction (0 for none, 1 for a mean), the ignored label and the divisor."""
    loss = functools.partial(torch.nn.functional.nll_loss, target=label, ignore_index=settings[2], reduction="none")
    return _by_autograd(loss, (grad / settings[3]).expand(label.shape) if settings[1] else grad, logs)[0]


@_aten("_ctc_loss")
def ctc_loss(logs: torch.Tensor, *settings: Any) -> tuple[torch.Tensor, Any]:
    """`settings` are the targets, both lists of lengths and the blank. Also gives what the gradient needs."""
    return torch.nn.functional.ctc_loss(logs, *settings, "none"), None


@_aten("_ctc_loss_backward")
def ctc_loss_backward(grad: torch.Tensor, logs: torch.Tensor, *settings: Any) -> torch.Tensor:
    """`settings` are the targets, the lengths, the results of `ctc_loss`, the blank, and whether inf counts as 0."""
    targets, steps, counts, _, _, blank, zeroed = settings
    loss = torch.nn.functional.ctc_loss
    return _by_autograd(lambda logs: loss(logs, targets, steps, counts, blank, "none", zeroed), grad, logs)[0]


@_aten("convolution_backward")
def convolution_backward(
    grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, bias_shape: Sequence[int] | None, *settings: Any
) -> Any:
    """`settings` are those of `torch.convolution`, and then a bool for each gradient that is wanted."""
    bias = None if bias_shape is None else x.new_zeros(bias_shape)
    return _by_autograd(lambda *inputs: torch.convolution(*inputs, *settings[:-1]), grad, x, weight, bias)


@_aten("max_pool2d_with_indices_backward")
def max_pool2d_backward(grad: torch.Tensor, x: torch.Tensor, *settings: Any) -> torch.Tensor:
    """`settings` are those of `torch.max_pool2d`, and then the indices."""
    return _by_autograd(lambda x: torch.max_pool2d(x, *settings[:-1]), grad, x)[0]


def interpolate_backward(
    grad: torch.Tensor,
    shape: Sequence[int],
    *,
    size: Sequence[int] | None = None,
    scale_factor: Sequence[float] | None = None,
    mode: str = "nearest",
    **settings: bool,
) -> torch.Tensor:
    """The gradient of an input of this shape, given the keywords of `interpolate`."""
    name = f"{'_' * settings.get('antialias', False)}upsample_{mode}{len(shape) - 2}d"
    packet = getattr(torch.ops.aten, f"{name}{'_aa' * settings.get('antialias', False)}_backward", None)
    if packet is None:
        forward = functools.partial(torch.nn.functional.interpolate, size=size, scale_factor=scale_factor, mode=mode)
        return _by_autograd(lambda x: forward(x, **settings), grad, grad.new_zeros(shape))[0]
    corners = () if mode == "nearest" else (settings["align_corners"],)
    return direct(packet.default)(grad, grad.shape[2:], shape, *corners, *scale_factor or ())


@_aten("native_batch_norm_backward")
def batch_norm_backward(grad: torch.Tensor, x: torch.Tensor, scale: torch.Tensor | None, *settings: Any) -> Any:
    """`settings` are the running mean and variance, the batch's mean and 1/std, training, epsilon and the wanted."""
    mean, variance, _, _, training, epsilon, _ = settings

    def forward(x: torch.Tensor, scale: Any, bias: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.batch_norm(x, mean, variance, scale, bias, training, 0.0, epsilon)

    return _by_autograd(forward, grad, x, scale, x.new_zeros(x.shape[1]))


@_aten("native_layer_norm_backward")
def layer_norm_backward(grad: torch.Tensor, x: torch.Tensor, shape: Sequence[int], *settings: Any) -> Any:
    """`settings` are the mean, 1/std, scale, bias and the wanted."""
    mean, inverse_std, scale, _, _ = settings
    axes, rows = tuple(range(-len(shape), 0)), tuple(range(x.ndim - len(shape)))
    normal = (x - mean) * inverse_std
    inner = grad if scale is None else grad * scale
    x_grad = (inner - inner.mean(axes, keepdim=True) - normal * (inner * normal).mean(axes, keepdim=True)) * inverse_std
    return x_grad, (grad * normal).sum(rows) if rows else grad * normal, grad.sum(rows) if rows else grad


def _plain_adam(
    params: Any, grads: Any, firsts: Any, seconds: Any, maxima: Any, steps: Any, *, lr: float, **settings: Any
) -> None:
    for index, (param, grad, first, second) in enumerate(zip(params, grads, firsts, seconds, strict=True)):
        first.lerp_(grad, 1 - settings["beta1"])
        second.mul_(settings["beta2"]).addcmul_(grad, grad, value=1 - settings["beta2"])
        if maxima:
            second = torch.maximum(maxima[index], second, out=maxima[index])
        param.mul_(1 - lr * settings["weight_decay"]).addcdiv_(first, second.sqrt() + settings["eps"], value=-lr)


_fused_adamw = getattr(torch, "_fused_adamw_", _plain_adam)
_LATE_STEP: dict[torch.device, torch.Tensor] = {}


def adam_(
    params: list[torch.Tensor],
    grads: list[torch.Tensor],
    firsts: list[torch.Tensor],
    seconds: list[torch.Tensor],
    maxima: list[torch.Tensor],
    **settings: Any,
) -> None:
    """Adam without bias correction, which the caller folds into `lr` and `eps`. It decays by `lr * weight_decay`."""
    device = params[0].device
    if device not in _LATE_STEP:
        _LATE_STEP[device] = torch.tensor(1e30, device=device)
    # The fused kernel walks memory, and is silently wrong if its operands' strides differ.
    dense = all(map(torch.Tensor.is_contiguous, (*params, *firsts, *seconds, *maxima)))
    (_fused_adamw if dense and device.type != "meta" else _plain_adam)(
        params,
        list(map(torch.Tensor.contiguous, grads)),
        firsts,
        seconds,
        maxima,
        [_LATE_STEP[device]] * len(params),
        amsgrad=bool(maxima),
        maximize=False,
        **settings,
    )
