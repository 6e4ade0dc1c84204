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


def suits(x: torch.Tensor, sizes: Sequence[int]) -> bool:
    is_large = x.ndim == 4 and x.shape[:2].numel() * math.prod(sizes) >= _LEAST
    return is_large and summation.is_recorded(x) and team.takes(x)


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
        found = None
        if not again and team.takes(grad):
            found = resampling.bilinear_gradient(grad, sizes=shape[2:], corners=corners)
        if found is None:  # It is linear, so any input will do.
            found = recording.retraced(
                lambda x: _plain(x, grad.shape[2:], corners), [grad.new_zeros(shape)], [True], grad, again
            )
        return found[0], None, None


bilinear = recording.applier(_Recorded)
