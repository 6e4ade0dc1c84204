"""Probability distributions, divergences between them, and transforms of them."""

from paddle._namespaces import alias as _alias, lazy as _lazy
from paddle.distribution import transform
from paddle.distribution.continuous import *
from paddle.distribution.derived import *
from paddle.distribution.discrete import *
from paddle.distribution.distribution import Distribution, ExponentialFamily
from paddle.distribution.kl import *
from paddle.distribution.multivariate import *
from paddle.distribution.transform import *

# Paddle has a module for each class.
for _home, _paths in {
    "continuous": """beta cauchy chi2 continuous_bernoulli exponential gamma gumbel laplace lognormal normal student_t
        uniform""",
    "derived": "independent transformed_distribution",
    "discrete": "bernoulli binomial categorical geometric multinomial poisson",
    "distribution": "exponential_family",
    "multivariate": "dirichlet lkj_cholesky multivariate_normal",
}.items():
    for _path in _paths.split():
        _alias(f"{__name__}.{_path}", f"{__name__}.{_home}")

__getattr__ = _lazy(__name__, {})
