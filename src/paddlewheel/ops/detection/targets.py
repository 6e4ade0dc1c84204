"""Choosing the anchors and regions that a detector trains on, and what it should predict for each."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from paddlewheel.core import dtypes, randomness
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op, sampling_op
from paddlewheel.ops.detection import batches
from paddlewheel.ops.detection.boxes import encoded, overlaps
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import Ragged

_ANCHOR_OUTS = ("LocationIndex", "ScoreIndex", "TargetBBox", "TargetLabel", "BBoxInsideWeight")


def _sample(eligible: torch.Tensor, most: int | None = None, randomly: bool = False) -> torch.Tensor:
    found = eligible.nonzero()[:, 0]
    if randomly and most is not None and most < len(found):
        found = found[torch.randperm(len(found), device=found.device, generator=randomness.generator(found.device))]
    return found[:most]


def _nearest(boxes: torch.Tensor, truth: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """All overlaps, and for each box the largest and the true box that gives it."""
    iou = overlaps(boxes, truth, 1)
    return iou, *(iou if len(truth) else iou.new_zeros(len(boxes), 1)).max(1)


def _columns(images: Sequence[Sequence[torch.Tensor]]) -> Any:
    return tuple(batches.joined(column) for column in zip(*images, strict=True))


def _anchor_targets(
    anchors: torch.Tensor,
    places: torch.Tensor,
    truth: torch.Tensor,
    labels: torch.Tensor,
    thresholds: tuple[float, float],
    limits: tuple[int, int] | None = None,
    randomly: bool = False,
) -> tuple[torch.Tensor, ...]:
    """The best anchors of a true box count as objects. One that is also drawn as background keeps a row of weight 0."""
    iou, largest, nearest = _nearest(anchors, truth)
    best_for_some = ((iou - iou.amax(0)).abs() < 1e-5).any(1) if iou.numel() else largest < 0
    drawn = _sample(best_for_some | (largest >= thresholds[0]), limits and limits[0], randomly)
    background = _sample(largest < thresholds[1], limits and limits[1] - len(drawn), randomly)
    objects = drawn[~torch.isin(drawn, background)].sort().values
    located = torch.cat([drawn[:1].repeat(len(drawn) - len(objects)), objects])
    weights = (torch.arange(len(located), device=anchors.device) >= len(located) - len(objects)).to(anchors.dtype)
    return (
        places[located].int(),
        places[torch.cat([objects, background])].int(),
        encoded(truth[nearest[located]], anchors[located], 1),
        torch.cat([labels[nearest[objects]], labels.new_zeros(len(background))]).int()[:, None],
        weights[:, None].repeat(1, 4),
    )


def _anchor_specs(anchor: Spec, *others: Any) -> tuple[Spec, ...]:
    index, boxes = Spec((UNKNOWN,), dtypes.int32, lod_level=1), batches.rows_spec(4, anchor.dtype)
    return index, index, boxes, batches.rows_spec(1, dtypes.int32), boxes


@sampling_op(legacy=Legacy("rpn_target_assign", out=_ANCHOR_OUTS), infer=_anchor_specs, lod=False)
def rpn_target_assign(
    anchor: torch.Tensor,
    gt_boxes: Ragged,
    is_crowd: Ragged,
    im_info: torch.Tensor,
    *,
    rpn_straddle_thresh: float,
    rpn_batch_size_per_im: int = 256,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    rpn_fg_fraction: float = 0.25,
    use_random: bool = True,
) -> tuple[Ragged, Ragged, Ragged, Ragged, Ragged]:
    anchor, margin = anchor.reshape(-1, 4), rpn_straddle_thresh if rpn_straddle_thresh >= 0 else torch.inf
    images: list[tuple[torch.Tensor, ...]] = []
    thresholds = rpn_positive_overlap, rpn_negative_overlap
    limits = int(rpn_fg_fraction * rpn_batch_size_per_im), rpn_batch_size_per_im
    for truth, crowd, info in zip(batches.per_image(gt_boxes), batches.per_image(is_crowd), im_info, strict=True):
        inside = _sample(((anchor[:, :2] >= -margin) & (anchor[:, 2:] < info[[1, 0]] + margin)).all(1))
        truth, places = truth[crowd.reshape(-1) == 0] * info[2], inside + len(images) * len(anchor)
        images.append(
            _anchor_targets(anchor[inside], places, truth, places.new_ones(len(truth)), thresholds, limits, use_random)
        )
    return _columns(images)  # type: ignore[no-any-return]


@detached_op(
    legacy=Legacy("retinanet_target_assign", out=(*_ANCHOR_OUTS, "ForegroundNumber")),
    infer=lambda *inputs: (*_anchor_specs(*inputs), batches.rows_spec(1, dtypes.int32)),
)
def retinanet_target_assign(
    anchor: torch.Tensor,
    gt_boxes: Ragged,
    gt_labels: Ragged,
    is_crowd: Ragged,
    im_info: torch.Tensor,
    *,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> tuple[Ragged, Ragged, Ragged, Ragged, Ragged, Ragged]:
    anchor = anchor.reshape(-1, 4)
    images: list[tuple[torch.Tensor, ...]] = []
    for truth, labels, crowd, info in zip(
        *map(batches.per_image, (gt_boxes, gt_labels, is_crowd)), im_info, strict=True
    ):
        single = crowd.reshape(-1) == 0
        places = torch.arange(len(anchor), device=anchor.device) + len(images) * len(anchor)
        found = _anchor_targets(
            anchor, places, truth[single] * info[2], labels.reshape(-1)[single], (positive_overlap, negative_overlap)
        )
        images.append((*found, found[0].new_tensor([[len(found[0]) + 1]])))
    return _columns(images)  # type: ignore[no-any-return]


@sampling_op(
    legacy=Legacy(
        "generate_proposal_labels",
        out=("Rois", "LabelsInt32", "BboxTargets", "BboxInsideWeights", "BboxOutsideWeights", "MaxOverlapWithGT"),
    ),
    lod=False,
)
def generate_proposal_labels(
    rpn_rois: Ragged,
    gt_classes: Ragged,
    is_crowd: Ragged,
    gt_boxes: Ragged,
    im_info: torch.Tensor,
    max_overlap: torch.Tensor | None,
    *,
    batch_size_per_im: int,
    fg_fraction: float,
    fg_thresh: float,
    bg_thresh_hi: float,
    bg_thresh_lo: float,
    bbox_reg_weights: tuple[float, ...],
    class_nums: int,
    use_random: bool = True,
    is_cascade_rcnn: bool = False,
    is_cls_agnostic: bool = False,
) -> tuple[Ragged, Ragged, Ragged, Ragged, Ragged, Ragged]:
    """The true boxes are candidates too. In a cascade nothing is left out, and they are among the regions already.

    There they come first or, since 2.0, are those whose `max_overlap` is 1.
    """
    images, regions = [], list(batches.per_image(rpn_rois))
    if is_cascade_rcnn and max_overlap is not None:
        overlaps = max_overlap.reshape(-1).split(list(map(len, regions)))
        regions = [rois[overlap < 1] for rois, overlap in zip(regions, overlaps, strict=True)]
    leading = is_cascade_rcnn and max_overlap is None
    for rois, classes, crowd, truth, info in zip(
        regions, *map(batches.per_image, (gt_classes, is_crowd, gt_boxes)), im_info, strict=True
    ):
        boxes = torch.cat([rois[: len(truth)], rois[len(truth) :] / info[2]] if leading else [truth, rois / info[2]])
        _, largest, nearest = _nearest(boxes, truth)
        largest[: len(truth)].masked_fill_(crowd.reshape(-1) != 0, -1)
        if is_cascade_rcnn:
            largest.masked_fill_((boxes[:, 2:] - boxes[:, :2] + 1 <= 0).any(1), -1)
        is_object = largest >= fg_thresh
        objects = _sample(is_object, None if is_cascade_rcnn else int(batch_size_per_im * fg_fraction), use_random)
        is_background = ~is_object & (largest >= bg_thresh_lo) & (largest < bg_thresh_hi)
        background = _sample(is_background, None if is_cascade_rcnn else batch_size_per_im - len(objects), use_random)
        labels = torch.cat([classes.reshape(-1)[nearest[objects]].long(), torch.zeros_like(background)])
        targets, weights = boxes.new_zeros(2, len(labels), class_nums, 4)
        rows = _sample(labels > 0)
        slots = rows, labels[rows].clamp(max=1) if is_cls_agnostic else labels[rows]
        targets[slots] = encoded(truth[nearest[objects]], boxes[objects], 1)[rows] / boxes.new_tensor(bbox_reg_weights)
        weights[slots] = 1
        chosen, flat = torch.cat([objects, background]), weights.flatten(1)
        images.append((boxes[chosen] * info[2], labels.int()[:, None], targets.flatten(1), flat, flat, largest[chosen]))
    return _columns(images)  # type: ignore[no-any-return]


@generate_proposal_labels.infer
def _(rpn_rois: Spec, *others: Spec, class_nums: int) -> tuple[Spec, ...]:
    wide = batches.rows_spec(4 * class_nums, rpn_rois.dtype)
    overlaps = Spec(wide.shape[:1], wide.dtype, wide.lod_level)
    return batches.rows_spec(4, rpn_rois.dtype), batches.rows_spec(1, dtypes.int32), wide, wide, wide, overlaps


def _outline(corners: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The x and y of whole points along each edge, one row for each. Short edges repeat their last point."""
    ends = torch.stack([corners, corners.roll(-1, 0)])
    lengths, major = (ends[1] - ends[0]).abs().max(1, keepdim=True)
    first, last = torch.where((ends[1] - ends[0]).gather(1, major) < 0, ends.flip(0), ends)
    steps = torch.arange(int(lengths.max()) + 1, device=corners.device).minimum(lengths)
    x, y = (first.T[..., None] + ((last - first) / lengths.clamp(min=1)).T[..., None] * steps + 0.5).floor()
    return x, y


