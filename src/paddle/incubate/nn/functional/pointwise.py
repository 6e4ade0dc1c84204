"""Products, norms and activations with a bias or a residual."""

from __future__ import annotations

from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle.nn import functional
from paddlewheel.values.tensor import Tensor

__all__ = [
    "fast_ln", "fast_rms_norm", "fused_bias_act", "fused_bias_dropout_residual_layer_norm", "fused_dropout_add",
    "fused_layer_norm", "fused_linear", "fused_linear_activation", "fused_matmul_bias", "fused_rms_norm",
    "fused_rms_norm_ext",
]  # fmt: skip


def plus(x: Tensor, other: Tensor | None) -> Tensor:
    return x if other is None else x + other.astype(x.dtype)


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """`matmul(x, y) + bias`."""
    return plus(paddle.matmul(x, y, transpose_x, transpose_y, name), bias)


def fused_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, transpose_weight: bool = False, name: str | None = None
) -> Tensor:
    """`linear`, whose weight is [out, in] if `transpose_weight` is set."""
    return functional.linear(x, weight.T if transpose_weight else weight, bias, name)


def fused_linear_activation(
    x: Tensor, y: Tensor, bias: Tensor, trans_x: bool = False, trans_y: bool = False, activation: str | None = None
) -> Tensor:
    """`fused_matmul_bias`, and then "relu", "gelu" or nothing."""
    out = fused_matmul_bias(x, y, bias, trans_x, trans_y)
    name = one_of(activation or "none", ("none", "relu", "gelu"), "activation")
    return out if name == "none" else getattr(functional, name)(out)


def fused_dropout_add(
    x: Tensor, y: Tensor, p: float = 0.5, training: bool = True, mode: str = "upscale_in_train", name: str | None = None
) -> Tensor:
    """`dropout(x) + y`."""
    return functional.dropout(x, p, training=training, mode=mode, name=name) + y


def fused_bias_dropout_residual_layer_norm(
    x: Tensor,
    residual: Tensor,
    bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    name: str | None = None,
) -> Tensor:
    """`layer_norm(residual + dropout(x + bias))`, over the last axis."""
    summed = fused_dropout_add(plus(x, bias), residual, dropout_rate, training, mode)
    return functional.layer_norm(summed, x.shape[-1], ln_scale, ln_bias, ln_epsilon, name)


def _quantized(x: Tensor, scale: float, round_type: int, high: float, low: float) -> Tensor:
    """With a positive scale, `x · scale · high` in int8. Type 0 rounds halves to even, and 1 away from zero."""
    if scale <= 0:
        return x
    scaled = x.astype("float32") * (scale * high)
    rounded = (scaled + 0.5 * scaled.sign()).trunc()
    if round_type == 0:
        rounded = rounded - (rounded % 2) * scaled.sign() * ((rounded - scaled).abs() == 0.5).astype("float32")
    return rounded.clip(low, high).astype("int8")


def fused_rms_norm(
    x: Tensor,
    norm_weight: Tensor,
    norm_bias: Tensor | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor]:
    """The root-mean-square norm of `x + bias + residual`, and that sum."""
    summed, shape = plus(plus(x, bias), residual), x.shape[begin_norm_axis:]
    out = plus(
        functional.rms_norm(summed, shape, norm_weight, epsilon),
        None if norm_bias is None else norm_bias.reshape(shape),
    )
    return _quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound), summed


def fused_layer_norm(
    x: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> tuple[Tensor, Tensor]:
    """The layer norm of `x + bias + residual_alpha · residual`, and that sum.

    Without weight and bias, the sum twice.
    """
    out = summed = plus(plus(x, bias), None if residual is None else residual * residual_alpha)
    if norm_weight is not None or norm_bias is not None:
        out = functional.layer_norm(summed, x.shape[begin_norm_axis:], norm_weight, norm_bias, epsilon)
    return _quantized(out, quant_scale, quant_round_type, quant_max_bound, quant_min_bound), summed


def _inverse_root(squares: Tensor, epsilon: float) -> Tensor:
    return (squares.mean(-1) + epsilon).rsqrt()


def fused_rms_norm_ext(
    x: Tensor, scale: Tensor, epsilon: float = 1e-05, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The root-mean-square norm over the last axis, and the factor that each row was given."""
    return functional.rms_norm(x, x.shape[-1], scale, epsilon, name), _inverse_root(
        x.detach().astype("float32").square(), epsilon
    )


def fast_rms_norm(x: Tensor, scale: Tensor, epsilon: float = 1e-05) -> tuple[Tensor, Tensor]:
    """Another name for `fused_rms_norm_ext`."""
    return fused_rms_norm_ext(x, scale, epsilon)


def fast_ln(x: Tensor, scale: Tensor, bias: Tensor, epsilon: float = 1e-05) -> tuple[Tensor, Tensor, Tensor]:
    """The layer norm over the last axis, with each row's mean and the inverse of its deviation."""
    wide = x.detach().astype("float32")
    spread = _inverse_root((wide - wide.mean(-1, keepdim=True)).square(), epsilon)
    return functional.layer_norm(x, x.shape[-1], scale, bias, epsilon), wide.mean(-1), spread


def fused_bias_act(
    x: Tensor,
    bias: Tensor | None = None,
    dequant_scales: Tensor | None = None,
    shift: Tensor | None = None,
    smooth: Tensor | None = None,
    act_method: str = "gelu",
    compute_dtype: str = "default",
    quant_scale: float = -1,
    quant_round_type: int = 0,
    quant_max_bound: float = 0,
    quant_min_bound: float = 0,
) -> Any:
    """`(activation(x · dequant_scales + bias) + shift) · smooth`. "geglu" and "swiglu" halve the last axis."""
    kinds = {
        "default": x.dtype if x.dtype.is_inexact else "float32",
        "fp32": "float32",
        "fp16": "float16",
        "bf16": "bfloat16",
    }
    out = x if dequant_scales is None else x.astype("float32") * dequant_scales
    out = plus(out.astype(kinds[one_of(compute_dtype, kinds, "compute_dtype")]), bias)
    if one_of(act_method, ("gelu", "relu", "geglu", "swiglu"), "act_method") == "geglu":
        gate, value = out.split(2, -1)
        out = functional.gelu(gate) * value
    else:
        out = getattr(functional, act_method)(out)
    out = plus(out, shift)
    return _quantized(
        out if smooth is None else out * smooth, quant_scale, quant_round_type, quant_max_bound, quant_min_bound
    )
