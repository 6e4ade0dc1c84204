"""The product of two matrices, by whichever library is faster on this processor.

PyTorch's BLAS leaves AVX-512 unused on AMD's processors, where oneDNN is twice as fast. But oneDNN compiles a kernel
for each new shape, in about a millisecond, so it gets the products that are large or whose shape is likely to recur.
"""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import packed
from paddlewheel.backend.kernels import direct

_LEAST_PRODUCTS, _LEAST_FOR_ANY_SHAPE = 1 << 24, 1 << 26
_ROUND = 16  # A number of rows that is a multiple of this is taken for a batch size, and not for a sum of lengths.
_THINNEST = 4


def _onednn_is_faster() -> bool:
    found: Any = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(found.get("sse4a") and found.get("avx512_f") and torch.backends.mkl.is_available())  # SSE4a is AMD's.


ONEDNN_IS_FASTER = _onednn_is_faster()


def suits_onednn(left: torch.Tensor, right: torch.Tensor) -> bool:
    """All but the last axis of `left` count as rows. In a weight's gradient, the batch is the inner axis instead."""
    if not ONEDNN_IS_FASTER or right.ndim != 2:
        return False
    inner, columns = right.shape
    products = left.numel() * columns
    if products < _LEAST_PRODUCTS or left.ndim < 2 or left.shape[-1] != inner:
        return False
    rows = left.numel() // inner
    recurs = (inner if _is_transposed(left) else rows) % _ROUND == 0
    if min(rows, inner, columns) < _THINNEST or not (recurs or products >= _LEAST_FOR_ANY_SHAPE):
        return False
    return _is_plain(left) and _is_plain(right)


def _is_plain(x: torch.Tensor) -> bool:
    return packed.available(x) and x.layout is torch.strided and type(x) is torch.Tensor


def _is_transposed(x: torch.Tensor) -> bool:
    return x.ndim == 2 and x.stride() == (1, x.shape[0])


def _by_rows(x: torch.Tensor) -> torch.Tensor:
    if not _is_transposed(x):
        return x.contiguous()
    # `contiguous` moves one number at a time. Shuffling the channels of one channels-last pixel is vectorized.
    pixel = x.as_strided((1, x.numel(), 1, 1), (x.numel(), 1, x.numel(), x.numel()))
    return torch.channel_shuffle(pixel, x.shape[1]).view(x.shape)


def _compute(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    weight = (right if _is_transposed(right) else right.contiguous()).t()
    kernel = direct(torch.ops.mkldnn._linear_pointwise.default)
    return kernel(_by_rows(left), weight, None if bias is None else bias.contiguous(), "none", [], "")


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        wanted = context.needs_input_grad
        context.save_for_backward(left if wanted[1] else None, right if wanted[0] else None)
        context.is_transposed = _is_transposed(right)
        return _compute(left, right, bias)

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        (left, right), wanted = context.saved_tensors, context.needs_input_grad
        right_grad = None
        if wanted[1]:  # In the layout of `right`, which spares a copy.
            right_grad = product(grad.t(), left).t() if context.is_transposed else product(left.t(), grad)
        return product(grad, right.t()) if wanted[0] else None, right_grad, grad.sum(0) if wanted[2] else None


def by_onednn(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`left @ right + bias`, for factors that suit it."""
    if bias is not None and not (bias.shape == right.shape[1:] and _is_plain(bias)):
        return by_onednn(left, right) + bias
    recorded = torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in (left, right, bias))
    out = (_Recorded.apply if recorded else _compute)(left.flatten(0, -2), right, bias)
    return out if left.ndim == 2 else out.view(*left.shape[:-1], -1)


def product(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`left @ right + bias`. With a bias, both factors are matrices."""
    if suits_onednn(left, right):
        return by_onednn(left, right, bias)
    return torch.matmul(left, right) if bias is None else torch.addmm(bias, left, right)
