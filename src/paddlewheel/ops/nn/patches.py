"""Convolving tiny images as one matrix product.

oneDNN reorders the whole filter for each call, and its filter gradient is several times slower than the arithmetic
when an image has only a few pixels, as in the last stages of a network on small inputs.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from paddlewheel.backend import blas

_MOST_INPUT_PIXELS, _MOST_OUTPUT_PIXELS, _LEAST_FILTER = 49, 9, 2**15


@functools.lru_cache(maxsize=256)
def selection(sizes: torch.Size, filter_shape: torch.Size, settings: tuple[Any, ...], dtype: torch.dtype) -> Any:
    """A matrix of zeros and ones that takes an image's pixels to its patches, or None if oneDNN should do the work."""
    strides, padding, dilations, transposed, _, groups = settings
    if len(sizes) != 2 or transposed or groups > 1 or sizes.numel() > _MOST_INPUT_PIXELS:
        return None
    if filter_shape.numel() < _LEAST_FILTER or filter_shape[2:].numel() == 1:
        return None
    with torch.inference_mode(False):
        pixels = torch.eye(sizes.numel(), dtype=dtype).view(-1, 1, *sizes)
        picks = torch.nn.functional.unfold(pixels, filter_shape[2:], dilations, padding, strides)
        return picks.transpose(1, 2).contiguous() if picks.shape[2] <= _MOST_OUTPUT_PIXELS else None


def convolve(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, picks: torch.Tensor, sizes: tuple[int, ...]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The result, channels-last, and the matrix of patches."""
    (batch, channels), (pixels, places, taps) = x.shape[:2], picks.shape
    patches = torch.mm(x.reshape(-1, pixels), picks.view(pixels, -1)).view(batch, channels, places, taps)
    patches = patches.transpose(1, 2).reshape(batch * places, channels * taps)
    out = blas.product(patches, weight.flatten(1).t(), bias)
    return out.view(batch, *sizes, len(weight)).movedim(-1, 1), patches


def gradients(
    grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, picks: torch.Tensor, patches: torch.Tensor, wanted: Any
) -> tuple[Any, Any, Any]:
    (batch, channels), (pixels, places, taps) = x.shape[:2], picks.shape
    rows = grad.movedim(1, -1).reshape(-1, len(weight))
    x_grad = None
    if wanted[0]:
        spread = blas.product(rows, weight.flatten(1)).view(batch, places, channels, taps).transpose(1, 2)
        x_grad = torch.mm(spread.reshape(-1, places * taps), picks.view(pixels, -1).t()).view(x.shape)
    return (
        x_grad,
        blas.product(rows.t(), patches).view(weight.shape) if wanted[1] else None,
        rows.sum(0) if wanted[2] else None,
    )
