"""Linear maps whose weights are stored in 8 or 4 bits."""

from __future__ import annotations

from typing import Any

import paddle
from paddle._core.checks import one_of
from paddle.nn import functional
from paddle.nn._arguments import with_rank
from paddle.nn.quant import weight_layouts as layouts
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside
from paddlewheel.ops.control import debugging
from paddlewheel.values.tensor import Tensor

_LARGEST = {"weight_only_int8": 127, "llm.int8": 127, "weight_only_int4": 7}


def weight_quantize(
    x: Tensor, algo: str = "weight_only_int8", arch: int | None = None, group_size: int = -1
) -> tuple[Tensor, Tensor]:
    """The integers of a weight [in, out], and the step of each output, or of each `group_size` inputs of it.

    With `arch` they are laid out as Paddle does for that GPU.
    """
    top, (rows, columns) = _LARGEST[one_of(algo, _LARGEST, "algo")], with_rank(x, (2,)).shape
    if rows % one_of(group_size, (-1, 64, 128), "group_size") or (top == 7 and columns % 2):
        raise InvalidArgument(
            f"A weight of shape {x.shape} does not divide into groups of {group_size}, or into pairs."
        )
    groups = x.detach().astype("float32").reshape([-1, rows if group_size < 0 else group_size, columns])
    step = groups.abs().max(1, keepdim=True) / top
    integers = (groups / step.clip(min=1e-30)).round().reshape([rows, columns])
    stored = layouts.packed(integers, top, arch if algo != "llm.int8" and layouts.can_shuffle(rows, columns) else None)
    step = step.reshape([columns] if group_size < 0 else [-1, columns])
    return stored, step if algo == "llm.int8" else step.astype(x.dtype)


def _restored(x: Tensor, scale: Tensor, algo: str, group_size: int, arch: int | None) -> Tensor:
    """The float32 weight. No file says which layout its bytes have, so their values have to.

    Plain integers never go below `-top`, which is how Paddle's zero reads, and Paddle's never read as a plain zero.
    Where that leaves a choice, the right layout is the one in which each group reaches `top`, as its step was chosen.
    """
    top = _LARGEST[one_of(algo, _LARGEST, "algo")]
    plain = layouts.unpacked(x, top, None)
    rows, columns = plain.shape
    groups = [-1, rows if group_size < 0 else group_size, columns]
    step = scale.astype("float32").reshape([-1, 1, columns])

    def scaled(integers: Tensor) -> Tensor:
        return (integers.reshape(groups) * step).reshape([rows, columns])

    def is_full(integers: Tensor) -> Tensor:
        return ((integers.abs().reshape(groups).max(1, keepdim=True) >= top) | (step <= 0)).all()

    if algo == "llm.int8" or not layouts.can_shuffle(rows, columns):
        return scaled(plain)
    may_be_plain = plain.min() >= -top
    is_plain = may_be_plain & (plain.abs().min() < 0.5)
    if beside.finds(is_plain, lambda flag: flag):
        return scaled(plain)
    weight, found, agree = scaled(plain), is_plain | (may_be_plain & is_full(plain)), paddle.ones_like(is_plain)
    for each in (70, 80) if arch is None else (arch,):
        other = scaled(integers := layouts.unpacked(x, top, each))
        fits = ~is_plain & (is_full(integers) if arch is None else is_full(integers) | ~may_be_plain)
        agree = agree & ~(found & fits & ((other - weight).abs().max() > 0))
        weight, found = paddle.where(fits, other, weight), found | fits
    if beside.finds(is_clear := found & agree, lambda flag: ~flag):
        raise InvalidArgument(
            f"The values of the quantized weight {x.name!r} do not show how it is laid out.",
            hint="Give weight_only_linear the `arch` that it was quantized for, or quantize the floating weight again.",
        )
    debugging.assert_(is_clear, [x], summarize=4)  # For a program. An export drops this, and then gives no number.
    return weight / is_clear.astype("float32")


def weight_dequantize(
    x: Tensor, scale: Tensor, algo: str = "weight_only_int8", out_dtype: Any = "float16", group_size: int = -1
) -> Tensor:
    """The weight [in, out] that `weight_quantize` was given, here or in Paddle, as nearly as it was kept."""
    return _restored(x, scale, algo, group_size, None).astype(out_dtype)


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
    restored = _restored(weight, weight_scale, f"weight_only_{weight_dtype}", group_size, arch)
    return functional.linear(x, restored.astype(x.dtype), bias)


def llm_int8_linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, weight_scale: Any = None, threshold: float = 6.0
) -> Tensor:
    """As `weight_only_linear`, with each row of `x` rounded to 8 bits too, except in columns that pass `threshold`."""
    outlying = x.abs().reshape([-1, x.shape[-1]]).max(0) > threshold
    usual = (x * (~outlying).astype(x.dtype)).astype("float32")
    step = (usual.abs().max(-1, keepdim=True) / 127).clip(min=1e-30)
    rounded = paddle.where(outlying, x, ((usual / step).round() * step).astype(x.dtype))
    return functional.linear(rounded, weight_dequantize(weight, weight_scale, "llm.int8", x.dtype), bias)
