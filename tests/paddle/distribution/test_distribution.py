import numpy as np
import pytest
from scipy import stats

import paddle
from paddle import distribution as D


def t(value):
    return paddle.to_tensor(value, "float64")


def tilted(p):
    """The continuous Bernoulli distribution with a `p` below one half."""
    rate = np.log((1 - p) / p)
    return stats.truncexpon(rate, scale=1 / rate)


# How to make each from one positive number, here and in SciPy.
SCALARS = {
    "normal": (lambda a: D.Normal(t(a), t(2 * a)), lambda a: stats.norm(a, 2 * a)),
    "lognormal": (lambda a: D.LogNormal(t(a), t(a / 2)), lambda a: stats.lognorm(a / 2, scale=np.exp(a))),
    "uniform": (lambda a: D.Uniform(t(-a), t(2 * a)), lambda a: stats.uniform(-a, 3 * a)),
    "laplace": (lambda a: D.Laplace(t(a), t(2 * a)), lambda a: stats.laplace(a, 2 * a)),
    "cauchy": (lambda a: D.Cauchy(t(a), t(2 * a)), lambda a: stats.cauchy(a, 2 * a)),
    "gumbel": (lambda a: D.Gumbel(t(a), t(2 * a)), lambda a: stats.gumbel_r(a, 2 * a)),
    "student": (lambda a: D.StudentT(t(9 * a), t(a), t(2.0)), lambda a: stats.t(9 * a, a, 2)),
    "gamma": (lambda a: D.Gamma(t(4 * a), t(a)), lambda a: stats.gamma(4 * a, scale=1 / a)),
    "chi2": (lambda a: D.Chi2(t(8 * a)), lambda a: stats.chi2(8 * a)),
    "exponential": (lambda a: D.Exponential(t(a)), lambda a: stats.expon(scale=1 / a)),
    "beta": (lambda a: D.Beta(t(4 * a), t(1 + a)), lambda a: stats.beta(4 * a, 1 + a)),
    "continuous_bernoulli": (lambda a: D.ContinuousBernoulli(t(a / 2)), lambda a: tilted(a / 2)),
    "bernoulli": (lambda a: D.Bernoulli(t(a)), stats.bernoulli),
    "geometric": (lambda a: D.Geometric(t(a)), lambda a: stats.geom(a, loc=-1)),
    "binomial": (lambda a: D.Binomial(7, t(a)), lambda a: stats.binom(7, a)),
    "poisson": (lambda a: D.Poisson(t(5 * a)), lambda a: stats.poisson(5 * a)),
}


def log_density(reference):
    return reference.logpdf if hasattr(reference.dist, "pdf") else reference.logpmf


@pytest.mark.parametrize("name", SCALARS)
def test_densities_moments_and_samples_are_scipys(name):
    ours, reference = (make(0.4) for make in SCALARS[name])
    points = reference.ppf([0.2, 0.5, 0.9])

    np.testing.assert_allclose(ours.log_prob(t(points)), log_density(reference)(points))
    np.testing.assert_allclose(ours.entropy(), reference.entropy())
    if name != "cauchy":
        np.testing.assert_allclose([ours.mean.item(), ours.variance.item()], reference.stats())
    if hasattr(ours, "cdf"):
        np.testing.assert_allclose(ours.cdf(t(points)), reference.cdf(points))
    below = ours.sample([4000]).numpy().reshape(-1, 1) <= points
    np.testing.assert_allclose(below.mean(0), reference.cdf(points), atol=0.03)


@pytest.mark.parametrize("name", [name for name in SCALARS if name not in ("gumbel", "student", "geometric")])
def test_divergence_is_the_expected_log_ratio(name):
    ours, reference = SCALARS[name]
    p, q = reference(0.4), reference(0.7)
    points = p.ppf((np.arange(20000) + 0.5) / 20000)

    expected = np.mean(log_density(p)(points) - log_density(q)(points))

    np.testing.assert_allclose(D.kl_divergence(ours(0.4), ours(0.7)), expected, rtol=2e-3)


def test_geometric_divergence_is_that_of_one_trial():
    expected = stats.entropy([0.3, 0.7], [0.6, 0.4])  # Paddle 2.6.2 and 3.3.1 give 0.18378.
    np.testing.assert_allclose(D.kl_divergence(D.Geometric(t(0.3)), D.Geometric(t(0.6))), expected)


def test_distributions_of_vectors_are_scipys():
    covariance, shares = np.array([[2.0, 0.6], [0.6, 1.0]]), np.array([0.2, 0.3, 0.5])
    for ours, reference, point in (
        (D.MultivariateNormal(t([1, 2]), t(covariance)), stats.multivariate_normal([1, 2], covariance), [0.5, 3]),
        (D.Dirichlet(t([1, 2, 4])), stats.dirichlet([1, 2, 4]), shares),
        (D.Multinomial(5, t(shares)), stats.multinomial(5, shares), [0, 2, 3]),
    ):
        density = getattr(reference, "pdf", None) or reference.pmf
        found = [ours.prob(t(point)).item(), ours.entropy().item()]
        np.testing.assert_allclose(found, [density(point), reference.entropy()])
        np.testing.assert_allclose(ours.sample([4000]).var(0), ours.variance, rtol=0.12)


