"""What each release makes of the operands of an operator, where that departs from widening both.

Functions such as `paddle.multiply` widen in every release, so a formula calls them if its left operand may be integer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle.tensor._operands import cast, from_array
from paddlewheel.core import dtypes
from paddlewheel.core.errors import WrongType
from paddlewheel.dispatch import mode
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Tensor

_SCALING = ("add", "sub", "mul")


def operands(x: Tensor, y: Any, operator: str) -> tuple[Tensor, Any]:
    """`x` and the other operand as the release hands them to the kernel of an operator such as "add"."""
    if isinstance(y, np.ndarray):
        y = from_array(x, y)
    if isinstance(y, Tensor):
        return (x, y) if x.dtype is y.dtype else _tensors(x, y, operator)
    return x, y if x.dtype.is_inexact else _number_beside_integers(x, y, operator)


def _number_beside_integers(x: Tensor, number: Any, operator: str) -> Any:
    if isinstance(number, float):  # NumPy's float64 is one too.
        # 1.8 refuses to add or multiply by a fraction, so no script can depend on that being cut.
        is_cut = dialect.of(x).numbers_are_cut and (number.is_integer() or operator not in _SCALING)
    else:
        is_cut = isinstance(number, np.floating)
    if is_cut and np.isfinite(number):
        number = bool(number) if x.dtype is dtypes.bool_ else int(number)
    if type(number) is int and operator in _SCALING and x.dtype.is_integer and x.dtype is not dtypes.int64:
        half = 2 ** (8 * x.dtype.itemsize - 1)
        lowest = 0 if x.dtype is dtypes.uint8 else -half
        return (number - lowest) % (2 * half) + lowest
    return number


def _tensors(x: Tensor, y: Tensor, operator: str) -> tuple[Tensor, Tensor]:
    if x.dtype.is_complex or y.dtype.is_complex:
        return x, y
    release = dialect.of(x, y)
    are_floats = x.dtype.is_inexact and y.dtype.is_inexact
    if operator == "matmul" or not (release.promotes_floats if are_floats else release.promotes_integers):
        return x, cast(y, x.dtype)
    if not release.promotes_integers:
        dtype = dtypes.promote(x.dtype, y.dtype)
        return cast(x, dtype), cast(y, dtype)
    if x.ndim and y.ndim and not x.dtype.is_inexact and (y.dtype.is_inexact or x.dtype is dtypes.bool_):
        raise WrongType(
            f"Paddle 3 has no operator for {x.dtype.label} and {y.dtype.label} tensors, and earlier releases cut the "
            f"second to {x.dtype.label}.",
            hint="Cast one of them with astype. If the script is for Paddle 2, run it with `paddlewheel run --as 2.6`.",
        )
    return x, y


def _fit(first: Sequence[int], second: Sequence[int]) -> bool:
    return all(a == b or min(a, b) <= 1 for a, b in zip(first, second, strict=False))


def batch_aligned(x: Tensor, y: Any) -> tuple[Tensor, Any]:
    """In a program of 1.x, an operand with a batch axis but fewer axes lines up with the other's first axes.

    Later releases line up the last ones. By default, a `fluid` program gets the first where only those fit.
    """
    if not isinstance(y, Variable) or x.ndim == y.ndim or mode.is_capturing():
        return x, y
    short, long = sorted((x, y), key=lambda each: each.ndim)
    if short.shape[:1] != [-1] or y.shape[0] != -1 or not _fit(short.shape, long.shape):
        return x, y
    release = dialect.of(y)
    may_be_1_x = release.began_in_fluid and release.lacks_fluid
    if not release.aligns_batches and (not may_be_1_x or _fit(short.shape[::-1], long.shape[::-1])):
        return x, y
    padded = short.unsqueeze(list(range(short.ndim, long.ndim)))
    return (padded, y) if short is x else (x, padded)
