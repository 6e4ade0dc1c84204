"""Slicing a bilateral grid, as HDRNet does."""

from __future__ import annotations

import paddle
from paddle.nn._arguments import size_of, with_rank
from paddle.nn.functional import grid_sample
from paddlewheel.values.tensor import Tensor

__all__ = ["bilateral_slice"]


def bilateral_slice(x: Tensor, guide: Tensor, grid: Tensor, has_offset: bool, name: str | None = None) -> Tensor:
    """Apply to each pixel of `x` the linear map that `grid` holds at its position and at the depth `guide`.

    `guide` is [N, H, W], from 0 to 1. `grid` is [N, out · (C + has_offset), depth, height, width].
    """
    channels, zeros = with_rank(x, (4,)).shape[1] + bool(has_offset), paddle.zeros_like(with_rank(guide, (3,), "guide"))
    rows, columns = (
        (paddle.arange(size_of(guide, axis)).astype(x.dtype) + 0.5) / size_of(guide, axis) for axis in (1, 2)
    )
    points = paddle.stack([zeros + columns, zeros + rows.unsqueeze(1), guide], -1) * 2 - 1
    maps = grid_sample(with_rank(grid, (5,), "grid"), points.unsqueeze(1), "bilinear", "border", False).squeeze(2)
    usable = grid.shape[1] // channels
    inputs = paddle.concat([x, zeros.unsqueeze(1) + 1], 1) if has_offset else x
    return (maps[:, : usable * channels].unflatten(1, [usable, channels]) * inputs.unsqueeze(1)).sum(2, name=name)