def _painted(polygons: Sequence[torch.Tensor], box: torch.Tensor, resolution: int) -> torch.Tensor:
    """Which cells of a grid over `box` are inside one of the polygons.

    As for COCO's masks, outlines are drawn on a grid five times as fine. Down each column, inside and outside change
    where an outline passes its middle.
    """
    mask = torch.zeros(resolution, resolution, dtype=torch.bool, device=box.device)
    for polygon in polygons:
        cells = (polygon - box[:2]) * resolution / (box[2:] - box[:2]).clamp(min=1)
        x, y = _outline((cells.double() * 5 + 0.5).trunc())
        column, row = ((torch.minimum(each[:, 1:], each[:, :-1]) - 2) / 5 for each in (x, y))
        passes = (x.diff() != 0) & (column == column.floor()) & (column >= 0) & (column < resolution)
        places = row[passes].clamp(0, resolution).ceil() * resolution + column[passes]
        changes = places.long().bincount(minlength=(resolution + 1) * resolution).view(-1, resolution)
        mask |= changes[:-1].cumsum(0) % 2 == 1
    return mask.flatten()


@detached_op(legacy=Legacy("generate_mask_labels", out=("MaskRois", "RoiHasMaskInt32", "MaskInt32")))
def generate_mask_labels(
    im_info: torch.Tensor,
    gt_classes: Ragged,
    is_crowd: Ragged,
    gt_segms: Ragged,
    rois: Ragged,
    labels_int32: Ragged,
    *,
    num_classes: int,
    resolution: int,
) -> tuple[Ragged, Ragged, Ragged]:
    """Masks are -1, which losses ignore, outside their class. An image without objects gets one such row."""
    if len(gt_segms.lod) != 3:
        raise InvalidArgument(
            f"`gt_segms` needs a LoD of images, objects and polygons, but has {len(gt_segms.lod)} levels."
        )
    polygons = batches.per_image(gt_segms)
    outlines = (polygons[start:end] for start, end in itertools.pairwise(gt_segms.lod[1]))
    images = []
    for info, classes, crowd, regions, labels in zip(
        im_info, *map(batches.per_image, (gt_classes, is_crowd, rois, labels_int32)), strict=True
    ):
        wanted = ((classes.reshape(-1) > 0) & (crowd.reshape(-1) == 0)).tolist()
        own = list(itertools.compress(list(itertools.islice(outlines, len(wanted))), wanted))
        labels = labels.reshape(-1)
        chosen = _sample(labels > 0)
        masks = torch.full(
            (max(len(chosen), 1), num_classes, resolution**2), -1, dtype=torch.int32, device=labels.device
        )
        if len(chosen):
            bounds = torch.stack([torch.cat(tuple(torch.cat(each).aminmax(dim=0))) for each in own])
            boxes = regions[chosen] / info[2]
            for row, nearest in enumerate(_nearest(boxes, bounds)[2].tolist()):
                masks[row, labels[chosen[row]]] = _painted(own[nearest], boxes[row], resolution)
        else:
            chosen = _sample(labels == 0, 1)
        images.append((regions[chosen], chosen.int()[:, None], masks.flatten(1)))
    return _columns(images)  # type: ignore[no-any-return]


@generate_mask_labels.infer
def _(im_info: Spec, *others: Spec, num_classes: int, resolution: int) -> tuple[Spec, ...]:
    masks = batches.rows_spec(num_classes * resolution**2, dtypes.int32)
    return batches.rows_spec(4, im_info.dtype), batches.rows_spec(1, dtypes.int32), masks
