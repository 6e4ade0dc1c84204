"""The layers of single-shot detectors. Those of two-stage ones are importable from here too.

A detection is a row of label, score and box, and the rows of different images are told apart by LoD.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import paddle
from paddle._core.checks import FLOATS
from paddle._core.fluid_calls import former_keywords, layer, left_open
from paddle.fluid.layers import regions as _regions
from paddle.fluid.layers.regions import *  # noqa: F403
from paddle.static.nn import common
from paddle.vision import ops as modern
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.detection import boxes, evaluation, matching, nms, priors
from paddlewheel.ops.loss import cross_entropy
from paddlewheel.ops.nn import activation
from paddlewheel.values.tensor import Tensor

__all__ = [
    "bipartite_match", "box_clip", "box_coder", "density_prior_box", "detection_map", "detection_output",
    "iou_similarity", "locality_aware_nms", "matrix_nms", "multi_box_head", "multiclass_nms", "multiclass_nms2",
    "polygon_box_transform", "prior_box", "retinanet_detection_output", "sigmoid_focal_loss", "ssd_loss",
    "target_assign", "yolo_box", "yolov3_loss",
]  # fmt: skip
__all__ += _regions.__all__

yolov3_loss = former_keywords(gtbox="gt_box", gtlabel="gt_label", gtscore="gt_score")(layer(modern.yolo_loss))
yolo_box = layer(modern.yolo_box)


@layer
def prior_box(
    input: Tensor,
    image: Tensor,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] | None = None,
    aspect_ratios: Sequence[float] = [1.0],
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    flip: bool = False,
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes for each cell of `input`, as fractions of `image`, and their variances."""
    shapes = min_sizes, max_sizes, aspect_ratios
    return modern.prior_box(
        input, image, *shapes, variance, flip, clip, steps, offset, min_max_aspect_ratios_order, name
    )


