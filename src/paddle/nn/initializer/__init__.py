"""The first values of parameters."""

from paddle.base.initializer import Constant, Initializer, XavierUniform, set_global_initializer
from paddle.nn.initializer import lazy_init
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
    calculate_gain,
)  # fmt: skip
from paddle.nn.initializer.given import Assign, Bilinear, ConstantInitializer, Dirac, NumpyArrayInitializer
from paddle.nn.initializer.lazy_init import LazyGuard
