"""Losses. Unless one says otherwise, it gives a value for each row or element and takes no mean."""

from __future__ import annotations

from typing import Any

from paddle._core.checks import FLOATS, INDICES, INT64, NUMBERS, REAL, one_of
from paddle._core.dialect import one
from paddle._core.fluid_calls import layer
from paddle._core.importer import lazy
from paddle._core.parameters import new_parameter
from paddle.base.layer_helper import layer_scope, new_weight
from paddle.fluid.layers.algebra import matmul, reduce_mean, reduce_sum
from paddle.fluid.layers.shaping import one_hot, reshape
from paddle.nn.functional import value_losses
from paddle.static.nn import loss as contrastive
from paddlewheel.core.dtypes import DTypeLike
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.dispatch import beside, mode
from paddlewheel.ops.creation import constants
from paddlewheel.ops.loss import cross_entropy as entropy, per_row, pointwise, sampled
from paddlewheel.ops.math import arithmetic, unary
from paddlewheel.ops.shape import layout
from paddlewheel.values.tensor import Tensor

__all__ = [
    "bpr_loss", "center_loss", "cross_entropy", "dice_loss", "hsigmoid", "huber_loss", "kldiv_loss", "label_smooth",
    "log_loss", "margin_rank_loss", "mse_loss", "nce", "npair_loss", "rank_loss",
    "sampled_softmax_with_cross_entropy", "sigmoid_cross_entropy_with_logits", "smooth_l1",
    "softmax_with_cross_entropy", "square_error_cost", "teacher_student_sigmoid_loss",
]  # fmt: skip

nce = layer(contrastive.nce)


@layer(input=FLOATS, label=NUMBERS)
def cross_entropy(input: Tensor, label: Tensor, soft_label: bool = False, ignore_index: int = -100) -> Tensor:
    """The negative logarithm of each label's probability. The input is probabilities, not logits."""
    if soft_label:
        return entropy.cross_entropy(input, label, soft_label=True, ignore_index=ignore_index)
    return entropy.cross_entropy2(input, label, ignore_index=ignore_index)[0]


@layer(logits=FLOATS, label=NUMBERS)
def softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    soft_label: bool = False,
    ignore_index: int = -100,
    numeric_stable_mode: bool = True,
    return_softmax: bool = False,
    axis: int = -1,
) -> Any:
    """The cross entropy of the softmax of `logits`, and if asked that softmax. It is always computed stably."""
    found = entropy.softmax_with_cross_entropy(
        logits, label, soft_label=soft_label, ignore_index=ignore_index, axis=axis
    )
    return found if return_softmax else found[0]


@layer(x=FLOATS, label=FLOATS)
def sigmoid_cross_entropy_with_logits(
    x: Tensor, label: Tensor, ignore_index: int = -100, name: str | None = None, normalize: bool = False
) -> Tensor:
    """The binary cross entropy of logits. `normalize` divides by the number of labels that are not ignored."""
    return pointwise.sigmoid_cross_entropy_with_logits(
        x, label, ignore_index=ignore_index, normalize=normalize, name=name
    )


@layer(input=FLOATS, label=FLOATS)
def square_error_cost(input: Tensor, label: Tensor) -> Tensor:
    """The square of each difference."""
    with mode.named("square_error_cost"):
        return unary.square(arithmetic.subtract(input, label))


def mse_loss(input: Tensor, label: Tensor) -> Tensor:
    """The mean of the squared differences."""
    return reduce_mean(square_error_cost(input, label))


@layer(x=FLOATS, y=FLOATS)
def smooth_l1(
    x: Tensor,
    y: Tensor,
    inside_weight: Tensor | None = None,
    outside_weight: Tensor | None = None,
    sigma: float | None = None,
) -> Tensor:
    """For each row, the sum of a loss that is quadratic up to a difference of `1 / sigma²` and linear beyond."""
    return per_row.smooth_l1(x, y, inside_weight, outside_weight, sigma=1.0 if sigma is None else sigma)[0]


