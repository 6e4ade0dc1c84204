"""Kullback-Leibler divergences between two distributions of one kind."""

from __future__ import annotations

import math

import paddle
from paddle.distribution.continuous import (
    Beta,
    Cauchy,
    ContinuousBernoulli,
    Gamma,
    Laplace,
    LogNormal,
    Normal,
    Uniform,
    log_beta,
)
from paddle.distribution.discrete import Bernoulli, Binomial, Categorical, Geometric, Poisson, binary_entropy
from paddle.distribution.distribution import ExponentialFamily, NoDivergence, kl_divergence, register_kl, times_log
from paddle.distribution.multivariate import Dirichlet, MultivariateNormal
from paddle.nn.functional import log_softmax
from paddlewheel.values.tensor import Tensor

__all__ = ["kl_divergence", "register_kl"]


@register_kl(ExponentialFamily, ExponentialFamily)
def _one_family(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NoDivergence(f"There is no divergence of {type(p).__name__} from {type(q).__name__}.")
    return q._log_normalizer(*q._natural_parameters) - p._tangent(q._natural_parameters)


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio, shift = ((each / q.scale).abs().square() for each in (p.scale, p.loc - q.loc))
    return (ratio + shift - 1 - ratio.log()) * (1 if p.dtype.is_complex else 0.5)


@register_kl(LogNormal, LogNormal)
def _log_normal(p: LogNormal, q: LogNormal) -> Tensor:
    return _normal(p._base, q._base)


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return paddle.where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    apart = (p.loc - q.loc).abs()
    return (p.scale * (-apart / p.scale).exp() + apart) / q.scale + (q.scale / p.scale).log() - 1


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale).square() + (p.loc - q.loc).square()) / (p.scale * q.scale * 4)).log()


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    return (a - b) * a.digamma() + b.lgamma() - a.lgamma() + b * (p.rate / q.rate).log() + a * (q.rate / p.rate - 1)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    whole = (p.alpha + p.beta).digamma()
    slopes = (p.alpha - q.alpha) * (p.alpha.digamma() - whole) + (p.beta - q.beta) * (p.beta.digamma() - whole)
    return log_beta(q.alpha, q.beta) - log_beta(p.alpha, p.beta) + slopes


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    slopes = ((p.concentration - q.concentration) * p._mean_log()).sum(-1)
    return q._log_normalizer(q.concentration) - p._log_normalizer(p.concentration) + slopes


@register_kl(MultivariateNormal, MultivariateNormal)
def _multivariate_normal(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    return q._whitened_square(p._factor) / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(Bernoulli, Bernoulli)
@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _linear_in_the_value(p: Bernoulli, q: Bernoulli) -> Tensor:
    return p.log_prob(p.mean) - q.log_prob(p.mean)


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    """Paddle defines it as that of a single trial, which is `p.probs` times that of the numbers of failures."""
    return -binary_entropy(p.probs) - times_log(p.probs, q.probs) - times_log(1 - p.probs, 1 - q.probs)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return times_log(p.rate, p.rate) - times_log(p.rate, q.rate) - p.rate + q.rate


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    return p._expected(lambda count: p.log_prob(count) - q.log_prob(count))


@register_kl(Categorical, Categorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    """Paddle keeps the axis of the categories."""
    own, other = log_softmax(p.logits), log_softmax(q.logits)
    return (own.exp() * paddle.where(own.isinf(), 0.0, own - other)).sum(-1, keepdim=True)