@layer
def density_prior_box(
    input: Tensor,
    image: Tensor,
    densities: Sequence[int] | None = None,
    fixed_sizes: Sequence[float] | None = None,
    fixed_ratios: Sequence[float] | None = None,
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    clip: bool = False,
    steps: Sequence[float] = [0.0, 0.0],
    offset: float = 0.5,
    flatten_to_2d: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """Prior boxes of which each size is repeated on a grid of its density within each cell."""
    if densities is None or fixed_sizes is None or len(densities) != len(fixed_sizes):
        raise InvalidArgument(f"Each of `fixed_sizes` needs a density, but they are {fixed_sizes} and {densities}.")
    found = priors.density_prior_box(
        input,
        image,
        densities=densities,
        fixed_sizes=fixed_sizes,
        fixed_ratios=fixed_ratios,
        variances=variance,
        clip=clip,
        step_w=steps[0],
        step_h=steps[1],
        offset=offset,
        flatten_to_2d=flatten_to_2d,
        name=name,
    )
    return (left_open(found[0], 0), left_open(found[1], 0)) if flatten_to_2d else found


@layer
def multi_box_head(
    inputs: Sequence[Tensor],
    image: Tensor,
    base_size: int,
    num_classes: int,
    aspect_ratios: Sequence[Any],
    min_ratio: int | None = None,
    max_ratio: int | None = None,
    min_sizes: Sequence[Any] | None = None,
    max_sizes: Sequence[Any] | None = None,
    steps: Sequence[float] | None = None,
    step_w: Sequence[float] | None = None,
    step_h: Sequence[float] | None = None,
    offset: float = 0.5,
    variance: Sequence[float] = [0.1, 0.1, 0.2, 0.2],
    flip: bool = True,
    clip: bool = False,
    kernel_size: int = 1,
    pad: int = 0,
    stride: int = 1,
    name: str | None = None,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """SSD's head over several feature maps: predicted offsets and class scores, the prior boxes and their variances.

    Without sizes, they are spread from `min_ratio` to `max_ratio` percent of `base_size`.
    """
    count = len(inputs)
    if min_sizes is None:
        if min_ratio is None or max_ratio is None or count <= 2:
            raise InvalidArgument("Give `min_sizes`, or else `min_ratio`, `max_ratio` and at least 3 inputs.")
        gap = (max_ratio - min_ratio) // (count - 2)
        percents = range(min_ratio, max_ratio + 1, gap)
        min_sizes = [base_size * each / 100 for each in (10, *percents)]
        max_sizes = [base_size * each / 100 for each in (20, *(percent + gap for percent in percents))]
    across, down = steps or step_w or [0.0] * count, steps or step_h or [0.0] * count
    if not len(aspect_ratios) == len(across) == len(down) == count:
        raise InvalidArgument(f"`aspect_ratios` and the steps need one item for each of the {count} inputs.")
    levels = []
    for index, features in enumerate(inputs):
        shapes = min_sizes[index], max_sizes[index] if max_sizes else None, aspect_ratios[index]
        step = [across[index], down[index]]
        own, spread = prior_box(
            features, image, *shapes, variance, flip, clip, step, offset, name, min_max_aspect_ratios_order
        )
        heads = [
            common.conv2d(features, own.shape[2] * width, kernel_size, stride, pad)
            .transpose([0, 2, 3, 1])
            .reshape([0, -1, width])
            for width in (4, num_classes)
        ]
        levels.append((*heads, own.reshape([-1, 4]), spread.reshape([-1, 4])))
    offsets, scores, placed, spreads = (paddle.concat(list(each), -2) for each in zip(*levels, strict=True))
    placed.stop_gradient = spreads.stop_gradient = True
    return left_open(offsets, 1), left_open(scores, 1), placed, spreads


@layer
def iou_similarity(x: Tensor, y: Tensor, box_normalized: bool = True, name: str | None = None) -> Tensor:
    """Intersection over union of each box in `x` with each in `y`."""
    return boxes.iou_similarity(x, y, box_normalized=box_normalized, name=name)


@layer
def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    name: str | None = None,
    axis: int = 0,
) -> Tensor:
    """Encode each target box as offsets from each prior box, or with "decode_center_size" turn offsets into boxes."""
    return modern.box_coder(prior_box, prior_box_var, target_box, code_type, box_normalized, axis, name)


@layer
def box_clip(input: Tensor, im_info: Tensor, name: str | None = None) -> Tensor:
    """Keep boxes inside their image as it was before resizing."""
    return boxes.box_clip(input, im_info, name=name)


@layer
def polygon_box_transform(input: Tensor, name: str | None = None) -> Tensor:
    """Turn EAST's offsets from each cell into coordinates in the image."""
    return boxes.polygon_box_transform(input, name=name)


@layer
def bipartite_match(
    dist_matrix: Tensor, match_type: str | None = None, dist_threshold: float | None = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Pair rows with columns, the most similar first. Returns each column's row, or -1, and their similarity.

    With "per_prediction", a column that is left over takes its best row if that reaches `dist_threshold`.
    """
    threshold = 0.5 if dist_threshold is None else dist_threshold
    return matching.bipartite_match(
        dist_matrix, match_type=match_type or "bipartite", dist_threshold=threshold, name=name
    )


@layer
def target_assign(
    input: Tensor,
    matched_indices: Tensor,
    negative_indices: Tensor | None = None,
    mismatch_value: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """The row of `input` that each prediction is matched to, and a weight that is 1 for those and for negatives."""
    return matching.target_assign(
        input, matched_indices, negative_indices, mismatch_value=mismatch_value or 0, name=name
    )


@layer
def ssd_loss(
    location: Tensor,
    confidence: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    prior_box: Tensor,
    prior_box_var: Tensor | None = None,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    match_type: str = "per_prediction",
    mining_type: str = "max_negative",
    normalize: bool = True,
    sample_size: int | None = None,
) -> Tensor:
    """SSD's loss for each image, over matched priors and the hardest others. `normalize` divides by all matches."""
    if mining_type != "max_negative":
        raise InvalidArgument(f"`mining_type` must be 'max_negative', but it is {mining_type!r}.")
    matches, similarity = bipartite_match(iou_similarity(gt_box, prior_box), match_type, overlap_threshold)
    labels = target_assign(gt_label.reshape([0] * (gt_label.ndim - 1) + [-1, 1]), matches, None, background_label)[0]
    entropy = cross_entropy.softmax_with_cross_entropy(confidence, labels.astype("int64"))[0]
    negatives = matching.mine_hard_examples(
        entropy.squeeze(2),
        None,
        matches,
        similarity,
        neg_pos_ratio=neg_pos_ratio,
        neg_dist_threshold=neg_overlap,
        sample_size=sample_size or 0,
    )[0]
    offsets, matched = target_assign(box_coder(prior_box, prior_box_var, gt_box), matches)
    counted = target_assign(gt_label, matches, negatives)[1]
    error = (location - offsets).abs()
    near = error.clip(max=1.0)
    smooth = (near * (error - near * 0.5)).sum(2, keepdim=True)
    loss = (entropy * counted * conf_loss_weight + smooth * matched * loc_loss_weight).sum(1)
    return loss / matched.sum() if normalize else loss


@layer
def sigmoid_focal_loss(x: Tensor, label: Tensor, fg_num: Tensor, gamma: float = 2.0, alpha: float = 0.25) -> Tensor:
    """RetinaNet's loss for each logit, divided by `fg_num`. Labels count from 1; 0 is background and -1 is ignored."""
    return matching.sigmoid_focal_loss(x, label, fg_num, gamma=gamma, alpha=alpha)


def _suppression(*values: Any) -> dict[str, Any]:
    """The attributes that the ops for suppression share, from the arguments that their functions share."""
    keys = "score_threshold", "nms_top_k", "keep_top_k", "nms_threshold", "normalized", "nms_eta", "background_label"
    return dict(zip(keys, values, strict=True))


@layer(bboxes=FLOATS, scores=FLOATS)
def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    name: str | None = None,
) -> Tensor:
    """Detections, after suppressing overlaps within each class. If no image has any, the result is a single -1."""
    attrs = _suppression(score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label)
    return nms.multiclass_nms(bboxes, scores, **attrs, version=1, name=name)[0]


@layer
def multiclass_nms2(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    return_index: bool = False,
    name: str | None = None,
) -> Any:
    """`multiclass_nms`, which may find no rows, and with `return_index` the position of each detection's box."""
    attrs = _suppression(score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label)
    found = nms.multiclass_nms(bboxes, scores, **attrs, version=2, name=name)
    return found[:2] if return_index else found[0]


@layer
def locality_aware_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = -1,
    name: str | None = None,
) -> Tensor:
    """`multiclass_nms`, after merging each box or polygon into the one before it if they overlap."""
    attrs = _suppression(score_threshold, nms_top_k, keep_top_k, nms_threshold, normalized, nms_eta, background_label)
    return nms.locality_aware_nms(bboxes, scores, **attrs, name=name)


