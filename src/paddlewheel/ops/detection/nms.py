"""From scored boxes to detections: rows of label, score and coordinates."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.detection import batches, boxes as geometry
from paddlewheel.ops.detection.suppression import best, overlap, survivors
from paddlewheel.schema import UNKNOWN, Legacy, Pir, Spec
from paddlewheel.values.convert import Array
from paddlewheel.values.nested import Ragged

Found = tuple[Array, Array]
"""Detections, and the position of each one's box in the input."""
Results = tuple[Ragged, Ragged, torch.Tensor]


def _array(x: torch.Tensor) -> Array:
    return x.to(torch.promote_types(x.dtype, torch.float32)).numpy(force=True)  # type: ignore[no-any-return]


def _rows(label: int, scores: Array, boxes: Array) -> Array:
    return np.column_stack([np.full_like(scores, label), scores, boxes])


def _merged(classes: Iterable[Found], width: int) -> Found:
    rows, positions = zip((np.zeros((0, width + 2), np.float32), np.zeros(0, np.int64)), *classes, strict=True)
    return np.concatenate(rows), np.concatenate(positions)


def _strongest(found: Found, most: int) -> Found:
    """The rows with the highest scores, in the order that they had."""
    kept = np.sort(best(found[0][:, 1], most=most))
    return found[0][kept], found[1][kept]


def _floors(scores: Array, threshold: float, wanted: int) -> Iterator[float]:
    """Ever lower scores, with several times as many above each, and last `threshold` itself."""
    passed, count = scores[scores > threshold], 4 * wanted
    while 0 < 2 * count < len(passed):
        yield np.partition(passed, -count)[-count]
        count *= 4
    yield threshold


def _results(images: Sequence[Found], like: torch.Tensor) -> Results:
    rows = batches.joined([torch.from_numpy(each).to(like) for each, _ in images])
    positions = batches.joined([torch.from_numpy(each).to(like.device, torch.int32)[:, None] for _, each in images])
    return rows, positions, batches.counts_of(rows)


def _or_marker(rows: Ragged) -> Ragged:
    """The oldest ops answer "nothing found" with a single -1."""
    return rows if len(rows.data) else Ragged(rows.data.new_full((1, 1), -1), ((0, 1),))


def _specs(bboxes: Spec, scores: Spec, *others: Any) -> tuple[Spec, Spec, Spec]:
    if bboxes.ndim != 3 or scores.ndim not in (2, 3):
        raise InvalidArgument(f"Boxes need 3 axes and scores 2 or 3, but they have {bboxes.ndim} and {scores.ndim}.")
    return batches.rows_spec(bboxes.shape[2] + 2, bboxes.dtype), batches.rows_spec(1, dtypes.int32), batches.COUNTS


def _check_shared_boxes(bboxes: torch.Tensor, scores: torch.Tensor) -> None:
    if bboxes.ndim != 3 or scores.ndim != 3 or bboxes.shape[:2] != scores.shape[::2]:
        raise InvalidArgument("Boxes must have the shape [images, boxes, 4] and scores [images, classes, boxes].")


@detached_op(
    legacy=[
        Legacy("multiclass_nms3", bboxes="BBoxes", out=("Out", "Index", "NmsRoisNum"), fixed={"version": 3}),
        Legacy("multiclass_nms2", bboxes="BBoxes", out=("Out", "Index"), fixed={"version": 2}),
        Legacy("multiclass_nms", bboxes="BBoxes", fixed={"version": 1}),
    ],
    pir=Pir("multiclass_nms3"),
    infer=_specs,
)
def multiclass_nms(
    bboxes: Ragged,
    scores: torch.Tensor,
    rois_num: torch.Tensor | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
    version: int = 3,
) -> Results:
    """Scores with 3 axes share their boxes between classes. With 2, each class has boxes of its own."""
    boxes, values, pixel = _array(bboxes.data), _array(scores), int(not normalized)

    def suppressed(label: int, own: Array, score: Array, positions: Array, above: float) -> Found:
        kept = survivors(own, best(score, above, nms_top_k), nms_threshold, nms_eta, pixel)
        kept = kept if scores.ndim == 3 else np.sort(kept)
        return _rows(label, score[kept], own[kept]), positions[kept]

    def detections(own: Array, score: Array, positions: Array) -> Found:
        """Of one image, with a row for each class. Only a stronger box suppresses one, so the weak can wait."""
        for above in _floors(score, score_threshold, keep_top_k):
            labels = (k for k in np.flatnonzero((score > above).any(1)).tolist() if k != background_label)
            found = _merged((suppressed(k, own[k], score[k], positions[k], above) for k in labels), boxes.shape[2])
            if len(found[0]) >= keep_top_k:
                break
        return _strongest(found, keep_top_k)

    if scores.ndim == 3:
        _check_shared_boxes(bboxes.data, scores)
        places = np.broadcast_to(np.arange(boxes[..., 0].size).reshape(len(boxes), 1, boxes.shape[1]), values.shape)
        shared = np.broadcast_to(boxes[:, None], (*values.shape, boxes.shape[2]))
        images = list(map(detections, shared, values, places))
    else:
        places = np.arange(values.size).reshape(values.shape)
        spans = itertools.starmap(slice, itertools.pairwise(batches.offsets(bboxes, rois_num)))
        images = [detections(boxes[i].swapaxes(0, 1), values[i].T, places[i].T) for i in spans]
    rows, positions, counts = _results(images, scores)
    return _or_marker(rows) if version == 1 else rows, positions, counts


