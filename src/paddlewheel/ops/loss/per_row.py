"""The losses that only `fluid.layers` has. Each gives one value for each row, or for each element."""

from __future__ import annotations

import torch
from torch.nn import functional

from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import op
from paddlewheel.ops.rules import same
from paddlewheel.schema import Legacy, Spec


def per_row(x: Spec) -> Spec:
    return x.shaped((x.shape[0], 1))


def require_classes(label: torch.Tensor, count: int) -> None:
    if label.numel() and not 0 <= int(label.min()) <= int(label.max()) < count:
        raise InvalidArgument(
            f"Labels must be from 0 to {count - 1}, but they run from {int(label.min())} to {int(label.max())}."
        )


def _smooth(difference: torch.Tensor, sigma: float) -> torch.Tensor:
    return functional.smooth_l1_loss(difference, torch.zeros_like(difference), reduction="none", beta=sigma**-2)


@op(legacy=Legacy("smooth_l1_loss", out=["Out", "Diff"]), infer=lambda x, *others: (per_row(x), same(x)))
def smooth_l1(
    x: torch.Tensor,
    y: torch.Tensor,
    inside_weight: torch.Tensor | None,
    outside_weight: torch.Tensor | None,
    *,
    sigma: float = 1.0,
) -> tuple[torch.Tensor, torch.Tensor]:
    difference = x - y if inside_weight is None else (x - y) * inside_weight
    loss = _smooth(difference, sigma)
    loss = loss if outside_weight is None else loss * outside_weight
    return loss.reshape(len(x), -1).sum(1, keepdim=True), difference.detach()


@smooth_l1.gradient
def _(
    x: torch.Tensor,
    y: torch.Tensor,
    inside_weight: torch.Tensor | None,
    outside_weight: torch.Tensor | None,
    out_grad: torch.Tensor,
    *,
    sigma: float,
    wanted: tuple[bool, ...],
) -> tuple[torch.Tensor | None, torch.Tensor | None, torch.Tensor | None, torch.Tensor | None]:
    gap = x - y
    difference, seeds = gap if inside_weight is None else gap * inside_weight, out_grad.reshape(-1, *[1] * (x.ndim - 1))
    slope = (difference * sigma**2).clamp_(-1, 1) * (seeds if outside_weight is None else seeds * outside_weight)
    grad, inside_grad, outside_grad = slope if inside_weight is None else slope * inside_weight, None, None
    if inside_weight is not None and wanted[2]:
        inside_grad = (slope * gap).sum_to_size(inside_weight.shape)
    if outside_weight is not None and wanted[3]:
        outside_grad = (_smooth(difference, sigma) * seeds).sum_to_size(outside_weight.shape)
    return grad.sum_to_size(x.shape), -grad.sum_to_size(y.shape) if wanted[1] else None, inside_grad, outside_grad


@op(legacy="rank_loss", infer=lambda label, left, right: same(label))
def rank_loss(label: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    lead = left.reshape(label.shape) - right.reshape(label.shape)
    return functional.softplus(lead) - label * lead


@op(legacy=Legacy("margin_rank_loss", out=["Out", "Activated"]), infer=lambda x1, *others: (same(x1), same(x1)))
def margin_rank_loss(
    x1: torch.Tensor, x2: torch.Tensor, label: torch.Tensor, *, margin: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    loss = torch.relu(margin - label * (x1 - x2))
    return loss, (loss > 0).to(loss.dtype)


@op(legacy=Legacy("hinge_loss", out="Loss"), pir=True, infer=same)
def hinge_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return torch.relu(1 - logits * (2 * labels - 1))


@op(legacy=Legacy("bpr_loss", out="Y"), infer=lambda x, label: x.shaped((*x.shape[:-1], 1)))
def bpr_loss(x: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
    require_classes(label, x.shape[-1])
    index = label.long().reshape(*x.shape[:-1], 1)
    against = functional.softplus(x - x.gather(-1, index)).scatter(-1, index, 0)
    return against.sum(-1, keepdim=True) / (x.shape[-1] - 1)


@op(legacy=Legacy("teacher_student_sigmoid_loss", out="Y"), infer=same)
def teacher_student_sigmoid_loss(
    x: torch.Tensor, label: torch.Tensor, *, soft_max_up_bound: float = 15.0, soft_max_lower_bound: float = -15.0
) -> torch.Tensor:
    """A label packs a click and a teacher's score: -2 or -1 without a score, and otherwise click + score."""
    x = torch.where((x > soft_max_lower_bound) & (x < soft_max_up_bound), x, x.detach())
    clicked = ((label >= 1) | ((label >= -1) & (label < 0))).to(x.dtype)
    taught = functional.softplus(x) - x * (label - clicked)
    return functional.softplus(x) - x * clicked + taught * (label >= 0)


@op(
    legacy=Legacy("center_loss", out=["SampleCenterDiff", "Loss"]),
    infer=lambda x, label, centers, rate: (x.shaped((x.shape[0], centers.shape[1])), per_row(x)),
    writes={"centers": "CentersOut"},
    writing=lambda attrs: attrs["need_update"],
)
def center_loss(
    x: torch.Tensor,
    label: torch.Tensor,
    centers: torch.Tensor,
    center_update_rate: torch.Tensor,
    *,
    cluster_num: int,
    need_update: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    require_classes(label, cluster_num)
    label = label.reshape(-1).long()
    difference = x.reshape(len(x), -1) - centers.detach()[label]
    if need_update:
        with torch.no_grad():
            share = center_update_rate / (1 + torch.bincount(label, minlength=cluster_num))[label]
            centers.index_add_(0, label, difference * share.reshape(-1, 1))
    return difference, difference.square().sum(1, keepdim=True) / 2


@op(legacy=Legacy("modified_huber_loss", out=["IntermediateVal", "Out"]), infer=lambda x, y: (same(x), same(x)))
def modified_huber_loss(x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """`y` is 0 or 1. The squared hinge loss, continued as a line below a margin of -1."""
    margin = x * (2 * y - 1)
    return margin, torch.where(margin < -1, -4 * margin, torch.relu(1 - margin).square())


@op(
    legacy=Legacy("squared_l2_distance", out=["sub_result", "Out"]),
    infer=lambda x, y: (x.shaped((x.shape[0], x.shaped(x.shape[1:]).numel)), per_row(x)),
)
def squared_l2_distance(x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    difference = x.flatten(1) - y.flatten(1)
    return difference, difference.square().sum(1, keepdim=True)
