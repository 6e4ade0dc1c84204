"""Measures of a model's quality that add up over batches."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np

import paddle
from paddle._core.checks import FLOATS, TENSOR, expects, one_of
from paddle._core.dialect import scalar
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.creation import copies
from paddlewheel.ops.nn import metrics
from paddlewheel.values.convert import from_numpy
from paddlewheel.values.tensor import Tensor

__all__ = ["Accuracy", "Auc", "Metric", "Precision", "Recall", "accuracy"]


class Metric(abc.ABC):
    """The base of metrics. `compute` works on a batch's tensors, and `update` adds up what it returns."""

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget all batches."""

    @abc.abstractmethod
    def update(self, *args: Any) -> Any:
        """Count in one batch."""

    @abc.abstractmethod
    def accumulate(self) -> Any:
        """The value over all batches since `reset`, or a list of values."""

    @abc.abstractmethod
    def name(self) -> Any:
        """A name for each value."""

    def compute(self, *args: Any) -> Any:
        return args


class Accuracy(Metric):
    """The share of samples whose label is among the `k` best classes, for each `k` of `topk`."""

    total: list[float]
    count: list[int]

    def __init__(self, topk: Sequence[int] = (1,), name: str | None = None, *args: Any, **kwargs: Any) -> None:
        self.topk, self.maxk = topk, max(topk)
        self._name = [name or "acc"] if self.maxk == 1 else [f"{name or 'acc'}_top{k}" for k in topk]
        self.reset()

    def compute(self, pred: Tensor, label: Tensor, *args: Any) -> Tensor:  # type: ignore[override]
        """For each sample and each of its best classes, 1 if that is the label. Labels are numbers or one-hot."""
        best = paddle.topk(pred, min(self.maxk, pred.shape[-1]))[1]
        if label.ndim < pred.ndim:
            label = label.unsqueeze(-1)
        elif label.shape[-1] != 1:
            label = label.argmax(-1, keepdim=True)
        return (best == label.astype(best.dtype)).astype("float32")

    def update(self, correct: Any, *args: Any) -> Any:  # type: ignore[override]
        """Returns the batch's own accuracy."""
        rows = np.asarray(correct)
        rows = rows.reshape(-1, rows.shape[-1])
        hits = [float(rows[:, :k].sum()) for k in self.topk]
        self.total = [total + more for total, more in zip(self.total, hits, strict=True)]
        self.count = [count + len(rows) for count in self.count]
        return _one_or_all([np.float64(each) / max(len(rows), 1) for each in hits])

    def reset(self) -> None:
        self.total = [0.0] * len(self.topk)
        self.count = [0] * len(self.topk)

    def accumulate(self) -> Any:
        return _one_or_all(
            [np.float64(total) / max(count, 1) for total, count in zip(self.total, self.count, strict=True)]
        )

    def name(self) -> list[str]:
        return self._name


def _one_or_all(values: list[float]) -> Any:
    return values[0] if len(values) == 1 else values


def _paired(scores: Any, labels: Any) -> tuple[Any, Any]:
    scores, labels = np.asarray(scores).reshape(-1), np.asarray(labels).reshape(-1)
    if scores.size != labels.size:
        raise InvalidArgument(f"Expected one score for each label, but got {scores.size} for {labels.size}.")
    return scores, labels


def count_in_bins(positives: Any, negatives: Any, preds: Any, labels: Any) -> None:
    """Count each sample under its label, in the bin of its chance of being positive, which is column 1 of `preds`."""
    table = np.asarray(preds)
    if table.ndim != 2 or table.shape[1] < 2:
        raise InvalidArgument(f"Expected two columns of probabilities, but got an array of shape {table.shape}.")
    chances = table[:, 1]
    if not np.all((chances >= 0) & (chances <= 1)):
        raise InvalidArgument(f"Predictions must be from 0 to 1, but run from {chances.min()} to {chances.max()}.")
    bins, truth = _paired((chances * (len(positives) - 1)).astype(int), labels)
    np.add.at(positives, bins[truth != 0], 1)
    np.add.at(negatives, bins[truth == 0], 1)


def area_of_bins(positives: Any, negatives: Any) -> float:
    return float(metrics.area_under_curve(from_numpy(positives), from_numpy(negatives)))


class _Named(Metric):
    def __init__(self, name: str) -> None:
        self._name = name
        self.reset()

    def name(self) -> str:
        return self._name


class Precision(_Named):
    """Of the samples with a score of 0.5 or more, the share whose label is 1."""

    def __init__(self, name: str = "precision", *args: Any, **kwargs: Any) -> None:
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:  # type: ignore[override]
        scores, truth = _paired(preds, labels)
        chosen = truth[np.floor(scores + 0.5) == 1]
        self.tp += int((chosen == 1).sum())
        self.fp += int((chosen != 1).sum())

    def reset(self) -> None:
        self.tp = self.fp = 0

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fp, 1)


class Recall(_Named):
    """Of the samples whose label is 1, the share with a score above 0.5."""

    def __init__(self, name: str = "recall", *args: Any, **kwargs: Any) -> None:
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:  # type: ignore[override]
        scores, truth = _paired(preds, labels)
        found = np.rint(scores[truth == 1]) == 1
        self.tp += int(found.sum())
        self.fn += int((~found).sum())

    def reset(self) -> None:
        self.tp = self.fn = 0

    def accumulate(self) -> float:
        return self.tp / max(self.tp + self.fn, 1)


class Auc(_Named):
    """The area under the ROC curve, with scores sorted into bins. As in Paddle, `curve="PR"` gives that as well."""

    def __init__(
        self, curve: str = "ROC", num_thresholds: int = 4095, name: str = "auc", *args: Any, **kwargs: Any
    ) -> None:
        one_of(curve, ("ROC", "PR"), "curve")
        self._curve, self._num_thresholds = curve, num_thresholds
        super().__init__(name)

    def update(self, preds: Any, labels: Any) -> None:  # type: ignore[override]
        """`preds` has two columns, of which the second is the probability of the label 1."""
        count_in_bins(self._stat_pos, self._stat_neg, preds, labels)

    def reset(self) -> None:
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1))

    def accumulate(self) -> float:
        return np.float64(area_of_bins(self._stat_pos, self._stat_neg))


@expects(input=FLOATS, label=TENSOR)
def accuracy(
    input: Tensor,
    label: Tensor,
    k: int = 1,
    correct: Tensor | None = None,
    total: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The share of rows of `input` whose label is among their `k` largest. `correct` and `total` get the counts."""
    values, best = paddle.topk(input, k)
    labels = label.unsqueeze(-1) if label.ndim == 1 else label
    share, *counts = metrics.accuracy(values, best, labels.astype("int64"), name=name)
    for count, target in zip(counts, (correct, total), strict=True):
        if target is not None:
            copies.assign(count, out=target)
    return scalar(share)
