"""Python's operators on tensors and variables."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paddle._release import RELEASE
from paddle.tensor import ops
from paddle.tensor._operands import NUMBERS, cast, inexact, pair, type_with_number
from paddlewheel.dispatch import CallableOp, mode
from paddlewheel.ir import Variable
from paddlewheel.ops import arithmetic, basic, binary, matmul, unary
from paddlewheel.values.tensor import Tensor

Operator = Callable[[Tensor, Any], Any]
Scaling = Callable[[Any], tuple[float, float] | None]
"""The factor and the bias that do an operator's work, given its number."""

_OPERANDS = (Tensor, *NUMBERS, np.ndarray, np.generic, list, tuple)
_PROCESS = mode.PROCESS
_EXACT_IN_FLOAT32 = 2**24


def _general(op: Callable[..., Tensor], reflected: bool = False, scaling: Scaling | None = None) -> Operator:
    def operator(x: Tensor, y: Any) -> Any:
        if scaling is not None and (type(y) is float or type(y) is int):
            dtype = x.dtype
            terms = scaling(y)
            if terms is not None and dtype.is_inexact:
                return basic.scale.entry(x, scale=terms[0], bias=terms[1])
            if terms is not None and (type(y) is float or abs(y) <= _EXACT_IN_FLOAT32):
                dtype = type_with_number(dtype, y)
                return basic.scale(cast(x, dtype), scale=terms[0], bias=terms[1])
        if not isinstance(y, _OPERANDS):
            return NotImplemented
        return op(*(pair(y, x) if reflected else pair(x, y)))

    return operator


def _direct(op: Any, general: Operator) -> Operator:
    """Kernels promote types by themselves, so two eager tensors need no preparation."""
    is_op = isinstance(op, CallableOp)

    def operator(x: Tensor, y: Any) -> Any:
        kind, call = type(y), op.entry if is_op else op
        if kind is Tensor:
            return call(x, y)
        if (kind is float or kind is int) and _PROCESS.plain and (number := binary.kept_number(x, y)) is not None:
            return call(x, number)
        return general(x, y)

    return operator


def _direct_reflected(op: Callable[..., Tensor], general: Operator) -> Operator:
    def operator(x: Tensor, y: Any) -> Any:
        if (type(y) is float or type(y) is int) and _PROCESS.plain and (number := binary.kept_number(x, y)) is not None:
            return op(number, x)
        return general(x, y)

    return operator


def _of_1_x(x: Tensor) -> bool:
    """Whether operators on `x` follow 1.x, where `/` of integers gave an integer."""
    return RELEASE.starts_static or (RELEASE.is_3 and isinstance(x, Variable) and x.block.program.is_legacy)


