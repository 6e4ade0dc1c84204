"""ONNX rules of the ops that choose among scored boxes.

All images and classes are handled at once, as masks over candidates in the order of their scores. Only the last step
makes a tensor whose size depends on values.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.detection import boxes as geometry, nms, onnx_boxes, proposals
from paddlewheel.ops.detection.onnx_boxes import counts_of, image_of_each, product, sizes
from paddlewheel.schema import without_onnx


def _best(g: Graph, scores: Wire, most: int) -> list[Wire]:
    """The highest on the last axis and their positions, in a stable order. A negative `most` is no limit."""
    count = scores.size(-1)
    return g.TopK(scores, [count if most < 0 else count.at_most(most)], axis=-1, outputs=2)


def _rows_at(g: Graph, rows: Wire, order: Wire) -> Wire:
    """For rows of the shape [groups, boxes, 4] and an order of the shape [groups, chosen]."""
    return g.GatherElements(rows, g.Tile(order[..., None], [1, 1, 4]), axis=1)


def _put_back(g: Graph, mask: Wire, order: Wire, like: Wire) -> Wire:
    """A mask over sorted candidates as one over all of `like`."""
    return g.ScatterElements(g.full(g.Shape(like), 0, dtypes.int32), order, mask.to(dtypes.int32), axis=-1) > 0


def _among_strongest(g: Graph, kept: Wire, scores: Wire, most: int) -> Wire:
    """Of what each image keeps, on all the axes after the first, only the `most` with the highest scores."""
    if most < 0:
        return kept
    flat = g.Flatten(g.Where(kept, scores, -math.inf), axis=1)
    order = _best(g, flat, most)[1]
    return kept & _put_back(g, order >= 0, order, flat).shaped(g.Shape(kept))


def _overlap(g: Graph, one: Wire, others: Wire, pixel: int) -> Wire:
    common = one[..., 2:].at_most(others[..., 2:]) - one[..., :2].at_least(others[..., :2])
    shared = product(common + pixel)
    union = product(sizes(one, pixel)) + product(sizes(others, pixel)) - shared
    return g.Where((common[..., 0].at_most(common[..., 1]) >= 0) & (shared > 0), shared / union, 0)


def _survivors_in_turn(g: Graph, boxes: Wire, valid: Wire, threshold: float, eta: float, pixel: int) -> Wire:
    def step(g: Graph, at: Wire, kept: Wire, worst: Wire, limit: Wire) -> Sequence[Wire]:
        alive = valid[:, at, None] & ((worst[:, at, None] <= limit) | ~kept.any(1, True))
        worst = g.Where(alive, worst.at_least(_overlap(g, boxes[:, at, None], boxes, pixel)), worst)
        return kept | (alive & places.equals(at)), worst, g.Where(alive & (limit > 0.5), limit * min(eta, 1), limit)

    places, zeros = g.arange(boxes.size(1)), g.full(g.Shape(valid), 0, boxes.dtype)
    limits = g.full([boxes.size(0), 1], threshold, boxes.dtype)
    return g.loop(boxes.size(1), step, zeros > 0, zeros, limits)[0]


def _survivors(g: Graph, boxes: Wire, valid: Wire, threshold: float, eta: float, pixel: int, most: int = -1) -> Wire:
    """Which of the `valid` sorted boxes, of the shape [groups, boxes, 4], survive."""
    if threshold < 0 or (eta < 1 and threshold > 0.5):
        kept = _survivors_in_turn(g, boxes, valid, threshold, eta, pixel)
        return kept if most < 0 else kept & (g.CumSum(kept.to(dtypes.int32), 1) <= most)
    count, boxes = boxes.size(1), boxes.to(dtypes.float32)
    # ONNX would turn an inverted box around. One without area overlaps nothing.
    corners = g.Where((sizes(boxes, 0) < 0).any(-1, True), 0, boxes + g.vector([0, 0, pixel, pixel], boxes.dtype))
    ranks = g.Where(valid, (count - g.arange(count)).to(boxes.dtype), -1)  # Runtimes order equal scores differently.
    limits = [count if most < 0 else most], *(g.vector([each], boxes.dtype) for each in (min(threshold, 1), 0))
    chosen = g.NonMaxSuppression(corners, ranks[:, None], *limits)
    places = chosen[:, 0] * count + chosen[:, 2]
    marks = g.ScatterElements(g.full([g.Size(valid)], 0, places.dtype), places, places + 1)
    return marks.shaped(g.Shape(valid)) > 0


def _counted(rows: Wire, counts: Wire) -> Wire:
    rows.counts = counts.to(dtypes.int32)
    return rows


def _detections(g: Graph, labels: Wire, scores: Wire, boxes: Wire, places: Wire, counts: Wire) -> tuple[Wire, ...]:
    """`places` are rows of `boxes`."""
    rows = g.Concat(labels.to(scores.dtype)[:, None], scores[:, None], boxes.reshape(-1, 4).take(places), axis=1)
    return _counted(rows, counts), _counted(places.to(dtypes.int32)[:, None], counts), counts.to(dtypes.int32)


def _where(g: Graph, kept: Wire) -> Wire:
    """The positions in the flattened mask."""
    return g.NonZero(g.vector(kept, dtypes.bool_))[0]


def _picked(g: Graph, values: Wire, at: Wire) -> Wire:
    return g.vector(values, values.dtype).take(at)


def _require_boxes(boxes: Edge) -> None:
    if boxes.shape[-1] != 4:
        raise Unimplemented(f"ONNX suppresses only boxes of 4 numbers, but their shape is {list(boxes.shape)}.")


@nms.multiclass_nms.onnx
def _(
    g: Graph, boxes: Edge, scores: Edge, rois_num: Edge | None, *, score_threshold: float, nms_top_k: int,
    keep_top_k: int, nms_threshold: float, normalized: bool, nms_eta: float, background_label: int, version: int,
) -> Any:  # fmt: skip
    _require_boxes(boxes)
    classes, values = scores.size(1), scores
    labels = g.arange(classes)[:, None]
    if scores.ndim == 2:  # Pad each image to the most boxes of any.
        counts = counts_of(g, boxes, rois_num)
        within = g.arange(counts.max())
        rows = (g.CumSum(counts, 0, exclusive=1)[:, None] + within).at_most(scores.size(0) - 1)[:, None]
        places = rows * classes + labels
        values = g.Where(within < counts[:, None, None], _picked(g, scores, places), -math.inf)
    top, order = _best(g, values, nms_top_k)
    if scores.ndim == 2:
        ranked = g.GatherElements(places, order, axis=2)
    else:
        ranked = order + (g.arange(scores.size(0)) * scores.size(2))[:, None, None]
    groups, valid = [top.size(0) * classes, top.size(2)], (top > score_threshold) & ~labels.equals(background_label)
    candidates = boxes.reshape(-1, 4).take(ranked.shaped(groups))
    kept = _survivors(g, candidates, valid.shaped(groups), nms_threshold, nms_eta, int(not normalized))
    kept = kept.shaped(g.Shape(top))
    if scores.ndim == 2:  # These come out in the order of the input.
        kept, top, ranked = _put_back(g, kept, order, values), values, places
    at = _where(g, kept := _among_strongest(g, kept, top, keep_top_k))
    found = at / top.size(2).at_least(1) % classes, _picked(g, top, at), boxes, _picked(g, ranked, at)
    rows, *others = _detections(g, *found, kept.sum((1, 2)))
    if version == 1:  # "Nothing found" is a single -1.
        count, marked = rows.size(0), g.Concat(rows, g.full([1, 6], -1, rows.dtype), axis=0)
        rows = _counted(marked[: count.at_least(1), : g.Where(count > 0, 6, 1)], others[1])
    return rows, *others


@nms.matrix_nms.onnx
def _(
    g: Graph, boxes: Edge, scores: Edge, *, score_threshold: float, nms_top_k: int, keep_top_k: int,
    post_threshold: float, use_gaussian: bool, gaussian_sigma: float, background_label: int, normalized: bool,
) -> Any:  # fmt: skip
    """A class at a time and only for its candidates, since the matrix grows with the square of their number."""

    def decayed(g: Graph, group: Wire) -> Sequence[Wire]:
        own = flat.take(groups[group, : passed[group].at_least(1)])
        iou = g.Trilu(_overlap(g, own[:, None], own, int(not normalized)), g.scalar(1), upper=1)
        worst = iou.max(0)[:, None]
        decay = g.Exp((worst * worst - iou * iou) * gaussian_sigma) if use_gaussian else (1 - iou) / (1 - worst)
        return [g.Pad(g.Where(decay < 1, decay, 1).min(0), [0, width - own.size(0)])]

    _require_boxes(boxes)
    (top, order), flat = _best(g, scores, nms_top_k), boxes.reshape(-1, 4)
    valid = (top > score_threshold) & ~g.arange(scores.size(1))[:, None].equals(background_label)
    places, width = order + (g.arange(scores.size(0)) * scores.size(2))[:, None, None], top.size(2)
    groups, passed = g.Flatten(places, axis=2), g.vector(valid.sum(2))
    lowered = top * g.loop(groups.size(0), decayed)[0].shaped(g.Shape(top))
    top, order = _best(g, g.Flatten(g.Where(valid & (lowered > post_threshold), lowered, -math.inf)), keep_top_k)
    at, places = _where(g, kept := top > -math.inf), g.GatherElements(g.Flatten(places), order, axis=1)
    found = _picked(g, order, at) / width.at_least(1), _picked(g, top, at), boxes, _picked(g, places, at)
    return _detections(g, *found, kept.sum(1))


@nms.nms.onnx
def _(g: Graph, boxes: Edge, *, iou_threshold: float) -> Any:
    return _where(g, _survivors(g, boxes[None], g.arange(boxes.size(0))[None] >= 0, iou_threshold, 1, 0))


@nms.retinanet_detection_output.onnx
def _(
    g: Graph, deltas: list[Edge], scores: list[Edge], anchors: list[Edge], info: Edge, *, score_threshold: float,
    nms_top_k: int, keep_top_k: int, nms_threshold: float, nms_eta: float,
) -> Any:  # fmt: skip
    classes, levels = scores[0].size(2), []
    for level, (shifts, values, priors) in enumerate(zip(deltas, scores, anchors, strict=True)):
        top, order = _best(g, g.Flatten(values), nms_top_k)
        placed = onnx_boxes.decoded(g, _rows_at(g, shifts, order / classes), priors.take(order / classes), 1)
        top = g.Where(top > (score_threshold if level < len(scores) - 1 else 0), top, -math.inf)
        levels.append((order % classes, top, placed))
    labels, score, boxes = (g.Concat(*column, axis=1) for column in zip(*levels, strict=True))
    scale = info[:, None, 2:]
    boxes = onnx_boxes.clipped(boxes / scale, onnx_boxes.rounded(g, info[:, None, :2] / scale), 1)
    top, order = _best(g, g.Where(labels[:, None].equals(g.arange(classes)[:, None]), score[:, None], -math.inf), -1)
    places, width = order + (g.arange(score.size(0)) * score.size(1))[:, None, None], score.size(1)
    candidates = boxes.reshape(-1, 4).take(g.Flatten(places, axis=2))
    kept = _survivors(g, candidates, g.Flatten(top, axis=2) > -math.inf, nms_threshold, nms_eta, 1)
    top, order = _best(g, g.Flatten(g.Where(kept.shaped(g.Shape(top)), top, -math.inf)), keep_top_k)
    at, places = _where(g, kept := top > -math.inf), g.GatherElements(g.Flatten(places), order, axis=1)
    found = _picked(g, order, at) / width.at_least(1) + 1, _picked(g, top, at), boxes, _picked(g, places, at)
    return _detections(g, *found, kept.sum(1))[0]


@proposals.generate_proposals.onnx
def _(
    g: Graph, scores: Edge, deltas: Edge, image: Edge, anchors: Edge, variances: Edge, *, pre_nms_top_n: int,
    post_nms_top_n: int, nms_thresh: float, min_size: float, eta: float, pixel_offset: bool, scaled: bool,
) -> Any:  # fmt: skip
    pixel, info = int(pixel_offset), image[:, None]
    top, order = _best(g, g.Flatten(scores.permute(0, 2, 3, 1)), pre_nms_top_n or -1)
    shifts = _rows_at(g, deltas.permute(0, 2, 3, 1).reshape(0, -1, 4), order) * variances.reshape(-1, 4).take(order)
    boxes = onnx_boxes.decoded(g, shifts, anchors.reshape(-1, 4).take(order), pixel, geometry.LARGEST_GROWTH)
    boxes = onnx_boxes.clipped(boxes, info, pixel)
    kept = (sizes(boxes / info[..., 2:3] if scaled else boxes, pixel) >= max(min_size, 1)).all(-1)
    if nms_thresh > 0:
        kept = _survivors(g, boxes, kept, nms_thresh, eta, pixel, post_nms_top_n or -1)
    kept = g.Concat(kept, ~kept.any(1, True), axis=1)  # One more box, all zeros, for an image that has no other.
    at, counts = _where(g, kept), kept.sum(1)
    rois, chances = g.Pad(boxes, [0, 0, 0, 0, 1, 0]).reshape(-1, 4), g.Pad(top, [0, 0, 0, 1]).reshape(-1, 1)
    ends = g.CumSum(counts.to(dtypes.int64), 0)
    return _counted(rois.take(at), counts), _counted(chances.take(at), counts), counts, ends


def _tally(g: Graph, images: Wire, counts: Wire) -> Wire:
    return g.arange(counts.size(0))[:, None].equals(images).sum(1)


def _ascending(g: Graph, keys: Wire) -> Wire:
    return g.TopK(keys, g.Shape(keys), largest=0, outputs=2)[1]


@proposals.distribute_fpn_proposals.onnx
def _(
    g: Graph, rois: Edge, rois_num: Edge | None, *, min_level: int, max_level: int, refer_level: int, refer_scale: int,
    pixel_offset: bool,
) -> Any:  # fmt: skip
    counts = counts_of(g, rois, rois_num)
    side = g.Sqrt(g.Where((sizes(rois, 0) >= 0).all(1), product(sizes(rois, int(pixel_offset))), 0))
    # Comparing with each level's least size rounds alike in every runtime, which a logarithm does not.
    least = g.vector([2.0 ** (level + 1 - refer_level) for level in range(min_level, max_level)], rois.dtype)
    levels = ((side / refer_scale + 1e-6)[:, None] >= least).sum(1)
    chosen, images = (
        [_where(g, levels.equals(at)) for at in range(max_level - min_level + 1)],
        image_of_each(g, rois, counts),
    )
    tallies = [_tally(g, images.take(each), counts) for each in chosen]
    parts = [_counted(rois.take(each), tally) for each, tally in zip(chosen, tallies, strict=True)]
    order = g.Concat(*chosen, axis=0)
    return parts, g.ScatterElements(order, order, g.arange(order.size(0))).to(dtypes.int32)[:, None], tallies


@proposals.collect_fpn_proposals.onnx
def _(g: Graph, rois: list[Edge], scores: list[Edge], counts: list[Edge] | None, *, post_nms_top_n: int) -> Any:
    each_level = [counts_of(g, each, counts[level] if counts else None) for level, each in enumerate(rois)]
    images = g.Concat(*(image_of_each(g, *level) for level in zip(rois, each_level, strict=True)), axis=0)
    chosen = _best(g, g.vector(scores, scores[0].dtype), post_nms_top_n)[1]
    tally = _tally(g, images := images.take(chosen), each_level[0])
    return _counted(g.Concat(*rois, axis=0).take(chosen.take(_ascending(g, images))), tally), tally


without_onnx("it merges and clips polygons, for which ONNX has no operator", nms.locality_aware_nms)
