"""Attention over [batch, sequence, heads, size]. PyTorch chooses the kernel, whatever backend is asked for."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import paddle
from paddle._core.signatures import formerly
from paddle.nn._arguments import size_of, with_rank
from paddle.nn.functional.dropping import dropout as drop
from paddlewheel.core.errors import InvalidArgument, Unimplemented
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.nn import activation
from paddlewheel.ops.nn.attention import attention
from paddlewheel.values.tensor import Tensor

__all__ = [
    "flash_attention_v3_varlen", "flash_attn_qkvpacked", "flash_attn_unpadded", "flash_attn_varlen_qkvpacked",
    "flashmask_attention", "scaled_dot_product_attention", "sdp_kernel", "sparse_attention",
]  # fmt: skip


def additive(mask: Tensor, dtype: Any) -> Tensor:
    """A mask to add to scores. One of bools or integers is true where attention is allowed."""
    if mask.dtype.is_floating_point:
        return mask if mask.dtype is dtype else mask.astype(dtype)
    return (mask.astype(dtype) - 1.0) * (6e4 if dtype is paddle.float16 else 1e9)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    scale: float,
    dropout: float = 0.0,
    weights: bool = False,
) -> tuple[Tensor, Any]:
    """Over [batch, heads, sequence, size]: the result and, if asked for, the weights."""
    mask = None if mask is None else additive(mask, query.dtype)
    if not dropout and not weights:
        return attention(query, key, value, mask, scale=scale), None
    scores = matmul.matmul(query * scale, key, transpose_y=True)
    shares = drop(activation.softmax(scores if mask is None else scores + mask), dropout)
    return matmul.matmul(shares, value), shares if weights else None


def _offsets(query: Tensor, key: Tensor, from_end: bool = True) -> Tensor:
    """How far each key lies after each query, when their ends or their starts are aligned."""
    rows, columns = size_of(query, 1), size_of(key, 1)
    return paddle.arange(columns) - paddle.arange(rows).unsqueeze(1) - (columns - rows if from_end else 0)


def _by_heads(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    scale: float | None,
    dropout: float = 0.0,
    weights: bool = False,
) -> tuple[Tensor, Any]:
    heads, shared = with_rank(query, (4,), "query").shape[2], with_rank(key, (4,), "key").shape[2]
    if heads % shared:
        raise InvalidArgument(f"The {shared} heads of the keys must divide the {heads} of the queries.")
    if heads > shared:
        key, value = (each.repeat_interleave(heads // shared, 2) for each in (key, value))
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    query, key, value = (each.transpose([0, 2, 1, 3]) for each in (query, key, value))
    out, shares = attend(query, key, value, mask, scale, dropout, weights)
    return out.transpose([0, 2, 1, 3]), shares


@formerly("query key value attn_mask dropout_p is_causal training name")
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: str | None = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """`softmax(scale · query @ keyᵀ + mask) @ value`. The batch axis may be left out, and keys may have fewer heads."""
    if query.ndim == 3:
        batched = (each.unsqueeze(0) for each in (query, key, value))
        return scaled_dot_product_attention(
            *batched, attn_mask, dropout_p, is_causal, training, scale=scale, enable_gqa=enable_gqa
        ).squeeze(0)  # type: ignore[call-arg,misc]
    if not enable_gqa and query.shape[2] != key.shape[2]:
        raise InvalidArgument(f"Queries have {query.shape[2]} heads and keys {key.shape[2]}, which needs `enable_gqa`.")
    if is_causal:
        causal = additive(_offsets(query, key, False) <= 0, query.dtype)
        attn_mask = causal if attn_mask is None else causal + additive(attn_mask, query.dtype)
    return _by_heads(query, key, value, attn_mask, scale, dropout_p if training else 0.0)[0]


def _refuse(**given: Any) -> None:
    if names := [name for name, value in given.items() if value is not None and (isinstance(value, Tensor) or value)]:
        raise Unimplemented(f"Attention does not support {', '.join(names)}.")


def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> tuple[Tensor, Any]:
    """The result of attention, and the weights or None. If `causal`, the last query sees all keys."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    mask = _offsets(query, key) <= 0 if causal else None
    return _by_heads(query, key, value, mask, softmax_scale, dropout if training else 0.0, return_softmax)


def _unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """[..., groups + 2, key heads, size] holds the queries' groups, the keys and the values."""
    return qkv[..., :-2, :, :].swapaxes(-3, -2).flatten(-3, -2), qkv[..., -2, :, :], qkv[..., -1, :, :]


