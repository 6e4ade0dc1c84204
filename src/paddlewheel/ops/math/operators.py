"""The shortest path from a Python operator on eager tensors to its kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paddlewheel.dispatch import CallableOp
from paddlewheel.dispatch.eager import KERNEL_FAILURES, by_rows, explained
from paddlewheel.dispatch.mode import PROCESS
from paddlewheel.ir.variable import called_by_script
from paddlewheel.ops.math.elementwise import kept_number
from paddlewheel.values.tensor import Parameter, Tensor

Operator = Callable[[Tensor, Any], Any]
_new = object.__new__


def eager_operator(op: CallableOp, general: Operator, scripted: Operator, reflected: bool, inexact: bool) -> Operator:
    """Operands of one type go straight to the kernel of `op`, which gives one new tensor.

    With `inexact` they must be floats. The rest go to `scripted`, or to `general` where Paddlewheel is the caller.
    """
    kernel, detaches = op.kernel, not op.differentiable

    def operator(x: Tensor, y: Any) -> Any:
        kind, first, second = type(y), x._torch, None
        if not PROCESS.plain:
            pass
        elif kind is Tensor or kind is Parameter:
            second, dtype = y._torch, first.dtype
            if second.dtype is not dtype or (inexact and not dtype.is_floating_point):
                second = None
        elif (kind is float or kind is int) and (number := kept_number(x, y)) is not None:
            second = number._torch
        if second is None:
            return (scripted if called_by_script() else general)(x, y)
        if reflected:
            first, second = second, first
        try:
            result = kernel(first, second)
        except KERNEL_FAILURES as error:
            raise explained(error, op.name, (first, second)) from None
        if detaches and result.requires_grad:
            result = result.detach()
        tensor = _new(Tensor)
        tensor._torch = result if result.is_contiguous() else by_rows(result)
        return tensor

    return operator