@detached_op(legacy=Legacy("matrix_nms", bboxes="BBoxes", out=("Out", "Index", "RoisNum")), pir=True, infer=_specs)
def matrix_nms(
    bboxes: torch.Tensor,
    scores: torch.Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> Results:
    _check_shared_boxes(bboxes, scores)

    def decayed(label: int, boxes: Array, score: Array, start: int) -> Found:
        order = best(score, score_threshold, nms_top_k)
        iou = np.triu(overlap(boxes[order, None], boxes[order], int(not normalized)), 1)
        own = iou.max(0, initial=0)[:, None]  # How far each suppressing box is suppressed itself.
        with np.errstate(divide="ignore", invalid="ignore"):
            decay = np.exp((own**2 - iou**2) * gaussian_sigma) if use_gaussian else (1 - iou) / (1 - own)
        lowered = score[order] * np.fmin.reduce(decay, 0, initial=1)
        kept = lowered > post_threshold
        return _rows(label, lowered[kept], boxes[order[kept]]), order[kept] + start

    images = []
    for index, (boxes, values) in enumerate(zip(_array(bboxes), _array(scores), strict=True)):
        classes = (
            decayed(k, boxes, each, index * len(boxes)) for k, each in enumerate(values) if k != background_label
        )
        rows, positions = _merged(classes, 4)
        order = best(rows[:, 1], most=keep_top_k)
        images.append((rows[order], positions[order]))
    return _results(images, scores)


def _blend(boxes: Array, scores: Array, threshold: float, pixel: int) -> Array:
    """In place, merge each box into the last unmerged one if the two overlap, weighted by their scores, which add up.

    The result has the places of the unmerged boxes.
    """
    leaders: list[int] = []
    for at, (box, score) in enumerate(zip(boxes, scores, strict=True)):
        if leaders and overlap(box, boxes[leaders[-1:]], pixel)[0] > threshold:
            last = leaders[-1]
            boxes[last] = (box * score + boxes[last] * scores[last]) / (score + scores[last])
            scores[last] += score
        else:
            leaders.append(at)
    return np.array(leaders, np.int64)


@detached_op(legacy=Legacy("locality_aware_nms", bboxes="BBoxes"), infer=lambda *inputs: _specs(*inputs)[0])
def locality_aware_nms(
    bboxes: torch.Tensor,
    scores: torch.Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = -1,
) -> Ragged:
    _check_shared_boxes(bboxes, scores)
    pixel = int(not normalized)

    def suppressed(boxes: Array, score: Array) -> Array:
        leaders = _blend(boxes, score, nms_threshold, pixel)
        order = leaders[best(score[leaders], score_threshold, nms_top_k)]
        return np.asarray(survivors(boxes, order, nms_threshold, nms_eta, pixel), np.int64)

    images = []
    for boxes, values in zip(_array(bboxes).copy(), _array(scores).copy(), strict=True):
        # As in Paddle, the classes share the boxes, so each reports what all of them have merged.
        kept = {k: suppressed(boxes, each) for k, each in enumerate(values) if k != background_label}
        images.append(_merged(((_rows(k, values[k, at], boxes[at]), at) for k, at in kept.items()), boxes.shape[1]))
    return _or_marker(_results([_strongest(each, keep_top_k) for each in images], scores)[0])


@detached_op(
    legacy=Legacy("nms", out="KeepBoxesIdxs"),
    pir=Pir(iou_threshold="threshold"),
    infer=lambda boxes: Spec((UNKNOWN,), dtypes.int64),
)
def nms(boxes: torch.Tensor, *, iou_threshold: float = 1.0) -> torch.Tensor:
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise InvalidArgument(f"`boxes` must have the shape [boxes, 4], but it is {list(boxes.shape)}.")
    return torch.from_numpy(survivors(_array(boxes), np.arange(len(boxes)), iou_threshold, 1, 0)).to(boxes.device)


@detached_op(
    legacy=Legacy("retinanet_detection_output", bboxes="BBoxes"),
    infer=lambda bboxes, *others: batches.rows_spec(6, bboxes[0].dtype),
)
def retinanet_detection_output(
    bboxes: list[torch.Tensor],
    scores: list[torch.Tensor],
    anchors: list[torch.Tensor],
    im_info: torch.Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float,
) -> Ragged:
    """The coarsest level is not thresholded. Labels count from 1."""
    images = []
    for image, info in enumerate(im_info):
        levels = []
        for level, (deltas, values, priors) in enumerate(zip(bboxes, scores, anchors, strict=True)):
            flat = _array(values[image]).reshape(-1)
            chosen = best(flat, score_threshold if level < len(scores) - 1 else 0, nms_top_k)
            rows, labels = np.divmod(chosen, values.shape[2])
            boxes = geometry.decoded(deltas[image][rows], priors[rows], 1) / info[2]
            levels.append((labels, flat[chosen], _array(geometry.clipped(boxes, geometry.original_size(info), 1))))
        labels, score, placed = map(np.concatenate, zip(*levels, strict=True))
        classes = []
        for label in np.unique(labels):
            kept = survivors(placed, best(np.where(labels == label, score, -np.inf)), nms_threshold, nms_eta, 1)
            classes.append((_rows(label + 1, score[kept], placed[kept]), kept))
        found, positions = _merged(classes, 4)
        order = best(found[:, 1], most=keep_top_k)
        images.append((found[order], positions[order]))
    return _results(images, scores[0])[0]