def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """`flash_attention` of [batch, sequence, groups + 2, key heads, size]."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    return flash_attention(*_unpacked(qkv), dropout, causal, return_softmax, training=training)


def _spans(offsets: Tensor) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(offsets.tolist())))


def _window(offsets: Tensor, before: int, after: int) -> Tensor:
    """Which keys are at most so far before and after each query. -1 is no limit."""
    return ((offsets >= -before) | (before < 0)) & ((offsets <= after) | (after < 0))


def _each_sequence(
    query: Tensor, key: Tensor, value: Tensor, spans: Any, window: Any, scale: Any, dropout: float
) -> list[Tensor]:
    found = []
    for rows, columns in spans:
        one = query[rows].unsqueeze(0), key[columns].unsqueeze(0), value[columns].unsqueeze(0)
        found.append(_by_heads(*one, _window(_offsets(*one[:2]), *window), scale, dropout)[0].squeeze(0))
    return found


def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """Attention within sequences that lie end to end in [tokens, heads, size], at the given offsets. Eager only."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name, return_softmax=return_softmax)
    spans = zip(_spans(cu_seqlens_q), _spans(cu_seqlens_k), strict=True)
    return paddle.concat(_each_sequence(query, key, value, spans, (-1, causal - 1), scale, dropout * training)), None


def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> tuple[Tensor, None]:
    """`flash_attn_unpadded` of packed input. If `varlen_padded`, each sequence takes `max_seqlen_q` rows."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name, return_softmax=return_softmax)
    sides = [_spans(cu_seqlens_q), _spans(cu_seqlens_k)]
    if varlen_padded:
        sides = [
            [slice(i * max_seqlen_q, i * max_seqlen_q + each.stop - each.start) for i, each in enumerate(side)]
            for side in sides
        ]
    found = _each_sequence(*_unpacked(qkv), zip(*sides, strict=True), (-1, causal - 1), scale, dropout * training)
    if varlen_padded:
        found = [
            paddle.concat([each, paddle.zeros([max_seqlen_q - len(each), *each.shape[1:]], each.dtype)])
            for each in found
        ]
    return paddle.concat(found), None


def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Any = None,
    seqused_k: Any = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Any = None,
    q_descale: Any = None,
    k_descale: Any = None,
    v_descale: Any = None,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: Any = None,
    sm_margin: int = 0,
) -> tuple[Tensor, None]:
    """`flash_attn_unpadded`, with a window. `num_splits`, `pack_gqa` and `sm_margin` are hints."""
    _refuse(seqused_q=seqused_q, seqused_k=seqused_k, qv=qv, softcap=softcap)
    _refuse(q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    spans = zip(_spans(cu_seqlens_q), _spans(cu_seqlens_k), strict=True)
    window = (window_size[0], 0 if causal else window_size[1])
    return paddle.concat(_each_sequence(query, key, value, spans, window, softmax_scale, 0.0)), None


def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: Any = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Any = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Any = None,
) -> Tensor:
    """Attention in which each key is hidden from ranges of queries, given as [batch, heads, keys, 1, 2 or 4].

    If `causal` these are a start and maybe an end. If not they are the lower start and the upper end, or both of each.
    """
    _refuse(return_softmax_lse=return_softmax_lse, return_seed_offset=return_seed_offset, block_mask=block_mask)
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    before, after = (window_size,) * 2 if isinstance(window_size, int) else window_size or (-1, -1)
    allowed = _window(_offsets(query, key), before, 0 if causal else after)
    if startend_row_indices is not None:
        rows = paddle.arange(size_of(query, 1), dtype=startend_row_indices.dtype).unsqueeze(1)
        past = [rows >= bound.unsqueeze(2) for bound in startend_row_indices.unbind(-1)]
        if len(past) not in ((1, 2) if causal else (2, 4)):
            raise InvalidArgument(f"Expected {'1 or 2' if causal else '2 or 4'} bounds per key, but got {len(past)}.")
        if len(past) == 4:
            shown = (~past[0] | past[1]) & (~past[2] | past[3])
        else:
            shown = ~past[0] if len(past) == 1 else ~past[0] | past[1] if causal else ~past[0] & past[1]
        allowed = allowed & (
            shown.repeat_interleave(query.shape[2] // shown.shape[1], 1) if shown.shape[1] > 1 else shown
        )
    return _by_heads(query, key, value, allowed, softmax_scale, dropout if training else 0.0)[0]


def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention over [batch, heads, sequence, size], among the pairs of a CSR pattern.

    A 0 in either mask hides a pair.
    """
    length, entries = query.shape[2], paddle.arange(sparse_csr_columns.shape[-1], dtype=sparse_csr_offset.dtype)
    rows = paddle.searchsorted(sparse_csr_offset, entries.expand_as(sparse_csr_columns), right=True) - 1
    flat = paddle.zeros([*query.shape[:2], (length + 1) * length], "int32")  # The last row takes unused entries.
    flat = flat.put_along_axis(rows * length + sparse_csr_columns.astype(rows.dtype), 1, -1, broadcast=False)
    allowed = flat.reshape([0, 0, length + 1, length])[:, :, :length] > 0
    if key_padding_mask is not None:
        allowed = allowed & (key_padding_mask != 0).unsqueeze([1, 2])
    if attn_mask is not None:
        allowed = allowed & (attn_mask != 0)
    return attend(query, key, value, allowed, query.shape[-1] ** -0.5)[0]


@contextlib.contextmanager
def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> Iterator[None]:
    """A hint about kernels, which cannot change the result."""
    yield
