"""Comparisons, and logical and bitwise operations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddle._core import dialect
from paddle._core.dialect import scalar
from paddle._core.public import export_definitions, public
from paddle._core.signatures import formerly, named
from paddle.tensor import old_arithmetic
from paddle.tensor._operands import Operand, pair
from paddle.tensor.inplace import in_place, update
from paddlewheel.dispatch import CallableOp
from paddlewheel.ops.math import elementwise, reduction, unary
from paddlewheel.values.tensor import Tensor


def _of_pairs(op: Any, doc: str) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Operand, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
        return op(*pair(x, y), name=name, out=out)

    return named(function, getattr(op, "name", None) or op.__name__, doc)


def _comparison(op: Any, symbol: str) -> Callable[..., Tensor]:
    return _of_pairs(op, f"Whether `x {symbol} y`, for each pair of elements.")


def _connective(op: CallableOp) -> Callable[..., Tensor]:
    return _of_pairs(op, f"The {op.name.replace('_', ' ')} of each pair of elements.")


def _out_before_name(op: CallableOp) -> Callable[..., Tensor]:
    def function(x: Tensor, y: Operand, out: Tensor | None = None, name: str | None = None) -> Tensor:
        return op(*pair(x, y), name=name, out=out)

    return named(function, op.name, _connective(op).__doc__ or "")


equal = eq = _comparison(old_arithmetic.equal, "==")
not_equal = ne = _comparison(old_arithmetic.not_equal, "!=")
less_than = less = lt = _comparison(elementwise.less_than, "<")
less_equal = le = _comparison(elementwise.less_equal, "<=")
greater_than = greater = gt = _comparison(elementwise.greater_than, ">")
greater_equal = ge = _comparison(elementwise.greater_equal, ">=")
_LOGICAL = elementwise.logical_and, elementwise.logical_or, elementwise.logical_xor
_BITWISE = elementwise.bitwise_and, elementwise.bitwise_or, elementwise.bitwise_xor
logical_and, logical_or, logical_xor = map(formerly("x y out name"), map(_connective, _LOGICAL))
bitwise_and, bitwise_or, bitwise_xor = map(_out_before_name, _BITWISE)


@formerly("x out name")
def logical_not(x: Tensor, name: str | None = None, *, out: Tensor | None = None) -> Tensor:
    """Whether each element is zero."""
    return unary.logical_not(x, name=name, out=out)


def bitwise_not(x: Tensor, out: Tensor | None = None, name: str | None = None) -> Tensor:
    """Flip every bit of integers, or negate bools."""
    return unary.bitwise_not(x, name=name, out=out)


def isclose(
    x: Tensor, y: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, name: str | None = None
) -> Tensor:
    """Whether `|x - y| <= atol + rtol * |y|`, for each pair of elements."""
    return elementwise.isclose(*pair(x, y), rtol=rtol, atol=atol, equal_nan=equal_nan, name=name)


def allclose(
    x: Tensor, y: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False, name: str | None = None
) -> Tensor:
    """Whether `isclose` holds everywhere."""
    return scalar(elementwise.allclose(*pair(x, y), rtol=rtol, atol=atol, equal_nan=equal_nan, name=name))


def equal_all(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Whether two tensors have the same shape and the same elements."""
    x, y = pair(x, y)
    if dialect.current.near_is_equal and x.dtype.is_floating_point and x.shape == y.shape and -1 not in x.shape:
        return scalar(old_arithmetic.equal(x, y).all(name=name))
    return scalar(elementwise.equal_all(x, y, name=name))


def is_empty(x: Tensor, name: str | None = None) -> Tensor:
    """Whether `x` has no elements."""
    return scalar(reduction.is_empty(x, name=name))


@public(aliases={"obj": "x"})
def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor, or a variable of a program."""
    return isinstance(x, Tensor)


def logical_not_(x: Tensor, name: str | None = None) -> Tensor:
    """`logical_not`, with the result written into `x`, which is returned."""
    return update(x, lambda x: logical_not(x, name=name), "logical_not_")


def bitwise_not_(x: Tensor, name: str | None = None) -> Tensor:
    """`bitwise_not`, with the result written into `x`, which is returned."""
    return update(x, lambda x: bitwise_not(x, name=name), "bitwise_not_")


bitwise_invert, bitwise_invert_ = bitwise_not, bitwise_not_
less_than_ = less_ = in_place(less_than)
equal_, not_equal_, less_equal_ = map(in_place, (equal, not_equal, less_equal))
greater_than_, greater_equal_ = map(in_place, (greater_than, greater_equal))
logical_and_, logical_or_, logical_xor_ = map(in_place, map(_connective, _LOGICAL))
bitwise_and_, bitwise_or_, bitwise_xor_ = map(in_place, map(_connective, _BITWISE))

export_definitions(globals())
