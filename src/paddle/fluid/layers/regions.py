"""The layers of two-stage detectors: anchors, proposals, their training targets, and pooling of regions.

Rows of different images are told apart by LoD, and a row of `im_info` is height, width and scale.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle._core import dialect
from paddle._core.fluid_calls import layer
from paddle._core.signatures import formerly
from paddle.static.nn import common
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.detection import boxes, priors, proposals, roi, targets, warping
from paddlewheel.values.tensor import Tensor

__all__ = [
    "anchor_generator", "box_decoder_and_assign", "collect_fpn_proposals", "deformable_conv",
    "deformable_roi_pooling", "distribute_fpn_proposals", "generate_mask_labels", "generate_proposal_labels",
    "generate_proposals", "prroi_pool", "psroi_pool", "retinanet_target_assign", "roi_align",
    "roi_perspective_transform", "roi_pool", "rpn_target_assign",
]  # fmt: skip


def _as_in_2(order: str) -> Any:
    """Also take the order of 2.x, in which counts of regions come before `name`."""
    place = order.split().index("name") - 1
    return formerly(order, lambda *args: not isinstance(args[place], str | None), where=None)


@layer
def anchor_generator(
    input: Tensor,
    anchor_sizes: Sequence[float] | None = None,
    aspect_ratios: Sequence[float] | None = None,
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    stride: Sequence[float] | None = None,
    offset: float = 0.5,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's anchors for each cell of `input`, in pixels, and their variances."""
    if not isinstance(stride, list | tuple) or len(stride) != 2:
        raise InvalidArgument(f"`stride` must be a step across and a step down, but it is {stride!r}.")
    return priors.anchor_generator(
        input,
        anchor_sizes=anchor_sizes,
        aspect_ratios=aspect_ratios,
        variances=variance,
        stride=stride,
        offset=offset,
        name=name,
    )


@layer
@_as_in_2(
    "scores bbox_deltas im_info anchors variances pre_nms_top_n post_nms_top_n nms_thresh min_size eta "
    "return_rois_num name"
)
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_info: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    name: str | None = None,
    return_rois_num: bool = False,
) -> tuple[Tensor, ...]:
    """The best regions from a region proposal network's output, their scores, and if asked, each image's count."""
    found = proposals.generate_proposals(
        scores,
        bbox_deltas,
        im_info,
        anchors,
        variances,
        pre_nms_top_n=pre_nms_top_n,
        post_nms_top_n=post_nms_top_n,
        nms_thresh=nms_thresh,
        min_size=min_size,
        eta=eta,
        scaled=True,
        name=name,
    )
    if not return_rois_num:
        return found[:2]
    return *found[:2], found[3 if dialect.current.running_roi_counts else 2]


def _at_targets(bbox_pred: Tensor, cls_logits: Tensor, classes: int, found: Sequence[Tensor]) -> tuple[Tensor, ...]:
    located, scored, boxes, labels, *others = found
    scores, locations = cls_logits.reshape([-1, classes]).gather(scored), bbox_pred.reshape([-1, 4]).gather(located)
    return scores, locations, labels, boxes, *others


@layer
def rpn_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    rpn_batch_size_per_im: int = 256,
    rpn_straddle_thresh: float = 0.0,
    rpn_fg_fraction: float = 0.5,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    use_random: bool = True,
) -> tuple[Tensor, ...]:
    """For a sample of anchors: predicted scores and offsets, target labels and offsets, and the offsets' weights.

    As in Paddle, `anchor_var` plays no part.
    """
    found = targets.rpn_target_assign(
        anchor_box,
        gt_boxes,
        is_crowd,
        im_info,
        rpn_batch_size_per_im=rpn_batch_size_per_im,
        rpn_straddle_thresh=rpn_straddle_thresh,
        rpn_fg_fraction=rpn_fg_fraction,
        rpn_positive_overlap=rpn_positive_overlap,
        rpn_negative_overlap=rpn_negative_overlap,
        use_random=use_random,
    )
    return _at_targets(bbox_pred, cls_logits, 1, found)


