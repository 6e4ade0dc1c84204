"""The fused GPU operators that models exported by Paddle 2.x hold. Our own functions compose ordinary ops instead."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import blas
from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.dispatch import op
from paddlewheel.ops.fused.dense import activated
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import attention, dropout, normalization
from paddlewheel.ops.rules import same, with_size
from paddlewheel.schema import HALF, RANDOM, Dynamic, Legacy, Pir, Spec

_UPSCALE, _DOWNGRADE = "upscale_in_train", "downgrade_in_infer"


def _plus(x: torch.Tensor, other: torch.Tensor | None) -> torch.Tensor:
    return x if other is None else x + other


def _drop(x: torch.Tensor, p: float, is_test: bool, mode: str, seed: int, fix_seed: bool) -> torch.Tensor:
    return dropout.dropout.kernel(x, None, p=p, is_test=is_test, mode=mode, seed=seed, fix_seed=fix_seed)[0]


def _normalized(x: torch.Tensor, scale: Any, bias: Any, epsilon: float) -> torch.Tensor:
    """Half-precision models keep the scale and bias in float32."""
    scale, bias = (None if each is None else each.to(x.dtype) for each in (scale, bias))
    return normalization.layer_norm.kernel(x, scale, bias, epsilon=epsilon, begin_norm_axis=x.ndim - 1)


def _require_one_rank(ring_id: int) -> None:
    if ring_id != -1:
        raise Unimplemented(f"Fused operators cannot be split across ranks, but got ring_id={ring_id}.")


def _hiding_later_keys(like: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    return like.new_full((rows, columns), -torch.inf).triu(1)


def _attend(query: Any, key: Any, value: Any, mask: Any, p: float, is_test: bool, *dropping: Any) -> Any:
    scale = query.shape[-1] ** -0.5
    if not p or (is_test and dropping[0] == _UPSCALE):
        return attention.attention.kernel(query, key, value, mask, scale=scale)
    return _drop(summation.softmax(_plus((query * scale) @ key.mT, mask), -1), p, is_test, *dropping) @ value


@op(legacy="fused_softmax_mask", pir=Pir("fused_softmax_mask"), infer=same)
def masked_softmax(x: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return summation.softmax(x + mask, -1).to(x.dtype)


@op(legacy="fused_softmax_mask_upper_triangle", pir=Pir("fused_softmax_mask_upper_triangle"), infer=same)
def causal_softmax(x: torch.Tensor) -> torch.Tensor:
    return summation.softmax(x + _hiding_later_keys(x, *x.shape[-2:]), -1)


@op(legacy=Legacy("fused_gemm_epilogue", unused=["ReserveSpace"]), pir=True)
def fused_gemm_epilogue(
    x: torch.Tensor,
    y: torch.Tensor,
    bias: torch.Tensor,
    *,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str = "none",
) -> torch.Tensor:
    return activated(blas.product(x.mT if trans_x else x, y.mT if trans_y else y) + bias, activation)


@fused_gemm_epilogue.infer
def _(x: Spec, y: Spec, bias: Spec, *, trans_x: bool, trans_y: bool) -> Spec:
    rows = (*x.shape[:-2], x.shape[-1]) if trans_x else x.shape[:-1]
    return x.shaped((*rows, y.shape[0 if trans_y else 1]))


@op(
    legacy=Legacy(
        "fused_dropout_add", verbatim=True, p=Dynamic("p", tensor="PTensor"), out="out", unused=["seed_offset"]
    ),
    pir=Pir(types={"seed_offset": dtypes.int64}),
    infer=same,
    effects=RANDOM,
)
def fused_dropout_add(
    x: torch.Tensor,
    y: torch.Tensor,
    seed_tensor: torch.Tensor | None,
    *,
    p: float = 0.5,
    is_test: bool = False,
    mode: str = _UPSCALE,
    seed: int = 0,
    fix_seed: bool = False,
) -> torch.Tensor:
    seeding = (seed, fix_seed) if seed_tensor is None else (int(seed_tensor), True)
    return _drop(x, p, is_test, mode, *seeding) + y


@op(
    legacy=Legacy(
        "fused_bias_dropout_residual_layer_norm",
        out="Y",
        unused=["BiasDropoutResidualOut", "DropoutMaskOut", "LnMean", "LnVariance"],
    ),
    pir=Pir(types={"DropoutMaskOut": dtypes.uint8}),
    infer=same,
    effects=RANDOM,
)
def fused_bias_dropout_residual_layer_norm(
    x: torch.Tensor,
    residual: torch.Tensor,
    bias: torch.Tensor | None,
    ln_scale: torch.Tensor | None,
    ln_bias: torch.Tensor | None,
    *,
    dropout_rate: float = 0.5,
    is_test: bool = False,
    dropout_implementation: str = _DOWNGRADE,
    dropout_seed: int = 0,
    dropout_fix_seed: bool = False,
    ln_epsilon: float = 1e-5,
) -> torch.Tensor:
    out = _drop(_plus(x, bias), dropout_rate, is_test, dropout_implementation, dropout_seed, dropout_fix_seed)
    return _normalized(out + residual, ln_scale, ln_bias, ln_epsilon)


@op(
    legacy=Legacy(
        "fused_feedforward",
        unused=[
            "Dropout1Mask", "Dropout1Out", "Dropout2Mask", "Dropout2Out", "Linear1Out", "Ln1Mean", "Ln1Out",
            "Ln1Variance", "Ln2Mean", "Ln2Variance",
        ],
    ),
    pir=Pir(
        operands="x Dropout1Seed Dropout2Seed linear1_weight linear1_bias linear2_weight linear2_bias "
        "ln1_scale ln1_bias ln2_scale ln2_bias",
        results="Out Dropout1Mask Dropout2Mask Ln1Mean Ln1Variance Ln2Mean Ln2Variance Linear1Out Ln1Out Dropout1Out "
        "Dropout2Out",
        dropout1_rate="dropout1_prob",
        dropout2_rate="dropout2_prob",
        dropout1_seed="dropout1_seed_val",
        dropout2_seed="dropout2_seed_val",
    ),
    infer=same,
    effects=RANDOM,
)  # fmt: skip
def fused_feedforward(
    x: torch.Tensor,
    linear1_weight: torch.Tensor,
    linear1_bias: torch.Tensor | None,
    linear2_weight: torch.Tensor,
    linear2_bias: torch.Tensor | None,
    ln1_scale: torch.Tensor | None,
    ln1_bias: torch.Tensor | None,
    ln2_scale: torch.Tensor | None,
    ln2_bias: torch.Tensor | None,
    *,
    pre_layer_norm: bool = False,
    ln1_epsilon: float = 1e-5,
    ln2_epsilon: float = 1e-5,
    act_method: str = "gelu",
    is_test: bool = False,
    dropout1_rate: float = 0.5,
    dropout1_implementation: str = _DOWNGRADE,
    dropout1_seed: int = 0,
    dropout1_fix_seed: bool = False,
    dropout2_rate: float = 0.5,
    dropout2_implementation: str = _DOWNGRADE,
    dropout2_seed: int = 0,
    dropout2_fix_seed: bool = False,
    add_residual: bool = True,
    ring_id: int = -1,
) -> torch.Tensor:
    """Two linear maps in a residual step. The first layer norm comes before it, or else the second after."""
    _require_one_rank(ring_id)
    out = _normalized(x, ln1_scale, ln1_bias, ln1_epsilon) if pre_layer_norm else x
    out = activated(_plus(blas.product(out, linear1_weight), linear1_bias), act_method)
    out = _drop(out, dropout1_rate, is_test, dropout1_implementation, dropout1_seed, dropout1_fix_seed)
    out = _plus(blas.product(out, linear2_weight), linear2_bias)
    out = _drop(out, dropout2_rate, is_test, dropout2_implementation, dropout2_seed, dropout2_fix_seed)
    out = _plus(out, x if add_residual else None)
    return out if pre_layer_norm else _normalized(out, ln2_scale, ln2_bias, ln2_epsilon)


@op(
    legacy=Legacy(
        "fused_attention",
        weight="QKVW",
        bias="QKVBias",
        cache="CacheKV",
        out=("Y", "CacheKVOut"),
        unused=[
            "AttnDropoutMaskOut", "AttnDropoutOut", "BiasDropoutResidualOut", "DropoutMaskOut", "FMHAOut", "Ln2Mean",
            "Ln2Variance", "LnMean", "LnOut", "LnVariance", "OutLinearOut", "QKOut", "QKTVOut", "QKVBiasOut", "QKVOut",
            "SoftmaxOut", "SrcMaskOut", "TransposeOut2",
        ],
    ),
    pir=Pir(
        operands="x ln_scale ln_bias weight bias cache src_mask out_linear_w out_linear_bias ln2_scale ln2_bias",
        results="LnMean LnVariance LnOut QKVOut QKVBiasOut TransposeOut2 QKOut QKTVOut SoftmaxOut AttnDropoutMaskOut "
        "AttnDropoutOut SrcMaskOut FMHAOut OutLinearOut DropoutMaskOut Ln2Mean Ln2Variance BiasDropoutResidualOut "
        "CacheKVOut Y",
    ),
    effects=RANDOM,
)  # fmt: skip
def fused_attention(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    cache: torch.Tensor | None,
    src_mask: torch.Tensor | None,
    out_linear_w: torch.Tensor,
    out_linear_bias: torch.Tensor | None,
    ln_scale: torch.Tensor | None,
    ln_bias: torch.Tensor | None,
    ln2_scale: torch.Tensor | None,
    ln2_bias: torch.Tensor | None,
    *,
    pre_layer_norm: bool = False,
    epsilon: float = 1e-5,
    ln_epsilon: float = 1e-5,
    num_heads: int = -1,
    transpose_qkv_wb: bool = False,
    is_test: bool = False,
    attn_dropout_rate: float = 0.5,
    attn_dropout_implementation: str = _UPSCALE,
    attn_dropout_seed: int = 0,
    attn_dropout_fix_seed: bool = False,
    dropout_rate: float = 0.5,
    dropout_implementation: str = _DOWNGRADE,
    dropout_seed: int = 0,
    dropout_fix_seed: bool = False,
    add_residual: bool = True,
    ring_id: int = -1,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Self-attention in a residual step, and all keys and values as [2, batch, heads, time, size].

    `weight` is [3, heads, size, width], or [width, 3 · width] with `transpose_qkv_wb`.
    """
    _require_one_rank(ring_id)
    heads, matrix = (num_heads, weight) if transpose_qkv_wb else (weight.shape[1], weight.flatten(0, 2).T)
    out = _normalized(x, ln_scale, ln_bias, epsilon) if pre_layer_norm else x
    out = _plus(blas.product(out, matrix), None if bias is None else bias.flatten())
    query, pair = out.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4).split([1, 2])
    pair = pair if cache is None else torch.cat([cache, pair], 3)
    dropping = (attn_dropout_implementation, attn_dropout_seed, attn_dropout_fix_seed)
    out = _attend(query[0], pair[0], pair[1], src_mask, attn_dropout_rate, is_test, *dropping)
    out = _plus(blas.product(out.transpose(1, 2).flatten(2), out_linear_w), out_linear_bias)
    out = _drop(out, dropout_rate, is_test, dropout_implementation, dropout_seed, dropout_fix_seed)
    out = _plus(out, x if add_residual else None)
    return out if pre_layer_norm else _normalized(out, ln2_scale, ln2_bias, ln_epsilon), pair


