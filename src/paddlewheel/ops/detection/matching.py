"""Giving each prior box of a single-shot detector its target."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument, one_of
from paddlewheel.dispatch import detached_op, op
from paddlewheel.ops.detection import batches
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.nested import Ragged

_NO_OVERLAP = 1e-6


def _matched(similarity: torch.Tensor, threshold: float | None) -> torch.Tensor:
    rows = torch.full(similarity.shape[1:], -1, device=similarity.device)
    left = similarity.clone()
    for _ in range(min(similarity.shape)):
        column, row = divmod(int(left.T.argmax()), len(left))
        if left[row, column] < _NO_OVERLAP:
            break
        rows[column] = row
        left[row] = left[:, column] = 0
    if threshold is None or not len(similarity):
        return rows
    best, best_rows = similarity.max(0)
    return torch.where((rows < 0) & (best >= max(threshold, _NO_OVERLAP)), best_rows, rows)


@detached_op(legacy=Legacy("bipartite_match", out=("ColToRowMatchIndices", "ColToRowMatchDist")), pir=True)
def bipartite_match(
    dist_mat: Ragged, *, match_type: str = "bipartite", dist_threshold: float = 0.5
) -> tuple[torch.Tensor, torch.Tensor]:
    one_of(match_type, ("bipartite", "per_prediction"), "match_type")
    images = batches.per_image(dist_mat)
    rows = [_matched(each, dist_threshold if match_type == "per_prediction" else None) for each in images]
    padded = (torch.nn.functional.pad(each, (0, 0, 1, 0)) for each in images)
    found = [each.gather(0, row[None] + 1) for each, row in zip(padded, rows, strict=True)]
    return torch.stack(rows).int(), torch.cat(found)


@bipartite_match.infer
def _(dist_mat: Spec) -> tuple[Spec, Spec]:
    return Spec((UNKNOWN, dist_mat.shape[1]), dtypes.int32), dist_mat.shaped((UNKNOWN, dist_mat.shape[1]))


@detached_op(legacy=Legacy("target_assign", out=("Out", "OutWeight")))
def target_assign(
    x: Ragged, match_indices: torch.Tensor, neg_indices: Ragged | None, *, mismatch_value: int = 0
) -> tuple[torch.Tensor, torch.Tensor]:
    data, device = x.data if x.data.ndim == 3 else x.data.unsqueeze(1), x.data.device
    starts = torch.tensor(batches.offsets(x)[:-1], device=device)
    images, priors = (match_indices >= 0).nonzero(as_tuple=True)
    out = data.new_full((*match_indices.shape, data.shape[2]), mismatch_value)
    weight = torch.zeros((*match_indices.shape, 1), dtype=torch.float32, device=device)
    out[images, priors] = data[starts[images] + match_indices[images, priors], priors % data.shape[1]]
    weight[images, priors] = 1
    if neg_indices is not None:
        negatives = batches.image_of_each(batches.offsets(neg_indices), device), neg_indices.data.reshape(-1).long()
        out[negatives], weight[negatives] = mismatch_value, 1
    return out, weight


@target_assign.infer
def _(x: Spec, match_indices: Spec, neg_indices: Spec | None) -> tuple[Spec, Spec]:
    return x.shaped((*match_indices.shape, x.shape[-1])), Spec((*match_indices.shape, 1), dtypes.float32)


@detached_op(
    legacy=Legacy("mine_hard_examples", out=("NegIndices", "UpdatedMatchIndices")),
    infer=lambda cls_loss, loc_loss, matches, dist: (batches.rows_spec(1, dtypes.int32), matches),
)
def mine_hard_examples(
    cls_loss: torch.Tensor,
    loc_loss: torch.Tensor | None,
    match_indices: torch.Tensor,
    match_dist: torch.Tensor,
    *,
    neg_pos_ratio: float = 1.0,
    neg_dist_threshold: float = 0.5,
    sample_size: int = 0,
    mining_type: str = "max_negative",
) -> tuple[Ragged, torch.Tensor]:
    unmatched = match_indices == -1
    if mining_type == "max_negative":
        eligible, loss = unmatched & (match_dist < neg_dist_threshold), cls_loss
        wanted = ((~unmatched).sum(1, keepdim=True) * neg_pos_ratio).long()
    elif mining_type == "hard_example":
        eligible, loss = torch.ones_like(unmatched), cls_loss if loc_loss is None else cls_loss + loc_loss
        wanted = sample_size
    else:
        raise InvalidArgument(f"`mining_type` must be 'max_negative' or 'hard_example', but it is {mining_type!r}.")
    rank = loss.masked_fill(~eligible, -torch.inf).argsort(dim=1, descending=True, stable=True).argsort(1)
    chosen = eligible & (rank < wanted)
    updated = match_indices.masked_fill(~chosen, -1) if mining_type == "hard_example" else match_indices.clone()
    return batches.joined([each.nonzero().int() for each in chosen & unmatched]), updated


@op(legacy="sigmoid_focal_loss", infer=lambda x, label, fg_num: x)
def sigmoid_focal_loss(
    x: torch.Tensor, label: torch.Tensor, fg_num: torch.Tensor, *, gamma: float = 2.0, alpha: float = 0.25
) -> torch.Tensor:
    """Labels count from 1. The label 0 is the background, and -1 is ignored."""
    label = label.reshape(-1, 1)
    positive = label == torch.arange(1, x.shape[1] + 1, device=x.device)
    margin = torch.where(positive, -x, x)
    loss = torch.sigmoid(margin) ** gamma * torch.nn.functional.softplus(margin)
    return torch.where(positive, loss * alpha, loss * (1 - alpha)) * (label != -1) / fg_num.reshape(()).clamp(min=1)
