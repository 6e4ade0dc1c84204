"""The product of two matrices, by whichever kernel is faster on this processor.

PyTorch's BLAS leaves AVX-512 unused on AMD's processors, where our own kernel is twice as fast. It also divides
even the smallest product among threads, which then takes up to twice as long as on one.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.native import products, team

_LEAST_PRODUCTS = 1 << 19
_LEAST_RECORDED = 1 << 20  # Autograd calls a Python function in both directions.
_THINNEST = 4
_NARROW = 48  # With a side under this, our kernel gains less, so a recorded product must be four times as large.
_LEAST_FOR_THREADS = 1 << 20

# It sets a number for the calling thread alone, and returns the former one.
_set_blas_threads = getattr(ctypes.PyDLL(torch._C.__file__), "MKL_Set_Num_Threads_Local", None)


def _ours_is_faster() -> bool:
    found: Any = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(found.get("sse4a") and found.get("avx512_f") and torch.backends.mkl.is_available())  # SSE4a is AMD's.


OURS_IS_FASTER = _ours_is_faster()


def _is_recorded(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> bool:
    return torch.is_grad_enabled() and (
        left.requires_grad or right.requires_grad or (bias is not None and bias.requires_grad)
    )


def by_our_kernel(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor | None:
    """`left @ right + bias`, or None if these are better left to PyTorch. All but the last axis of `left` are rows."""
    if not OURS_IS_FASTER or right.ndim != 2:
        return None
    inner, columns = right.shape
    count = left.numel() * columns
    if count < _LEAST_PRODUCTS or left.ndim < 2 or left.shape[-1] != inner:
        return None
    recorded = _is_recorded(left, right, bias)
    least = _LEAST_RECORDED * (4 if min(inner, columns) < _NARROW else 1)
    if (recorded and count < least) or min(left.numel() // inner, inner, columns) < _THINNEST:
        return None
    if not (team.takes(left) and team.takes(right)):
        return None
    if bias is not None and not (bias.shape == (columns,) and bias.stride() == (1,) and team.takes(bias)):
        return product(left, right) + bias
    compute = _record if recorded else _compute
    return (
        compute(left, right, bias)
        if left.ndim == 2
        else compute(left.flatten(0, -2), right, bias).view(*left.shape[:-1], -1)
    )


def _compute(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    found = products.product(left, right) if bias is None else products.product(left, right, bias)
    assert found is not None
    return found[0]


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        wanted = context.needs_input_grad
        context.save_for_backward(left if wanted[1] else None, right if wanted[0] else None)
        context.is_transposed = right.stride() == (1, right.shape[0])
        return _compute(left, right, bias)

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        (left, right), wanted = context.saved_tensors, context.needs_input_grad
        is_usual = wanted[0] and wanted[1] and not (context.is_transposed or torch.is_grad_enabled())
        if found := is_usual and team.takes(grad) and products.gradients(left, right, grad):
            return *found, grad.sum(0) if wanted[2] else None
        right_grad = None
        if wanted[1]:  # In the layout of `right`, which spares a copy.
            right_grad = product(grad.t(), left).t() if context.is_transposed else product(left.t(), grad)
        return product(grad, right.t()) if wanted[0] else None, right_grad, grad.sum(0) if wanted[2] else None


_record = recording.applier(_Recorded)


def product(left: torch.Tensor, right: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`left @ right + bias`. With a bias, both factors are matrices."""
    if (out := by_our_kernel(left, right, bias)) is not None:
        return out
    return by_blas(torch.matmul, left, right) if bias is None else by_blas(torch.addmm, bias, left, right)


def by_blas(kernel: Callable[..., torch.Tensor], *operands: torch.Tensor) -> torch.Tensor:
    """`kernel(*operands)`, on one thread if the last two are the factors of a small product."""
    left, right = operands[-2:]
    is_small = right.ndim == 2 and left.numel() * right.shape[1] < _LEAST_FOR_THREADS
    # Asking PyTorch comes first, since a new thread then takes its number from the BLAS.
    if not is_small or _set_blas_threads is None or torch.get_num_threads() == 1:
        return kernel(*operands)
    before = _set_blas_threads(1)
    try:
        return kernel(*operands)
    finally:
        _set_blas_threads(before)
