"""Losses as layers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from paddle._core.checks import one_of
from paddle._core.public import export_definitions
from paddle._core.signatures import formerly
from paddle.nn import functional
from paddle.nn.functional.value_losses import REDUCTIONS
from paddle.nn.layer.configured import Configured, same_as
from paddle.nn.layer.layers import Layer
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.ops.shape import joining
from paddlewheel.values.tensor import Tensor


class _Loss(Configured):
    """It is called with the tensors that its function starts with."""

    _attribute_prefix = ""

    def __init__(self, **settings: Any) -> None:
        one_of(settings["reduction"], (*REDUCTIONS, *["batchmean"] * isinstance(self, KLDivLoss)), "reduction")
        super().__init__(**settings)

    def forward(self, *inputs: Tensor, **named: Any) -> Tensor:  # type: ignore[override]
        return self._function(*inputs, **named, **self._settings())  # type: ignore[misc]

    def extra_repr(self) -> str:
        return ""


class CrossEntropyLoss(_Loss, function=functional.cross_entropy):
    """`functional.cross_entropy` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            weight=weight,
            ignore_index=ignore_index,
            reduction=reduction,
            soft_label=soft_label,
            axis=axis,
            use_softmax=use_softmax,
            label_smoothing=label_smoothing,
            name=name,
        )


class NLLLoss(_Loss, function=functional.nll_loss):
    """`functional.nll_loss` as a layer."""

    def __init__(
        self, weight: Tensor | None = None, ignore_index: int = -100, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(weight=weight, ignore_index=ignore_index, reduction=reduction, name=name)

    _weight, _ignore_index, _reduction = map(same_as, ("weight", "ignore_index", "reduction"))


class MSELoss(_Loss, function=functional.mse_loss):
    """`functional.mse_loss` as a layer."""

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)


class L1Loss(_Loss, function=functional.l1_loss):
    """`functional.l1_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)


class BCELoss(_Loss, function=functional.binary_cross_entropy):
    """`functional.binary_cross_entropy` as a layer."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(weight=weight, reduction=reduction, name=name)


class BCEWithLogitsLoss(_Loss, function=functional.binary_cross_entropy_with_logits):
    """`functional.binary_cross_entropy_with_logits` as a layer."""

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(weight=weight, reduction=reduction, pos_weight=pos_weight, name=name)


class KLDivLoss(_Loss, function=functional.kl_div):
    """`functional.kl_div` as a layer."""

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction=reduction, log_target=log_target)