def test_divergence_of_normal_vectors_adds_up_over_independent_axes():
    p, q = (
        D.MultivariateNormal(t(loc), scale_tril=t(scale).diag()) for loc, scale in (([0, 1], [1, 2]), ([1, 3], [3, 1]))
    )
    expected = D.Normal(t([0, 1]), t([1, 2])).kl_divergence(D.Normal(t([1, 3]), t([3, 1]))).sum()
    np.testing.assert_allclose(p.kl_divergence(q), expected)


@pytest.mark.release("2.6", "3.3")
def test_a_correlation_of_two_variables_has_a_beta_distribution():
    factors, reference = D.LKJCholesky(2, t(2.0)).sample([3000]), stats.beta(2, 2, -1, 2)
    correlations = (factors @ factors.mT).numpy()

    np.testing.assert_allclose(correlations[:, 1, 1], 1)
    np.testing.assert_allclose(correlations[:, 1, 0].var(), reference.var(), rtol=0.1)
    np.testing.assert_allclose(D.LKJCholesky(2, t(2.0)).log_prob(factors), reference.logpdf(correlations[:, 1, 0]))


def test_an_exponential_family_gets_entropy_and_divergence_from_its_normalizer():
    class Waiting(D.ExponentialFamily):
        _mean_carrier_measure = 0
        _natural_parameters = property(lambda self: (-self.rate,))

        def __init__(self, rate):
            super().__init__()
            self.rate = t(rate)

        def _log_normalizer(self, natural):
            return -(-natural).log()

    np.testing.assert_allclose(Waiting(2.0).entropy(), 1 - np.log(2))
    np.testing.assert_allclose(D.kl_divergence(Waiting(2.0), Waiting(1.0)), np.log(2) - 0.5)


def test_a_policy_is_scored_in_programs_with_an_unknown_batch(run):
    def score(mean, logits):
        normal = D.Normal(mean, 2.0)
        return normal.log_prob(mean + 2), D.Categorical(logits).entropy(), normal.sample([3]) * 0

    outs = run(
        score, mean=np.zeros((2, 1)), logits=np.zeros((2, 4)), batched=["mean", "logits"], constant=["mean"]
    ).outs

    np.testing.assert_allclose(outs[0], np.full((2, 1), stats.norm.logpdf(2, 0, 2)))
    np.testing.assert_allclose(outs[1], [np.log(4)] * 2)
    assert outs[2].shape == (3, 2, 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: D.IndependentTransform(D.AffineTransform(t(1.0), t(-2.0)), 1),
        lambda: D.ChainTransform(
            [D.TanhTransform(), D.ExpTransform(), D.PowerTransform(t(3.0)), D.StickBreakingTransform()]
        ),
        lambda: D.IndependentTransform(D.StackTransform([D.ExpTransform(), D.SigmoidTransform()]), 1),
    ],
)
def test_transforms_invert_and_know_their_jacobian(make):
    transform, x = make(), np.array([0.3, -0.8])
    columns = [(transform(t(x + step)) - transform(t(x - step))).numpy()[:2] / 2e-6 for step in np.eye(2) * 1e-6]

    np.testing.assert_allclose(transform.inverse(transform(t(x))), x)
    np.testing.assert_allclose(transform.forward_log_det_jacobian(t(x)), np.linalg.slogdet(columns)[1], rtol=1e-6)


def test_a_transformed_distribution_accounts_for_the_change_of_volume():
    ours = D.TransformedDistribution(D.Independent(D.Normal(t([0, 1]), t(1.0)), 1), [D.ExpTransform()])
    np.testing.assert_allclose(ours.log_prob(t([2, 3])), stats.lognorm.logpdf([2, 3], 1, scale=np.exp([0, 1])).sum())


def test_a_normal_sample_passes_gradients_as_soft_actor_critic_scripts_expect():
    loc, scale = paddle.to_tensor([1.0], stop_gradient=False), paddle.to_tensor([2.0], stop_gradient=False)
    drawn = paddle.distribution.Normal(loc, scale).sample([1])
    drawn.sum().backward()
    np.testing.assert_allclose([loc.grad.item(), scale.grad.item()], [1, (drawn.item() - 1) / 2], rtol=1e-5)


def test_one_multinomial_sample_follows_the_weights_and_never_takes_a_zero():
    weights = np.array([0, 1, 0, 3, 4, 0], "float32")
    drawn = paddle.multinomial(paddle.to_tensor(np.tile(weights, (20_000, 1)))).numpy()
    shares = np.bincount(drawn[:, 0], minlength=6) / len(drawn)
    np.testing.assert_allclose(shares, weights / 8, rtol=0.06)


def test_a_transform_of_ones_own_says_by_its_domain_that_it_takes_vectors():
    from paddle.distribution import variable

    class Doubling(paddle.distribution.Transform):
        _domain = _codomain = property(lambda self: variable.Independent(variable.real, 1))

        def _inverse(self, y):
            return y / 2

        def _forward(self, x):
            return x * 2

        def _forward_log_det_jacobian(self, x):
            return paddle.full(x.shape[:-1], x.shape[-1] * np.log(2))

    normal = paddle.distribution.Normal(paddle.zeros([3]), 1.0)
    density = paddle.distribution.TransformedDistribution(normal, [Doubling()]).log_prob(paddle.zeros([3]))
    np.testing.assert_allclose(density.item(), -3 * np.log(2 * np.sqrt(2 * np.pi)), rtol=1e-5)
    assert Doubling()._domain.constraint(paddle.to_tensor([[0, np.nan], [1, 2]])).tolist() == [False, True]