@layer
def retinanet_target_assign(
    bbox_pred: Tensor,
    cls_logits: Tensor,
    anchor_box: Tensor,
    anchor_var: Tensor,
    gt_boxes: Tensor,
    gt_labels: Tensor,
    is_crowd: Tensor,
    im_info: Tensor,
    num_classes: int = 1,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> tuple[Tensor, ...]:
    """What `rpn_target_assign` returns, for all anchors and classes, and then each image's count of objects plus 1."""
    found = targets.retinanet_target_assign(
        anchor_box,
        gt_boxes,
        gt_labels,
        is_crowd,
        im_info,
        positive_overlap=positive_overlap,
        negative_overlap=negative_overlap,
    )
    return _at_targets(bbox_pred, cls_logits, num_classes, found)


@layer
def generate_proposal_labels(
    rpn_rois: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_boxes: Tensor,
    im_info: Tensor,
    batch_size_per_im: int = 256,
    fg_fraction: float = 0.25,
    fg_thresh: float = 0.25,
    bg_thresh_hi: float = 0.5,
    bg_thresh_lo: float = 0.0,
    bbox_reg_weights: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    class_nums: int | None = None,
    use_random: bool = True,
    is_cls_agnostic: bool = False,
    is_cascade_rcnn: bool = False,
    max_overlap: Tensor | None = None,
    return_max_overlap: bool = False,
) -> tuple[Tensor, ...]:
    """A sample of regions, their labels, their target offsets for each class, and inner and outer weights.

    With `return_max_overlap`, also each one's overlap with the truth, which is the next stage's `max_overlap`.
    """
    found = targets.generate_proposal_labels(
        rpn_rois,
        gt_classes,
        is_crowd,
        gt_boxes,
        im_info,
        max_overlap,
        batch_size_per_im=batch_size_per_im,
        fg_fraction=fg_fraction,
        fg_thresh=fg_thresh,
        bg_thresh_hi=bg_thresh_hi,
        bg_thresh_lo=bg_thresh_lo,
        bbox_reg_weights=bbox_reg_weights,
        class_nums=class_nums,
        use_random=use_random,
        is_cls_agnostic=is_cls_agnostic,
        is_cascade_rcnn=is_cascade_rcnn,
    )
    return found if return_max_overlap else found[:5]


@layer
def generate_mask_labels(
    im_info: Tensor,
    gt_classes: Tensor,
    is_crowd: Tensor,
    gt_segms: Tensor,
    rois: Tensor,
    labels_int32: Tensor,
    num_classes: int,
    resolution: int,
) -> tuple[Tensor, Tensor, Tensor]:
    """The regions that hold objects, their positions among `rois`, and their target masks, drawn from polygons."""
    return targets.generate_mask_labels(
        im_info, gt_classes, is_crowd, gt_segms, rois, labels_int32, num_classes=num_classes, resolution=resolution
    )


@layer
@_as_in_2("fpn_rois min_level max_level refer_level refer_scale rois_num name")
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    name: str | None = None,
    rois_num: Tensor | None = None,
) -> tuple[Any, ...]:
    """Sort regions into pyramid levels by size, with the index that restores their order, and given counts, theirs."""
    found = proposals.distribute_fpn_proposals(
        fpn_rois,
        rois_num,
        min_level=min_level,
        max_level=max_level,
        refer_level=refer_level,
        refer_scale=refer_scale,
        name=name,
    )
    return found[:2] if rois_num is None else found


@layer
@_as_in_2("multi_rois multi_scores min_level max_level post_nms_top_n rois_num_per_level name")
def collect_fpn_proposals(
    multi_rois: Sequence[Tensor],
    multi_scores: Sequence[Tensor],
    min_level: int,
    max_level: int,
    post_nms_top_n: int,
    name: str | None = None,
    rois_num_per_level: Sequence[Tensor] | None = None,
) -> Any:
    """The best regions of all pyramid levels, grouped by image, and given counts, theirs."""
    count = max_level - min_level + 1
    found = proposals.collect_fpn_proposals(
        multi_rois[:count], multi_scores[:count], rois_num_per_level, post_nms_top_n=post_nms_top_n, name=name
    )
    return found[0] if rois_num_per_level is None else found


