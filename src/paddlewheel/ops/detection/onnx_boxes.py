"""ONNX rules of the ops that place, code and clip boxes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.errors import Unimplemented
from paddlewheel.ir import Edge, Graph, Wire
from paddlewheel.ops.detection import boxes, evaluation, images, matching, priors, targets, yolo
from paddlewheel.ops.detection.priors import Floats
from paddlewheel.schema import without_onnx


def counts_of(g: Graph, rows: Edge, counts: Wire | None) -> Wire:
    """How many rows belong to each image. With neither counts nor a LoD, all belong to one."""
    if found := counts or rows.counts:
        return g.vector(found)
    if rows.spec.lod_level:
        raise Unimplemented(
            "Its boxes are shared out among images by a LoD that is fed.", hint="Pass their counts too."
        )
    return g.vector([rows.size(0)])


def image_of_each(g: Graph, rows: Wire, counts: Wire) -> Wire:
    return (g.arange(rows.size(0))[:, None] >= g.CumSum(counts, 0)).to(dtypes.int64).sum(1)


def sizes(corners: Wire, pixel: float) -> Wire:
    return corners[..., 2:4] - corners[..., :2] + pixel


def product(pairs: Wire) -> Wire:
    return pairs[..., 0] * pairs[..., 1]


def decoded(g: Graph, deltas: Wire, anchors: Wire, pixel: float, limit: float | None = None) -> Wire:
    unit, growth = sizes(anchors, pixel), deltas[..., 2:]
    centre = deltas[..., :2] * unit + anchors[..., :2] + unit / 2
    half = g.Exp(growth if limit is None else growth.at_most(limit)) * unit / 2
    return g.Concat(centre - half, centre + half - pixel, axis=-1)


def clipped(corners: Wire, height_and_width: Wire, pixel: float) -> Wire:
    return corners.at_most(height_and_width.take([1, 0, 1, 0], -1) - pixel).at_least(0)


def rounded(g: Graph, x: Wire) -> Wire:
    return g.Floor(abs(x) + 0.5) * g.Sign(x)


def _cells(g: Graph, x: Wire, dtype: dtypes.DType) -> Wire:
    """The column and the row of each cell of a map, on the last of three axes."""
    columns, rows = g.arange(x.size(3), dtype), g.arange(x.size(2), dtype)[:, None]
    return g.stack([columns + rows * 0, rows + columns * 0], -1)


def _extent(g: Graph, x: Wire, dtype: dtypes.DType) -> Wire:
    """Width and height."""
    return g.Shape(x).take([3, 2]).to(dtype)


@boxes.iou_similarity.onnx
def _(g: Graph, x: Edge, y: Edge, *, box_normalized: bool) -> Any:
    a, pixel = x[..., None, :], int(not box_normalized)
    area = product((a[..., 2:].at_most(y[..., 2:]) - a[..., :2].at_least(y[..., :2]) + pixel).at_least(0))
    return g.Where(area > 0, area / (product(sizes(a, pixel)) + product(sizes(y, pixel)) - area), 0)


@boxes.box_coder.onnx
def _(
    g: Graph, prior: Edge, prior_var: Edge | None, target: Edge, *, code_type: str, box_normalized: bool, axis: int,
    variance: Floats,
) -> Any:  # fmt: skip
    pixel, spread = int(not box_normalized), prior_var or g.constant([variance or (1,) * 4], prior.dtype)
    if not boxes.encodes(code_type):
        return decoded(g, target * g.Unsqueeze(spread, [axis]), g.Unsqueeze(prior, [axis]), pixel)
    own, unit = sizes(moved := target[:, None] - pixel / 2, pixel), sizes(prior, pixel)
    shift = moved[..., :2] + own / 2 - (prior[..., :2] + unit / 2)
    return g.Concat(shift / unit, g.Log(abs(own / unit)), axis=-1) / spread


@boxes.box_clip.onnx
def _(g: Graph, x: Edge, im_info: Edge) -> Any:
    info = im_info.reshape(-1, 3)
    info = info.take(image_of_each(g, x, counts_of(g, x, None))) if x.spec.lod_level else info
    limits = rounded(g, info[:, None, :2] / info[:, None, 2:]).to(x.dtype)
    return clipped(x.reshape(0, -1, 4), limits, 1).shaped(g.Shape(x))


boxes.polygon_box_transform.onnx(
    lambda g, x: g.Tile(_cells(g, x, x.dtype).permute(2, 0, 1) * 4, [x.size(1) / 2, 1, 1]) - x
)


@boxes.box_decoder_and_assign.onnx
def _(g: Graph, prior: Edge, prior_var: Edge, target: Edge, score: Edge, *, box_clip: float) -> Any:
    found = decoded(g, target.reshape(0, -1, 4) * prior_var.reshape(-1)[:4], prior[:, None], 1, box_clip)
    # The prior stands in for the background, which is chosen only if it is the one class.
    best = g.ArgMax(g.Where(g.arange(score.size(1)) > 0, score, -math.inf), axis=1)
    choices = g.Concat(prior[:, None], found[:, 1:], axis=1)
    return found.reshape(0, -1), g.GatherElements(choices, g.Expand(best[..., None], [1, 1, 4]), axis=1)[:, 0]


def _placed(g: Graph, x: Edge, shapes: Any, steps: Wire, start: Wire) -> Wire:
    """`shapes` is a wire or a list of `priors.Shape`s."""
    table = shapes if isinstance(shapes, Wire) else g.constant(shapes, steps.dtype)
    centres = (_cells(g, x, steps.dtype) * steps + start)[:, :, None] + table[:, :2]
    return g.Concat(centres - table[:, 2:] / 2, centres + table[:, 2:] / 2, axis=-1)


def _steps(g: Graph, x: Edge, image: Edge, step_w: float, step_h: float) -> Wire:
    dtype = x.dtype if x.dtype.is_inexact else dtypes.float32
    return g.vector([step_w, step_h], dtype) if step_w and step_h else _extent(g, image, dtype) / _extent(g, x, dtype)


def _in_image(g: Graph, x: Edge, image: Edge, shapes: Any, steps: Wire, offset: float) -> Wire:
    return _placed(g, x, shapes, steps, steps * offset) / g.Tile(_extent(g, image, steps.dtype), [2])


def _with_variances(g: Graph, corners: Wire, variances: Floats) -> tuple[Wire, Wire]:
    return corners, g.Expand(g.vector(variances, corners.dtype), g.Shape(corners))


@priors.prior_box.onnx
def _(
    g: Graph, x: Edge, image: Edge, *, min_sizes: Floats, max_sizes: Floats, aspect_ratios: Floats, variances: Floats,
    flip: bool, clip: bool, step_w: float, step_h: float, offset: float, min_max_aspect_ratios_order: bool,
) -> Any:  # fmt: skip
    shapes = priors.prior_shapes(min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order)
    corners = _in_image(g, x, image, shapes, _steps(g, x, image, step_w, step_h), offset)
    return _with_variances(g, g.Clip(corners, 0, 1) if clip else corners, variances)


@priors.density_prior_box.onnx
def _(
    g: Graph, x: Edge, image: Edge, *, variances: Floats, densities: Sequence[int], fixed_sizes: Floats,
    fixed_ratios: Floats, clip: bool, flatten_to_2d: bool, step_w: float, step_h: float, offset: float,
) -> Any:  # fmt: skip
    steps = _steps(g, x, image, step_w, step_h)
    rows = [
        (column + 0.5, row + 0.5, density, size * math.sqrt(ratio), size / math.sqrt(ratio))
        for size, density in zip(fixed_sizes, densities, strict=True)
        for ratio, row, column in itertools.product(fixed_ratios, range(density), range(density))
    ]
    table, cell = g.constant(rows, steps.dtype), g.Floor(steps.sum() / 2)
    shapes = g.Concat(table[:, :2] * g.Floor(cell / table[:, 2:3]) - cell / 2, table[:, 3:], axis=1)
    corners = _in_image(g, x, image, shapes, steps, offset)
    if clip:
        corners = g.Clip(corners, 0, 1)
    else:
        corners = g.Concat(corners[..., :2].at_least(0), corners[..., 2:].at_most(1), axis=-1)
    return _with_variances(g, corners.reshape(-1, 4) if flatten_to_2d else corners, variances)


@priors.anchor_generator.onnx
def _(
    g: Graph, x: Edge, *, anchor_sizes: Floats, aspect_ratios: Floats, variances: Floats, stride: Floats, offset: float
) -> Any:
    steps = g.vector(stride, x.dtype if x.dtype.is_inexact else dtypes.float32)
    shapes = priors.anchor_shapes(anchor_sizes, aspect_ratios, stride)
    return _with_variances(g, _placed(g, x, shapes, steps, (steps - 1) * offset), variances)


@yolo.yolo_box.onnx
def _(
    g: Graph, x: Edge, img_size: Edge, *, anchors: Sequence[int], class_num: int, conf_thresh: float,
    downsample_ratio: int, clip_bbox: bool, scale_x_y: float, iou_aware: bool, iou_aware_factor: float,
) -> Any:  # fmt: skip
    count, extent = len(anchors) // 2, _extent(g, x, x.dtype)
    cells = (x[:, count:] if iou_aware else x).reshape(0, count, 5 + class_num, -1).permute(0, 1, 3, 2)
    confidence = g.Sigmoid(cells[..., 4:5])
    if iou_aware:
        overlap = g.Sigmoid(x[:, :count].reshape(0, count, -1, 1))
        confidence = confidence ** (1 - iou_aware_factor) * overlap**iou_aware_factor
    centre = (_cells(g, x, x.dtype).reshape(-1, 2) + (g.Sigmoid(cells[..., :2]) - 0.5) * scale_x_y + 0.5) / extent
    half = g.Exp(cells[..., 2:4]) * (
        g.constant(np.reshape(anchors, (-1, 1, 2)) / downsample_ratio / 2, x.dtype) / extent
    )
    size = img_size.to(x.dtype).take([1, 0], 1)[:, None, None]
    low, high = (centre - half) * size, (centre + half) * size
    corners = g.Concat(low.at_least(0), high.at_most(size - 1), axis=-1) if clip_bbox else g.Concat(low, high, axis=-1)
    weak, scores = confidence < conf_thresh, g.Sigmoid(cells[..., 5:]) * confidence
    return g.Where(weak, 0, corners).reshape(0, -1, 4), g.Where(weak, 0, scores).reshape(0, -1, class_num)


without_onnx(
    "it makes the targets or the loss of a detector's training",
    matching.bipartite_match, matching.target_assign, matching.mine_hard_examples, matching.sigmoid_focal_loss,
    targets.rpn_target_assign, targets.retinanet_target_assign, targets.generate_proposal_labels,
    targets.generate_mask_labels, yolo.yolo_loss,
)  # fmt: skip
without_onnx("it is a metric over sequences with a LoD", evaluation.detection_map)
without_onnx("it reads or decodes a file", images.read_file, images.decode_jpeg)
