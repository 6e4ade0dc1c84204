"""Measures whose running sums are variables of the program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddle.base.executor import global_scope
from paddle.fluid import layers, metrics
from paddlewheel.core import unique_name
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = ["ChunkEvaluator", "DetectionMAP", "EditDistance"]


class Evaluator:
    """`metrics` are the variables to fetch for one batch. The sums in `states` grow with every run of the program."""

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._name = unique_name.generate(name)
        self.states: list[Tensor] = []
        self.metrics: list[Tensor] = []

    def _total(self, suffix: str, term: Tensor) -> Tensor:
        state = new_state(f"{unique_name.generate(self._name)}_{suffix}", [1], term.dtype, Constant(0))
        self.states.append(layers.sums([state, term], out=state))
        return state

    def _totals(self) -> list[Any]:
        return [np.array(global_scope().var(state.name).get_tensor()) for state in self.states]

    def reset(self, executor: Any, reset_program: Any = None) -> None:
        """Zero the sums in the global scope. That needs no program, so `reset_program` is left as it is."""
        for state in self.states:
            global_scope().var(state.name).get_tensor().set(np.zeros(state.shape, state.dtype.numpy), executor.place)


class ChunkEvaluator(Evaluator):
    """Precision, recall and F1 of tagged chunks."""

    def __init__(
        self,
        input: Tensor,
        label: Tensor,
        chunk_scheme: str,
        num_chunk_types: int,
        excluded_chunk_types: Sequence[int] | None = None,
    ) -> None:
        super().__init__("chunk_eval")
        *self.metrics, said, true, correct = layers.chunk_eval(
            input, label, chunk_scheme, num_chunk_types, excluded_chunk_types
        )
        self.num_infer_chunks = self._total("num_infer_chunks", said)
        self.num_label_chunks = self._total("num_label_chunks", true)
        self.num_correct_chunks = self._total("num_correct_chunks", correct)

    def eval(self, executor: Any, eval_program: Any = None) -> tuple[Any, ...]:
        scores = metrics.ChunkEvaluator()
        scores.update(*self._totals())
        return tuple(np.array([each], "float32") for each in scores.eval())


class EditDistance(Evaluator):
    """The mean edit distance, and the share of sequences with any error."""

    def __init__(
        self, input: Tensor, label: Tensor, ignored_tokens: Sequence[int] | None = None, **kwargs: Any
    ) -> None:
        super().__init__("edit_distance")
        distances, count = layers.edit_distance(input, label, ignored_tokens=ignored_tokens)
        self.metrics = [layers.reduce_sum(distances), layers.reduce_sum(layers.cast(distances != 0, "int64"))]
        self.total_distance = self._total("total_distance", self.metrics[0])
        self.seq_num = self._total("seq_num", count)
        self.instance_error = self._total("instance_error", self.metrics[1])

    def eval(self, executor: Any, eval_program: Any = None) -> tuple[Any, Any]:
        distance, count, wrong = (each.astype("float32") for each in self._totals())
        return distance / count, wrong / count


class DetectionMAP(Evaluator):
    """Mean average precision of detections, for the batch and since the last `reset`."""

    def __init__(
        self,
        input: Tensor,
        gt_label: Tensor,
        gt_box: Tensor,
        gt_difficult: Tensor | None = None,
        class_num: int | None = None,
        background_label: int = 0,
        overlap_threshold: float = 0.5,
        evaluate_difficult: bool = True,
        ap_version: str = "integral",
    ) -> None:
        super().__init__("map_eval")
        if class_num is None:
            raise InvalidArgument("DetectionMAP needs `class_num`.")
        label = layers.concat(
            [each.astype(gt_box.dtype) for each in (gt_label, gt_difficult, gt_box) if each is not None], 1
        )
        self.has_state, *kept = (
            new_state(f"{self._name}_{part}", shape, dtype, Constant(0))
            for part, shape, dtype in (
                ("has_state", [1], "int32"),
                ("pos_count", [1, 1], "int32"),
                ("true_pos", [1, 2], "float32"),
                ("false_pos", [1, 2], "float32"),
            )
        )
        settings = input, label, class_num, background_label, overlap_threshold, evaluate_difficult
        self.cur_map = layers.detection_map(*settings, ap_version=ap_version)
        self.accum_map = layers.detection_map(*settings, self.has_state, kept, kept, ap_version)
        layers.fill_constant([1], "int32", 1, out=self.has_state)
        self.states = [self.has_state]

    def get_map_var(self) -> tuple[Tensor, Tensor]:
        return self.cur_map, self.accum_map
