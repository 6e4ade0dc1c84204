"""The shortest path from a Python operator on eager tensors to the entry of its op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddlewheel.dispatch import CallableOp
from paddlewheel.dispatch.mode import DEPARTED, DIVERTED, PROCESS, THREAD
from paddlewheel.ops.math.elementwise import kept_number
from paddlewheel.values.channels_last import IN_USE, as_it_lies
from paddlewheel.values.tensor import Parameter, Tensor

Operator = Callable[[Tensor, Any], Any]


def eager_operator(op: CallableOp, general: Operator, reflected: bool, inexact: bool) -> Operator:
    """Operands of one type go straight to `op`, and the rest to `general`. With `inexact` they must be floats."""

    def operator(x: Tensor, y: Any) -> Any:
        kind = type(y)
        if kind is Tensor or kind is Parameter:
            dtype = (as_it_lies(x) if IN_USE and x._image else x._torch).dtype
            other = (as_it_lies(y) if IN_USE and y._image else y._torch).dtype
            if other is dtype and (not inexact or dtype.is_floating_point):
                return op.entry(y, x) if reflected else op.entry(x, y)
        elif (kind is float or kind is int) and not (DEPARTED and THREAD.routes[PROCESS.static] == DIVERTED):
            number = kept_number(x, y)  # Programs and interceptors get `scale` instead, as in Paddle.
            if number is not None:
                return op.entry(number, x) if reflected else op.entry(x, number)
        return general(x, y)

    return operator
