"""Distributions of one real number."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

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
from paddle.tensor._operands import tensor_argument
from paddle.tensor.random import gaussian
from paddlewheel.core.errors import InvalidArgument
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Beta", "Cauchy", "Chi2", "ContinuousBernoulli", "Exponential", "Gamma", "Gumbel", "Laplace", "LogNormal",
    "Normal", "StudentT", "Uniform",
]  # fmt: skip

_LOG_2PI = math.log(2 * math.pi)


def _are_numbers(*values: Any) -> bool:
    return all(isinstance(each, int | float) for each in values)


def _as_asked(sample: Tensor, shape: Shape, from_numbers: bool) -> Tensor:
    """Up to 2.4 a number becomes a tensor of shape [1], but adds no axis to a sample."""
    return sample.squeeze(-1) if from_numbers and sample.ndim > max(len(shape), 1) else sample


class _Shifted(Distribution):
    """`loc + scale * z`, where a subclass describes `z`."""

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        self.loc, self.scale = parameters(loc, scale)
        self.name, self.dtype = name or type(self).__name__, self.loc.dtype
        self.all_arg_is_float = _are_numbers(loc, scale)
        super().__init__(self.loc.shape)

    def _standard(self, value: Tensor) -> Tensor:
        return tensor_argument(value, "value").subtract(self.loc) / self.scale

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise self._lacks("icdf")

    def rsample(self, shape: Shape = []) -> Tensor:
        return self.icdf(open_uniform(shape, self.loc))

    @property
    def mean(self) -> Tensor:
        return self.loc


class Normal(_Shifted):
    """The normal distribution with the mean `loc` and the standard deviation `scale`."""

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def _drawn(self, shape: Shape, seed: int) -> Tensor:
        return self.loc + self.scale * gaussian(
            sample_shape(shape, self.loc), seed=operator.index(seed), dtype=self.dtype
        )

    def sample(self, shape: Shape = [], seed: int = 0) -> Tensor:
        """Draw values, which pass gradients to the parameters. A `seed` other than 0 gives the same ones each time."""
        return _as_asked(self._drawn(shape, seed), shape, self.all_arg_is_float)

    def rsample(self, shape: Shape = []) -> Tensor:
        return self._drawn(shape, 0)

    def log_prob(self, value: Tensor) -> Tensor:
        if self.dtype.is_complex:
            return -self._standard(value).abs().square() - self.scale.real().log() * 2 - math.log(math.pi)
        return (self._standard(value).square() + _LOG_2PI) * -0.5 - self.scale.log()

    def entropy(self) -> Tensor:
        if self.dtype.is_complex:
            return self.scale.real().log() * 2 + (1 + math.log(math.pi))
        return self.scale.log() + (1 + _LOG_2PI) / 2


class LogNormal(Distribution):
    """The exponential of a normal variable."""

    def __init__(self, loc: Any, scale: Any) -> None:
        self._base = Normal(loc, scale)
        self.loc, self.scale = self._base.loc, self._base.scale
        super().__init__(self.loc.shape)

    @property
    def mean(self) -> Tensor:
        return (self.loc + self._base.variance / 2).exp()

    @property
    def variance(self) -> Tensor:
        return self._base.variance.expm1() * self.mean.square()

    def rsample(self, shape: Shape = []) -> Tensor:
        return self._base.rsample(shape).exp()

    sample = rsample

    def log_prob(self, value: Tensor) -> Tensor:
        return self._base.log_prob(value.log()) - value.log()

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc


class Uniform(Distribution):
    """The uniform distribution between `low` and `high`. As in Paddle, the density is 0 on both bounds."""

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        self.low, self.high = parameters(low, high)
        self.name, self.dtype = name or "Uniform", self.low.dtype
        self.all_arg_is_float = _are_numbers(low, high)
        super().__init__(self.low.shape)

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def sample(self, shape: Shape = [], seed: int = 0) -> Tensor:
        """Draw values, which pass gradients to the bounds. A `seed` other than 0 gives the same ones on every call."""
        shares = paddle.uniform(sample_shape(shape, self.low), self.dtype, 0.0, 1.0, operator.index(seed))
        return _as_asked(self.low + (self.high - self.low) * shares, shape, self.all_arg_is_float)

    def rsample(self, shape: Shape = []) -> Tensor:
        return self.sample(shape)

    def _covers(self, value: Tensor) -> Tensor:
        return ((self.low < tensor_argument(value, "value")) & (self.high > value)).astype(self.dtype)

    def prob(self, value: Tensor) -> Tensor:
        return self._covers(value) / (self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._covers(value).log() - self.entropy()

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()


class Laplace(_Shifted):
    """The density `exp(-|x - loc| / scale) / (2 * scale)`."""

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * 2

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standard(value).abs() - (self.scale * 2).log()

    def entropy(self) -> Tensor:
        return (self.scale * 2).log() + 1

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standard(value)
        return 0.5 - z.sign() * (-z.abs()).expm1() / 2

    def icdf(self, value: Tensor) -> Tensor:
        (value,) = parameters(value)
        return self.loc - self.scale * (value - 0.5).sign() * (value.minimum(1 - value) * 2).log()


class Cauchy(_Shifted):
    """The Cauchy distribution, which has no mean and no variance."""

    @property
    def mean(self) -> Tensor:
        raise InvalidArgument("The Cauchy distribution has no mean.")

    @property
    def variance(self) -> Tensor:
        raise InvalidArgument("The Cauchy distribution has no variance.")

    def sample(self, shape: Shape = [], name: str | None = None) -> Tensor:
        return super().sample(shape)

    def rsample(self, shape: Shape = [], name: str | None = None) -> Tensor:
        return super().rsample(shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standard(value).square().log1p() - (self.scale * math.pi).log()

    def entropy(self) -> Tensor:
        return (self.scale * (4 * math.pi)).log()

    def cdf(self, value: Tensor) -> Tensor:
        return self._standard(value).atan() / math.pi + 0.5

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * ((value - 0.5) * math.pi).tan()


class Gumbel(_Shifted):
    """The distribution of the largest of many values, with the mode `loc`."""

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * np.euler_gamma

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (math.pi**2 / 6)

    def log_prob(self, value: Tensor) -> Tensor:
        z = self._standard(value)
        return -z - (-z).exp() - self.scale.log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + np.euler_gamma)

    def cdf(self, value: Tensor) -> Tensor:
        return (-(-self._standard(value)).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()


def log_beta(a: Tensor, b: Any) -> Tensor:
    a, b = parameters(a, b)
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


class StudentT(_Shifted):
    """Student's distribution with `df` degrees of freedom. A moment that does not exist is NaN or infinite."""

    def __init__(self, df: Any, loc: Any, scale: Any, name: str | None = None) -> None:
        self.df, loc, scale = parameters(df, loc, scale)
        require((self.df > 0) & (scale > 0), "`df` and `scale` must be positive.")
        super().__init__(loc, scale, name)

    @property
    def mean(self) -> Tensor:
        return paddle.where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / (self.df - 2)
        return paddle.where(self.df > 1, paddle.where(self.df > 2, finite, math.inf), math.nan)

    def rsample(self, shape: Shape = []) -> Tensor:
        return self.loc + Normal(0.0, self.scale).rsample(shape) * (Chi2(self.df).rsample(shape) / self.df).rsqrt()

    sample = rsample

    def _log_constant(self) -> Tensor:
        return self.scale.log() + self.df.log() / 2 + log_beta(self.df / 2, 0.5)

    def log_prob(self, value: Tensor) -> Tensor:
        return (self._standard(value).square() / self.df).log1p() * (self.df + 1) * -0.5 - self._log_constant()

    def entropy(self) -> Tensor:
        half = (self.df + 1) / 2
        return half * (half.digamma() - (self.df / 2).digamma()) + self._log_constant()


