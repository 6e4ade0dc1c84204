"""Measures that add up, in NumPy, the results fetched for each batch."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from paddle._core.checks import one_of
from paddle._core.importer import lazy
from paddle.metric import metrics as modern
from paddlewheel.core.errors import InvalidArgument

__all__ = ["Accuracy", "Auc", "ChunkEvaluator", "CompositeMetric", "EditDistance", "MetricBase", "Precision", "Recall"]

__getattr__ = lazy(__name__, {"paddle.fluid.evaluator": "DetectionMAP"})


def as_numbers(value: Any, argument: str) -> Any:
    if not isinstance(value, int | float | np.generic | np.ndarray):
        raise InvalidArgument(f"`{argument}` must be a number or an array, but got {type(value).__name__}.")
    return value


def _ratio(part: Any, whole: Any) -> float:
    return float(np.sum(part) / np.sum(whole)) if np.sum(whole) else 0.0


class MetricBase:
    """A subclass keeps its state in attributes that do not start with `_`, and defines `update` and `eval`."""

    def __init__(self, name: str | None) -> None:
        self._name = type(self).__name__ if name is None else str(name)

    def __str__(self) -> str:
        return self._name

    def _states(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def reset(self) -> None:
        """Zero the numbers and arrays of the state, and set the rest to None."""
        for key, value in self._states().items():
            plain = isinstance(value, int | float)
            zero = (
                type(value)() if plain else np.zeros_like(value) if isinstance(value, np.ndarray | np.generic) else None
            )
            setattr(self, key, zero)

    def get_config(self) -> dict[str, Any]:
        """The name and a copy of the state."""
        return {"name": self._name, "states": copy.deepcopy(self._states())}

    def update(self, *batch: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define `update`.")

    def eval(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define `eval`.")


class CompositeMetric(MetricBase):
    """Several measures of the same predictions and labels. As in Paddle, `reset` does not reach them."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._metrics: list[MetricBase] = []

    def add_metric(self, metric: MetricBase) -> None:
        if not isinstance(metric, MetricBase):
            raise InvalidArgument(f"Expected a MetricBase, but got {type(metric).__name__}.")
        self._metrics.append(metric)

    def update(self, preds: Any, labels: Any) -> None:
        for metric in self._metrics:
            metric.update(preds, labels)

    def eval(self) -> list[Any]:
        return [metric.eval() for metric in self._metrics]


class Precision(MetricBase):
    """The share of the predictions that round to 1 whose label is 1."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fp = 0

    def update(self, preds: Any, labels: Any) -> None:
        self._count(np.rint(as_numbers(preds, "preds")), as_numbers(labels, "labels"))  # Here 0.5 rounds down.

    _count: Any = modern.Precision.update
    eval: Any = modern.Precision.accumulate


class Recall(MetricBase):
    """The share of the labels of 1 whose prediction rounds to 1."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.tp = self.fn = 0

    def update(self, preds: Any, labels: Any) -> None:
        self._count(as_numbers(preds, "preds"), as_numbers(labels, "labels"))

    _count: Any = modern.Recall.update
    eval: Any = modern.Recall.accumulate


class Accuracy(MetricBase):
    """The mean of the batches' accuracies, weighed by their sizes."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.value = self.weight = 0.0

    def update(self, value: Any, weight: Any) -> None:
        if np.size(as_numbers(weight, "weight")) != 1 or weight < 0:
            raise InvalidArgument(f"`weight` must be one number of at least 0, but it is {weight}.")
        self.value = self.value + as_numbers(value, "value") * weight
        self.weight = self.weight + weight

    def eval(self) -> Any:
        if not self.weight:
            raise InvalidArgument("There is no accuracy yet. Call update first.")
        return self.value / self.weight


class ChunkEvaluator(MetricBase):
    """Precision, recall and F1 from the counts that `layers.chunk_eval` gives."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self.num_infer_chunks = self.num_label_chunks = self.num_correct_chunks = 0

    def update(self, num_infer_chunks: Any, num_label_chunks: Any, num_correct_chunks: Any) -> None:
        self.num_infer_chunks += int(np.sum(as_numbers(num_infer_chunks, "num_infer_chunks")))
        self.num_label_chunks += int(np.sum(as_numbers(num_label_chunks, "num_label_chunks")))
        self.num_correct_chunks += int(np.sum(as_numbers(num_correct_chunks, "num_correct_chunks")))

    def eval(self) -> tuple[float, float, float]:
        correct, said, true = self.num_correct_chunks, self.num_infer_chunks, self.num_label_chunks
        return _ratio(correct, said), _ratio(correct, true), _ratio(2 * correct, said + true)


class EditDistance(MetricBase):
    """The mean distance and the share of wrong sequences, from what `layers.edit_distance` gives."""

    def __init__(self, name: str | None) -> None:
        super().__init__(name)
        self.total_distance, self.seq_num, self.instance_error = 0.0, 0, 0

    def update(self, distances: Any, seq_num: Any) -> None:
        count = int(np.sum(as_numbers(seq_num, "seq_num")))
        self.total_distance += np.sum(as_numbers(distances, "distances"))
        self.instance_error += count - int(np.sum(distances == 0))
        self.seq_num += count

    def eval(self) -> tuple[float, float]:
        if not self.seq_num:
            raise InvalidArgument("There are no distances yet. Call update first.")
        return self.total_distance / self.seq_num, self.instance_error / self.seq_num


class Auc(MetricBase):
    """The area under the ROC curve. Column 1 of the predictions is the chance of the positive class.

    As in Paddle, `curve` changes nothing and `reset` keeps the counts.
    """

    def __init__(self, name: str | None, curve: str = "ROC", num_thresholds: int = 4095) -> None:
        super().__init__(name)
        one_of(curve, ("ROC", "PR"), "curve")
        self._curve, self._num_thresholds = curve, num_thresholds
        self._stat_pos, self._stat_neg = np.zeros((2, self._num_thresholds + 1), "int64")

    def update(self, preds: Any, labels: Any) -> None:
        modern.count_in_bins(self._stat_pos, self._stat_neg, as_numbers(preds, "preds"), as_numbers(labels, "labels"))

    def eval(self) -> float:
        return modern.area_of_bins(self._stat_pos, self._stat_neg)
