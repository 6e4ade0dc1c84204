"""Python's operators on tensors and variables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from paddle._core import dialect
from paddle.tensor import old_arithmetic, ops, promotion
from paddle.tensor._operands import NUMBERS, cast, inexact, pair, type_with_number
from paddlewheel.dispatch import CallableOp, mode
from paddlewheel.ops.linalg import matmul
from paddlewheel.ops.math import arithmetic, elementwise, unary
from paddlewheel.ops.math.operators import Operator, eager_operator
from paddlewheel.values.tensor import Tensor

Scaling = Callable[[Any], tuple[float, float] | None]
"""The factor and the bias that do an operator's work, given its number."""

_OPERANDS = (Tensor, *NUMBERS, np.ndarray, np.generic, list, tuple)
_EXACT_IN_FLOAT32 = 2**24


def _general(op: Callable[..., Tensor], reflected: bool = False, scaling: Scaling | None = None) -> Operator:
    def operator(x: Tensor, y: Any) -> Any:
        if scaling is not None and (type(y) is float or type(y) is int):
            dtype = x.dtype
            terms = scaling(y)
            if terms is not None and dtype.is_inexact:
                return arithmetic.scale.entry(x, scale=terms[0], bias=terms[1])
            if terms is not None and (type(y) is float or abs(y) <= _EXACT_IN_FLOAT32):
                dtype = type_with_number(dtype, y)
                return arithmetic.scale(cast(x, dtype), scale=terms[0], bias=terms[1])
        if not isinstance(y, _OPERANDS):
            return NotImplemented
        return op(*(pair(y, x) if reflected else pair(x, y)))

    return operator


def _of_release(general: Operator, name: str) -> Operator:
    """The operator with the release's treatment of unlike types."""
    return lambda x, y: general(*promotion.operands(x, y, name))


def _in_program(general: Operator, broadcasts: bool) -> Operator:
    def operator(x: Tensor, y: Any) -> Any:
        with mode.named("tmp", "tmp"):
            return general(*promotion.batch_aligned(x, y)) if broadcasts else general(x, y)

    return operator


def _unary_in_program(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    def operator(x: Tensor) -> Tensor:
        with mode.named("tmp", "tmp"):
            return function(x)

    return operator


def _divide(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_inexact or y.dtype.is_inexact or dialect.of(x).integer_division:
        return arithmetic.divide(x, y)
    return arithmetic.divide(inexact(x), inexact(y))


_divide_exactly = _general(_divide)
_divide_by_scaling = _general(_divide, False, lambda y: (1 / y, 0) if y else None)


def _divide_in_program(x: Tensor, y: Any) -> Any:
    """Programs multiply by the reciprocal of a number, which would make 21 / 7 differ from 3 for integers."""
    return _divide_by_scaling(x, y) if x.dtype.is_inexact else _divide_exactly(x, y)


_raise_to_tensor = _general(elementwise.elementwise_pow)


def _power(x: Tensor, y: Any) -> Any:
    if type(y) is float or type(y) is int:
        return unary.pow(cast(x, type_with_number(x.dtype, y)), y=y)
    return _raise_to_tensor(x, y)


def _eager_power(x: Tensor, y: Any) -> Any:
    if (type(y) is float or type(y) is int) and x.dtype.is_inexact:
        return unary.pow.entry(x, y=y)
    return _power(*promotion.operands(x, y, "pow"))


# The operator, its op, and how `scale` stands in for it with a number on the right and on the left.
_REFLECTED: list[tuple[str, CallableOp, Scaling | None, Scaling | None]] = [
    ("add", arithmetic.add, lambda y: (1, y), lambda y: (1, y)),
    ("sub", arithmetic.subtract, lambda y: (1, -y), lambda y: (-1, y)),
    ("mul", arithmetic.multiply, lambda y: (y, 0), lambda y: (y, 0)),
    ("floordiv", elementwise.floor_divide, None, None),
    ("mod", elementwise.remainder, None, None),
    ("matmul", matmul.matmul, None, None),
    ("and", elementwise.bitwise_and, None, None),
    ("or", elementwise.bitwise_or, None, None),
    ("xor", elementwise.bitwise_xor, None, None),
    ("lshift", elementwise.bitwise_left_shift, None, None),
    ("rshift", elementwise.bitwise_right_shift, None, None),
]
_COMPARISONS = {
    "eq": elementwise.equal,
    "ne": elementwise.not_equal,
    "lt": elementwise.less_than,
    "le": elementwise.less_equal,
    "gt": elementwise.greater_than,
    "ge": elementwise.greater_equal,
}

_CHANGED: dict[str, Callable[..., Tensor]] = {
    "floordiv": old_arithmetic.floor_divide,
    "mod": old_arithmetic.remainder,
    "eq": old_arithmetic.equal,
    "ne": old_arithmetic.not_equal,
}
_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "neg": ops.neg,
    "pos": ops.positive,
    "abs": ops.abs,
    "invert": lambda x: unary.bitwise_not(x),
}


def tables() -> tuple[dict[str, Any], dict[str, Any]]:
    """The dialect's operators: the shortest path for tensors, and for variables one that names results `tmp_N`."""
    eager: dict[str, Any] = {f"__{name}__": function for name, function in _UNARY.items()}
    static: dict[str, Any] = {name: _unary_in_program(function) for name, function in eager.items()}

    def add(name: str, general: Operator, direct: Any = None, reflected: bool = False, in_program: Any = None) -> None:
        method, general = f"__{'r' * reflected}{name}__", _of_release(general, name)
        is_direct = direct is not None and not (name in _CHANGED and old_arithmetic.applies())
        eager[method] = eager_operator(direct, general, reflected, name == "truediv") if is_direct else general
        static[method] = _in_program(_of_release(in_program, name) if in_program else general, name != "matmul")

    for name, op, right, left in _REFLECTED:
        add(name, _general(_CHANGED.get(name, op), False, right), op)
        add(name, _general(_CHANGED.get(name, op), True, left), None if left is None else op, reflected=True)
    for name, op in _COMPARISONS.items():
        add(name, _general(_CHANGED.get(name, op)), op)
    add("pow", _power)
    eager["__pow__"] = _eager_power
    add("pow", _general(elementwise.elementwise_pow, True), reflected=True)
    add("truediv", _divide_exactly, arithmetic.divide, in_program=_divide_in_program)
    add("truediv", _general(_divide, True), arithmetic.divide, reflected=True)
    for table in (eager, static):
        table.update(__div__=table["__truediv__"], __rdiv__=table["__rtruediv__"])
    return eager, static