class Gamma(ExponentialFamily):
    """The gamma distribution with the shape `concentration` and the inverse scale `rate`."""

    def __init__(self, concentration: Any, rate: Any) -> None:
        self.concentration, self.rate = parameters(concentration, rate)
        self.dtype = self.rate.dtype
        super().__init__(self.rate.shape)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, shape: Shape = []) -> Tensor:
        return paddle.standard_gamma(repeated(shape, self.concentration)) / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        return (
            times_log(self.concentration - 1, value)
            - self.rate * value
            - self._log_normalizer(*self._natural_parameters)
        )

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural: Tensor) -> Tensor:
        return (natural[0] + 1).lgamma() - (natural[0] + 1) * (-natural[1]).log()


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal variables."""

    def __init__(self, df: Any) -> None:
        (self.df,) = parameters(df)
        require(self.df > 0, "`df` must be positive.")
        super().__init__(self.df / 2, 0.5)


class Exponential(Gamma):
    """The waiting time for an event that occurs at this `rate`."""

    def __init__(self, rate: Any) -> None:
        super().__init__(1.0, rate)

    def rsample(self, shape: Shape = []) -> Tensor:
        return -open_uniform(shape, self.rate).log() / self.rate

    def cdf(self, value: Tensor) -> Tensor:
        return -(-self.rate * value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return -(-value).log1p() / self.rate


class Beta(ExponentialFamily):
    """The density on 0 to 1 that is proportional to `x**(alpha - 1) * (1 - x)**(beta - 1)`."""

    def __init__(self, alpha: Any, beta: Any) -> None:
        self.alpha, self.beta = parameters(alpha, beta)
        super().__init__(self.alpha.shape)

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self.alpha + self.beta + 1)

    def rsample(self, shape: Shape = []) -> Tensor:
        first, second = (Gamma(each, 1.0).rsample(shape) for each in (self.alpha, self.beta))
        return inside_unit(first / (first + second))

    def log_prob(self, value: Tensor) -> Tensor:
        return times_log(self.alpha - 1, value) + times_log(self.beta - 1, 1 - value) - log_beta(self.alpha, self.beta)

    def entropy(self) -> Tensor:
        a, b = self.alpha, self.beta
        return log_beta(a, b) - (a - 1) * a.digamma() - (b - 1) * b.digamma() + (a + b - 2) * (a + b).digamma()


class ContinuousBernoulli(Distribution):
    """The density on 0 to 1 that is proportional to `probs**x * (1 - probs)**(1 - x)`.

    For `probs` between `lims`, where the formulas divide nearly 0 by nearly 0, their series are used.
    """

    probs: Any

    def __init__(self, probs: Any, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        (given,) = parameters(probs)
        chance = inside_unit(given if given.ndim else given.reshape([1]))
        self.probs, self.lims, self.dtype = chance, lims, chance.dtype
        self._logits, self._flat = chance.logit(), (chance > lims[0]) & (chance < lims[1])
        self._slope = paddle.where(self._flat, 1.0, self._logits)
        super().__init__(chance.shape)

    @property
    def mean(self) -> Tensor:
        return paddle.where(self._flat, self._logits / 12 + 0.5, -1 / (-self._slope).expm1() - 1 / self._slope)

    @property
    def variance(self) -> Tensor:
        exact = self._slope**-2 - (self._slope / 2).sinh() ** -2 / 4
        return paddle.where(self._flat, 1 / 12 - self._logits.square() / 240, exact)

    def rsample(self, shape: Shape = []) -> Tensor:
        return self.icdf(open_uniform(shape, self._logits))

    def log_prob(self, value: Tensor) -> Tensor:
        series = self._logits / 2 + self._logits.square() / 24
        return self._logits * value - paddle.where(self._flat, series, (self._slope.expm1() / self._slope).log())

    def entropy(self) -> Tensor:
        return -self.log_prob(self.mean)

    def cdf(self, value: Tensor) -> Tensor:
        value = value.clip(0.0, 1.0)
        return paddle.where(self._flat, value, (self._slope * value).expm1() / self._slope.expm1())

    def icdf(self, value: Tensor) -> Tensor:
        return paddle.where(self._flat, value, (value * self._slope.expm1()).log1p() / self._slope)
