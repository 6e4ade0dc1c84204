"""Ranges, grids and diagonal or triangular matrices."""

from __future__ import annotations

import math

import torch

from paddlewheel.core import places
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.schema import UNKNOWN, Spec


def range_length(start: float, end: float, step: float) -> int:
    if step == 0 or not all(map(math.isfinite, (start, end, step))):
        raise InvalidArgument(f"A range needs finite bounds and a step other than 0, but got {start}, {end}, {step}.")
    return max(0, -((start - end) // step) if isinstance(end - start + step, int) else math.ceil((end - start) / step))  # type: ignore[return-value]


@op(legacy="range", infer=lambda start, end, step: Spec((UNKNOWN,), start.dtype), differentiable=False, lod=False)
def arange(start: torch.Tensor, end: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
    first, stride = start.item(), step.item()
    counted = torch.arange(range_length(first, end.item(), stride), device=places.device())
    return ((counted.double() if start.is_floating_point() else counted) * stride + first).to(start.dtype)
