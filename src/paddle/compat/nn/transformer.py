"""Attention with PyTorch's arguments, masks and names of parameters."""

from __future__ import annotations

import math
from typing import Any

import paddle
import paddle.nn.functional as F
from paddle import nn
from paddle.compat.nn.functional import linear
from paddle.compat.nn.layers import Linear
from paddlewheel.core.errors import BadShape
from paddlewheel.values.tensor import Tensor


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    """In a mask of bools, True forbids attention."""
    if mask.dtype != paddle.bool:
        return mask.astype(like.dtype)
    return paddle.zeros_like(mask, like.dtype).masked_fill(mask, -math.inf)


class MultiheadAttention(nn.Layer):
    """Inputs are [sequence, batch, size] unless `batch_first`, or [sequence, size] without a batch.

    `add_bias_kv` appends a learned key and value to each sequence, and `add_zero_attn` a key and a value of zeros.
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if num_heads < 1 or embed_dim % num_heads:
            raise BadShape(f"`embed_dim` must be a multiple of `num_heads`, but they are {embed_dim} and {num_heads}.")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.kdim, self.vdim = kdim or embed_dim, vdim or embed_dim
        self.dropout, self.add_zero_attn, self.batch_first = dropout, add_zero_attn, batch_first

        def weight(*shape: int) -> Any:
            return self.create_parameter(shape, dtype=dtype, default_initializer=nn.initializer.XavierUniform())

        def offset(size: int) -> Any:
            return self.create_parameter([size], dtype=dtype, is_bias=True) if bias else None

        joined, widths = self.kdim == self.vdim == embed_dim, {"q": embed_dim, "k": self.kdim, "v": self.vdim}
        self.in_proj_weight = weight(3 * embed_dim, embed_dim) if joined else None
        self.in_proj_bias = offset(3 * embed_dim) if joined else None
        for part, width in widths.items():
            setattr(self, f"{part}_proj_weight", None if joined else weight(embed_dim, width))
        for part in widths:
            setattr(self, f"{part}_proj_bias", None if joined else offset(embed_dim))
        self.bias_k, self.bias_v = (weight(1, 1, embed_dim) if add_bias_kv else None for _ in "kv")
        self.out_proj = Linear(embed_dim, embed_dim, bias, dtype=dtype)
        if device is not None:
            self.to(device)

    def _projected(self, *inputs: Tensor) -> list[Tensor]:
        if self.in_proj_weight is None:
            weights, biases = ([getattr(self, f"{part}_proj_{kind}") for part in "qkv"] for kind in ("weight", "bias"))
        else:
            weights = self.in_proj_weight.chunk(3)
            biases = [None] * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return list(map(linear, inputs, weights, biases))

    def _heads(self, x: Tensor) -> Tensor:
        return x.reshape([0, 0, self.num_heads, self.head_dim]).transpose([0, 2, 1, 3])

    def _extended(self, x: Tensor, learned: Tensor | None) -> Tensor:
        zeros = paddle.zeros_like(x[:, :1])
        return paddle.concat([x, *([] if learned is None else [zeros + learned]), *[zeros] * self.add_zero_attn], 1)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result and the attention weights. `is_causal` makes the mask where `attn_mask` is not given."""
        batched, inputs = query.ndim == 3, [query, key, value]
        if not (batched and self.batch_first):
            inputs = [each.swapaxes(0, 1) if batched else each.unsqueeze(0) for each in inputs]
        q, k, v = self._projected(*inputs)
        if attn_mask is None and is_causal:
            attn_mask = paddle.ones([paddle.shape(q)[1], paddle.shape(k)[1]]).triu(1) > 0
        masks = []
        if attn_mask is not None:
            masks.append(attn_mask if attn_mask.ndim == 2 else attn_mask.unflatten(0, [-1, self.num_heads]))
        if key_padding_mask is not None:
            masks.append(key_padding_mask.unsqueeze([-2, -2]))
        added = (self.bias_k is not None) + self.add_zero_attn
        if added:
            k, v = self._extended(k, self.bias_k), self._extended(v, self.bias_v)
        scores = paddle.matmul(self._heads(q) * self.head_dim**-0.5, self._heads(k), transpose_y=True)
        for mask in masks:
            scores = scores + F.pad(_additive(mask, scores), [0, 0] * (mask.ndim - 1) + [0, added])
        weights = F.dropout(F.softmax(scores), self.dropout, training=self.training)
        out = self.out_proj((weights @ self._heads(v)).transpose([0, 2, 1, 3]).flatten(2))
        weights = weights.mean(1) if average_attn_weights else weights
        if not batched:
            out, weights = out.squeeze(0), weights.squeeze(0)
        return out.swapaxes(0, 1) if batched and not self.batch_first else out, weights if need_weights else None
