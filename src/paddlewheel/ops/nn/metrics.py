"""Measures of a classifier that a program computes."""

from __future__ import annotations

import torch

from paddlewheel.core import dtypes
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.loss.per_row import require_classes
from paddlewheel.schema import Legacy, Spec


@detached_op(
    legacy=Legacy("accuracy", scores="Out", out=["Accuracy", "Correct", "Total"]),
    pir=True,
    infer=lambda *inputs: (Spec((), dtypes.float32), Spec((), dtypes.int32), Spec((), dtypes.int32)),
)
def accuracy(
    scores: torch.Tensor, indices: torch.Tensor, label: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """`indices` holds the best few classes of each row."""
    indices = indices.reshape(-1, indices.shape[-1])
    if label.numel() != len(indices):
        raise InvalidArgument(f"{len(indices)} predictions need as many labels, but there are {label.numel()}.")
    correct = (indices == label.reshape(-1, 1)).any(1).sum(dtype=torch.int32)
    return correct.float() / max(len(indices), 1), correct, torch.full_like(correct, len(indices))


def area_under_curve(positives: torch.Tensor, negatives: torch.Tensor) -> torch.Tensor:
    """The ROC area, by trapezoids, given how many samples of each kind fell in each bucket of scores."""
    true, false = (torch.cat([each.new_zeros(1), each.flip(0).cumsum(0)]).double() for each in (positives, negatives))
    return torch.trapezoid(true, false) / (true[-1] * false[-1]).clamp(min=1)


def _counted(state: torch.Tensor, counts: torch.Tensor, slide_steps: int) -> torch.Tensor:
    """Add a batch's counts, and return those to measure.

    A sliding state holds a ring of the last batches, then their sum, then the number of batches so far.
    """
    flat = state.view(-1)
    if not slide_steps:
        return flat.add_(counts)
    ring = flat[:-1].view(slide_steps + 1, -1)
    ring[int(flat[-1]) % slide_steps] = counts
    ring[-1] = ring[:-1].sum(0)
    flat[-1] += 1
    return ring[-1]


@detached_op(
    legacy=Legacy("auc", out="AUC"),
    infer=lambda *inputs: Spec((), dtypes.float64),
    writes={"stat_pos": "StatPosOut", "stat_neg": "StatNegOut"},
)
def auc(
    predict: torch.Tensor,
    label: torch.Tensor,
    stat_pos: torch.Tensor,
    stat_neg: torch.Tensor,
    ins_tag_weight: torch.Tensor | None,
    *,
    curve: str = "ROC",
    num_thresholds: int = 8191,
    slide_steps: int = 1,
) -> torch.Tensor:
    """The last column of `predict` is the chance of the positive class. A first weight of 0 marks a batch to skip."""
    chance, label = predict[:, -1], label.reshape(-1)
    if not bool(((chance >= 0) & (chance <= 1)).all()):
        raise InvalidArgument(f"Predictions must be from 0 to 1, but they run from {chance.min()} to {chance.max()}.")
    buckets = (chance * num_thresholds).long()
    real = ins_tag_weight is None or bool(ins_tag_weight.reshape(-1)[0])
    positives, negatives = (
        _counted(state, torch.bincount(buckets[chosen & real], minlength=num_thresholds + 1), slide_steps)
        for state, chosen in ((stat_pos, label > 0), (stat_neg, label == 0))
    )
    return area_under_curve(positives, negatives)  # Paddle's kernel does not read `curve`.


@detached_op(
    legacy=Legacy("mean_iou", out=["OutMeanIou", "OutWrong", "OutCorrect"]),
    infer=lambda *inputs, num_classes: (Spec((1,), dtypes.float32), *[Spec((num_classes,), dtypes.int32)] * 2),
)
def mean_iou(
    predictions: torch.Tensor,
    labels: torch.Tensor,
    in_wrongs: list[torch.Tensor] | None,
    in_corrects: list[torch.Tensor] | None,
    in_mean_iou: list[torch.Tensor] | None,
    *,
    num_classes: int,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The lists hold earlier results to add in."""
    predictions, labels = predictions.reshape(-1), labels.reshape(-1)
    hit = predictions == labels
    missed = torch.cat([predictions[~hit], labels[~hit]])
    require_classes(torch.cat([missed, labels]), num_classes)
    wrong = sum(in_wrongs or (), torch.bincount(missed, minlength=num_classes))
    correct = sum(in_corrects or (), torch.bincount(labels[hit], minlength=num_classes))
    mean = (correct / (correct + wrong)).nanmean().reshape(1)
    return sum(in_mean_iou or (), mean), wrong.int(), correct.int()


def _precision_recall_f1(counts: torch.Tensor) -> torch.Tensor:
    """The three measures averaged over classes, and then of all classes together. A share of nothing counts as 1."""
    measures = []
    for true, false, _, missed in (counts.double().T, counts.double().sum(0)):
        precision, recall = ((true / (true + other)).nan_to_num(1).mean() for other in (false, missed))
        measures += [precision, recall, (2 * precision * recall / (precision + recall)).nan_to_num(0)]
    return torch.stack(measures)


@detached_op(
    legacy=Legacy("precision_recall", out=["BatchMetrics", "AccumMetrics", "AccumStatesInfo"], ignored=["MaxProbs"]),
    infer=lambda *inputs, class_number: (*[Spec((6,), dtypes.float64)] * 2, Spec((class_number, 4), dtypes.float32)),
)
def precision_recall(
    indices: torch.Tensor,
    labels: torch.Tensor,
    weights: torch.Tensor | None,
    states_info: torch.Tensor | None,
    *,
    class_number: int,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The state has a row for each class: its true and false positives, and its true and false negatives."""
    require_classes(torch.cat([indices.reshape(-1), labels.reshape(-1)]), class_number)
    said, real = (each.reshape(-1, 1) == torch.arange(class_number, device=each.device) for each in (indices, labels))
    kinds = torch.stack([said & real, said & ~real, ~said & ~real, ~said & real], 2).float()
    counts = (kinds if weights is None else kinds * weights.reshape(-1, 1, 1).float()).sum(0)
    total = counts if states_info is None else counts + states_info.float()
    return _precision_recall_f1(counts), _precision_recall_f1(total), total