class PoissonNLLLoss(_Loss, function=functional.poisson_nll_loss):
    """`functional.poisson_nll_loss` as a layer."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        epsilon: float = 1e-08,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(log_input=log_input, full=full, epsilon=epsilon, reduction=reduction, name=name)


class GaussianNLLLoss(_Loss, function=functional.gaussian_nll_loss):
    """`functional.gaussian_nll_loss` as a layer."""

    def __init__(
        self, full: bool = False, epsilon: float = 1e-06, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(full=full, epsilon=epsilon, reduction=reduction, name=name)


class RNNTLoss(_Loss, function=functional.rnnt_loss):
    """`functional.rnnt_loss` as a layer."""

    def __init__(
        self, blank: int = 0, fastemit_lambda: float = 0.001, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(blank=blank, fastemit_lambda=fastemit_lambda, reduction=reduction, name=name)


class MarginRankingLoss(_Loss, function=functional.margin_ranking_loss):
    """`functional.margin_ranking_loss` as a layer."""

    def __init__(self, margin: float = 0.0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)


class HingeEmbeddingLoss(_Loss, function=functional.hinge_embedding_loss):
    """`functional.hinge_embedding_loss` as a layer."""

    def __init__(self, margin: float = 1.0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)


class CosineEmbeddingLoss(_Loss, function=functional.cosine_embedding_loss):
    """`functional.cosine_embedding_loss` as a layer."""

    def __init__(self, margin: float = 0, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(margin=margin, reduction=reduction, name=name)


class SoftMarginLoss(_Loss, function=functional.soft_margin_loss):
    """`functional.soft_margin_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)


class MultiLabelSoftMarginLoss(_Loss, function=functional.multi_label_soft_margin_loss):
    """`functional.multi_label_soft_margin_loss` as a layer."""

    def __init__(self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(weight=weight, reduction=reduction, name=name)


class MultiLabelMarginLoss(_Loss, function=functional.multi_label_margin_loss):
    """`functional.multi_label_margin_loss` as a layer."""

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__(reduction=reduction, name=name)


class MultiMarginLoss(_Loss, function=functional.multi_margin_loss):
    """`functional.multi_margin_loss` as a layer."""

    def __init__(
        self,
        p: float = 1,
        margin: float = 1.0,
        weight: Tensor | None = None,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(p=p, margin=margin, weight=weight, reduction=reduction, name=name)


class TripletMarginLoss(_Loss, function=functional.triplet_margin_loss):
    """`functional.triplet_margin_loss` as a layer."""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        epsilon: float = 1e-06,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(margin=margin, p=p, epsilon=epsilon, swap=swap, reduction=reduction, name=name)


class TripletMarginWithDistanceLoss(_Loss, function=functional.triplet_margin_with_distance_loss):
    """`functional.triplet_margin_with_distance_loss` as a layer."""

    def __init__(
        self,
        distance_function: Any = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(distance_function=distance_function, margin=margin, swap=swap, reduction=reduction, name=name)


class SmoothL1Loss(_Loss, function=functional.smooth_l1_loss):
    """`functional.smooth_l1_loss` as a layer."""

    @formerly("self reduction delta name", lambda *args: isinstance(args[3], str | None))
    def __init__(
        self, reduction: str = "mean", delta: float = 1.0, is_huber: bool = True, name: str | None = None
    ) -> None:
        super().__init__(reduction=reduction, delta=delta, is_huber=is_huber, name=name)


HuberLoss = SmoothL1Loss


class CTCLoss(_Loss, function=functional.ctc_loss):
    """`functional.ctc_loss` as a layer."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(blank=blank, reduction=reduction, zero_infinity=zero_infinity)

    def forward(  # type: ignore[override]
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:  # type: ignore[override]
        return super().forward(log_probs, labels, input_lengths, label_lengths, norm_by_times=norm_by_times)


class HSigmoidLoss(Layer):
    """`functional.hsigmoid_loss`, with a weight for each node. With `is_custom`, calls give the paths."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        if num_classes < 2 and not is_custom:
            raise InvalidArgument(f"`num_classes` must be at least 2, but it is {num_classes}.")
        self._feature_size, self._num_classes, self._name = feature_size, num_classes, name
        nodes = num_classes if is_custom else num_classes - 1
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self, input: Tensor, label: Tensor, path_table: Tensor | None = None, path_code: Tensor | None = None
    ) -> Tensor:
        return functional.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code, name=self._name
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """A softmax over many classes, in which those past each of `cutoffs` share a projection
    `div_value` times narrower.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: Any = None,
        bias_attr: Any = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        if not cutoffs or any(not isinstance(end, int) or start >= end for start, end in pairwise([0, *self.cutoffs])):
            raise InvalidArgument(
                f"`cutoffs` must be rising integers from 1 to {n_classes - 1}, but they are {cutoffs}."
            )
        self.in_features, self.n_classes, self.div_value = in_features, n_classes, div_value
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head_weight = self.create_parameter([in_features, self.head_size], weight_attr)
        self.head_bias = self.create_parameter([self.head_size], bias_attr, is_bias=True) if head_bias else None
        for cluster, (start, end) in enumerate(pairwise(self.cutoffs)):
            width = int(in_features // div_value ** (cluster + 1))
            for part, shape in enumerate([[in_features, width], [width, end - start]]):
                self.add_parameter(f"tail_weight_{cluster}_{part}", self.create_parameter(shape, weight_attr))

    @property
    def tail_weights(self) -> list[list[Tensor]]:
        return [[getattr(self, f"tail_weight_{i}_{part}") for part in (0, 1)] for i in range(self.n_clusters)]

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        return functional.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        head = functional.log_softmax(functional.linear(input, self.head_weight, self.head_bias))
        common, *clusters = head.split([self.shortlist_size, *[1] * self.n_clusters], -1)
        tails = [functional.log_softmax(input @ projection @ weight) for projection, weight in self.tail_weights]
        return joining.concat([common, *(tail + share for tail, share in zip(tails, clusters, strict=True))], axis=-1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class."""
        return self.log_prob(input).argmax(-1)


export_definitions(globals())
