"""Ops that read a feature map between its cells, at places that are learnt or follow from a quadrilateral."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ir import Builder, Operation
from paddlewheel.ops.detection.boxes import rounded
from paddlewheel.ops.detection.roi import images_of
from paddlewheel.ops.rules import Ints
from paddlewheel.schema import Legacy, Pir, Spec
from paddlewheel.values.nested import Ragged


def _output_size(size: Any, kernel: Any, strides: Ints, paddings: Ints, dilations: Ints) -> list[int]:
    return [
        (length + 2 * padding - dilation * (taps - 1) - 1) // stride + 1
        for length, taps, stride, padding, dilation in zip(size, kernel, strides, paddings, dilations, strict=True)
    ]


def _as_modulated(b: Builder, operation: Operation) -> None:
    """PIR's one op is modulated whenever it has a mask."""
    b.add("deformable_conv", operation.input_slots, operation.output_slots, operation.attributes)


@op(
    legacy=[
        Legacy("deformable_conv", out="Output", fixed={"modulated": True}),
        Legacy("deformable_conv_v1", out="Output", fixed={"modulated": False}),
    ],
    pir=[_as_modulated, Pir()],
)
def deformable_conv(
    input: torch.Tensor,
    offset: torch.Tensor,
    filter: torch.Tensor,
    mask: torch.Tensor | None,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    deformable_groups: int = 1,
    groups: int = 1,
    im2col_step: int = 64,
    modulated: bool = True,
) -> torch.Tensor:
    """`im2col_step` only tunes Paddle's use of memory."""
    kernel, batch = filter.shape[2:], len(input)
    size, taps = _output_size(input.shape[2:], kernel, strides, paddings, dilations), kernel.numel()
    if list(offset.shape) != (expected := [batch, 2 * deformable_groups * taps, *size]):
        raise InvalidArgument(f"`offset` must have the shape {expected}, but it is {list(offset.shape)}.")
    wide = torch.promote_types(input.dtype, torch.float32)
    rows, columns = (
        torch.arange(kernel[axis], device=input.device)[:, None] * dilations[axis]
        + torch.arange(size[axis], device=input.device) * strides[axis]
        - paddings[axis]
        for axis in range(2)
    )
    shifts = offset.to(wide).reshape(batch * deformable_groups, *kernel, 2, *size)
    y, x = shifts[:, :, :, 0] + rows[:, None, :, None], shifts[:, :, :, 1] + columns[None, :, None, :]
    # With sizes that are powers of two, whole coordinates survive normalizing, and gradients there are Paddle's.
    height, width = (1 << (length - 1).bit_length() for length in input.shape[2:])
    padded = F.pad(input.to(wide), (0, width - input.shape[3], 0, height - input.shape[2]))
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1).reshape(len(x), taps, -1, 2)
    read = F.grid_sample(padded.reshape(len(x), -1, height, width), grid, align_corners=False).to(input.dtype)
    if mask is not None:
        read = read * mask.reshape(len(x), 1, taps, -1)
    weights = filter.reshape(groups, len(filter) // groups, -1)
    return (weights @ read.reshape(batch, groups, weights.shape[2], -1)).reshape(batch, len(filter), *size)


@deformable_conv.infer
def _(
    input: Spec, offset: Spec, filter: Spec, mask: Spec | None, *, strides: Ints, paddings: Ints, dilations: Ints
) -> Spec:
    size = _output_size(input.shape[2:], filter.shape[2:], strides, paddings, dilations)
    return input.shaped((input.shape[0], filter.shape[0], *size))


def _interpolated(maps: torch.Tensor, planes: torch.Tensor, y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    """Read `maps` bilinearly, repeating its border. `planes` counts through images and channels together."""
    height, width = maps.shape[2:]
    y, x = y.clamp(0, height - 1), x.clamp(0, width - 1)
    top, left = y.long(), x.long()
    lines = []
    for row in (top, (top + 1).clamp(max=height - 1)):
        start = (planes * height + row) * width
        lines.append(torch.lerp(maps.take(start + left), maps.take(start + (left + 1).clamp(max=width - 1)), x - left))
    return torch.lerp(*lines, y - top)


@op(legacy=Legacy("deformable_psroi_pooling", rois="ROIs", out=("Output", "TopCount")), lod="rois")
def deformable_psroi_pooling(
    input: torch.Tensor,
    rois: Ragged,
    trans: torch.Tensor,
    *,
    no_trans: bool,
    spatial_scale: float,
    output_dim: int,
    group_size: Ints,
    pooled_height: int,
    pooled_width: int,
    part_size: Ints,
    sample_per_part: int,
    trans_std: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    if input.shape[1] < output_dim * group_size[0] * group_size[1]:
        raise InvalidArgument(
            f"{output_dim} results in groups of {list(group_size)} need more than {input.shape[1]} channels."
        )

    # The axes are region, channel, bin row, bin column, sample row and sample column.
    def along(axis: int, count: int) -> torch.Tensor:
        return torch.arange(count, device=input.device).reshape(-1, *[1] * (5 - axis))

    region = along(0, len(rois.data))
    channel = along(1, output_dim)
    row = along(2, pooled_height)
    column = along(3, pooled_width)
    corners = rounded(rois.data.detach()).to(input.dtype)[region]
    start = corners[..., :2] * spatial_scale - 0.5
    length = ((corners[..., 2:] + 1) * spatial_scale - 0.5 - start).clamp(min=0.1)
    if not no_trans:
        kind = channel // (output_dim // (trans.shape[1] // 2))
        parts = trans.unflatten(1, (-1, 2)).movedim(2, -1)
        shift = parts[region, kind, row * part_size[0] // pooled_height, column * part_size[1] // pooled_width]
        start = start + shift * trans_std * length
    y = (
        start[..., 1]
        + (row + along(4, sample_per_part).to(input.dtype) / sample_per_part) * length[..., 1] / pooled_height
    )
    x = (
        start[..., 0]
        + (column + along(5, sample_per_part).to(input.dtype) / sample_per_part) * length[..., 0] / pooled_width
    )
    group = (channel * group_size[0] + row * group_size[0] // pooled_height) * group_size[1]
    planes = images_of(input, rois, None)[region] * input.shape[1] + group + column * group_size[1] // pooled_width
    read = _interpolated(input, planes, y, x)
    inside = ((y >= -0.5) & (y <= input.shape[2] - 0.5) & (x >= -0.5) & (x <= input.shape[3] - 0.5)).expand_as(read)
    count = inside.sum((4, 5)).to(input.dtype)
    return (read * inside).sum((4, 5)) / count.clamp(min=1), count


@deformable_psroi_pooling.infer
def _(
    input: Spec, rois: Spec, trans: Spec, *, output_dim: int, pooled_height: int, pooled_width: int
) -> tuple[Spec, Spec]:
    return (input.shaped((rois.shape[0], output_dim, pooled_height, pooled_width)),) * 2


@op(
    legacy=Legacy(
        "roi_perspective_transform",
        rois="ROIs",
        out=("Out", "Mask", "TransformMatrix"),
        unused=["Out2InIdx", "Out2InWeights"],
    ),
    lod="rois",
)
def roi_perspective_transform(
    x: torch.Tensor,
    rois: Ragged,
    *,
    spatial_scale: float = 1.0,
    transformed_height: int = 1,
    transformed_width: int = 1,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each quadrilateral keeps its proportions: it fills the height, and as much of the width as that takes."""
    corners = rois.data.detach().reshape(-1, 4, 2) * spatial_scale
    sides = (corners - corners.roll(-1, 1)).norm(dim=2)
    last_row = max(transformed_height, 2) - 1
    last_column = rounded((sides[:, 0] + sides[:, 2]) * last_row / (sides[:, 1] + sides[:, 3]))
    last_column = last_column.clamp(max=transformed_width - 1).clamp(min=1)[:, None]
    origin, right, far, below = corners.unbind(1)

    def crossed(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a[:, :1] * b[:, 1:] - a[:, 1:] * b[:, :1]

    skew, area = origin - right + far - below, crossed(right - far, below - far) + 1e-5
    tilt_x, tilt_y = crossed(skew, below - far) / area, crossed(right - far, skew) / area
    basis = [
        torch.cat([right * (1 + tilt_x) - origin, tilt_x], 1) / last_column,
        torch.cat([below * (1 + tilt_y) - origin, tilt_y], 1) / last_row,
        F.pad(origin, (0, 1), value=1),
    ]
    matrix = torch.stack(basis, 2)
    rows, columns = (torch.arange(size, device=x.device) for size in (transformed_height, transformed_width))
    first, second, third = (each[:, :, None, None] for each in basis)
    across, down, depth = (first * columns + second * rows[:, None] + third).split(1, 1)
    across, down = across / depth, down / depth
    inside = (across > -0.5) & (across < x.shape[3] - 0.5) & (down > -0.5) & (down < x.shape[2] - 0.5)
    inside &= columns <= last_column[:, :, None, None]
    planes = images_of(x, rois, None)[:, None] * x.shape[1] + torch.arange(x.shape[1], device=x.device)
    read = _interpolated(x, planes[:, :, None, None], down.nan_to_num(), across.nan_to_num())
    return read * inside, inside.int(), matrix.flatten(1)


@roi_perspective_transform.infer
def _(x: Spec, rois: Spec, *, transformed_height: int, transformed_width: int) -> tuple[Spec, Spec, Spec]:
    count, size = rois.shape[0], (transformed_height, transformed_width)
    return x.shaped((count, x.shape[1], *size)), Spec((count, 1, *size), dtypes.int32), x.shaped((count, 9))
