"""The gradients of a convolution over very many pixels.

oneDNN sums those of the filter and the bias pixel by pixel through the whole batch, which is 1% off on a few blank
pages. So it gets a block of pixels at a time. `settings` are the last arguments of `torch.convolution`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from paddlewheel.backend import kernels
from paddlewheel.ops.math import summation
from paddlewheel.ops.nn import windows

_MOST_PIXELS, _BLOCK = 1 << 16, 1 << 13
_FILTER_ONLY = (False, True, False)


def are_long(x: torch.Tensor, out_shape: Sequence[int], weight: torch.Tensor, settings: Any) -> bool:
    channels = weight.shape[1] * settings[5] if settings[3] else weight.shape[0]
    return math.prod(out_shape) > _MOST_PIXELS * channels and summation.can_drift(x)


def _blocks(grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, settings: Any) -> Iterator[tuple[Any, ...]]:
    """Groups of whole images, or strips of one image with the rows of the input that they read."""
    strides, padding, dilations, _, _, groups = settings
    rest = dilations, False, (0,) * len(strides), groups
    pixels = grad.shape[2:].numel()
    if pixels <= _BLOCK:
        for pair in zip(grad.split(_BLOCK // pixels), x.split(_BLOCK // pixels), strict=True):
            yield *pair, (strides, padding, *rest)
        return
    sizes = grad.shape[2:]
    along = 0 if sizes[1:].numel() <= _BLOCK else sizes.index(max(sizes))  # A signal is an image of one row.
    axis, stride, rows = along + 2, strides[along], max(_BLOCK * sizes[along] // pixels, 1)
    extent = (weight.shape[axis] - 1) * dilations[along] + 1
    margins = [(each, each) if k == along else (0, 0) for k, each in enumerate(padding)]
    left = tuple(0 if k == along else each for k, each in enumerate(padding))
    for image_grad, image in zip(grad.split(1), x.split(1), strict=True):
        image = windows.padded(image, margins) if padding[along] else image
        for index, strip in enumerate(image_grad.split(rows, axis)):
            read = image.narrow(axis, index * rows * stride, (strip.shape[axis] - 1) * stride + extent)
            yield strip, read, (strides, left, *rest)


def _filter_gradient(grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, settings: Any) -> torch.Tensor:
    strides, _, _, transposed, output_padding, _ = settings
    if transposed:  # It has the filter's gradient of the plain convolution that goes the other way.
        surplus = [(0, more // stride) for more, stride in zip(output_padding, strides, strict=True)]
        grad, x = windows.padded(x, surplus) if any(map(any, surplus)) else x, grad
    total = torch.zeros_like(weight, dtype=torch.promote_types(weight.dtype, torch.float64))
    for *pair, block_settings in _blocks(grad, x, weight, settings):
        total += kernels.convolution_backward(*pair, weight, None, *block_settings, _FILTER_ONLY)[1]
    return total.to(weight.dtype)


def in_blocks(
    grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, settings: Any, wanted: tuple[bool, ...]
) -> tuple[Any, Any, Any]:
    """Those of the input, the filter and the bias."""
    return (
        kernels.convolution_backward(grad, x, weight, None, *settings, (True, False, False))[0] if wanted[0] else None,
        _filter_gradient(grad, x, weight, settings) if wanted[1] else None,
        summation.total(grad, (0, *range(2, grad.ndim))) if wanted[2] else None,
    )


class Recorded(torch.autograd.Function):
    """`torch.convolution`, with these gradients."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, bias: Any, settings: Any) -> torch.Tensor:
        context.save_for_backward(x, weight)
        context.settings = settings
        return torch.convolution(x, weight, bias, *settings)

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        x, weight = context.saved_tensors
        return *in_blocks(grad, x, weight, context.settings, context.needs_input_grad), None
