"""Measures of a classifier that a program computes."""

from __future__ import annotations

from paddle._core.checks import INDICES
from paddle._core.dialect import one
from paddle._core.fluid_calls import layer
from paddle.static.nn import metric
from paddlewheel.ops.nn import metrics
from paddlewheel.values.tensor import Tensor

__all__ = ["accuracy", "auc", "mean_iou"]


@layer
def accuracy(
    input: Tensor, label: Tensor, k: int = 1, correct: Tensor | None = None, total: Tensor | None = None
) -> Tensor:
    """The share of rows whose label is among their `k` best scores, with the shape [1]."""
    return one(metric.accuracy(input, label, k, correct, total))


auc = layer(metric.auc)


@layer(input=INDICES, label=INDICES)
def mean_iou(input: Tensor, label: Tensor, num_classes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The mean intersection over union of the classes that occur, and each class's wrong and right counts."""
    return metrics.mean_iou(input, label, num_classes=num_classes)
