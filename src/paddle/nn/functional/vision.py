"""Moving the pixels of images."""

from __future__ import annotations

import operator
from typing import Any

from paddle._core.checks import one_of
from paddle.nn._arguments import FORMATS, tensor, with_rank
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.nn import pixels
from paddlewheel.values.tensor import Tensor

__all__ = ["affine_grid", "channel_shuffle", "grid_sample", "pixel_shuffle", "pixel_unshuffle", "temporal_shift"]


def checked(count: int, name: str, data_format: str) -> dict[str, Any]:
    if operator.index(count) < 1:
        raise InvalidArgument(f"`{name}` must be positive, but it is {count}.")
    return {name: count, "data_format": one_of(data_format, FORMATS[2], "data_format")}


def pixel_shuffle(x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Spread each `upscale_factor²` channels over a square of pixels."""
    return pixels.pixel_shuffle(x, **checked(upscale_factor, "upscale_factor", data_format), name=name)


def pixel_unshuffle(x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """The inverse of `pixel_shuffle`."""
    return pixels.pixel_unshuffle(x, **checked(downscale_factor, "downscale_factor", data_format), name=name)


def channel_shuffle(x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Interleave `groups` runs of channels."""
    return pixels.channel_shuffle(x, **checked(groups, "groups", data_format), name=name)


def temporal_shift(
    x: Tensor, seg_num: int, shift_ratio: float = 0.25, name: str | None = None, data_format: str = "NCHW"
) -> Tensor:
    """In each clip of `seg_num` frames, delay a share of the channels by one frame, and advance the next share."""
    return pixels.temporal_shift(x, **checked(seg_num, "seg_num", data_format), shift_ratio=shift_ratio, name=name)


def affine_grid(theta: Tensor, out_shape: Any, align_corners: bool = True, name: str | None = None) -> Tensor:
    """The grid with which `grid_sample` applies the affine maps `theta`, [N, 2, 3] or [N, 3, 4]."""
    if not isinstance(theta, Tensor) or isinstance(out_shape, str):
        raise InvalidArgument(f"Expected a tensor and a shape, but got {type(theta).__name__} and {out_shape!r}.")
    return pixels.affine_grid(theta, output_shape=out_shape, align_corners=align_corners, name=name)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Read `x` at the points of `grid`, whose coordinates run from -1 to 1 and start with the last axis."""
    return pixels.grid_sample(
        with_rank(x, (4, 5)),
        with_rank(tensor(grid, "grid"), (x.ndim,), "grid"),
        mode=one_of(mode, ("bilinear", "nearest"), "mode"),
        padding_mode=one_of(padding_mode, ("zeros", "reflection", "border"), "padding_mode"),
        align_corners=one_of(align_corners, (False, True), "align_corners"),
        name=name,
    )