@layer(input=FLOATS, label=FLOATS)
def huber_loss(input: Tensor, label: Tensor, delta: float) -> Tensor:
    """Quadratic up to a difference of `delta`, and linear beyond."""
    return pointwise.huber_loss(input, label, delta=delta)[0]


log_loss = layer(input=FLOATS, label=FLOATS)(value_losses.log_loss)


@layer(x=FLOATS, target=FLOATS)
def kldiv_loss(x: Tensor, target: Tensor, reduction: str = "mean", name: str | None = None) -> Tensor:
    """The divergence of log-probabilities `x` from `target`, reduced by "mean", "batchmean", "sum" or "none"."""
    one_of(reduction, ("mean", "batchmean", "sum", "none"), "reduction")
    return one(pointwise.kldiv_loss(x, target, reduction=reduction, name=name))


@layer(label=FLOATS, prior_dist=FLOATS)
def label_smooth(
    label: Tensor,
    prior_dist: Tensor | None = None,
    epsilon: float = 0.1,
    dtype: DTypeLike = "float32",
    name: str | None = None,
) -> Tensor:
    """Mix one-hot labels with a prior, uniform by default. The result has the labels' type, whatever `dtype` says."""
    if not 0 <= epsilon <= 1:
        raise InvalidArgument(f"`epsilon` must be from 0 to 1, but it is {epsilon}.")
    return pointwise.label_smooth(beside.stopped_in_program(label), prior_dist, epsilon=epsilon, name=name)


@layer(label=FLOATS, left=FLOATS, right=FLOATS)
def rank_loss(label: Tensor, left: Tensor, right: Tensor, name: str | None = None) -> Tensor:
    """RankNet's loss, where `label` is the chance that `left` should rank higher."""
    return per_row.rank_loss(label, left, right, name=name)


@layer(label=FLOATS, left=FLOATS, right=FLOATS)
def margin_rank_loss(
    label: Tensor, left: Tensor, right: Tensor, margin: float = 0.1, name: str | None = None
) -> Tensor:
    """`max(0, margin - label · (left - right))`, for labels of 1 and -1."""
    return per_row.margin_rank_loss(left, right, label, margin=margin, name=name)[0]


@layer(input=FLOATS, label=INDICES)
def bpr_loss(input: Tensor, label: Tensor, name: str | None = None) -> Tensor:
    """Bayesian personalized ranking: the label's score against each of the others."""
    return per_row.bpr_loss(input, label, name=name)


@layer(input=FLOATS, label=FLOATS)
def teacher_student_sigmoid_loss(
    input: Tensor, label: Tensor, soft_max_up_bound: float = 15.0, soft_max_lower_bound: float = -15.0
) -> Tensor:
    """The loss against a click and a teacher's score. A label is their sum, or without a score the click less 2."""
    bounds = {"soft_max_up_bound": soft_max_up_bound, "soft_max_lower_bound": soft_max_lower_bound}
    return per_row.teacher_student_sigmoid_loss(input, label, **bounds)


@layer(input=FLOATS, label=INDICES)
def dice_loss(input: Tensor, label: Tensor, epsilon: float = 1e-05, name: str | None = None) -> Tensor:
    """One less the overlap of probabilities with labels, averaged over the batch."""
    wanted, axes = one_hot(label, input.shape[-1]).astype(input.dtype), list(range(1, input.ndim))
    overlap = 2 * reduce_sum(input * wanted, axes) / (reduce_sum(input + wanted, axes) + epsilon)
    return reduce_mean(1 - overlap, name=name)


