"""Tests of whether values lie where a random variable can."""

from __future__ import annotations

from typing import Any

from paddlewheel.core.errors import Unimplemented


class Constraint:
    """Called on a tensor, it says for each value whether that is allowed."""

    def __call__(self, value: Any) -> Any:
        raise Unimplemented(f"{type(self).__name__} does not define `__call__`.")


class Real(Constraint):
    """Anything but NaN."""

    def __call__(self, value: Any) -> Any:
        return value == value


class Range(Constraint):
    """From `lower` to `upper`, both included."""

    def __init__(self, lower: Any, upper: Any) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Any) -> Any:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    """Zero or more."""

    def __call__(self, value: Any) -> Any:
        return value >= 0


class Simplex(Constraint):
    """Shares that add up to 1 along the last axis."""

    def __call__(self, value: Any) -> Any:
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-6)


real, positive, simplex = Real(), Positive(), Simplex()
