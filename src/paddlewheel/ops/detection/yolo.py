"""The head of YOLOv3: its boxes and its loss."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.detection.boxes import overlaps
from paddlewheel.ops.rules import Ints
from paddlewheel.schema import Legacy, Spec


def _cells(x: torch.Tensor, anchors: int, classes: int) -> torch.Tensor:
    """The axes image, anchor, row, column, and then 4 for the box, 1 for objectness and the classes."""
    if x.ndim != 4 or x.shape[1] != anchors * (5 + classes):
        raise InvalidArgument(f"{anchors} anchors and {classes} classes need {anchors * (5 + classes)} channels.")
    return x.unflatten(1, (anchors, 5 + classes)).movedim(2, -1)


def _corners(centre: torch.Tensor, size: torch.Tensor) -> torch.Tensor:
    return torch.cat([centre - size / 2, centre + size / 2], -1)


def _predicted(cells: torch.Tensor, anchors: torch.Tensor, scale_x_y: float) -> torch.Tensor:
    """Boxes as fractions of the image, given anchors as such fractions."""
    rows, columns = (torch.arange(size, device=cells.device) for size in cells.shape[2:4])
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1)
    centre = (grid + (cells[..., :2].sigmoid() - 0.5) * scale_x_y + 0.5) / cells.new_tensor([len(columns), len(rows)])
    return _corners(centre, cells[..., 2:4].exp() * anchors[:, None, None]).flatten(1, 3)


def _fractions(x: torch.Tensor, anchors: Ints, downsample_ratio: int) -> torch.Tensor:
    return x.new_tensor(anchors).reshape(-1, 2) / (x.new_tensor(x.shape[:1:-1]) * downsample_ratio)


@op(legacy=Legacy("yolo_box", out=("Boxes", "Scores")), pir=True, differentiable=False)
def yolo_box(
    x: torch.Tensor,
    img_size: torch.Tensor,
    *,
    anchors: Ints = (),
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[torch.Tensor, torch.Tensor]:
    count = len(anchors) // 2
    cells = _cells(x[:, count:] if iou_aware else x, count, class_num)
    confidence = cells[..., 4].sigmoid()
    if iou_aware:
        confidence = confidence ** (1 - iou_aware_factor) * x[:, :count].sigmoid() ** iou_aware_factor
    confidence, size = confidence.flatten(1)[..., None], img_size.to(x.dtype)[:, None]
    boxes = _predicted(cells, _fractions(x, anchors, downsample_ratio), scale_x_y) * size[..., [1, 0, 1, 0]]
    if clip_bbox:  # Each corner is held only on its own side.
        boxes = torch.cat([boxes[..., :2].clamp(min=0), torch.minimum(boxes[..., 2:], size.flip(-1) - 1)], -1)
    scores, weak = cells[..., 5:].sigmoid().flatten(1, 3) * confidence, confidence < conf_thresh
    return boxes.masked_fill(weak, 0), scores.masked_fill(weak, 0)


@yolo_box.infer
def _(x: Spec, img_size: Spec, *, anchors: Ints, class_num: int) -> tuple[Spec, Spec]:
    count = x.shaped((len(anchors) // 2, *x.shape[2:])).numel
    return x.shaped((x.shape[0], count, 4)), x.shaped((x.shape[0], count, class_num))


def _loss(
    x: torch.Tensor,
    gt_box: torch.Tensor,
    gt_label: torch.Tensor,
    gt_score: torch.Tensor | None,
    *,
    anchors: Ints,
    anchor_mask: Ints,
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    use_label_smooth: bool,
    scale_x_y: float,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, Any]:
    cells, shapes = _cells(x, len(anchor_mask), class_num), _fractions(x, anchors, downsample_ratio)
    centre, size = gt_box.detach().to(x.dtype).split(2, -1)
    real = (size >= 1e-6).all(-1)
    with torch.no_grad():
        used = real.any(0)  # Most columns hold only padding.
        iou = overlaps(_predicted(cells, shapes[list(anchor_mask)], scale_x_y), _corners(centre, size)[:, used], 0)
        objectness = -((iou > ignore_thresh) & real[:, None, used]).any(-1).reshape(cells.shape[:4]).to(x.dtype)
        fitting = overlaps(_corners(size * 0, size), _corners(shapes * 0, shapes), 0).argmax(-1)
    slots = [anchor_mask.index(each) if each in anchor_mask else -1 for each in range(len(shapes))]
    matches = fitting.new_tensor(slots)[fitting].masked_fill(~real, -1)
    found = (matches >= 0).nonzero(as_tuple=True)
    grid = x.new_tensor(x.shape[:1:-1])
    position, size = centre[found] * grid, size[found]
    cell = torch.minimum(position.clamp(min=0), grid - 1).long()
    owner = found[0], matches[found], cell[:, 1], cell[:, 0]
    score = torch.ones_like(size[:, 0]) if gt_score is None else gt_score.detach().to(x.dtype)[found]
    objectness[owner] = score

    def entropy(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return binary_cross_entropy_with_logits(logits, target, reduction="none")

    own, smoothing = cells[owner], min(1 / class_num, 1 / 40) * use_label_smooth
    labels = one_hot(gt_label[found].long(), class_num).to(x.dtype) * (1 - 2 * smoothing) + smoothing
    offsets, errors = position - cell, own[:, 2:4] - (size / shapes[fitting[found]]).log()
    box, box_weight = entropy(own[:, :2], offsets) + errors.abs(), 2 - size.prod(1)
    each = (box.sum(1) * box_weight + entropy(own[:, 5:], labels).sum(1)) * score
    positive = objectness > 1e-5
    present, weight = positive.to(x.dtype), torch.where(positive, objectness, objectness > -0.5)
    loss = (entropy(cells[..., 4], present) * weight).sum((1, 2, 3)).index_add(0, found[0], each)
    saved = cells[..., 4], present, weight, owner, own, offsets, errors, labels, box_weight, score
    return loss, objectness, matches.int(), saved


@op(
    legacy=Legacy(
        "yolov3_loss",
        gt_box="GTBox",
        gt_label="GTLabel",
        gt_score="GTScore",
        out=("Loss", "ObjectnessMask", "GTMatchMask"),
    ),
    pir=True,
)
def yolo_loss(
    x: torch.Tensor,
    gt_box: torch.Tensor,
    gt_label: torch.Tensor,
    gt_score: torch.Tensor | None,
    *,
    anchors: Ints = (),
    anchor_mask: Ints = (),
    class_num: int = 1,
    ignore_thresh: float = 0.7,
    downsample_ratio: int = 32,
    use_label_smooth: bool = True,
    scale_x_y: float = 1.0,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """True boxes are centre and size, as fractions of the image. One without area is padding."""
    return _loss(
        x,
        gt_box,
        gt_label,
        gt_score,
        anchors=anchors,
        anchor_mask=anchor_mask,
        class_num=class_num,
        ignore_thresh=ignore_thresh,
        downsample_ratio=downsample_ratio,
        use_label_smooth=use_label_smooth,
        scale_x_y=scale_x_y,
    )[:3]


yolo_loss.saving(_loss)


@yolo_loss.gradient
def _(x_shape: torch.Size, saved: Any, out_grad: torch.Tensor, *, anchor_mask: Ints, class_num: int) -> torch.Tensor:
    logits, present, weight, owner, own, offsets, errors, labels, box_weight, score = saved
    grad, seeds, shares = out_grad.new_zeros(x_shape), out_grad.reshape(-1), own.sigmoid()
    box = torch.cat([shares[:, :2] - offsets, errors.sign()], 1) * box_weight[:, None]
    rows = torch.cat([box, box.new_zeros(len(box), 1), shares[:, 5:] - labels], 1) * (score * seeds[owner[0]])[:, None]
    cells = _cells(grad, len(anchor_mask), class_num).index_put_(owner, rows, accumulate=True)
    cells[..., 4] = (logits.sigmoid() - present) * weight * seeds[:, None, None, None]
    return grad


@yolo_loss.infer
def _(x: Spec, gt_box: Spec, gt_label: Spec, gt_score: Spec | None, *, anchor_mask: Ints) -> tuple[Spec, Spec, Spec]:
    objectness = x.shaped((x.shape[0], len(anchor_mask), *x.shape[2:]))
    return x.shaped(x.shape[:1]), objectness, Spec(gt_box.shape[:2], dtypes.int32)
