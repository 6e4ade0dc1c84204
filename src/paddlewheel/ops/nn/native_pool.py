"""Max pooling of channels-last images on our own kernels."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.backend import recording
from paddlewheel.native import max_pooling, team
from paddlewheel.ops.math import summation


def takes(x: torch.Tensor) -> bool:
    is_image = x.ndim == 4 and team.takes(x) and x.stride(1) == 1
    return is_image and x.shape[1] > 1 and x.shape[2] * x.shape[3] <= max_pooling.MOST_PIXELS


def with_places(x: torch.Tensor, layer: max_pooling.Layer) -> list[torch.Tensor]:
    found = max_pooling.pool(x, layer=layer)
    assert found is not None
    return found


def gradient(grad: torch.Tensor, layer: max_pooling.Layer, places: torch.Tensor, shape: torch.Size) -> torch.Tensor:
    if not summation.is_recorded(grad) and team.takes(grad):
        found = max_pooling.differentiate(grad, places, layer=layer, shape=shape)
        if found is not None:
            return found[0]
    return grad.new_zeros(shape).flatten(2).scatter_add(2, places.flatten(2).long(), grad.flatten(2)).view(shape)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, layer: max_pooling.Layer) -> torch.Tensor:
        out, places = with_places(x, layer)
        context.save_for_backward(places.view(torch.int32))  # A hook may round what looks like floats.
        context.layer, context.shape = layer, x.shape
        return out

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        return gradient(grad, context.layer, context.saved_tensors[0].view(torch.float32), context.shape), None


_record = recording.applier(_Recorded)


def largest(x: torch.Tensor, layer: max_pooling.Layer) -> torch.Tensor:
    return _record(x, layer) if summation.is_recorded(x) else with_places(x, layer)[0]