@fused_attention.infer
def _(x: Spec, weight: Spec, bias: Any, cache: Any, *others: Any, num_heads: int, transpose_qkv_wb: bool) -> Any:
    heads, size = (num_heads, weight.shape[1] // (3 * num_heads)) if transpose_qkv_wb else weight.shape[1:3]
    time = x.shape[1] if cache is None else x.shape[1] + cache.shape[3]
    return same(x), x.shaped((2, x.shape[0], heads, time, size))


@op(
    legacy=Legacy(
        "flash_attn",
        verbatim=True,
        mask="attn_mask",
        out="out",
        unused=["softmax", "softmax_lse", "seed_offset"],
        hints="rng_name",
    ),
    pir=Pir(operands="q k v fixed_seed_offset mask", extra={"rng_name": ""}, types={"seed_offset": dtypes.int64}),
    infer=lambda q, k, v, mask: q.shaped(with_size(q.shape, -1, v.shape[-1])),
    effects=RANDOM,
    precision=HALF,
)
def flash_attn(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    mask: torch.Tensor | None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
) -> torch.Tensor:
    """Attention over [batch, time, heads, size]. Keys and values may have fewer heads."""
    if return_softmax:
        raise Unimplemented("A stored flash_attn operation cannot return its softmax.")
    if causal:
        if q.shape[1] != k.shape[1]:  # The file does not say whether their starts or their ends are aligned.
            raise Unimplemented(f"Causal flash_attn needs as many keys as queries, not {k.shape[1]} for {q.shape[1]}.")
        mask = _plus(_hiding_later_keys(q, q.shape[1], k.shape[1]), mask)
    if k.shape[2] < q.shape[2]:
        k, v = (each.repeat_interleave(q.shape[2] // each.shape[2], 2) for each in (k, v))
    q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    out: torch.Tensor = _attend(q, k, v, mask, dropout, is_test, _UPSCALE, 0, False)
    return out.transpose(1, 2).contiguous()
