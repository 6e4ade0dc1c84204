"""Initializers that draw random numbers."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any

from paddle._core import dialect, initializer as base
from paddle._core.initializer import Initializer
from paddle._core.public import export_definitions
from paddle._core.signatures import formerly
from paddlewheel.core.errors import BadShape, InvalidArgument, WrongType, one_of
from paddlewheel.ops.creation import random
from paddlewheel.values.tensor import Tensor

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "sigmoid": 1, "linear": 1} | {
    f"conv{rank}d{suffix}": 1 for rank in (1, 2, 3) for suffix in ("", "_transpose", "transpose")
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance through an activation. `param` is the slope of `leaky_relu`."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    return _GAINS[one_of(nonlinearity, [*_GAINS, "leaky_relu"], "nonlinearity")]


def _drawn(op: Any, *, dtype: Any, **attrs: Any) -> Tensor:
    if not dtype.is_inexact:
        raise WrongType(f"A random initializer needs a floating type, but got {dtype.label}.")
    return op(dtype=dtype, **attrs)


def _centred(shape: tuple[int, ...], std: float, uniform: bool, **rest: Any) -> Tensor:
    if uniform:
        return _drawn(random.uniform, shape=shape, min=-math.sqrt(3) * std, max=math.sqrt(3) * std, **rest)
    return _drawn(random.gaussian, shape=shape, std=std, **rest)


class UniformInitializer(Initializer):
    """Draw uniformly. `diag_num` elements, `diag_step` others apart, are then set to `diag_val`."""

    def __init__(
        self,
        low: float = -1.0,
        high: float = 1.0,
        seed: int = 0,
        diag_num: int = 0,
        diag_step: int = 0,
        diag_val: float = 1.0,
    ) -> None:
        if high < low:
            raise InvalidArgument(f"`high` must be at least `low`, but they are {high} and {low}.")
        self._low, self._high, self._seed = low, high, seed
        self._diagonal = {"diag_num": diag_num, "diag_step": diag_step, "diag_val": diag_val}

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        bounds = {"min": self._low, "max": self._high}
        return _drawn(random.uniform, shape=shape, seed=seed, dtype=dtype, out=out, **bounds, **self._diagonal)


class Uniform(UniformInitializer):
    """Draw uniformly between `low` and `high`."""

    def __init__(self, low: float = -1.0, high: float = 1.0, name: str | None = None) -> None:
        super().__init__(low, high)


class NormalInitializer(Initializer):
    """Draw from a normal distribution."""

    def __init__(self, loc: float = 0.0, scale: float = 1.0, seed: int = 0) -> None:
        self._mean, self._std_dev, self._seed = loc, scale, seed

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        return _drawn(random.gaussian, shape=shape, mean=self._mean, std=self._std_dev, seed=seed, dtype=dtype, out=out)


class Normal(NormalInitializer):
    """Draw from a normal distribution."""

    def __init__(self, mean: float = 0.0, std: float = 1.0, name: str | None = None) -> None:
        super().__init__(mean, std)


class TruncatedNormalInitializer(Initializer):
    """Draw from a normal distribution, between `a` and `b` or, by default, within two standard deviations."""

    def __init__(
        self, loc: float = 0.0, scale: float = 1.0, seed: int = 0, a: float | None = None, b: float | None = None
    ) -> None:
        self._mean, self._std_dev, self._seed, self._a, self._b = loc, scale, seed, a, b

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        return _drawn(
            random.truncated_gaussian_random,
            shape=shape,
            mean=self._mean,
            std=self._std_dev,
            seed=seed,
            a=self._a,
            b=self._b,
            dtype=dtype,
            out=out,
        )


class TruncatedNormal(TruncatedNormalInitializer):
    """Draw from a normal distribution, between `a` and `b`. Up to 2.6, the bounds count standard deviations."""

    @formerly("self mean std name", lambda *args: isinstance(args[3], str | None))
    def __init__(
        self, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0, name: str | None = None
    ) -> None:
        super().__init__(
            mean, std, 0, *((mean + a * std, mean + b * std) if dialect.current.bounds_in_deviations else (a, b))
        )


class XavierInitializer(base.XavierUniform):
    """Draw, uniformly or normally, with the variance `gain² · 2 / (fan_in + fan_out)`."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        fan_out: float | None = None,
        seed: int = 0,
        gain: float = 1.0,
    ) -> None:
        super().__init__(fan_in, fan_out, gain)
        self._uniform, self._seed = uniform, seed

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        return _centred(shape, self._deviation(shape), self._uniform, seed=seed, dtype=dtype, out=out)


class XavierNormal(XavierInitializer):
    """Draw normally, with the variance `gain² · 2 / (fan_in + fan_out)`."""

    _draws_uniformly = False

    @formerly("self fan_in fan_out name", lambda *args: isinstance(args[3], str | None))
    def __init__(
        self, fan_in: float | None = None, fan_out: float | None = None, gain: float = 1.0, name: str | None = None
    ) -> None:
        super().__init__(self._draws_uniformly, fan_in, fan_out, 0, gain)


class XavierUniform(XavierNormal):
    """Draw uniformly, with the variance `gain² · 2 / (fan_in + fan_out)`."""

    _draws_uniformly = True


class MSRAInitializer(Initializer):
    """Draw, uniformly or normally, with the variance `gain² / fan`, where the gain is that of `nonlinearity`."""

    def __init__(
        self,
        uniform: bool = True,
        fan_in: float | None = None,
        seed: int = 0,
        negative_slope: float = 0,
        nonlinearity: str = "relu",
        mode: str = "fan_in",
    ) -> None:
        if mode not in ("fan_in", "fan_out") or (mode == "fan_out" and fan_in is not None):
            raise InvalidArgument(f"`mode` must be 'fan_in', or 'fan_out' without a `fan_in`, but it is {mode!r}.")
        self._uniform, self._fan_in, self._seed, self._mode = uniform, fan_in, seed, mode
        self._gain = calculate_gain(nonlinearity, negative_slope)

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        fan = self._fan_in or self._compute_fans(SimpleNamespace(shape=shape))[self._mode == "fan_out"]
        return _centred(shape, self._gain / math.sqrt(fan or 1), self._uniform, seed=seed, dtype=dtype, out=out)


class KaimingNormal(MSRAInitializer):
    """Draw normally, with the variance `gain² / fan`."""

    _draws_uniformly = False

    def __init__(
        self, fan_in: float | None = None, negative_slope: float = 0.0, nonlinearity: str = "relu", mode: str = "fan_in"
    ) -> None:
        super().__init__(self._draws_uniformly, fan_in, 0, negative_slope, nonlinearity, mode)


class KaimingUniform(KaimingNormal):
    """Draw uniformly, with the variance `gain² / fan`."""

    _draws_uniformly = True


class Orthogonal(Initializer):
    """Draw a matrix with orthonormal rows or columns, times `gain`. Axes after the first count as one."""

    def __init__(self, gain: float = 1.0, name: str | None = None) -> None:
        self._gain = gain

    def _make(self, shape: tuple[int, ...], dtype: Any, seed: int, out: Tensor | None) -> Tensor:
        if len(shape) < 2:
            raise BadShape(f"An orthogonal weight needs at least 2 axes, but its shape is {list(shape)}.")
        return _drawn(random.orthogonal, shape=shape, gain=self._gain, seed=seed, dtype=dtype, out=out)


export_definitions(globals())
