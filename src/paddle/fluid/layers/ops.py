"""Functions of each element of one tensor, activations among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._core.checks import FLOATS, NUMBERS, REAL, TENSOR, Rule
from paddle._core.fluid_calls import layer
from paddle._core.signatures import named
from paddle.fluid.layers.tensor import ARRAY, assign
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.op_types import activated, call
from paddlewheel.ops.math import arithmetic, unary
from paddlewheel.ops.nn import activation
from paddlewheel.values.tensor import Tensor

__all__ = [
    "abs", "acos", "asin", "atan", "brelu", "ceil", "clamp", "clip", "cos", "cosh", "cumsum", "elu", "erf", "exp",
    "floor", "gelu", "hard_shrink", "hard_sigmoid", "hard_swish", "leaky_relu", "log", "log1p", "log_softmax",
    "logsigmoid", "mish", "pow", "reciprocal", "relu", "relu6", "round", "rsqrt", "scale", "selu", "sigmoid", "sign",
    "sin", "sinh", "soft_relu", "softmax", "softplus", "softshrink", "softsign", "sqrt", "square", "stanh", "swish",
    "tan", "tanh", "tanh_shrink", "thresholded_relu",
]  # fmt: skip


def _plain(op: Any, accepted: Rule = FLOATS) -> Callable[..., Tensor]:
    def function(x: Tensor, name: str | None = None) -> Tensor:
        return op(x, name=name)

    return layer(x=accepted)(named(function, op.name, f"Apply {op.name} to each element."))


relu, sigmoid, tanh = map(_plain, (activation.relu, activation.sigmoid, activation.tanh))
logsigmoid = _plain(activation.logsigmoid)
softsign, tanh_shrink = map(_plain, (activation.softsign, activation.tanh_shrink))
exp, log, sqrt, rsqrt, erf = map(_plain, (unary.exp, unary.log, unary.sqrt, unary.rsqrt, unary.erf))
sin, cos, tan, sinh, cosh = map(_plain, (unary.sin, unary.cos, unary.tan, unary.sinh, unary.cosh))
asin, acos, atan, reciprocal = map(_plain, (unary.asin, unary.acos, unary.atan, unary.reciprocal))
ceil, floor, round = map(_plain, (unary.ceil, unary.floor, unary.round))
abs, square = _plain(unary.abs, NUMBERS), _plain(unary.square, NUMBERS)


def given(**attrs: Any) -> dict[str, Any]:
    """The attributes that are not None, which leaves the others to the op's defaults."""
    return {key: value for key, value in attrs.items() if value is not None}


@layer(x=FLOATS | ARRAY)
def sign(x: Any) -> Tensor:
    """-1, 0 or 1 for each element of a tensor or an array."""
    return unary.sign(x if isinstance(x, Tensor) else assign(x))


