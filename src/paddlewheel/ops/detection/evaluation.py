"""Mean average precision of detections, over one batch or many."""

from __future__ import annotations

import numpy as np
import torch

from paddlewheel.core import dtypes, places
from paddlewheel.core.errors import one_of
from paddlewheel.dispatch import detached_op
from paddlewheel.ops.detection import batches
from paddlewheel.ops.detection.suppression import best, overlap
from paddlewheel.schema import UNKNOWN, Legacy, Spec
from paddlewheel.values.convert import Array
from paddlewheel.values.nested import Ragged, map_tensors

Verdict = tuple[float, float]
"""A detection's score, and 1 if it was right or else 0."""


def _judged(found: Array, truth: Array, counted: Array, threshold: float) -> list[Verdict]:
    """A true box is found once. A detection of one that is not counted is neither right nor wrong."""
    verdicts, taken = [], set()
    for row in found[best(found[:, 1])]:
        iou = overlap(row[2:].clip(0, 1), truth, 0)
        if not len(truth) or iou.max() <= threshold:
            verdicts.append((row[1], 0.0))
        elif counted[nearest := iou.argmax()]:
            verdicts.append((row[1], float(nearest not in taken)))
            taken.add(nearest)
    return verdicts


def _average_precision(verdicts: Array, positives: int, ap_type: str) -> float:
    right = verdicts[best(verdicts[:, 0]), 1].cumsum()
    precision, recall = right / np.arange(1, len(right) + 1), right / positives
    if ap_type == "11point":
        return float(np.mean([precision[recall >= step / 10].max(initial=0) for step in range(11)]))
    return float(precision @ np.diff(recall, prepend=0))


@detached_op(legacy=Legacy("detection_map", out=("MAP", "AccumPosCount", "AccumTruePos", "AccumFalsePos")))
def detection_map(
    detect_res: Ragged,
    label: Ragged,
    has_state: torch.Tensor | None,
    pos_count: torch.Tensor | None,
    true_pos: Ragged | None,
    false_pos: Ragged | None,
    *,
    class_num: int,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    evaluate_difficult: bool = True,
    ap_type: str = "integral",
) -> tuple[torch.Tensor, torch.Tensor, Ragged, Ragged]:
    """A row of `label` is the class, optionally whether the object is difficult, and the box.

    The state is the count of objects in each class, and the verdicts so far with one sequence for each class.
    """
    one_of(ap_type, ("integral", "11point"), "ap_type")
    counts = [0] * class_num
    verdicts: list[list[Verdict]] = [[] for _ in counts]
    if has_state is not None and has_state.any() and pos_count is not None and true_pos is not None:
        counts = pos_count.reshape(-1).tolist()
        for kind, earlier in enumerate(batches.per_image(true_pos)):
            verdicts[kind] = earlier.tolist()
    truths = batches.per_image(label)
    nothing = [detect_res.data.new_zeros(0, 6)] * len(truths)
    for found, truth in zip(
        batches.per_image(detect_res) if detect_res.data.shape[1] == 6 else nothing, truths, strict=True
    ):
        found, truth = found.numpy(force=True), truth.numpy(force=True)
        for kind in range(class_num):
            own = truth[truth[:, 0] == kind]
            counted = (own[:, 1] == 0) | (evaluate_difficult or own.shape[1] == 5)
            counts[kind] += int(counted.sum())
            verdicts[kind] += _judged(found[found[:, 0] == kind], own[:, -4:], counted, overlap_threshold)
    tables = [np.array(each, np.float32).reshape(-1, 2) for each in verdicts]
    precisions = [
        _average_precision(table, count, ap_type)
        for kind, (table, count) in enumerate(zip(tables, counts, strict=True))
        if count > 0 and kind != background_label
    ]
    right = batches.joined([torch.from_numpy(each) for each in tables])
    wrong = Ragged(torch.stack([right.data[:, 0], 1 - right.data[:, 1]], 1), right.lod)
    mean = torch.tensor([sum(precisions) / max(len(precisions), 1)], dtype=torch.float32)
    results = mean, torch.tensor(counts, dtype=torch.int32)[:, None], right, wrong
    return tuple(map_tensors(lambda tensor: tensor.to(places.device()), each) for each in results)


@detection_map.infer
def _(*inputs: Spec | None) -> tuple[Spec, ...]:
    table = batches.rows_spec(2, dtypes.float32)
    return Spec((1,), dtypes.float32), Spec((UNKNOWN, 1), dtypes.int32), table, table