@layer
def box_decoder_and_assign(
    prior_box: Tensor,
    prior_box_var: Tensor,
    target_box: Tensor,
    box_score: Tensor,
    box_clip: float,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The decoded box of each class, and that of the likeliest class other than the background."""
    return boxes.box_decoder_and_assign(prior_box, prior_box_var, target_box, box_score, box_clip=box_clip, name=name)


def _bins(height: int, width: int, scale: float) -> dict[str, Any]:
    """The attributes that the ops for pooling regions share."""
    return {"pooled_height": height, "pooled_width": width, "spatial_scale": scale}


@layer
@formerly(
    "input rois pooled_height pooled_width spatial_scale rois_num name",
    lambda *_: dialect.current.roi_counts_first,
    where=None,
)
def roi_pool(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    rois_lod: Tensor | None = None,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The largest value in each bin of each region. Offsets or counts can stand in for the regions' LoD."""
    bins = _bins(pooled_height, pooled_width, spatial_scale)
    return roi.roi_pool(input, rois, rois_num, rois_lod, **bins, name=name)[0]


@layer
@_as_in_2("input rois pooled_height pooled_width spatial_scale sampling_ratio rois_num name")
def roi_align(
    input: Tensor,
    rois: Tensor,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    name: str | None = None,
    rois_lod: Tensor | None = None,
    rois_num: Tensor | None = None,
) -> Tensor:
    """Average bilinear samples in each bin of each region. Offsets or counts can stand in for the regions' LoD."""
    bins = _bins(pooled_height, pooled_width, spatial_scale)
    return roi.roi_align(input, rois, rois_num, rois_lod, **bins, sampling_ratio=sampling_ratio, name=name)


@layer
def psroi_pool(
    input: Tensor,
    rois: Tensor,
    output_channels: int,
    spatial_scale: float,
    pooled_height: int,
    pooled_width: int,
    name: str | None = None,
) -> Tensor:
    """The mean in each bin of each region, where each bin reads channels of its own."""
    bins = _bins(pooled_height, pooled_width, spatial_scale)
    return roi.psroi_pool(input, rois, **bins, output_channels=output_channels, name=name)


@layer
def prroi_pool(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float = 1.0,
    pooled_height: int = 1,
    pooled_width: int = 1,
    batch_roi_nums: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The exact mean of the interpolated map over each bin of each region."""
    bins = _bins(pooled_height, pooled_width, spatial_scale)
    return roi.prroi_pool(input, rois, batch_roi_nums, **bins, name=name)


@layer
def deformable_roi_pooling(
    input: Tensor,
    rois: Tensor,
    trans: Tensor,
    no_trans: bool = False,
    spatial_scale: float = 1.0,
    group_size: Sequence[int] = [1, 1],
    pooled_height: int = 1,
    pooled_width: int = 1,
    part_size: Sequence[int] | None = None,
    sample_per_part: int = 1,
    trans_std: float = 0.1,
    position_sensitive: bool = False,
    name: str | None = None,
) -> Tensor:
    """Average samples in each bin of each region, after moving the bin by `trans`."""
    channels = input.shape[1] // (pooled_height * pooled_width if position_sensitive else 1)
    groups, parts = (
        [each] * 2 if isinstance(each, int) else each
        for each in (group_size, part_size or [pooled_height, pooled_width])
    )
    return warping.deformable_psroi_pooling(
        input,
        rois,
        trans,
        no_trans=no_trans,
        spatial_scale=spatial_scale,
        output_dim=channels,
        group_size=groups,
        pooled_height=pooled_height,
        pooled_width=pooled_width,
        part_size=parts,
        sample_per_part=sample_per_part,
        trans_std=trans_std,
        name=name,
    )[0]


@layer
def roi_perspective_transform(
    input: Tensor,
    rois: Tensor,
    transformed_height: int,
    transformed_width: int,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Straighten each quadrilateral. Also returns which of the result's cells lie inside it, and the transform."""
    return warping.roi_perspective_transform(
        input,
        rois,
        transformed_height=transformed_height,
        transformed_width=transformed_width,
        spatial_scale=spatial_scale,
        name=name,
    )


@layer
def deformable_conv(
    input: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    num_filters: int,
    filter_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int | None = None,
    deformable_groups: int | None = None,
    im2col_step: int | None = None,
    param_attr: Any = None,
    bias_attr: Any = None,
    modulated: bool = True,
    name: str | None = None,
) -> Tensor:
    """A convolution with parameters of its own, whose taps are moved by `offset` and, if `modulated`, weighted."""
    return common.deform_conv2d(
        input,
        offset,
        mask if modulated else None,
        num_filters,
        filter_size,
        stride,
        padding,
        dilation,
        groups or 1,
        deformable_groups or 1,
        im2col_step or 64,
        param_attr,
        bias_attr,
        name,
    )
