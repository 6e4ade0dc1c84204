"""Pooling each region of interest of a feature map to a grid of fixed size."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.detection import batches
from paddlewheel.ops.detection.boxes import rounded
from paddlewheel.ops.rules import Pair
from paddlewheel.schema import Legacy, Pir, Spec
from paddlewheel.values.nested import Ragged


def images_of(
    x: torch.Tensor, rois: Ragged, counts: torch.Tensor | None, starts: torch.Tensor | None = None
) -> torch.Tensor:
    """The image of each region, from its LoD, from counts, or from the offsets that 1.8 took."""
    if x.ndim != 4 or rois.data.ndim != 2:
        raise InvalidArgument(f"Features need 4 axes and regions 2, but they have {x.ndim} and {rois.data.ndim}.")
    found = batches.offsets(rois, counts if starts is None else starts.reshape(-1).diff())
    if len(found) - 1 != len(x):
        raise InvalidArgument(f"The regions belong to {len(found) - 1} images, but the batch has {len(x)}.")
    return batches.image_of_each(found, x.device)


def _pooled(x: Spec, rois: Spec, *others: Any, pooled_height: int, pooled_width: int) -> Spec:
    if pooled_height < 1 or pooled_width < 1:
        raise InvalidArgument(f"The pooled size must be positive, but it is {pooled_height} by {pooled_width}.")
    return x.shaped((rois.shape[0], x.shape[1], pooled_height, pooled_width))


def _edges(start: torch.Tensor, length: torch.Tensor, bins: int) -> torch.Tensor:
    return start[:, None] + torch.arange(bins + 1, device=start.device) * (length[:, None] / bins)


def _covered(edges: torch.Tensor, size: int, shift: Any = 0) -> Pair:
    """The first cell that each bin touches, and the one after its last."""
    return (edges[:, :-1].floor() + shift).clamp(0, size).long(), (edges[:, 1:].ceil() + shift).clamp(0, size).long()


@op(legacy=Legacy("roi_pool", rois="ROIs", out=("Out", "Argmax")), pir=Pir(operands="x rois rois_num"), lod="rois")
def roi_pool(
    x: torch.Tensor,
    rois: Ragged,
    rois_num: torch.Tensor | None,
    rois_lod: torch.Tensor | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Pair:
    """A bin outside the map gives 0, and the position -1."""
    images, (channels, height, width) = images_of(x, rois, rois_num, rois_lod), x.shape[1:]
    corners = rounded(rois.data.detach() * spatial_scale)
    spans = []
    for axis, bins, size in ((1, pooled_height, height), (0, pooled_width, width)):
        length = (corners[:, axis + 2] - corners[:, axis] + 1).clamp(min=1)
        spans.append(_covered(_edges(torch.zeros_like(length), length, bins), size, corners[:, axis, None]))
    flat = x.detach().flatten(2)
    argmax = torch.empty((len(images), channels, pooled_height, pooled_width), dtype=torch.int64, device=x.device)
    for index, image in enumerate(images.tolist()):
        # Each bin lists its cells, repeating the last one so that all lists are equally long.
        rows, columns = (
            torch.minimum(
                first[index, :, None] + torch.arange(max(int((end - first)[index].max()), 1), device=x.device),
                end[index, :, None] - 1,
            ).clamp(min=0)
            for first, end in spans
        )
        cells = (rows[:, None, :, None] * width + columns[None, :, None, :]).flatten(2)
        argmax[index] = cells.expand(channels, -1, -1, -1).gather(3, flat[image][:, cells].argmax(3, True))[..., 0]
    (top, bottom), (left, right) = spans
    empty = ((bottom <= top)[:, :, None] | (right <= left)[:, None, :]).unsqueeze(1)
    planes = images[:, None] * channels + torch.arange(channels, device=x.device)
    out = x.take(planes[:, :, None, None] * (height * width) + argmax)
    return out.masked_fill(empty, 0), argmax.masked_fill(empty, -1)


@roi_pool.infer
def _(*inputs: Any, pooled_height: int, pooled_width: int) -> tuple[Spec, Spec]:
    spec = _pooled(*inputs, pooled_height=pooled_height, pooled_width=pooled_width)
    return spec, spec.typed(dtypes.int64)


def _taps(start: torch.Tensor, length: torch.Tensor, bins: int, samples: int, size: int) -> Pair:
    """For each region and bin along one axis, the cells that its samples read and their weights."""
    steps = (torch.arange(bins * samples, device=start.device, dtype=start.dtype) + 0.5) / (bins * samples)
    at = (start[:, None] + steps * length[:, None]).unflatten(1, (bins, samples))
    share = ((at >= -1) & (at <= size)).to(at.dtype) / samples
    at = at.clamp(0, size - 1)
    low, beyond = at.long(), at.frac()
    return torch.cat([low, (low + 1).clamp(max=size - 1)], 2), torch.cat([(1 - beyond) * share, beyond * share], 2)


def _weighted_sums(table: torch.Tensor, rows: torch.Tensor, weights: torch.Tensor, sizes: torch.Tensor) -> torch.Tensor:
    """One for each run of `sizes` among the `rows`."""
    return F.embedding_bag(rows, table, sizes.cumsum(0) - sizes, mode="sum", per_sample_weights=weights)


def _align(
    x: torch.Tensor,
    rois: Ragged,
    rois_num: torch.Tensor | None,
    rois_lod: torch.Tensor | None,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> tuple[torch.Tensor, Any]:
    """Each bin is a weighted sum of the map's cells, so one `embedding_bag` computes them all."""
    images, (channels, height, width) = images_of(x, rois, rois_num, rois_lod), x.shape[1:]
    if not len(images):
        return x[:0, :, :1, :1].expand(0, channels, pooled_height, pooled_width).clone(), None
    corners = rois.data.detach().to(torch.promote_types(x.dtype, torch.float32)) * spatial_scale - 0.5 * aligned
    lengths = corners[:, 2:] - corners[:, :2]
    lengths = lengths if aligned else lengths.clamp(min=1)
    grids = (lengths / lengths.new_tensor([pooled_width, pooled_height])).ceil().clamp(min=0).long()
    grids = grids if sampling_ratio <= 0 else torch.full_like(grids, sampling_ratio)
    members, cells, weights, counts = [], [], [], []
    for across, down in grids.unique(dim=0).tolist():
        group = ((grids[:, 0] == across) & (grids[:, 1] == down)).nonzero()[:, 0]
        rows, row_weights = _taps(corners[group, 1], lengths[group, 1], pooled_height, down, height)
        columns, column_weights = _taps(corners[group, 0], lengths[group, 0], pooled_width, across, width)
        rows = rows + images[group, None, None] * height
        cells.append((rows[:, :, None, :, None] * width + columns[:, None, :, None, :]).flatten())
        weights.append((row_weights[:, :, None, :, None] * column_weights[:, None, :, None, :]).flatten())
        counts.append(group.new_full((len(group) * pooled_height * pooled_width,), 4 * across * down))
        members.append(group)
    table, sizes = x.permute(0, 2, 3, 1).reshape(-1, channels).contiguous(), torch.cat(counts)
    taps, shares, order = torch.cat(cells), torch.cat(weights).to(x.dtype), torch.cat(members)
    bins = _weighted_sums(table, taps, shares, sizes).reshape(-1, pooled_height, pooled_width, channels)
    return bins[order.argsort()].permute(0, 3, 1, 2).contiguous(), (taps, shares, sizes, order)