@layer(anchor=FLOATS, positive=FLOATS, labels=FLOATS | INT64)
def npair_loss(anchor: Tensor, positive: Tensor, labels: Tensor, l2_reg: float = 0.002) -> Tensor:
    """The N-pair loss of metric learning, as one number. As 1.8, it leaves `labels` a column."""
    labels = reshape(labels, [-1, 1], inplace=True)
    alike = (labels == layout.reshape(labels, shape=[1, -1])).astype(anchor.dtype)
    alike = alike / reduce_sum(alike, 1, keep_dim=True)
    each = softmax_with_cross_entropy(matmul(anchor, positive, transpose_y=True), alike, soft_label=True)
    lengths = reduce_mean(reduce_sum(unary.square(anchor) + unary.square(positive), 1))
    return reduce_mean(reduce_sum(alike * each, 0)) + lengths * (l2_reg / 4)


@layer(input=FLOATS, label=INDICES, alpha=REAL | FLOATS)
def center_loss(
    input: Tensor, label: Tensor, num_classes: int, alpha: float | Tensor, param_attr: Any, update_center: bool = True
) -> Tensor:
    """Half the squared distance of each row to its class's centre, which moves towards the rows at the rate `alpha`."""
    with layer_scope("center_loss") as prefix:
        centers = new_parameter(prefix, param_attr, [num_classes, input.shape[1]], input.dtype)
        centers.stop_gradient = True
        rate = alpha if isinstance(alpha, Tensor) else constants.full(shape=[1], value=alpha, dtype=input.dtype)
        attrs = {"cluster_num": num_classes, "need_update": update_center}
        return per_row.center_loss(input, label, centers, rate, **attrs)[1]


@layer(input=FLOATS, label=INT64, path_table=INDICES, path_code=INDICES)
def hsigmoid(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    param_attr: Any = None,
    bias_attr: Any = None,
    name: str | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Tensor:
    """The cost of the turns from the root of a binary tree to each label. `is_sparse` is a hint.

    A custom tree has `num_classes` inner nodes, and gives each sample's nodes and turns in the two tables.
    """
    if not is_custom == (path_table is not None) == (path_code is not None):
        raise InvalidArgument("`path_table` and `path_code` must both be given if `is_custom` is set, and only then.")
    if num_classes is None or num_classes < 2 - is_custom:
        raise InvalidArgument(f"The tree needs at least two classes, but `num_classes` is {num_classes}.")
    nodes = num_classes if is_custom else num_classes - 1
    with layer_scope("hierarchical_sigmoid", name) as prefix:
        weight = new_weight(prefix, param_attr, [nodes, input.shape[1]], input.dtype)
        bias = new_parameter(prefix, bias_attr, [nodes, 1], input.dtype, is_bias=True)
        return sampled.hsigmoid_loss(input, weight, label, path_table, path_code, bias, num_classes=num_classes)[0]


@layer(logits=FLOATS, label=INDICES)
def sampled_softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    num_samples: int,
    num_true: int = 1,
    remove_accidental_hits: bool = True,
    use_customized_samples: bool = False,
    customized_samples: Tensor | None = None,
    customized_probabilities: Tensor | None = None,
    seed: int = 0,
) -> Tensor:
    """The cross entropy among each row's true classes and `num_samples` that are drawn log-uniformly."""
    if label.shape[-1] != num_true:
        raise InvalidArgument(f"Each row needs {num_true} labels, but their shape is {list(label.shape)}.")
    if use_customized_samples and (customized_samples is None or customized_probabilities is None):
        raise InvalidArgument("`use_customized_samples` needs both the samples and their probabilities.")
    _, _, picked, positions = sampled.sample_logits(
        logits,
        label,
        customized_samples,
        customized_probabilities,
        num_samples=num_samples,
        use_customized_samples=use_customized_samples,
        remove_accidental_hits=remove_accidental_hits,
        seed=seed,
    )
    each = [softmax_with_cross_entropy(picked, positions[:, index : index + 1]) for index in range(num_true)]
    return arithmetic.scale(arithmetic.add_n(each), scale=1 / num_true)


__getattr__ = lazy(__name__, {"paddle.fluid.layers": "edit_distance warpctc"})
