"""The initializers under their 1.x names and signatures."""

import contextlib

from paddle.nn.initializer import (
    Bilinear,
    ConstantInitializer,
    Initializer,
    MSRAInitializer,
    NormalInitializer,
    NumpyArrayInitializer,
    TruncatedNormalInitializer,
    UniformInitializer,
    XavierInitializer,
    calculate_gain,
    set_global_initializer,
)  # fmt: skip

__all__ = [
    "MSRA", "Bilinear", "BilinearInitializer", "Constant", "ConstantInitializer", "Initializer", "MSRAInitializer",
    "Normal", "NormalInitializer", "NumpyArrayInitializer", "TruncatedNormal", "TruncatedNormalInitializer", "Uniform",
    "UniformInitializer", "Xavier", "XavierInitializer", "calculate_gain", "set_global_initializer",
]  # fmt: skip

BilinearInitializer = Bilinear
Constant, Uniform, Normal = ConstantInitializer, UniformInitializer, NormalInitializer
TruncatedNormal, Xavier, MSRA = TruncatedNormalInitializer, XavierInitializer, MSRAInitializer


def init_on_cpu() -> contextlib.AbstractContextManager[None]:
    """A hint, with which scripts before 1.8 kept a step counter or a learning rate off the GPU."""
    return contextlib.nullcontext()
