"""Bilinear resizing with its gradient on our own kernel, which is vectorized in either layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.nn import functional

from paddlewheel.backend import recording
from paddlewheel.native import resampling, team
from paddlewheel.ops.math import summation

_LEAST = 1 << 14  # Elements of the result.


def _is_large(shape: Sequence[int]) -> bool:
    return len(shape) == 4 and math.prod(shape) >= _LEAST


def gradient(grad: torch.Tensor, shape: Sequence[int], corners: bool) -> torch.Tensor | None:
    """That of an input of this shape, or None if PyTorch's kernel should give it."""
    if not (_is_large(grad.shape) and team.takes(grad)):
        return None
    found = resampling.bilinear_gradient(grad, sizes=shape[2:], corners=corners)
    return None if found is None else found[0]


def suits(x: torch.Tensor, sizes: Sequence[int]) -> bool:
    return _is_large((*x.shape[:2], *sizes)) and summation.is_recorded(x) and team.takes(x)


def _plain(x: torch.Tensor, sizes: Sequence[int], corners: bool) -> torch.Tensor:
    return functional.interpolate(x, sizes, mode="bilinear", align_corners=corners)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, sizes: Sequence[int], corners: bool) -> torch.Tensor:
        context.shape, context.corners = x.shape, corners
        return _plain(x, sizes, corners)

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        shape, corners, again = context.shape, context.corners, torch.is_grad_enabled()
        found = None if again else gradient(grad, shape, corners)
        if found is None:  # It is linear, so any input will do.
            (found,) = recording.retraced(
                lambda x: _plain(x, grad.shape[2:], corners), [grad.new_zeros(shape)], [True], grad, again
            )
        return found, None, None


bilinear = recording.applier(_Recorded)
