"""The first values of parameters."""

from paddle._namespaces import alias as _alias, lazy as _lazy
from paddle.base.initializer import Constant, Initializer, set_global_initializer
from paddle.nn.initializer.drawn import (
    KaimingNormal,
    KaimingUniform,
    MSRAInitializer,
    Normal,
    NormalInitializer,
    Orthogonal,
    TruncatedNormal,
    TruncatedNormalInitializer,
    Uniform,
    UniformInitializer,
    XavierInitializer,
    XavierNormal,
    XavierUniform,
    calculate_gain,
)  # fmt: skip
from paddle.nn.initializer.given import Assign, Bilinear, ConstantInitializer, Dirac, NumpyArrayInitializer
from paddle.nn.initializer.lazy_init import LazyGuard

# Paddle has a module for each family.
for _family in (
    "assign",
    "bilinear",
    "constant",
    "dirac",
    "initializer",
    "kaiming",
    "normal",
    "orthogonal",
    "uniform",
    "xavier",
):
    _alias(f"{__name__}.{_family}", __name__)

__getattr__ = _lazy(__name__, {})
