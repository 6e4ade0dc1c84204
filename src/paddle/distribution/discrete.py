"""Distributions of counts and categories."""

from __future__ import annotations

import math
from typing import Any

import paddle
from paddle.distribution.distribution import (
    Distribution,
    ExponentialFamily,
    Shape,
    inside_unit,
    open_uniform,
    parameters,
    repeated,
    require,
    sample_shape,
    times_log,
)
from paddle.nn import functional
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Bernoulli", "Binomial", "Categorical", "Geometric", "Multinomial", "Poisson",
]  # fmt: skip


class _OfChance(Distribution):
    """One whose parameter is called `probs`, which hides the method of that name."""

    probs: Any

    def _keep(self, probs: Any) -> None:
        (self.probs,) = parameters(probs)
        self.dtype = self.probs.dtype
        require((self.probs >= 0) & (self.probs <= 1), "`probs` must be from 0 to 1.")
        Distribution.__init__(self, self.probs.shape)


def binary_entropy(probs: Tensor) -> Tensor:
    return -times_log(probs, probs) - times_log(1 - probs, 1 - probs)


def _counts_up_to(most: Tensor) -> Tensor:
    """0, 1, ... along a new first axis, as far as the largest element of `most`."""
    return paddle.arange(0, most.detach().max().ceil() + 1, dtype=most.dtype).reshape([-1] + [1] * most.ndim)


class Bernoulli(_OfChance, ExponentialFamily):
    """1 with the probability `probs`, and otherwise 0."""

    def __init__(self, probs: Any, name: str | None = None) -> None:
        self._keep(probs)
        self.name, self.probs = name or "Bernoulli", inside_unit(self.probs)

    @property
    def logits(self) -> Tensor:
        return self.probs.logit()

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Shape = []) -> Tensor:
        return paddle.bernoulli(repeated(shape, self.probs))

    def rsample(self, shape: Shape = [], temperature: float = 1.0) -> Tensor:
        """The logits of a relaxed sample. Their sigmoid comes nearer to 0 or 1 as `temperature` falls."""
        return (self.logits + open_uniform(shape, self.probs).logit()) / temperature

    def log_prob(self, value: Tensor) -> Tensor:
        return self.probs.log() * value + (-self.probs).log1p() * (1 - value)

    def cdf(self, value: Tensor) -> Tensor:
        return paddle.where(value < 0, 0.0, paddle.where(value < 1, 1 - self.probs, 1.0))

    def entropy(self) -> Tensor:
        return -self.log_prob(self.probs)


class Geometric(_OfChance):
    """The number of failures before the first success."""

    def __init__(self, probs: Any) -> None:
        self._keep(probs)
        require(self.probs > 0, "`probs` must be more than 0.")

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def rsample(self, shape: Shape = []) -> Tensor:
        return (open_uniform(shape, self.probs).log() / (-self.probs).log1p()).floor()

    def log_prob(self, value: Any) -> Tensor:
        return times_log(*parameters(value, 1 - self.probs)) + self.probs.log()

    def log_pmf(self, k: Any) -> Tensor:
        return self.log_prob(k)

    def pmf(self, k: Any) -> Tensor:
        return self.prob(k)

    def cdf(self, k: Any) -> Tensor:
        return 1 - (1 - self.probs) ** (k + 1)

    def entropy(self) -> Tensor:
        return binary_entropy(self.probs) / self.probs


