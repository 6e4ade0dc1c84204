"""Resampling arrays of shape [height, width, channels]. The conventions are OpenCV's, which Paddle uses for arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F

from paddlewheel.values.convert import Array, from_numpy


def like(values: Array, image: Array) -> Array:
    """`values` in the type of `image`, rounded and clipped if that is an integer."""
    if image.dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
    return values.astype(image.dtype)


def _planes(image: Array) -> torch.Tensor:
    return from_numpy(image.astype("float64" if image.dtype == np.float64 else "float32")).permute(2, 0, 1)[None]


def resized(image: Array, size: Sequence[int], method: str) -> Array:
    """`method` is nearest, bilinear, bicubic or area."""
    if image.dtype == np.uint8 and method == "bilinear":  # It has a kernel for bytes, which is several times quicker.
        planes = from_numpy(np.ascontiguousarray(image))[None].permute(0, 3, 1, 2)
        return F.interpolate(planes, tuple(size), mode=method)[0].permute(1, 2, 0).contiguous().numpy()
    return like(F.interpolate(_planes(image), tuple(size), mode=method)[0].permute(1, 2, 0).numpy(), image)


def sampling_grid(matrix: Array, source: Sequence[int], size: Sequence[int]) -> Array:
    """Where, from -1 to 1, each pixel (x, y) finds the point `matrix @ (x, y, 1)`. Pixels' centres are at halves."""
    rows, columns = np.mgrid[: size[0], : size[1]] + 0.5
    points = np.stack([columns, rows, np.ones_like(rows)], -1) @ matrix.T
    return points[..., :2] / points[..., 2:] / source[::-1] * 2 - 1


def warped(image: Array, matrix: Array, size: Sequence[int], method: str, fill: float | Sequence[float]) -> Array:
    """The image of this size that `sampling_grid` describes."""
    planes = _planes(image - np.asarray(fill, "float64") if np.any(fill) else image)
    grid = from_numpy(sampling_grid(matrix, image.shape[:2], size)).to(planes.dtype)
    sampled = F.grid_sample(planes, grid[None], mode=method, align_corners=False)
    return like(sampled[0].permute(1, 2, 0).numpy() + np.asarray(fill), image)
