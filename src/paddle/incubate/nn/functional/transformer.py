"""Attention and feed-forward blocks, and rotary positions."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.incubate.nn.functional.pointwise import fused_matmul_bias, plus
from paddle.nn import functional
from paddle.nn._arguments import size_of, with_rank
from paddle.nn.functional.flash_attention import additive, attend
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.values.tensor import Tensor

__all__ = [
    "blha_get_max_len", "fused_dot_product_attention", "fused_feedforward", "fused_multi_head_attention",
    "fused_rotary_position_embedding", "variable_length_memory_efficient_attention",
]  # fmt: skip


def require_one_rank(ring_id: int, nranks: int = 1) -> None:
    if ring_id != -1 or nranks != 1:
        raise Unimplemented(
            f"Fused layers cannot be split across ranks, but got ring_id={ring_id} and nranks={nranks}."
        )


def fused_feedforward(
    x: Tensor,
    linear1_weight: Tensor,
    linear2_weight: Tensor,
    linear1_bias: Tensor | None = None,
    linear2_bias: Tensor | None = None,
    ln1_scale: Tensor | None = None,
    ln1_bias: Tensor | None = None,
    ln2_scale: Tensor | None = None,
    ln2_bias: Tensor | None = None,
    dropout1_rate: float = 0.5,
    dropout2_rate: float = 0.5,
    activation: str = "relu",
    ln1_epsilon: float = 1e-05,
    ln2_epsilon: float = 1e-05,
    pre_layer_norm: bool = False,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    name: str | None = None,
) -> Tensor:
    """Two linear maps in a residual step. The first layer norm comes before it, or else the second after."""
    require_one_rank(ring_id)
    out = functional.layer_norm(x, x.shape[-1], ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    out = getattr(functional, activation)(functional.linear(out, linear1_weight, linear1_bias))
    out = functional.linear(
        functional.dropout(out, dropout1_rate, training=training, mode=mode), linear2_weight, linear2_bias
    )
    out = plus(functional.dropout(out, dropout2_rate, training=training, mode=mode), x if add_residual else None)
    return out if pre_layer_norm else functional.layer_norm(out, x.shape[-1], ln2_scale, ln2_bias, ln2_epsilon)


def fused_multi_head_attention(
    x: Tensor,
    qkv_weight: Tensor,
    linear_weight: Tensor,
    pre_layer_norm: bool = False,
    pre_ln_scale: Tensor | None = None,
    pre_ln_bias: Tensor | None = None,
    ln_scale: Tensor | None = None,
    ln_bias: Tensor | None = None,
    pre_ln_epsilon: float = 1e-05,
    qkv_bias: Tensor | None = None,
    linear_bias: Tensor | None = None,
    cache_kv: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.5,
    attn_dropout_rate: float = 0.5,
    ln_epsilon: float = 1e-05,
    training: bool = True,
    mode: str = "upscale_in_train",
    ring_id: int = -1,
    add_residual: bool = True,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    name: str | None = None,
) -> Any:
    """Self-attention in a residual step, with layer norm before or after.

    `qkv_weight` is [3, heads, size, width], or [width, 3 · width] with `transpose_qkv_wb`. Given `cache_kv`, which is
    [2, batch, heads, time, size], it also returns that with the new positions.
    """
    require_one_rank(ring_id)
    width, heads = with_rank(x, (3,)).shape[-1], num_heads if transpose_qkv_wb else qkv_weight.shape[1]
    if heads < 1:
        raise InvalidArgument("`transpose_qkv_wb` needs `num_heads`.")
    weight = qkv_weight if transpose_qkv_wb else qkv_weight.flatten(0, 2)
    size = weight.shape[int(transpose_qkv_wb)] // (3 * heads)
    out = functional.layer_norm(x, width, pre_ln_scale, pre_ln_bias, pre_ln_epsilon) if pre_layer_norm else x
    out = fused_matmul_bias(out, weight, None if qkv_bias is None else qkv_bias.flatten(), False, not transpose_qkv_wb)
    query, pair = out.reshape([0, 0, 3, heads, size]).transpose([2, 0, 3, 1, 4]).split([1, 2])
    pair = pair if cache_kv is None else paddle.concat([cache_kv, pair], 3)
    out = attend(query[0], pair[0], pair[1], attn_mask, size**-0.5, attn_dropout_rate * training)[0]
    out = out if mode == "upscale_in_train" else out * (1 - attn_dropout_rate)
    out = functional.linear(out.transpose([0, 2, 1, 3]).flatten(2), linear_weight, linear_bias)
    out = plus(functional.dropout(out, dropout_rate, training=training, mode=mode), x if add_residual else None)
    out = out if pre_layer_norm else functional.layer_norm(out, width, ln_scale, ln_bias, ln_epsilon)
    return out if cache_kv is None else (out, pair)


def fused_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scaling_factor: float | None = None,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """`scaled_dot_product_attention`, with its arguments in another order."""
    return functional.scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, training, scale=scaling_factor
    )


def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
    pre_cache_length: int = 0,
) -> Tensor:
    """Attention over padded [batch, heads, time, size].

    Keys start with `pre_cache_length` more, which all queries see.
    """
    rows, columns = paddle.arange(size_of(query, 2)).unsqueeze(1), paddle.arange(size_of(key, 2))
    allowed = columns < kv_seq_lens.reshape([-1, 1, 1, 1]) + pre_cache_length
    hiding = additive(allowed & (columns <= rows + pre_cache_length) if causal else allowed, query.dtype)
    key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in (key, value))
    out = attend(query, key, value, plus(hiding, mask), query.shape[-1] ** -0.5 if scale is None else scale)[0]
    return out * (rows < seq_lens.reshape([-1, 1, 1, 1])).astype(out.dtype)


def blha_get_max_len(seq_lens_encoder: Tensor, seq_lens_decoder: Tensor, batch_size: Tensor) -> tuple[Tensor, Tensor]:
    """The largest of each of the two sets of lengths."""
    return seq_lens_encoder.max().reshape([1]), seq_lens_decoder.max().reshape([1])


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Any, ...]:
    """Rotate pairs of features of [batch, time, heads, size] by angles that grow with the position.

    As in Paddle, `use_neox_rotary_style` pairs neighbours, and without it the two halves are paired. `sin` and `cos`
    have a row of `size` for each position.
    """
    size, time_axis = with_rank(q, (4,), "q").shape[-1], int(not time_major)
    if size % 2 or (sin is None) != (cos is None):
        raise InvalidArgument(f"The head size must be even, and `sin` and `cos` come together, but the size is {size}.")
    positions = paddle.arange(size_of(q, time_axis)).unsqueeze(0) if position_ids is None else position_ids
    if sin is None or cos is None:
        angles = positions.astype("float32").unsqueeze(-1) * rotary_emb_base ** (
            paddle.arange(0, size, 2, "float32") / -size
        )
        angles = angles.repeat_interleave(2, -1) if use_neox_rotary_style else paddle.concat([angles, angles], -1)
        tables = [angles.sin(), angles.cos()]
    elif sin.ndim == 4 and sin.shape[0] > 1 and not time_major:
        tables = [sin.squeeze(2), cos.squeeze(2)]
    else:
        tables = [functional.embedding(positions, table.reshape([-1, size])) for table in (sin, cos)]
    sines, cosines = ((table.swapaxes(0, 1) if time_major else table).unsqueeze(2) for table in tables)

    def rotated(x: Tensor) -> Tensor:
        if use_neox_rotary_style:
            turned = paddle.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
        else:
            turned = paddle.concat([-x[..., size // 2 :], x[..., : size // 2]], -1)
        return (x * cosines + turned * sines).astype(x.dtype)

    return tuple(None if each is None else rotated(each) for each in (q, k, v))