class Binomial(_OfChance):
    """The number of successes in `total_count` trials."""

    def __init__(self, total_count: Any, probs: Any) -> None:
        self.total_count, probs = parameters(total_count, probs)
        self._keep(probs)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Shape = []) -> Tensor:
        return paddle.binomial(repeated(shape, self.total_count), repeated(shape, self.probs)).astype(self.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        value = value.astype(self.dtype)
        failures, chance = self.total_count - value, inside_unit(self.probs)
        ways = (self.total_count + 1).lgamma() - (value + 1).lgamma() - (failures + 1).lgamma()
        return ways + chance.log() * value + (-chance).log1p() * failures

    def _expected(self, function: Any) -> Tensor:
        counts = _counts_up_to(self.total_count)
        possible = counts.minimum(self.total_count)
        return paddle.where(counts == possible, self.prob(possible) * function(possible), 0.0).sum(0)

    def entropy(self) -> Tensor:
        return -self._expected(self.log_prob)


class Poisson(Distribution):
    """The number of independent events, of which `rate` are expected."""

    def __init__(self, rate: Any) -> None:
        (self.rate,) = parameters(
            rate if isinstance(rate, Tensor) else [rate] if isinstance(rate, int | float) else rate
        )
        self.dtype = self.rate.dtype
        require(self.rate >= 0, "`rate` must not be negative.")
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, shape: Shape = []) -> Tensor:
        return paddle.poisson(repeated(shape, self.rate)).detach()

    def log_prob(self, value: Tensor) -> Tensor:
        value = value.astype(self.dtype)
        return times_log(value, self.rate) - self.rate - (value + 1).lgamma()

    def entropy(self) -> Tensor:
        """Summed over the counts up to far beyond the mean."""
        logs = self.log_prob(_counts_up_to(self.rate + self.rate.sqrt() * 12 + 20)).clip(-1e4)
        return -(logs.exp() * logs).sum(0)


def _drawn_categories(probs: Tensor, shape: Shape) -> Tensor:
    drawn = paddle.multinomial(probs.reshape([-1, probs.shape[-1]]), math.prod(shape), True)
    return drawn.t().reshape(sample_shape(shape, probs)[:-1])


class Categorical(Distribution):
    """One of the categories along the last axis of `logits`.

    As in Paddle, `sample`, `entropy` and `kl_divergence` take the softmax of `logits`, while `probs` and `log_prob`
    just divide them by their sum.
    """

    def __init__(self, logits: Any, name: str | None = None) -> None:
        (self.logits,) = parameters(logits)
        self.name, self.dtype = name or "Categorical", self.logits.dtype
        super().__init__(self.logits.shape[:-1])

    def sample(self, shape: Shape = []) -> Tensor:
        return _drawn_categories(functional.softmax(self.logits), shape)

    def entropy(self) -> Tensor:
        logs = functional.log_softmax(self.logits)
        return -(logs.exp() * paddle.where(logs.isinf(), 0.0, logs)).sum(-1)

    def prob(self, value: Tensor) -> Tensor:
        """A vector of categories is looked up in every distribution of the batch."""
        shares = self.logits / self.logits.sum(-1, keepdim=True)
        if shares.ndim == 1:
            return shares.gather(value.reshape([-1])).reshape(sample_shape([], value))
        if value.ndim > 1 and any(
            min(pair) > 1 and pair[0] != pair[1] for pair in zip(value.shape[:-1], shares.shape, strict=False)
        ):
            raise InvalidArgument(f"Categories of shape {value.shape} do not fit the batch {list(self.batch_shape)}.")
        return shares.index_select(value, -1) if value.ndim == 1 else shares.take_along_axis(value, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.prob(value).log()


class Multinomial(_OfChance):
    """How often each category is drawn in `total_count` draws. `probs` is divided by its sum along the last axis."""

    def __init__(self, total_count: int, probs: Any) -> None:
        (weights,) = parameters(probs)
        if not isinstance(total_count, int) or total_count < 1 or not weights.ndim:
            raise InvalidArgument(
                f"Expected a positive count and categories, but got {total_count} and the shape {weights.shape}."
            )
        self.total_count = total_count
        self._keep(weights / weights.sum(-1, keepdim=True))
        Distribution.__init__(self, weights.shape[:-1], weights.shape[-1:])

    @property
    def mean(self) -> Tensor:
        return self.probs * self.total_count

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, shape: Shape = []) -> Tensor:
        drawn = _drawn_categories(self.probs, [self.total_count, *shape])
        return functional.one_hot(drawn, self.probs.shape[-1]).astype(self.dtype).sum(0)

    def log_prob(self, value: Tensor) -> Tensor:
        value = value.astype(self.dtype)
        return (value.sum(-1) + 1).lgamma() + (times_log(value, self.probs) - (value + 1).lgamma()).sum(-1)

    def entropy(self) -> Tensor:
        orders = Binomial(self.total_count, self.probs)._expected(lambda count: (count + 1).lgamma())
        return (orders - times_log(self.mean, self.probs)).sum(-1) - math.lgamma(self.total_count + 1)
