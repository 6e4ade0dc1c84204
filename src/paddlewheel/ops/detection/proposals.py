"""The regions that a two-stage detector proposes, and their way through the levels of a feature pyramid."""

from __future__ import annotations

from typing import Any

import torch

from paddlewheel.core import dtypes
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.detection import batches, boxes as geometry
from paddlewheel.ops.detection.suppression import best, survivors
from paddlewheel.schema import UNKNOWN, Legacy, Pir, Spec
from paddlewheel.values.nested import Ragged, offsets_of

_LIMITS: dict[str, Any] = {"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"}
_OUTS = ("RpnRois", "RpnRoiProbs", "RpnRoisNum")


@detached_op(
    legacy=[
        Legacy("generate_proposals_v2", image="ImShape", out=_OUTS, fixed={"scaled": False}, **_LIMITS),
        Legacy("generate_proposals", image="ImInfo", out=(*_OUTS, "RpnRoisLod"), fixed={"scaled": True}, **_LIMITS),
    ],
    pir=True,
)
def generate_proposals(
    scores: torch.Tensor,
    bbox_deltas: torch.Tensor,
    image: torch.Tensor,
    anchors: torch.Tensor,
    variances: torch.Tensor,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
    scaled: bool = False,
) -> tuple[Ragged, Ragged, torch.Tensor, torch.Tensor]:
    """Each row of `image` is height and width, and if `scaled`, the factor by which the image was resized.

    An image without a usable proposal gets one empty box.
    """
    pixel, regions, chances = int(pixel_offset), [], []
    for score, deltas, info in zip(scores.movedim(1, -1), bbox_deltas.movedim(1, -1), image, strict=True):
        score = score.reshape(-1)
        order = best(score.numpy(force=True), most=pre_nms_top_n or -1)
        shifts = deltas.reshape(-1, 4)[order] * variances.reshape(-1, 4)[order]
        boxes = geometry.decoded(shifts, anchors.reshape(-1, 4)[order], pixel, geometry.LARGEST_GROWTH)
        boxes = geometry.clipped(boxes, info, pixel)
        usable = (geometry.sizes(boxes / info[2] if scaled else boxes, pixel) >= max(min_size, 1)).all(1)
        boxes, score = boxes[usable], score[order][usable]
        if not len(boxes):
            boxes, score = boxes.new_zeros(1, 4), score.new_zeros(1)
        elif nms_thresh > 0:
            everyone = torch.arange(len(boxes)).numpy()
            kept = survivors(boxes.numpy(force=True), everyone, nms_thresh, eta, pixel, post_nms_top_n or -1)
            boxes, score = boxes[kept], score[kept]
        regions.append(boxes)
        chances.append(score[:, None])
    counts = batches.counts_of(rois := batches.joined(regions))
    return rois, batches.joined(chances), counts, counts.cumsum(0)


@generate_proposals.infer
def _(scores: Spec, *others: Spec) -> tuple[Spec, ...]:
    rows = batches.rows_spec(4, scores.dtype), batches.rows_spec(1, scores.dtype)
    return *rows, batches.COUNTS, batches.COUNTS.typed(dtypes.int64)


def _picked(rois: torch.Tensor, images: torch.Tensor, chosen: torch.Tensor, batch: int) -> Ragged:
    return Ragged(rois[chosen], (offsets_of(images[chosen].bincount(minlength=batch).tolist()),))


@detached_op(
    legacy=Legacy("distribute_fpn_proposals", out=("MultiFpnRois", "RestoreIndex", "MultiLevelRoIsNum")),
    pir=Pir(results="MultiFpnRois* MultiLevelRoIsNum* RestoreIndex"),
)
def distribute_fpn_proposals(
    fpn_rois: Ragged,
    rois_num: torch.Tensor | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> tuple[list[Ragged], torch.Tensor, list[torch.Tensor]]:
    rois, starts = fpn_rois.data, batches.offsets(fpn_rois, rois_num)
    area = geometry.sizes(rois, int(pixel_offset)).prod(1) * (geometry.sizes(rois, 0) >= 0).all(1)
    levels = (torch.log2(area.sqrt() / refer_scale + 1e-6) + refer_level).floor().clamp(min_level, max_level)
    images = batches.image_of_each(starts, rois.device)
    parts = [_picked(rois, images, levels == level, len(starts) - 1) for level in range(min_level, max_level + 1)]
    return parts, levels.argsort(stable=True).argsort().int()[:, None], list(map(batches.counts_of, parts))


@distribute_fpn_proposals.infer
def _(fpn_rois: Spec, rois_num: Spec | None, *, min_level: int, max_level: int) -> tuple[Any, ...]:
    count = max_level - min_level + 1
    return [batches.rows_spec(4, fpn_rois.dtype)] * count, Spec((UNKNOWN, 1), dtypes.int32), [batches.COUNTS] * count


@detached_op(
    legacy=Legacy(
        "collect_fpn_proposals", counts="MultiLevelRoIsNum", out=("FpnRois", "RoisNum"), post_nms_top_n="post_nms_topN"
    ),
    pir=Pir(post_nms_top_n="post_nms_topn"),
    infer=lambda rois, *others: (batches.rows_spec(4, rois[0].dtype), batches.COUNTS),
)
def collect_fpn_proposals(
    multi_level_rois: list[Ragged],
    multi_level_scores: list[torch.Tensor],
    counts: list[torch.Tensor] | None,
    *,
    post_nms_top_n: int,
) -> tuple[Ragged, torch.Tensor]:
    """The limit holds for the whole batch."""
    starts = [batches.offsets(each, counts[level] if counts else None) for level, each in enumerate(multi_level_rois)]
    rois = torch.cat([each.data for each in multi_level_rois])
    images = torch.cat([batches.image_of_each(each, rois.device) for each in starts])
    scores = torch.cat([each.reshape(-1) for each in multi_level_scores])
    chosen = scores.argsort(descending=True, stable=True)[:post_nms_top_n]
    found = _picked(rois, images, chosen[images[chosen].argsort(stable=True)], len(starts[0]) - 1)
    return found, batches.counts_of(found)