@layer(x=FLOATS)
def log1p(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """The logarithm of `1 + x`."""
    return unary.log1p(x, out=out, name=name)


@layer(x=FLOATS)
def softshrink(x: Tensor, alpha: float | None = None) -> Tensor:
    """Move each element towards zero by `alpha`, 0.5 by default."""
    if alpha is not None and alpha < 0:
        raise InvalidArgument(f"`alpha` cannot be negative, but it is {alpha}.")
    return activation.softshrink(x, **given(threshold=alpha))


@layer(x=FLOATS)
def hard_shrink(x: Tensor, threshold: float | None = None) -> Tensor:
    """Zero the elements that are within `threshold` of zero, 0.5 by default."""
    return activation.hardshrink(x, **given(threshold=threshold))


@layer(x=FLOATS)
def thresholded_relu(x: Tensor, threshold: float | None = None) -> Tensor:
    """Zero the elements that are not above `threshold`, 1 by default."""
    return activation.thresholded_relu(x, **given(threshold=threshold))


@layer(x=FLOATS)
def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    """`x` times the normal distribution function of `x`, or its approximation by tanh."""
    return activation.gelu(x, approximate=approximate)


@layer(x=FLOATS)
def selu(x: Tensor, scale: float | None = None, alpha: float | None = None, name: str | None = None) -> Tensor:
    """A scaled ELU, by default with the constants that keep activations normalized."""
    return activation.selu(x, **given(scale=scale, alpha=alpha), name=name)


@layer(x=FLOATS)
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """`x` above zero, and `alpha · (exp(x) - 1)` below."""
    return activation.elu(x, alpha=alpha, name=name)


@layer(x=FLOATS)
def relu6(x: Tensor, threshold: float = 6.0, name: str | None = None) -> Tensor:
    """Limit to the range from 0 to `threshold`."""
    return activation.relu6(x, threshold=threshold, name=name)


@layer(x=FLOATS)
def brelu(x: Tensor, t_min: float = 0.0, t_max: float = 24.0, name: str | None = None) -> Tensor:
    """Limit to the range from `t_min` to `t_max`."""
    return activation.hardtanh(x, t_min=t_min, t_max=t_max, name=name)


@layer(x=FLOATS)
def leaky_relu(x: Tensor, alpha: float = 0.02, name: str | None = None) -> Tensor:
    """`x` above zero, and `alpha · x` below."""
    return activation.leaky_relu(x, negative_slope=alpha, name=name)


@layer(x=FLOATS)
def soft_relu(x: Tensor, threshold: float = 40.0, name: str | None = None) -> Tensor:
    """Softplus of `x` limited to ±`threshold`."""
    return activation.soft_relu(x, threshold=threshold, name=name)


@layer(x=FLOATS)
def stanh(x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None) -> Tensor:
    """`scale_b · tanh(scale_a · x)`."""
    return unary.stanh(x, scale_a=scale_a, scale_b=scale_b, name=name)


@layer(x=FLOATS)
def hard_sigmoid(x: Tensor, slope: float = 0.2, offset: float = 0.5, name: str | None = None) -> Tensor:
    """`slope · x + offset`, limited to the range from 0 to 1."""
    return activation.hardsigmoid(x, slope=slope, offset=offset, name=name)


@layer(x=FLOATS)
def swish(x: Tensor, beta: float = 1.0, name: str | None = None) -> Tensor:
    """`x · sigmoid(x)`. No release passed `beta` on to its kernel, so models were trained without it."""
    return activation.swish(x, name=name)


@layer(x=FLOATS)
def hard_swish(
    x: Tensor, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0, name: str | None = None
) -> Tensor:
    """`x · clip(x + offset, 0, threshold) / scale`."""
    return activation.hardswish(x, threshold=threshold, scale=scale, offset=offset, name=name)


@layer(x=FLOATS)
def softplus(x: Tensor, name: str | None = None, *, beta: float = 1, threshold: float = 20) -> Tensor:
    """`log(1 + exp(beta · x)) / beta`, and `x` itself where `beta · x` exceeds `threshold`."""
    return activation.softplus(x, beta=beta, threshold=threshold, name=name)


@layer(x=FLOATS, threshold=REAL)
def mish(x: Tensor, threshold: float = 20, name: str | None = None) -> Tensor:
    """`x · tanh(softplus(x))`."""
    return activation.mish(x, threshold=threshold, name=name)


@layer(x=NUMBERS)
def pow(x: Tensor, factor: float | Tensor = 1.0, name: str | None = None) -> Tensor:
    """Raise each element to one power."""
    return unary.pow(x, y=factor, name=name)


@layer(x=TENSOR)
def scale(
    x: Tensor,
    scale: float | Tensor = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`scale · x + bias`, or `scale · (x + bias)`."""
    with mode.named("scale", name):
        return activated(arithmetic.scale(x, scale=scale, bias=bias, bias_after_scale=bias_after_scale), act)


@layer(x=NUMBERS)
def clip(x: Tensor, min: float, max: float, name: str | None = None) -> Tensor:
    """Limit each element to a range."""
    return unary.clip(x, min=min, max=max, name=name)


@layer(input=FLOATS)
def clamp(
    input: Tensor,
    min: float | Tensor | None = None,
    max: float | Tensor | None = None,
    output: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Limit each element at one end or at both."""
    return unary.clip(input, min=min, max=max, out=output, name=name)


@layer(input=FLOATS)
def softmax(input: Tensor, use_cudnn: bool = False, name: str | None = None, axis: int = -1) -> Tensor:
    """Turn scores along an axis into probabilities. `use_cudnn` is a hint."""
    return activation.softmax(input, axis=axis, name=name)


@layer(input=NUMBERS)
def log_softmax(
    input: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of softmax, by default along the last axis, after a cast to `dtype`."""
    scores = input if dtype is None else input.astype(dtype)
    return activation.log_softmax(scores, axis=-1 if axis is None else axis, name=name)


@layer(x=NUMBERS)
def cumsum(x: Tensor, axis: int | None = None, exclusive: bool | None = None, reverse: bool | None = None) -> Tensor:
    """Running sums, by default along the last axis. An exclusive sum leaves out the element itself."""
    attrs = {"axis": -1 if axis is None else axis, "exclusive": exclusive, "reverse": reverse}
    return call("cumsum", {"X": x}, attrs)["Out"]
