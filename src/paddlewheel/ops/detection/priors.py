"""The fixed boxes that a detector places at each cell of a feature map."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import torch

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.rules import Pair
from paddlewheel.schema import Legacy, Spec

Floats = tuple[float, ...]
Shape = tuple[float, float, float, float]
"""A box's shift from its cell's centre along x and y, then its width and height."""


def _placed(
    input: torch.Tensor, shapes: Sequence[Shape], steps: Sequence[float], start: Sequence[float]
) -> torch.Tensor:
    xs, ys = (
        torch.arange(size, dtype=torch.float64) * step + first
        for size, step, first in zip(input.shape[:1:-1], steps, start, strict=True)
    )
    table = torch.tensor(shapes, dtype=torch.float64)
    centres = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).unsqueeze(2) + table[:, :2]
    return torch.cat([centres - table[:, 2:] / 2, centres + table[:, 2:] / 2], -1)


def _with_variances(input: torch.Tensor, boxes: torch.Tensor, variances: Floats) -> Pair:
    if len(variances) != 4:
        raise InvalidArgument(f"There must be 4 variances, but there are {len(variances)}.")
    boxes = boxes.to(input.device, input.dtype if input.is_floating_point() else torch.float32)
    return boxes, boxes.new_tensor(variances).expand_as(boxes).clone()


def _steps(input: torch.Tensor, image: torch.Tensor, step_w: float, step_h: float) -> tuple[float, float]:
    return (step_w, step_h) if step_w and step_h else (image.shape[3] / input.shape[3], image.shape[2] / input.shape[2])


def _in_image(
    input: torch.Tensor, image: torch.Tensor, shapes: Sequence[Shape], steps: Floats, offset: float
) -> torch.Tensor:
    boxes = _placed(input, shapes, steps, [offset * step for step in steps])
    return boxes / torch.tensor(image.shape[:1:-1] * 2)


def _specs(input: Spec, count: int) -> tuple[Spec, Spec]:
    if input.ndim != 4:
        raise InvalidArgument(f"`input` must be a feature map with 4 axes, but its shape is {list(input.shape)}.")
    return (input.shaped((*input.shape[2:], count, 4)),) * 2


def prior_shapes(
    min_sizes: Floats, max_sizes: Floats, aspect_ratios: Floats, flip: bool, squares_first: bool
) -> list[Shape]:
    if max_sizes and len(max_sizes) != len(min_sizes):
        raise InvalidArgument(f"There are {len(min_sizes)} `min_sizes`, but {len(max_sizes)} `max_sizes`.")
    ratios = [1.0]
    for ratio in aspect_ratios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    shapes: list[Shape] = []
    for index, size in enumerate(min_sizes):
        own = [(0.0, 0.0, size * math.sqrt(ratio), size / math.sqrt(ratio)) for ratio in ratios]
        if max_sizes:
            side = math.sqrt(size * max_sizes[index])
            own.insert(1 if squares_first else len(own), (0.0, 0.0, side, side))
        shapes += own
    return shapes


@detached_op(legacy=Legacy("prior_box", out=("Boxes", "Variances")), pir=True)
def prior_box(
    input: torch.Tensor,
    image: torch.Tensor,
    *,
    min_sizes: Floats,
    max_sizes: Floats = (),
    aspect_ratios: Floats = (),
    variances: Floats = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> Pair:
    shapes = prior_shapes(min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order)
    boxes = _in_image(input, image, shapes, _steps(input, image, step_w, step_h), offset)
    return _with_variances(input, boxes.clamp(0, 1) if clip else boxes, variances)


@prior_box.infer
def _(
    input: Spec, image: Spec, *, min_sizes: Floats, max_sizes: Floats, aspect_ratios: Floats, flip: bool
) -> tuple[Spec, Spec]:
    return _specs(input, len(prior_shapes(min_sizes, max_sizes, aspect_ratios, flip, False)))


@detached_op(legacy=Legacy("density_prior_box", out=("Boxes", "Variances")))
def density_prior_box(
    input: torch.Tensor,
    image: torch.Tensor,
    *,
    variances: Floats,
    densities: tuple[int, ...] = (),
    fixed_sizes: Floats = (),
    fixed_ratios: Floats = (),
    clip: bool = True,
    flatten_to_2d: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
) -> Pair:
    """Paddle keeps these boxes from crossing the image's edge outwards even without `clip`."""
    steps = _steps(input, image, step_w, step_h)
    cell = int(sum(steps) / 2)
    shapes: list[Shape] = []
    for size, density in zip(fixed_sizes, densities, strict=True):
        shifts = [(index + 0.5) * (cell // density) - cell / 2 for index in range(density)]
        for ratio, y, x in itertools.product(fixed_ratios, shifts, shifts):
            shapes.append((x, y, size * math.sqrt(ratio), size / math.sqrt(ratio)))
    boxes = _in_image(input, image, shapes, steps, offset)
    boxes = boxes.clamp(0, 1) if clip else torch.cat([boxes[..., :2].clamp(min=0), boxes[..., 2:].clamp(max=1)], -1)
    return _with_variances(input, boxes.reshape(-1, 4) if flatten_to_2d else boxes, variances)


@density_prior_box.infer
def _(
    input: Spec, image: Spec, *, densities: tuple[int, ...], fixed_ratios: Floats, flatten_to_2d: bool
) -> tuple[Spec, Spec]:
    spec = _specs(input, len(fixed_ratios) * sum(each * each for each in densities))[0]
    return (spec.shaped((spec.numel // 4, 4)) if flatten_to_2d else spec,) * 2


def anchor_shapes(anchor_sizes: Floats, aspect_ratios: Floats, stride: Floats) -> list[Shape]:
    shapes: list[Shape] = []
    for ratio, size in itertools.product(aspect_ratios, anchor_sizes):
        width = int(math.sqrt(stride[0] * stride[1] / ratio) + 0.5)
        shapes.append((0, 0, size / stride[0] * width - 1, size / stride[1] * int(width * ratio + 0.5) - 1))
    return shapes


@detached_op(
    legacy=Legacy("anchor_generator", out=("Anchors", "Variances")),
    pir=True,
    infer=lambda input, *, anchor_sizes, aspect_ratios: _specs(input, len(anchor_sizes) * len(aspect_ratios)),
)
def anchor_generator(
    input: torch.Tensor,
    *,
    anchor_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats,
    stride: Floats = (16.0, 16.0),
    offset: float = 0.5,
) -> Pair:
    shapes = anchor_shapes(anchor_sizes, aspect_ratios, stride)
    return _with_variances(input, _placed(input, shapes, stride, [offset * (step - 1) for step in stride]), variances)