@layer
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    name: str | None = None,
) -> Any:
    """Detections, with each score lowered by the box's overlap with better ones, and if asked, their positions."""
    limits = score_threshold, post_threshold, nms_top_k, keep_top_k
    out, _, index = modern.matrix_nms(
        bboxes, scores, *limits, use_gaussian, gaussian_sigma, background_label, normalized, True, name=name
    )
    return (out, index) if return_index else out


@layer
def detection_output(
    loc: Tensor,
    scores: Tensor,
    prior_box: Tensor,
    prior_box_var: Tensor,
    background_label: int = 0,
    nms_threshold: float = 0.3,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    score_threshold: float = 0.01,
    nms_eta: float = 1.0,
    return_index: bool = False,
) -> Any:
    """Detections from the offsets and logits of SSD's head."""
    placed = box_coder(prior_box, prior_box_var, loc, "decode_center_size")
    chances = activation.softmax(scores).transpose([0, 2, 1])
    settings = score_threshold, nms_top_k, keep_top_k, nms_threshold, True, nms_eta, background_label
    if return_index:
        return multiclass_nms2(placed, chances, *settings, True)
    return multiclass_nms(placed, chances, *settings)


@layer
def retinanet_detection_output(
    bboxes: Sequence[Tensor],
    scores: Sequence[Tensor],
    anchors: Sequence[Tensor],
    im_info: Tensor,
    score_threshold: float = 0.05,
    nms_top_k: int = 1000,
    keep_top_k: int = 100,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
) -> Tensor:
    """Detections from RetinaNet's offsets, probabilities and anchors at each pyramid level."""
    return nms.retinanet_detection_output(
        bboxes,
        scores,
        anchors,
        im_info,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
    )


@layer
def detection_map(
    detect_res: Tensor,
    label: Tensor,
    class_num: int,
    background_label: int = 0,
    overlap_threshold: float = 0.3,
    evaluate_difficult: bool = True,
    has_state: Tensor | None = None,
    input_states: Sequence[Tensor] | None = None,
    out_states: Sequence[Tensor] | None = None,
    ap_version: str = "integral",
) -> Tensor:
    """Mean average precision. While `has_state` is not 0 it includes `input_states`, and fills `out_states`."""
    return evaluation.detection_map(
        detect_res,
        label,
        has_state,
        *(input_states or ()),
        class_num=class_num,
        background_label=background_label,
        overlap_threshold=overlap_threshold,
        evaluate_difficult=evaluate_difficult,
        ap_type=ap_version,
        out=out_states and (None, *out_states),
    )[0]
