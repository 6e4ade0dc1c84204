"""Linear maps whose weights are stored in 8 or 4 bits.

A quantized weight is int8 [out, in]. In 4 bits it is [out / 2, in], with an even row in the low half of each byte.
Paddle shuffles these bytes for the GPU named by `arch`, which is a hint here. It also stores zero as the lowest
integer, which ours never hold, and by that its weights are told apart and refused.
"""

from __future__ import annotations

from typing import Any

import paddle
from paddle.nn import functional
from paddle.nn._arguments import one_of, with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.values.tensor import Tensor

_LARGEST = {"weight_only_int8": 127, "llm.int8": 127, "weight_only_int4": 7}


def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """The integers of a weight [in, out], and the step of each output, or of each `group_size` inputs of it."""
    top, (rows, columns) = _LARGEST[one_of(algo, _LARGEST, "algo")], with_rank(x, (2,)).shape
    if rows % one_of(group_size, (-1, 64, 128), "group_size") or (top == 7 and columns % 2):
        raise InvalidArgument(
            f"A weight of shape {x.shape} does not divide into groups of {group_size}, or into pairs."
        )
    groups = x.detach().astype("float32").reshape([-1, rows if group_size < 0 else group_size, columns])
    step = groups.abs().max(1, keepdim=True) / top
    integers = (groups / step.clip(min=1e-30)).round().reshape([rows, columns]).T
    if top == 7:
        integers = integers[1::2] * 16 + integers[::2] % 16
    step = step.reshape([columns] if group_size < 0 else [-1, columns])
    return integers.astype("int8"), step if algo == "llm.int8" else step.astype(x.dtype)


def weight_dequantize(
    x: Tensor, scale: Tensor, algo: str = "weight_only_int8", out_dtype: Any = "float16", group_size: int = -1
) -> Tensor:
    """The weight [in, out] that `weight_quantize` was given, as nearly as it was kept."""
    integers = x.astype("float32").T
    if (top := _LARGEST[one_of(algo, _LARGEST, "algo")]) == 7:
        integers = paddle.stack([(integers + 8) % 16 - 8, (integers / 16).floor()], -1).flatten(1)
    if beside.finds(integers, lambda integers: integers < -top):
        raise InvalidArgument(
            f"The quantized weight {x.name!r} must hold integers from {-top} to {top}, but it holds {-top - 1}, "
            "as those do that Paddle shuffled for a GPU.",
            hint="Load the floating weights, and call weight_quantize on them here.",
        )
    step = scale.astype("float32")
    return (integers * (step if group_size < 0 else step.repeat_interleave(group_size, 0))).astype(out_dtype)


def weight_only_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    weight_scale: Any = None,
    weight_dtype: str = "int8",
    arch: int | None = None,
    group_size: int = -1,
) -> Tensor:
    """`linear` with a weight from `weight_quantize`."""
    return functional.linear(
        x, weight_dequantize(weight, weight_scale, f"weight_only_{weight_dtype}", x.dtype, group_size), bias
    )


def llm_int8_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, weight_scale: Any = None, threshold: float = 6.0
) -> Tensor:
    """As `weight_only_linear`, with each row of `x` rounded to 8 bits too, except in columns that pass `threshold`."""
    outlying = x.abs().reshape([-1, x.shape[-1]]).max(0) > threshold
    usual = (x * (~outlying).astype(x.dtype)).astype("float32")
    step = (usual.abs().max(-1, keepdim=True) / 127).clip(min=1e-30)
    return weight_only_linear(
        paddle.where(outlying, x, ((usual / step).round() * step).astype(x.dtype)), weight, bias, weight_scale
    )
