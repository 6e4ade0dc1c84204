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


def _area_weights(old: int, new: int, shrinks: bool) -> Array:
    """The share of each new pixel that each old one covers. If a side grows, only two neighbours count."""
    starts = np.arange(new)[:, None] * (old / new)
    cells = np.arange(old)
    if shrinks:
        return np.asarray((np.minimum(starts + old / new, cells + 1) - np.maximum(starts, cells)).clip(0) * (new / old))
    first = np.floor(starts)
    beyond = (np.arange(1, new + 1)[:, None] - (first + 1) * (new / old)).clip(0) % 1
    return np.asarray((cells == first) * (1 - beyond) + (cells == np.minimum(first + 1, old - 1)) * beyond)


def _lanczos_weights(old: int, new: int) -> Array:
    """Eight taps, which do not widen when the image shrinks."""
    centres = (np.arange(new)[:, None] + 0.5) * (old / new) - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-3, 5)
    heights = np.sinc(centres - taps) * np.sinc((centres - taps) / 4)
    weights = np.zeros((new, old))
    np.add.at(weights, (np.arange(new)[:, None], taps.clip(0, old - 1)), heights / heights.sum(1, keepdims=True))
    return weights


def resized(image: Array, size: Sequence[int], method: str) -> Array:
    """`method` is nearest, bilinear, bicubic, area or lanczos."""
    if method in ("area", "lanczos"):
        sides, planes = list(zip(image.shape[:2], size, strict=True)), _planes(image)[0]
        shrinks = all(old >= new for old, new in sides)
        rows, columns = (
            from_numpy(_area_weights(*side, shrinks) if method == "area" else _lanczos_weights(*side)).to(planes.dtype)
            for side in sides
        )
        return like((rows @ planes @ columns.T).permute(1, 2, 0).numpy(), image)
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
