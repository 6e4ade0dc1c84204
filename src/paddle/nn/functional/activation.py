"""Activations."""

from __future__ import annotations

from typing import Any

from paddle import tanh, tanh_
from paddle._core.checks import one_of
from paddle._core.signatures import formerly
from paddle.nn._arguments import floating, tensor, with_rank
from paddle.tensor.inplace import in_place
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import activation, windows
from paddlewheel.schema.spec import is_channels_last
from paddlewheel.values.tensor import Tensor

__all__ = [
    "celu", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid", "hardswish", "hardtanh",
    "hardtanh_", "leaky_relu", "leaky_relu_", "log_sigmoid", "log_softmax", "logsigmoid", "maxout", "mish", "prelu",
    "relu", "relu6", "relu_", "rrelu", "selu", "sigmoid", "silu", "softmax", "softmax_", "softplus", "softshrink",
    "softsign", "swiglu", "swish", "tanh", "tanh_", "tanhshrink", "thresholded_relu", "thresholded_relu_",
]  # fmt: skip


def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`max(x, 0)`."""
    return activation.relu(floating(x), name=name)


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x` clipped to [0, 6]."""
    return activation.relu6(floating(x), name=name)


def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `negative_slope · x` elsewhere."""
    return activation.leaky_relu(floating(x), negative_slope=negative_slope, name=name)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`leaky_relu` with learned slopes: one in all, or one for each channel."""
    with_rank(floating(weight, "weight"), (0, 1), "weight")
    shared = weight.shape in ([], [1])
    if not shared and (tensor(x).ndim < 2 or weight.shape[0] != windows.split_shape(x.shape, data_format)[1]):
        raise InvalidArgument(f"Expected one slope, or one per channel of {x.shape}, but got {weight.shape[0]}.")
    layout = "NHWC" if is_channels_last(data_format) else "NCHW"
    return activation.prelu(floating(x), weight, mode="all" if shared else "channel", data_format=layout, name=name)


def rrelu(
    x: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = True, name: str | None = None
) -> Tensor:
    """`leaky_relu` with slopes drawn from [lower, upper] in training, and their mean otherwise."""
    if not 0 <= lower <= upper <= 1:
        raise InvalidArgument(f"Expected 0 <= lower <= upper <= 1, but got {lower} and {upper}.")
    return activation.rrelu(floating(x), lower=lower, upper=upper, is_test=not training, name=name)[0]


@formerly("x threshold name", lambda x, threshold, third, *_: isinstance(third, str | None))
def thresholded_relu(x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None) -> Tensor:
    """`x` where it exceeds `threshold`, and `value` elsewhere."""
    return activation.thresholded_relu(floating(x), threshold=threshold, value=value, name=name)


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha · (exp(x) - 1)` elsewhere."""
    return activation.elu(floating(x), alpha=alpha, name=name)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` where it is positive, and `alpha · (exp(x / alpha) - 1)` elsewhere."""
    if alpha == 0:
        raise ZeroDivisionError("`alpha` of celu cannot be 0.")
    return activation.celu(floating(x), alpha=alpha, name=name)


def selu(
    x: Tensor, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772, name: str | None = None
) -> Tensor:
    """`scale · elu(x, alpha)`."""
    if scale <= 1 or alpha < 0:
        raise InvalidArgument(
            f"`scale` must exceed 1 and `alpha` cannot be negative, but they are {scale} and {alpha}."
        )
    return activation.selu(floating(x), scale=scale, alpha=alpha, name=name)


def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function of `x`, or, with True or "tanh", the usual approximation."""
    if isinstance(approximate, str):
        approximate = one_of(approximate, ("none", "tanh"), "approximate") == "tanh"
    return activation.gelu(floating(x), approximate=approximate, name=name)


def sigmoid(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return activation.sigmoid(x, name=name, out=out)


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """`log(sigmoid(x))`, without overflow."""
    return activation.logsigmoid(floating(x), name=name)


def hardsigmoid(x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None) -> Tensor:
    """`slope · x + offset`, clipped to [0, 1]."""
    return activation.hardsigmoid(floating(x), slope=slope, offset=offset, name=name)


def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """`x · relu6(x + 3) / 6`."""
    return activation.hardswish(floating(x), name=name)


def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x` clipped to [min, max]."""
    return activation.hardtanh(floating(x), t_min=min, t_max=max, name=name)


def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` where its magnitude exceeds `threshold`, and 0 elsewhere."""
    return activation.hardshrink(floating(x), threshold=threshold, name=name)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved by `threshold` towards 0, and no further."""
    if threshold < 0:
        raise InvalidArgument(f"`threshold` cannot be negative, but it is {threshold}.")
    return activation.softshrink(floating(x), threshold=threshold, name=name)


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """`x - tanh(x)`."""
    return activation.tanh_shrink(floating(x), name=name)


def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """`log(1 + exp(beta · x)) / beta`, and `x` itself where `beta · x` exceeds `threshold`."""
    return activation.softplus(floating(x), beta=beta, threshold=threshold, name=name)


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """`x / (1 + |x|)`."""
    return activation.softsign(floating(x), name=name)


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """`x · tanh(softplus(x))`."""
    return activation.mish(floating(x), name=name)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """`x · sigmoid(x)`."""
    return activation.swish(floating(x), name=name)


@formerly("x name", lambda x, second, *_: isinstance(second, str))
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x · sigmoid(x)`."""
    return in_place(silu)(x) if inplace else activation.silu(floating(x), name=name)


def softmax(
    x: Tensor, axis: int = -1, dtype: Any = None, name: str | None = None, *, out: Tensor | None = None
) -> Tensor:
    """Turn scores along `axis` into probabilities, after a cast to `dtype`."""
    return activation.softmax(floating(x if dtype is None else x.astype(dtype)), axis=axis, name=name, out=out)


def log_softmax(x: Tensor, axis: int = -1, dtype: Any = None, name: str | None = None) -> Tensor:
    """The logarithm of `softmax`, without overflow."""
    return activation.log_softmax(floating(x if dtype is None else x.astype(dtype)), axis=axis, name=name)


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """A differentiable sample of the distribution `softmax(x)`. If `hard`, it is one-hot but keeps that gradient."""
    if temperature <= 0:
        raise InvalidArgument(f"`temperature` must be positive, but it is {temperature}.")
    return activation.gumbel_softmax(floating(x), temperature=temperature, hard=hard, axis=axis, name=name)


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of each `groups` neighbouring channels."""
    return activation.maxout(floating(x), groups=groups, axis=one_of(axis, (1, -1, 3), "axis"), name=name)


def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The first half along `axis`, times the sigmoid of the second."""
    value, gate = floating(tensor(x)).split(2, axis)
    return value * activation.sigmoid(gate)


def swiglu(x: Tensor, y: Tensor | None = None, name: str | None = None) -> Tensor:
    """`silu(x) · y`. Without `y`, the two are the halves of the last axis of `x`."""
    gate, value = x.split(2, -1) if y is None else (x, y)
    return activation.silu(gate) * value


logsigmoid = log_sigmoid
relu_, elu_, hardtanh_, softmax_ = in_place(relu), in_place(elu), in_place(hardtanh), in_place(softmax)
leaky_relu_, thresholded_relu_ = in_place(leaky_relu), in_place(thresholded_relu)
