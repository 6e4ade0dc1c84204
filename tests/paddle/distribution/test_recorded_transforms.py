"""Transforms, constraints and the rarer methods of distributions, against recordings of Paddle 3.3.1."""

from recording import Cases, refused

import paddle
from paddle import distribution as D
from paddle.distribution import constraint, variable

cases = Cases(__file__, "3.3")


def both_ways(transform, x):
    y = transform.forward(x)
    shapes = transform.forward_shape(tuple(x.shape)), transform.inverse_shape(tuple(y.shape))
    return y, transform.inverse(y), shapes, transform._is_injective()


def with_volumes(transform, x):
    return (
        both_ways(transform, x),
        transform.forward_log_det_jacobian(x),
        transform.inverse_log_det_jacobian(transform(x)),
    )


def drawn(distribution):
    """The mean of many draws, in steps that are too coarse for chance to matter, and whether it has a gradient."""
    draws = distribution.rsample([20000])
    return draws.shape, (draws.mean(0) * 2).round().abs().numpy(), draws.stop_gradient


def value(*numbers):
    return paddle.to_tensor([float(each) for each in numbers], stop_gradient=False)


cases.add(
    affine=lambda x, v: with_volumes(D.AffineTransform(v, v * 2), x),
    exp=lambda x: with_volumes(D.ExpTransform(), x),
    power=lambda p, v: with_volumes(D.PowerTransform(v), p),
    sigmoid=lambda x: with_volumes(D.SigmoidTransform(), x),
    tanh=lambda x: with_volumes(D.TanhTransform(), x),
    stick=lambda v: with_volumes(D.StickBreakingTransform(), v),
    reshape=lambda x: with_volumes(D.ReshapeTransform((4,), (2, 2)), x),
    chain=lambda x: with_volumes(D.ChainTransform([D.TanhTransform(), D.ExpTransform()]), x),
    independent=lambda x: with_volumes(D.IndependentTransform(D.ExpTransform(), 1), x),
    stack=lambda line: with_volumes(D.StackTransform([D.ExpTransform(), D.TanhTransform()], 1), line),
    softmax=lambda x: both_ways(D.SoftmaxTransform(), x),
    absolute=lambda x, p: [both_ways(D.AbsTransform(), x), D.AbsTransform().inverse_log_det_jacobian(p)],
    bare_transform=lambda x: [refused(D.Transform().forward, x), refused(D.Transform().inverse, x)],
    constraints=lambda x: [each(x[0, 0]) for each in (constraint.real, constraint.positive, constraint.Range(0, 0.5))],
    bare_constraint=lambda x: refused(constraint.Constraint(), x),
    variables=lambda x: [
        variable.Real(1).event_rank,
        variable.Positive().constraint(x),
        variable.Independent(variable.positive, 1).event_rank,
    ],
    laplace=lambda x, p: [
        each.detach() for each in (D.Laplace(x, p).icdf(p), D.Laplace(x, p).cdf(p), D.Laplace(x, p).stddev)
    ],
    exponential=lambda p: [D.Exponential(p).icdf(p), D.Exponential(p).cdf(p)],
    continuous_bernoulli=lambda p: [
        D.ContinuousBernoulli(p * 0.4).icdf(p).detach(),
        D.ContinuousBernoulli(p * 0.4).cdf(p).detach(),
    ],
    geometric=lambda p: [D.Geometric(p).log_pmf(2), D.Geometric(p).pmf(2), D.Geometric(p).cdf(2)],
    normal_draws=lambda: drawn(D.Normal(value(2), value(1))),
    log_normal_draws=lambda: drawn(D.LogNormal(value(1), value(0.4))),
    laplace_draws=lambda: drawn(D.Laplace(value(2), value(1))),
    gumbel_draws=lambda: drawn(D.Gumbel(value(2), value(1))),
    exponential_draws=lambda: drawn(D.Exponential(value(0.5))),
    continuous_bernoulli_draws=lambda: drawn(D.ContinuousBernoulli(value(0.6))),
    bernoulli_draws=lambda: drawn(D.Bernoulli(value(0.5))),
    multivariate_draws=lambda: drawn(D.MultivariateNormal(value(1, 3), paddle.eye(2))),
    transformed_draws=lambda: drawn(
        D.TransformedDistribution(D.Normal(value(2), value(1)), [D.AffineTransform(value(1), value(2))])
    ),
)


@cases()
def bare_distribution(x):
    bare = D.Distribution([2], [3])
    lacking = [refused(getattr, bare, name) for name in ("mean", "variance")]
    lacking += [refused(each) for each in (bare.sample, bare.rsample, bare.entropy)] + [refused(bare.log_prob, x)]
    return bare.batch_shape, bare.event_shape, bare._extend_shape((4,)), lacking


def independent():
    return D.Independent(D.Normal(value(1, 2), value(0.5, 1)), 1)


cases.add(
    simplex=lambda p: constraint.simplex(p[0] * 0 + 0.25),
    uniform=lambda p: D.Uniform(value(0), value(2)).probs(p.detach()),
    cauchy=lambda: [refused(getattr, D.Cauchy(0.0, 1.0), name) for name in ("mean", "variance")],
    independent_moments=lambda: [
        independent().mean,
        independent().variance,
        independent().entropy(),
        independent().sample([3]).shape,
    ],
    transformed_sample=lambda: D.TransformedDistribution(independent(), [D.ExpTransform()]).sample([3]).shape,
    categorical=lambda p, label: [D.Categorical(p[0]).log_prob(label), D.Categorical(p).sample([2]).shape],
    categorical_divergence=lambda x, y: D.kl_divergence(D.Categorical(x), D.Categorical(y)),
    dirichlet_divergence=lambda p: D.kl_divergence(D.Dirichlet(p), D.Dirichlet(p * 3)),
    multivariate_mean=lambda v: D.MultivariateNormal(v, paddle.eye(4)).mean.numpy(),
)


test_as_recorded = cases.test()
