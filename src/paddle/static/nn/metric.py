"""Measures of a classifier that a program computes."""

from __future__ import annotations

from collections.abc import Sequence

from paddle._core.checks import FLOATS, INDICES, NUMBERS, expects, one_of
from paddle._core.dialect import scalar
from paddle._core.initializer import Constant
from paddle._core.parameters import new_state
from paddlewheel.core import unique_name
from paddlewheel.dispatch import mode
from paddlewheel.dispatch.op_types import call
from paddlewheel.ops.creation import constants, copies
from paddlewheel.ops.math import reduction, unary
from paddlewheel.ops.nn import activation, metrics
from paddlewheel.ops.shape import layout
from paddlewheel.values.tensor import Tensor


def counter(shape: Sequence[int], dtype: str) -> Tensor:
    """State that starts at zero."""
    return new_state(unique_name.generate("_generated_var"), shape, dtype, Constant(0))


@expects(input=FLOATS, label=INDICES)
def accuracy(
    input: Tensor, label: Tensor, k: int = 1, correct: Tensor | None = None, total: Tensor | None = None
) -> Tensor:
    """The share of rows whose label is among their `k` best scores. The two counts go into `correct` and `total`."""
    best = call("top_k", {"X": input, "K": k}, {}) if isinstance(k, Tensor) else call("top_k", {"X": input}, {"k": k})
    with mode.named("accuracy"):
        found = metrics.accuracy(best["Out"], best["Indices"], label)
        for count, target in zip(found[1:], (correct, total), strict=True):
            if target is not None:
                copies.assign(scalar(count), out=target)
        return scalar(found[0])


@expects(input=FLOATS, label=INDICES)
def auc(
    input: Tensor,
    label: Tensor,
    curve: str = "ROC",
    num_thresholds: int = 4095,
    topk: int = 1,
    slide_steps: int = 1,
    ins_tag_weight: Tensor | None = None,
) -> tuple[Tensor, Tensor, list[Tensor]]:
    """The area under the curve over all batches so far, that over the last `slide_steps`, and the four counters.

    The last column of `input` is the chance of the positive class. There are two classes, so `topk` must be 1.
    As in Paddle, the curve is the ROC whatever `curve` says.
    """
    one_of(curve, ("ROC", "PR"), "curve")
    one_of(topk, (1,), "topk")
    recent = [counter([(1 + slide_steps) * (num_thresholds + 1) + (slide_steps > 0)], "int64") for _ in range(2)]
    overall = [counter([1, num_thresholds + 1], "int64") for _ in range(2)]
    attrs = {"curve": curve, "num_thresholds": num_thresholds}
    with mode.named("auc"):
        total = scalar(metrics.auc(input, label, *overall, ins_tag_weight, slide_steps=0, **attrs))
        sliding = scalar(metrics.auc(input, label, *recent, ins_tag_weight, slide_steps=slide_steps, **attrs))
    return total, sliding, [*recent, *overall]


@expects(input=FLOATS, label=NUMBERS)
def ctr_metric_bundle(input: Tensor, label: Tensor, ins_tag_weight: Tensor | None = None) -> tuple[Tensor, ...]:
    """Running sums of squared errors, absolute errors, predictions, their sigmoids, labels and ones.

    A first weight of 0 marks a batch to skip.
    """
    error = input - label
    terms = (
        unary.square(error),
        unary.abs(error),
        input,
        activation.sigmoid(input),
        label,
        constants.full_like(label, value=1),
    )
    weight = 1.0 if ins_tag_weight is None else layout.reshape(ins_tag_weight, shape=[-1])[0].astype("float32")
    sums = tuple(counter([1], "float32") for _ in terms)
    for state, term in zip(sums, terms, strict=True):
        copies.assign(state + reduction.sum(term, dtype="float32") * weight, out=state)
    return sums
