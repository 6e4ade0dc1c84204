"""The shortest path from a Python operator on eager tensors to the entry of its op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddlewheel.dispatch import CallableOp
from paddlewheel.dispatch.mode import DIVERTED, PROCESS, THREAD
from paddlewheel.ir.variable import called_by_script
from paddlewheel.ops.math.elementwise import kept_number
from paddlewheel.values.tensor import Parameter, Tensor

Operator = Callable[[Tensor, Any], Any]


def eager_operator(op: CallableOp, general: Operator, scripted: Operator, reflected: bool, inexact: bool) -> Operator:
    """Operands of one type go straight to `op`.

    With `inexact` they must be floats. The rest go to `scripted`, or to `general` where Paddlewheel is the caller.
    """

    def operator(x: Tensor, y: Any) -> Any:
        kind, other = type(y), None
        if THREAD.routes[PROCESS.static] == DIVERTED:
            pass
        elif kind is Tensor or kind is Parameter:
            dtype = x._torch.dtype
            if y._torch.dtype is dtype and (not inexact or dtype.is_floating_point):
                other = y
        elif kind is float or kind is int:
            other = kept_number(x, y)
        if other is None:
            return (scripted if called_by_script() else general)(x, y)
        return op.entry(other, x) if reflected else op.entry(x, other)

    return operator
