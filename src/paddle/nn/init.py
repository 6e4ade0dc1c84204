"""The initializers as functions that fill a tensor, and give it back. A matrix is [in, out], as everywhere."""

from __future__ import annotations

import numpy as np

from paddle._core.initializer import fans
from paddle.nn import initializer
from paddle.nn._arguments import with_rank
from paddle.nn.initializer import Initializer, calculate_gain
from paddlewheel.values.tensor import Tensor

__all__ = [
    "calculate_gain", "constant_", "dirac_", "eye_", "kaiming_normal_", "kaiming_uniform_", "normal_", "ones_",
    "orthogonal_", "trunc_normal_", "uniform_", "xavier_normal_", "xavier_uniform_", "zeros_",
]  # fmt: skip


def _filled(tensor: Tensor, fill: Initializer) -> Tensor:
    fill(tensor)
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    return fans(tensor.shape)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    return _filled(tensor, initializer.Constant(val))


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with 0."""
    return _filled(tensor, initializer.Constant(0.0))


def ones_(tensor: Tensor) -> Tensor:
    """Fill with 1."""
    return _filled(tensor, initializer.Constant(1.0))


def eye_(tensor: Tensor) -> Tensor:
    """Fill with the identity matrix."""
    rows, columns = with_rank(tensor, (2,), "tensor").shape
    return _filled(tensor, initializer.Assign(np.eye(rows, columns)))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill as `initializer.Dirac` does."""
    return _filled(tensor, initializer.Dirac(groups))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Fill as `initializer.Uniform` does."""
    return _filled(tensor, initializer.Uniform(a, b))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Fill as `initializer.Normal` does."""
    return _filled(tensor, initializer.Normal(mean, std))


def trunc_normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0) -> Tensor:
    """Draw from a normal distribution, between `a` and `b`."""
    return _filled(tensor, initializer.TruncatedNormalInitializer(mean, std, 0, a, b))


def orthogonal_(tensor: Tensor, gain: float = 1) -> Tensor:
    """Fill as `initializer.Orthogonal` does."""
    return _filled(tensor, initializer.Orthogonal(gain))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> Tensor:
    """Fill as `initializer.XavierUniform` does."""
    return _filled(tensor, initializer.XavierUniform(fan_in, fan_out, gain=gain))


def xavier_normal_(
    tensor: Tensor, gain: float = 1.0, fan_in: float | None = None, fan_out: float | None = None
) -> Tensor:
    """Fill as `initializer.XavierNormal` does."""
    return _filled(tensor, initializer.XavierNormal(fan_in, fan_out, gain=gain))


def kaiming_uniform_(tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Tensor:
    """Fill as `initializer.KaimingUniform` does."""
    return _filled(tensor, initializer.KaimingUniform(None, a, nonlinearity, mode))


def kaiming_normal_(tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu") -> Tensor:
    """Fill as `initializer.KaimingNormal` does."""
    return _filled(tensor, initializer.KaimingNormal(None, a, nonlinearity, mode))