def _divide(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_inexact or y.dtype.is_inexact or _of_1_x(x):
        return arithmetic.divide(x, y)
    return arithmetic.divide(inexact(x), inexact(y))


_divide_exactly = _general(_divide)
_divide_by_scaling = _general(_divide, False, lambda y: (1 / y, 0) if y else None)


def _divide_in_program(x: Tensor, y: Any) -> Any:
    """Programs multiply by the reciprocal of a number, which would make 21 / 7 differ from 3 for integers."""
    return _divide_by_scaling(x, y) if x.dtype.is_inexact else _divide_exactly(x, y)


_raise_to_tensor = _general(binary.elementwise_pow)


def _power(x: Tensor, y: Any) -> Any:
    if type(y) is float or type(y) is int:
        return unary.pow(cast(x, type_with_number(x.dtype, y)), y=y)
    return _raise_to_tensor(x, y)


def _fit(first: Sequence[int], second: Sequence[int]) -> bool:
    return all(a == b or min(a, b) <= 1 for a, b in zip(first, second, strict=False))


def _batch_aligned(x: Tensor, y: Any) -> tuple[Tensor, Any]:
    """In a program of 1.x, an operand with a batch axis but fewer axes lines up with the other's first axes."""
    if not isinstance(y, Variable) or x.ndim == y.ndim or not _of_1_x(y) or mode.is_capturing():
        return x, y
    short, long = sorted((x, y), key=lambda each: each.ndim)
    if short.shape[:1] != [-1] or y.shape[0] != -1 or not _fit(short.shape, long.shape):
        return x, y
    if not RELEASE.starts_static and _fit(short.shape[::-1], long.shape[::-1]):
        warnings.warn(
            f"The shapes {list(x.shape)} and {list(y.shape)} are lined up by their last axes, as since Paddle 2.0. "
            "If the script is for 1.x, which lines up their first axes, set PADDLEWHEEL_AS=1.8.",
            stacklevel=3,
        )
        return x, y
    padded = short.unsqueeze(list(range(short.ndim, long.ndim)))
    return (padded, y) if short is x else (x, padded)


def _named_tmp(operator: Callable[..., Any], broadcasts: bool) -> Callable[..., Any]:
    @functools.wraps(operator)
    def in_program(*operands: Any) -> Any:
        with mode.named("tmp", "tmp"):
            return operator(*(_batch_aligned(*operands) if broadcasts and len(operands) == 2 else operands))

    return in_program


# The operator, its op, and how `scale` stands in for it with a number on the right and on the left.
_REFLECTED: list[tuple[str, CallableOp, Scaling | None, Scaling | None]] = [
    ("add", arithmetic.add, lambda y: (1, y), lambda y: (1, y)),
    ("sub", arithmetic.subtract, lambda y: (1, -y), lambda y: (-1, y)),
    ("mul", arithmetic.multiply, lambda y: (y, 0), lambda y: (y, 0)),
    ("floordiv", binary.floor_divide, None, None),
    ("mod", binary.remainder, None, None),
    ("matmul", matmul.matmul, None, None),
    ("and", binary.bitwise_and, None, None),
    ("or", binary.bitwise_or, None, None),
    ("xor", binary.bitwise_xor, None, None),
    ("lshift", binary.bitwise_left_shift, None, None),
    ("rshift", binary.bitwise_right_shift, None, None),
]
_COMPARISONS = {
    "eq": binary.equal,
    "ne": binary.not_equal,
    "lt": binary.less_than,
    "le": binary.less_equal,
    "gt": binary.greater_than,
    "ge": binary.greater_equal,
}


def attach() -> None:
    """Give eager tensors the shortest path, and variables one that names its results `tmp_N`."""
    general: dict[str, Callable[..., Any]] = {
        "neg": ops.neg,
        "pos": ops.positive,
        "abs": ops.abs,
        "invert": lambda x: unary.bitwise_not(x),
        "pow": _power,
        "rpow": _general(binary.elementwise_pow, True),
        "truediv": _divide_exactly,
        "rtruediv": _general(_divide, True),
    }
    direct = {
        "truediv": _direct(_divide, _divide_exactly),
        "rtruediv": _direct_reflected(arithmetic.divide, general["rtruediv"]),
    }
    for name, op, right, left in _REFLECTED:
        general[name], general["r" + name] = _general(op, False, right), _general(op, True, left)
        direct[name] = _direct(op, general[name])
        if left is not None:
            direct["r" + name] = _direct_reflected(op, general["r" + name])
    for name, op in _COMPARISONS.items():
        general[name] = _general(op)
        direct[name] = _direct(op, general[name])
    for name, operator in general.items():
        setattr(Tensor, f"__{name}__", direct.get(name, operator))
    general["truediv"] = _divide_in_program
    for name, operator in general.items():
        setattr(Variable, f"__{name}__", _named_tmp(operator, "matmul" not in name))
    for owner in (Tensor, Variable):
        for old, new in (("__div__", "__truediv__"), ("__rdiv__", "__rtruediv__")):
            setattr(owner, old, getattr(owner, new))
