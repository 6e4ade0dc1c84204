"""ONNX rules of the ops that read a feature map in regions, or between its cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.detection import roi, warping
from paddlewheel.ops.detection.onnx_boxes import counts_of, image_of_each, rounded
from paddlewheel.ops.rules import Ints


def _images(g: Graph, x: Edge, rois: Edge, counts: Wire | None, starts: Wire | None = None) -> Wire:
    """The image of each region. Like the kernels, it fails if the last image has no count."""
    counts = g.vector(starts)[1:] - g.vector(starts)[:-1] if starts else counts_of(g, rois, counts)
    return image_of_each(g, rois, counts + 0 * counts[x.size(0) - 1])


@roi.roi_align.onnx
def _(
    g: Graph, x: Edge, rois: Edge, counts: Edge | None, starts: Edge | None, *, pooled_height: int, pooled_width: int,
    spatial_scale: float, sampling_ratio: int, aligned: bool,
) -> Any:  # fmt: skip
    regions = rois.to(x.dtype).reshape(-1, 4)  # OpenVINO must see the 4, which it loses in a loop.
    return g.RoiAlign(
        x, regions, _images(g, x, rois, counts, starts), output_height=pooled_height,
        output_width=pooled_width, spatial_scale=spatial_scale, sampling_ratio=max(sampling_ratio, 0),
        coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
    )  # fmt: skip


@roi.roi_pool.onnx
def _(
    g: Graph, x: Edge, rois: Edge, counts: Edge | None, starts: Edge | None, *, pooled_height: int, pooled_width: int,
    spatial_scale: float,
) -> Any:  # fmt: skip
    regions = g.Concat(_images(g, x, rois, counts, starts).to(x.dtype)[:, None], rois.to(x.dtype), axis=1)
    return g.MaxRoiPool(x, regions, pooled_shape=[pooled_height, pooled_width], spatial_scale=spatial_scale)


def _edges(g: Graph, start: Wire, length: Wire, bins: int) -> Wire:
    return start[:, None] + g.arange(bins + 1, start.dtype) * (length[:, None] / bins)


@roi.psroi_pool.onnx
def _(
    g: Graph, x: Edge, rois: Edge, counts: Edge | None, *, pooled_height: int, pooled_width: int, output_channels: int,
    spatial_scale: float,
) -> Any:  # fmt: skip
    corners, spans = rounded(g, rois), []
    starts = corners[:, :2] * spatial_scale
    lengths = ((corners[:, 2:] + 1) * spatial_scale - starts).at_least(0.1)
    for axis, bins, shape in ((1, pooled_height, (0, 1, pooled_height, 1)), (0, pooled_width, (0, 1, 1, pooled_width))):
        edges = _edges(g, starts[:, axis], lengths[:, axis], bins)
        bounds = g.Floor(edges[:, :-1]), g.Ceil(edges[:, 1:])
        spans.append([g.Clip(each.to(dtypes.int64), 0, x.size(3 - axis)).reshape(*shape) for each in bounds])
    (top, bottom), (left, right) = spans
    sums = g.Pad(g.CumSum(g.CumSum(x.to(dtypes.float64), 2), 3), [0, 0, 1, 1, 0, 0, 0, 0])
    channels = g.arange(x.size(1)).reshape(output_channels, pooled_height, pooled_width)
    planes = _images(g, x, rois, counts)[:, None, None, None] * x.size(1) + channels

    def corner(row: Wire, column: Wire) -> Wire:
        return sums.reshape(-1).take((planes * sums.size(2) + row) * sums.size(3) + column)

    total = corner(bottom, right) - corner(top, right) - corner(bottom, left) + corner(top, left)
    return (total / ((bottom - top) * (right - left)).at_least(1).to(total.dtype)).to(x.dtype)


@roi.prroi_pool.onnx
def _(
    g: Graph, x: Edge, rois: Edge, counts: Edge | None, *, pooled_height: int, pooled_width: int, spatial_scale: float
) -> Any:
    def tent_means(axis: int, bins: int) -> Wire:
        length = (corners[:, axis + 2] - corners[:, axis]).at_least(0)
        past = g.Clip(_edges(g, corners[:, axis], length, bins)[..., None] - g.arange(x.size(3 - axis), x.dtype), -1, 1)
        integral = past - past * abs(past) / 2
        return (integral[:, 1:] - integral[:, :-1]) / g.Where(length > 0, length / bins, 1)[:, None, None]

    images, corners = _images(g, x, rois, counts), rois.to(x.dtype) * spatial_scale
    down, across = tent_means(1, pooled_height), tent_means(0, pooled_width).permute(0, 2, 1)
    (out,) = g.loop(rois.size(0), lambda g, at: [down[at] @ x[images[at]] @ across[at]])
    return out.shaped([rois.size(0), x.size(1), pooled_height, pooled_width])


@warping.deformable_conv.onnx(ignores="im2col_step modulated")
def _(
    g: Graph, x: Edge, offset: Edge, weight: Edge, mask: Edge | None, *, strides: Ints, paddings: Ints, dilations: Ints,
    deformable_groups: int, groups: int,
) -> Any:  # fmt: skip
    """Few runtimes have `DeformConv`, and all have `GridSample` and products."""
    if min(kernel := weight.shape[2:]) < 0:
        raise Unimplemented("The size of its filter is known only at run time.")
    taps, count = kernel[0] * kernel[1], x.size(0) * deformable_groups
    shifts, places = offset.reshape(count, taps, 2, g.Shape(offset, start=2)), []
    for axis, within in enumerate(np.indices(kernel)):
        starts = g.arange(offset.size(2 + axis), x.dtype) * strides[axis] - paddings[axis]
        whole = g.constant(within.reshape(-1, 1, 1) * dilations[axis], x.dtype) + (starts if axis else starts[:, None])
        places.append(((shifts[:, :, axis] + whole) * 2 + 1) / x.size(2 + axis).to(x.dtype) - 1)
    grid, maps = g.stack(places[::-1], -1).reshape(0, 0, -1, 2), x.reshape(count, -1, 0, 0)
    read = g.GridSample(maps, grid, mode="bilinear", padding_mode="zeros", align_corners=0)
    read = read * mask.reshape(count, 1, taps, -1) if mask else read
    out = weight.reshape(groups, weight.size(0) / groups, -1) @ read.reshape(x.size(0), groups, -1, 0)
    return out.reshape(0, -1, g.Shape(offset, start=2))


def _interpolated(g: Graph, maps: Edge, planes: Wire, y: Wire, x: Wire) -> Wire:
    """Read `maps` bilinearly, repeating its border. `planes` counts through images and channels together."""
    height, width, flat, lines = maps.size(2), maps.size(3), maps.reshape(-1), []
    y, x = (g.Where(at > 0, at, 0).at_most((size - 1).to(at.dtype)) for at, size in ((y, height), (x, width)))
    top, left = y.to(dtypes.int64), x.to(dtypes.int64)
    for row in (top, (top + 1).at_most(height - 1)):
        start = (planes * height + row) * width
        first, second = flat.take(start + left), flat.take(start + (left + 1).at_most(width - 1))
        lines.append(first + (second - first) * (x - g.Floor(x)))
    return lines[0] + (lines[1] - lines[0]) * (y - g.Floor(y))


@warping.deformable_psroi_pooling.onnx
def _(
    g: Graph, maps: Edge, rois: Edge, trans: Edge, *, no_trans: bool, spatial_scale: float, output_dim: int,
    group_size: Ints, pooled_height: int, pooled_width: int, part_size: Sequence[int], sample_per_part: int,
    trans_std: float,
) -> Any:  # fmt: skip
    # The axes are region, channel, bin row, bin column, sample row and sample column.
    channel, row, column, down, across = np.ix_(
        *map(range, (output_dim, pooled_height, pooled_width, sample_per_part, sample_per_part))
    )
    corners = rounded(g, rois).to(maps.dtype)[:, None, None, None, None, None]
    start = corners[..., :2] * spatial_scale - 0.5
    length = ((corners[..., 2:] + 1) * spatial_scale - 0.5 - start).at_least(0.1)
    if not no_trans:
        kind = g.constant(channel) / (output_dim / (trans.size(1) / 2))
        part = (kind * trans.size(2) + g.constant(row * part_size[0] // pooled_height)) * trans.size(3)
        parts = trans.reshape(0, -1, 2, trans.size(2) * trans.size(3)).permute(0, 1, 3, 2).reshape(0, -1, 2)
        start = start + parts.take(part + g.constant(column * part_size[1] // pooled_width), 1) * trans_std * length
    y = start[..., 1] + g.constant(row + down / sample_per_part, maps.dtype) * length[..., 1] / pooled_height
    x = start[..., 0] + g.constant(column + across / sample_per_part, maps.dtype) * length[..., 0] / pooled_width
    group = (channel * group_size[0] + row * group_size[0] // pooled_height) * group_size[1]
    first = _images(g, maps, rois, None)[:, None, None, None, None, None] * maps.size(1)
    read = _interpolated(g, maps, first + g.constant(group + column * group_size[1] // pooled_width), y, x)
    inside = (y >= -0.5) & (y + 0.5 <= maps.size(2).to(y.dtype)) & (x >= -0.5) & (x + 0.5 <= maps.size(3).to(x.dtype))
    weights = g.Expand(inside.to(read.dtype), g.Shape(read))
    count = weights.sum((4, 5))
    return (read * weights).sum((4, 5)) / count.at_least(1), count


@warping.roi_perspective_transform.onnx
def _(g: Graph, x: Edge, rois: Edge, *, spatial_scale: float, transformed_height: int, transformed_width: int) -> Any:
    def crossed(a: Wire, b: Wire) -> Wire:
        return a[:, :1] * b[:, 1:] - a[:, 1:] * b[:, :1]

    corners, last_row = rois.reshape(-1, 4, 2) * spatial_scale, max(transformed_height, 2) - 1
    sides = g.ReduceL2(corners - corners.take([1, 2, 3, 0], 1), axes=[2])
    last_column = rounded(g, (sides[:, 0] + sides[:, 2]) * last_row / (sides[:, 1] + sides[:, 3]))
    last_column = last_column.at_most(transformed_width - 1).at_least(1)
    origin, right, far, below = (corners[:, at] for at in range(4))
    skew, area = origin - right + far - below, crossed(right - far, below - far) + 1e-5
    tilt_x, tilt_y = crossed(skew, below - far) / area, crossed(right - far, skew) / area
    basis = [
        g.Concat(right * (1 + tilt_x) - origin, tilt_x, axis=1) / last_column,
        g.Concat(below * (1 + tilt_y) - origin, tilt_y, axis=1) / last_row,
        g.Pad(origin, [0, 0, 0, 1], g.number(1, rois)),
    ]
    rows, columns = g.arange(transformed_height, x.dtype)[:, None], g.arange(transformed_width, x.dtype)
    points = basis[0][..., None, None] * columns + basis[1][..., None, None] * rows + basis[2][..., None, None]
    across, down = points[:, :1] / points[:, 2:], points[:, 1:2] / points[:, 2:]
    inside = (across > -0.5) & (across + 0.5 < x.size(3).to(x.dtype)) & (columns <= last_column[..., None, None])
    inside = inside & (down > -0.5) & (down + 0.5 < x.size(2).to(x.dtype))
    planes = _images(g, x, rois, None)[:, None] * x.size(1) + g.arange(x.size(1))
    read = _interpolated(g, x, planes[..., None, None], down, across)
    return read * inside.to(x.dtype), inside.to(dtypes.int32), g.Flatten(g.stack(basis, 2))
