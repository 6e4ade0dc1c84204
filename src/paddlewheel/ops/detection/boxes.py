"""The geometry of boxes: overlap, clipping, and offsets from other boxes."""

from __future__ import annotations

import math

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.detection import batches
from paddlewheel.ops.rules import same
from paddlewheel.schema import Legacy, Spec
from paddlewheel.values.nested import Ragged

LARGEST_GROWTH = math.log(1000 / 16)
"""The customary limit on the logarithm of a decoded box's size over its anchor's."""


def sizes(boxes: torch.Tensor, pixel: float) -> torch.Tensor:
    """Width and height. `pixel` is 1 for boxes in whole pixels, and otherwise 0."""
    return boxes[..., 2:4] - boxes[..., :2] + pixel


def overlaps(first: torch.Tensor, second: torch.Tensor, pixel: float) -> torch.Tensor:
    """Intersection over union of each box in `first` with each in `second`."""
    a, b = first.unsqueeze(-2), second.unsqueeze(-3)
    shared = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2]) + pixel
    area = shared.clamp(min=0).prod(-1)
    return torch.where(area > 0, area / (sizes(a, pixel).prod(-1) + sizes(b, pixel).prod(-1) - area), 0)


def encoded(boxes: torch.Tensor, anchors: torch.Tensor, pixel: float) -> torch.Tensor:
    own, unit = sizes(boxes, pixel), sizes(anchors, pixel)
    shift = boxes[..., :2] + own / 2 - (anchors[..., :2] + unit / 2)
    return torch.cat([shift / unit, (own / unit).abs().log()], -1)


def decoded(deltas: torch.Tensor, anchors: torch.Tensor, pixel: float, limit: float = math.inf) -> torch.Tensor:
    unit = sizes(anchors, pixel)
    centre = deltas[..., :2] * unit + anchors[..., :2] + unit / 2
    half = deltas[..., 2:].clamp(max=limit).exp() * unit / 2
    return torch.cat([centre - half, centre + half - pixel], -1)


def clipped(boxes: torch.Tensor, height_and_width: torch.Tensor, pixel: float) -> torch.Tensor:
    return torch.minimum(boxes, height_and_width[..., [1, 0, 1, 0]] - pixel).clamp(min=0)


def rounded(x: torch.Tensor) -> torch.Tensor:
    """Halves go away from zero, as in C."""
    return (x + 0.5 * x.sign()).trunc()


def original_size(im_info: torch.Tensor) -> torch.Tensor:
    """Height and width before resizing, from rows of height, width and scale."""
    return rounded(im_info[..., :2] / im_info[..., 2:])


@op(legacy="iou_similarity", infer=lambda x, y: x.shaped((x.shape[0], y.shape[0])), lod="x", differentiable=False)
def iou_similarity(x: torch.Tensor, y: torch.Tensor, *, box_normalized: bool = True) -> torch.Tensor:
    return overlaps(x, y, 0 if box_normalized else 1)


def encodes(code_type: str) -> bool:
    if code_type.lower().replace("_", "") not in ("encodecentersize", "decodecentersize"):
        raise InvalidArgument(f"`code_type` must be encode_center_size or decode_center_size, but it is {code_type!r}.")
    return code_type.lower().startswith("encode")


@op(legacy=Legacy("box_coder", out="OutputBox"), pir=True, lod="target_box", differentiable=False)
def box_coder(
    prior_box: torch.Tensor,
    prior_box_var: torch.Tensor | None,
    target_box: torch.Tensor,
    *,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: tuple[float, ...] = (),
) -> torch.Tensor:
    pixel = 0 if box_normalized else 1
    spread = prior_box.new_tensor([variance or (1,) * 4]) if prior_box_var is None else prior_box_var
    if encodes(code_type):
        # Paddle takes the target's centre without the half pixel that it adds to the prior's.
        return encoded(target_box.unsqueeze(1) - pixel / 2, prior_box, pixel) / spread
    return decoded(target_box * spread.unsqueeze(axis), prior_box.unsqueeze(axis), pixel)


@box_coder.infer
def _(prior_box: Spec, prior_box_var: Spec | None, target_box: Spec, *, code_type: str) -> Spec:
    return target_box.shaped((target_box.shape[0], prior_box.shape[0], 4) if encodes(code_type) else target_box.shape)


@op(legacy=Legacy("box_clip", out="Output"), pir=True, infer=lambda input, im_info: input, differentiable=False)
def box_clip(input: Ragged, im_info: torch.Tensor) -> Ragged:
    boxes = input.data.reshape(len(input.data), -1, 4)
    images = batches.image_of_each(batches.offsets(input), boxes.device) if input.lod else slice(None)
    limits = original_size(im_info.reshape(-1, 3))[images].unsqueeze(1).to(boxes.dtype)
    return Ragged(clipped(boxes, limits, 1).reshape(input.data.shape), input.lod)


@op(legacy=Legacy("polygon_box_transform", out="Output"), infer=same, differentiable=False)
def polygon_box_transform(input: torch.Tensor) -> torch.Tensor:
    """Channels alternate between x and y offsets, on a map a quarter the size of the image."""
    rows, columns = (torch.arange(size, device=input.device) * 4 for size in input.shape[2:])
    grid = torch.stack(torch.meshgrid(columns, rows, indexing="xy"))
    return grid.repeat(input.shape[1] // 2, 1, 1) - input


@op(
    legacy=Legacy("box_decoder_and_assign", out=("DecodeBox", "OutputAssignBox")),
    infer=lambda prior_box, prior_box_var, target_box, box_score: (same(target_box), same(prior_box)),
    differentiable=False,
)
def box_decoder_and_assign(
    prior_box: torch.Tensor,
    prior_box_var: torch.Tensor,
    target_box: torch.Tensor,
    box_score: torch.Tensor,
    *,
    box_clip: float = LARGEST_GROWTH,
) -> tuple[torch.Tensor, torch.Tensor]:
    deltas = target_box.unflatten(1, (-1, 4)) * prior_box_var.reshape(-1)[:4]
    boxes = decoded(deltas, prior_box.unsqueeze(1), 1, box_clip)
    if box_score.shape[1] == 1:  # There is only the background.
        return boxes.flatten(1), prior_box.clone()
    return boxes.flatten(1), boxes[torch.arange(len(boxes)), box_score[:, 1:].argmax(1) + 1]
