"""Attention in one kernel. Programs hold it as Paddle's separate ops, and the compiler joins those again."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.dispatch import op
from paddlewheel.ops.linalg.matmul import matmul
from paddlewheel.ops.math import arithmetic, summation
from paddlewheel.ops.math.arithmetic import add
from paddlewheel.ops.nn import activation


def _plain(query: Any, key: Any, value: Any, mask: Any, scale: float) -> torch.Tensor:
    scores = (query * scale) @ key.mT
    return summation.softmax(scores if mask is None else scores + mask, -1) @ value


def _fused(query: Any, key: Any, value: Any, mask: Any, scale: float) -> torch.Tensor:
    if key.shape[-2] > summation.VECTOR_RUN and query.dtype is torch.float32 and query.is_cpu:
        mask = None if mask is None else mask.double()
        return _fused(query.double(), key.double(), value.double(), mask, scale).float()
    return torch.nn.functional.scaled_dot_product_attention(query, key, value, mask, scale=scale)


def _hides_a_whole_row(mask: torch.Tensor) -> bool:
    """The fused gradient recovers weights from each row's log-sum, which -1e9 on all keys rounds away."""
    if mask.is_meta or not mask.numel():
        return False
    largest = mask.amax(-1)
    return bool(((largest < -2e4) & largest.isfinite()).any())


def _has_a_blank_row(out: torch.Tensor) -> bool:
    """The fused kernel gives zeros where all scores of a row are NaN or minus infinity, and softmax gives NaN."""
    return out.is_cpu and out.numel() > 0 and not out.select(-1, 0).all() and not out.any(-1).all()


class _TwiceDifferentiable(torch.autograd.Function):
    """The fused kernel has no second derivative, so a gradient that is itself recorded comes from the plain formula."""

    @staticmethod
    def forward(context: Any, query: Any, key: Any, value: Any, mask: Any, scale: float) -> torch.Tensor:
        context.save_for_backward(query, key, value, mask)
        context.scale, context.leaves = scale, [each.detach().requires_grad_() for each in (query, key, value)]
        with torch.enable_grad():
            context.out = _fused(*context.leaves, mask, scale)  # type: ignore[call-arg]
        return context.out.detach()

    @staticmethod
    def backward(context: Any, out_grad: torch.Tensor) -> Any:
        *inputs, mask = context.saved_tensors
        out, leaves, again = context.out, context.leaves, torch.is_grad_enabled()
        if again:
            leaves = [
                each.view_as(each) if each.requires_grad else leaf for each, leaf in zip(inputs, leaves, strict=True)
            ]
            out = _plain(*leaves, mask, context.scale)  # type: ignore[call-arg]
        return *recording.collect([out], leaves, [out_grad], True, again), None, None


@op(listed_as="flash_attn")
def attention(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor | None, *, scale: float
) -> torch.Tensor:
    """`softmax(scale · query @ keyᵀ + mask) @ value`, over the last two axes."""
    fits = query.ndim == 4 and query.shape[:2] == key.shape[:2] == value.shape[:2] and key.ndim == value.ndim == 4
    if fits and mask is not None:
        scores = (*query.shape[:3], key.shape[2])
        fits = mask.dtype is query.dtype and not mask.requires_grad and 2 <= mask.ndim <= 4
        fits = fits and all(size in (1, full) for size, full in zip(mask.shape[::-1], scores[::-1], strict=False))
    if not fits:
        return _plain(query, key, value, mask, scale)
    if torch.is_grad_enabled() and (query.requires_grad or key.requires_grad or value.requires_grad):
        if mask is not None and _hides_a_whole_row(mask):
            return _plain(query, key, value, mask, scale)
        out = _TwiceDifferentiable.apply(query, key, value, mask, scale)
    else:
        out = _fused(query, key, value, mask, scale)
    return _plain(query, key, value, mask, scale) if _has_a_blank_row(out) else out


@attention.decompose
def _(query: Any, key: Any, value: Any, mask: Any, *, scale: float) -> Any:
    scores = matmul(arithmetic.scale(query, scale=scale), key, transpose_y=True)
    return matmul(activation.softmax(scores if mask is None else add(scores, mask)), value)
