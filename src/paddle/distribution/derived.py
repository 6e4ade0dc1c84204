"""Distributions made from other ones."""

from __future__ import annotations

from collections.abc import Sequence

from paddle.distribution.distribution import Distribution, Shape, summed
from paddle.distribution.transform import ChainTransform, Transform
from paddlewheel.core.errors import InvalidArgument, of_type
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Independent", "TransformedDistribution",
]  # fmt: skip


class Independent(Distribution):
    """`base`, with its last few batch axes counted as one event."""

    def __init__(self, base: Distribution, reinterpreted_batch_rank: int) -> None:
        self._base = of_type(base, Distribution, "a Distribution", "base")
        self._reinterpreted_batch_rank = reinterpreted_batch_rank
        if not 0 < reinterpreted_batch_rank <= len(base.batch_shape):
            raise InvalidArgument(
                f"The batch shape {list(base.batch_shape)} has no {reinterpreted_batch_rank} last axes."
            )
        cut = -reinterpreted_batch_rank
        super().__init__(base.batch_shape[:cut], base.batch_shape[cut:] + base.event_shape)

    @property
    def mean(self) -> Tensor:
        return self._base.mean

    @property
    def variance(self) -> Tensor:
        return self._base.variance

    def sample(self, shape: Shape = []) -> Tensor:
        return self._base.sample(shape)

    def rsample(self, shape: Shape = []) -> Tensor:
        return self._base.rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return summed(self._base.log_prob(value), self._reinterpreted_batch_rank)

    def entropy(self) -> Tensor:
        return summed(self._base.entropy(), self._reinterpreted_batch_rank)


class TransformedDistribution(Distribution):
    """The distribution of samples of `base` that have passed through each of `transforms`."""

    def __init__(self, base: Distribution, transforms: Sequence[Transform]) -> None:
        self._base = of_type(base, Distribution, "a Distribution", "base")
        self._transforms, self._chain = transforms, ChainTransform(transforms)
        shape, (taken, given) = base.batch_shape + base.event_shape, self._chain._event_ranks
        if len(shape) < taken:
            raise InvalidArgument(f"The transforms take {taken} axes, but `base` has the shape {list(shape)}.")
        self._spare = len(base.event_shape) - taken
        shape = tuple(self._chain.forward_shape(shape))
        cut = len(shape) - given - max(self._spare, 0)
        super().__init__(shape[:cut], shape[cut:])

    def sample(self, shape: Shape = []) -> Tensor:
        return self._chain.forward(self._base.sample(shape))

    def rsample(self, shape: Shape = []) -> Tensor:
        return self._chain.forward(self._base.rsample(shape))

    def log_prob(self, value: Tensor) -> Tensor:
        x = self._chain.inverse(value)
        density = summed(self._base.log_prob(x), -self._spare)
        return density - summed(self._chain.forward_log_det_jacobian(x), self._spare) if self._transforms else density
