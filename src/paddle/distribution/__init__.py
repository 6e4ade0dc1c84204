"""Probability distributions, divergences between them, and transforms of them."""

from paddle._core.importer import lazy as _lazy
from paddle.distribution import transform
from paddle.distribution.continuous import *
from paddle.distribution.derived import *
from paddle.distribution.discrete import *
from paddle.distribution.distribution import Distribution, ExponentialFamily
from paddle.distribution.kl import *
from paddle.distribution.multivariate import *
from paddle.distribution.transform import *

__getattr__ = _lazy(__name__, {})
