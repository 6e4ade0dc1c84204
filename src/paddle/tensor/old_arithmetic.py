"""Division of integers and equality of floats, whose results changed between releases.

The old results are composed of ops that mean the same in every release, so that saved programs keep them.
"""

from __future__ import annotations

from typing import Any

from paddle._core import dialect
from paddle.tensor._operands import constant
from paddlewheel.core import dtypes
from paddlewheel.ops.math import arithmetic, elementwise, unary
from paddlewheel.values.tensor import Tensor

# Numbers that are less than 1e-8 apart counted as equal. Half precision holds no such difference.
_NEARNESS = {
    dtypes.float32: elementwise.less_equal,
    dtypes.float64: elementwise.less_than,
    dtypes.bfloat16: elementwise.less_than,
}


def applies() -> bool:
    return dialect.current.floor_cuts or dialect.current.remainder_cuts or dialect.current.near_is_equal


def floor_divide(x: Tensor, y: Tensor, in_fluid: bool = False, **settings: Any) -> Tensor:
    """Up to 2.4, and so in every function of `fluid.layers`, the quotient of integers is cut towards zero."""
    is_cut = (in_fluid or dialect.of(x, y).floor_cuts) and x.dtype.is_integer and y.dtype.is_integer
    return (arithmetic.divide if is_cut else elementwise.floor_divide)(x, y, **settings)


def remainder(x: Tensor, y: Tensor, in_fluid: bool = False, axis: int = -1, **settings: Any) -> Tensor:
    """In 1.8 the remainder of integers has the sign of `x`."""
    if not dialect.of(x, y).remainder_cuts or not (x.dtype.is_integer and y.dtype.is_integer):
        return elementwise.remainder(x, y, axis=axis, **settings)
    whole = arithmetic.multiply(arithmetic.divide(x, y, axis=axis), y, axis=axis if y.ndim < x.ndim else -1)
    return arithmetic.subtract(x, whole, axis=axis if x.ndim < y.ndim else -1, **settings)


def _near(x: Tensor, y: Tensor, in_fluid: bool) -> Tensor | None:
    if x.dtype not in _NEARNESS or not (in_fluid or dialect.of(x, y).near_is_equal):
        return None
    distance = unary.abs(arithmetic.subtract(x, y))
    return _NEARNESS[x.dtype](distance, constant(distance, 1e-8))


def equal(x: Tensor, y: Tensor, in_fluid: bool = False, **settings: Any) -> Tensor:
    """Up to 2.6, floats that are less than 1e-8 apart are equal."""
    near = _near(x, y, in_fluid)
    if near is None:
        return elementwise.equal(x, y, **settings)
    return elementwise.logical_or(elementwise.equal(x, y), near, **settings)


def not_equal(x: Tensor, y: Tensor, in_fluid: bool = False, **settings: Any) -> Tensor:
    near = _near(x, y, in_fluid)
    if near is None:
        return elementwise.not_equal(x, y, **settings)
    return elementwise.logical_and(elementwise.not_equal(x, y), unary.logical_not(near), **settings)
