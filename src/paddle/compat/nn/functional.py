"""Functions of networks with PyTorch's arguments and layouts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle._core.public import into
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = ["linear", "pad", "scaled_dot_product_attention", "softmax", "unfold"]


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The weight is [out, in]."""
    out = paddle.matmul(input, weight, transpose_y=True)
    return out if bias is None else out + bias


def pad(input: Tensor, pad: Sequence[int] | Tensor, mode: str = "constant", value: float = 0.0) -> Tensor:
    """`pad` holds the two widths for the last axis, then those for the axis before it, and so on."""
    widths = [int(each) for each in pad]
    count = len(widths) // 2
    if len(widths) % 2 or count > input.ndim:
        raise InvalidArgument(f"`pad` needs two widths for each of up to {input.ndim} axes, but it is {widths}.")
    if mode == "constant":
        pairs = [width for axis in reversed(range(count)) for width in widths[2 * axis : 2 * axis + 2]]
        return F.pad(input, [0, 0] * (input.ndim - count) + pairs, value=value)
    leading = input.shape[:-count]
    padded = F.pad(input.reshape([1, -1, *input.shape[-count:]]), widths, mode, data_format=_LAYOUTS[count])
    return padded.reshape([*leading, *padded.shape[2:]])


_LAYOUTS = {1: "NCL", 2: "NCHW", 3: "NCDHW"}


def softmax(input: Tensor, dim: int | None = None, dtype: Any = None, *, out: Tensor | None = None) -> Tensor:
    """Without `dim` it is over axis 0 for ranks 0, 1 and 3, and over axis 1 otherwise."""
    return into(F.softmax(input, int(input.ndim not in (0, 1, 3)) if dim is None else dim, dtype), out)


def unfold(input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1) -> Tensor:
    """The patches of images, as columns."""
    return F.unfold(input, kernel_size, stride, padding, dilation)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """Attention over [batch, heads, sequence, size]."""
    query, key, value = (each.swapaxes(-3, -2) for each in (query, key, value))
    settings = {"attn_mask": attn_mask, "dropout_p": dropout_p, "is_causal": is_causal, "scale": scale}
    return F.scaled_dot_product_attention(query, key, value, **settings, enable_gqa=enable_gqa).swapaxes(-3, -2)  # type: ignore[arg-type]