@op(legacy=Legacy("roi_align", rois="ROIs"), pir=Pir(operands="x rois rois_num"), infer=_pooled, lod="rois")
def roi_align(
    x: torch.Tensor,
    rois: Ragged,
    rois_num: torch.Tensor | None,
    rois_lod: torch.Tensor | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> torch.Tensor:
    return _align(
        x,
        rois,
        rois_num,
        rois_lod,
        pooled_height=pooled_height,
        pooled_width=pooled_width,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
    )[0]


roi_align.saving(_align)


@roi_align.gradient
def _(x_shape: torch.Size, saved: Any, out_grad: torch.Tensor) -> torch.Tensor:
    """Each cell's is a weighted sum over the bins that read it."""
    if saved is None:
        return out_grad.new_zeros(x_shape)
    (taps, shares, sizes, order), (count, channels, height, width) = saved, x_shape
    bins, by_cell = out_grad.permute(0, 2, 3, 1)[order].flatten(0, 2).contiguous(), taps.argsort(stable=True)
    readers = taps.bincount(minlength=count * height * width)
    cells = _weighted_sums(bins, torch.repeat_interleave(sizes)[by_cell], shares[by_cell], readers)
    return cells.view(count, height, width, channels).permute(0, 3, 1, 2)


@op(legacy=Legacy("psroi_pool", rois="ROIs"), pir=True, lod="rois")
def psroi_pool(
    x: torch.Tensor,
    rois: Ragged,
    rois_num: torch.Tensor | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    output_channels: int = 1,
    spatial_scale: float = 1.0,
) -> torch.Tensor:
    """Each bin averages a channel of its own."""
    images = images_of(x, rois, rois_num)[:, None, None, None]
    if x.shape[1] != output_channels * pooled_height * pooled_width:
        raise InvalidArgument(
            f"Expected {output_channels} x {pooled_height} x {pooled_width} channels, not {x.shape[1]}."
        )
    corners = rounded(rois.data.detach())
    starts = corners[:, :2] * spatial_scale
    lengths = ((corners[:, 2:] + 1) * spatial_scale - starts).clamp(min=0.1)
    top, bottom = (
        each[:, None, :, None] for each in _covered(_edges(starts[:, 1], lengths[:, 1], pooled_height), x.shape[2])
    )
    left, right = (
        each[:, None, None, :] for each in _covered(_edges(starts[:, 0], lengths[:, 0], pooled_width), x.shape[3])
    )
    sums = F.pad(x.double().cumsum(2).cumsum(3), (1, 0, 1, 0))
    own = images, torch.arange(x.shape[1], device=x.device).reshape(-1, pooled_height, pooled_width)
    total = sums[*own, bottom, right] - sums[*own, top, right] - sums[*own, bottom, left] + sums[*own, top, left]
    return (total / ((bottom - top) * (right - left)).clamp(min=1)).to(x.dtype)


@psroi_pool.infer
def _(
    x: Spec, rois: Spec, rois_num: Spec | None, *, pooled_height: int, pooled_width: int, output_channels: int
) -> Spec:
    return x.shaped((rois.shape[0], output_channels, pooled_height, pooled_width))


def _tent_means(start: torch.Tensor, end: torch.Tensor, bins: int, size: int) -> torch.Tensor:
    """The mean over each bin of each cell's weight in linear interpolation."""
    length = (end - start).clamp(min=0)
    past = (_edges(start, length, bins)[:, :, None] - torch.arange(size, device=start.device)).clamp(-1, 1)
    integral = past - past * past.abs() / 2
    return integral.diff(dim=1) / torch.where(length > 0, length / bins, 1)[:, None, None]


@op(legacy=Legacy("prroi_pool", rois="ROIs", rois_num="BatchRoINums"), infer=_pooled, lod="rois")
def prroi_pool(
    x: torch.Tensor,
    rois: Ragged,
    rois_num: torch.Tensor | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> torch.Tensor:
    """The exact mean of the interpolated map over each bin. The regions get gradients too."""
    images, corners = images_of(x, rois, rois_num), rois.data.to(x.dtype) * spatial_scale
    down = _tent_means(corners[:, 1], corners[:, 3], pooled_height, x.shape[2])
    across = _tent_means(corners[:, 0], corners[:, 2], pooled_width, x.shape[3])
    parts = [
        torch.einsum("rih,chw,rjw->rcij", down[images == index], each, across[images == index])
        for index, each in enumerate(x)
    ]
    return torch.cat(parts)
