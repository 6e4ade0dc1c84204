"""The shortest path from a Python operator on eager tensors to the kernel of its op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.dispatch import CallableOp
from paddlewheel.dispatch.eager import KERNEL_FAILURES, by_position, seeming_by_rows
from paddlewheel.dispatch.mode import DEPARTED, DIVERTED, PROCESS, THREAD
from paddlewheel.ops.math.elementwise import kept_number
from paddlewheel.values.channels_last import IN_USE, as_it_lies
from paddlewheel.values.tensor import Parameter, Tensor

Operator = Callable[[Tensor, Any], Any]

_PLAIN, _new = torch.Tensor, object.__new__


def eager_operator(op: CallableOp, general: Operator, reflected: bool, inexact: bool) -> Operator:
    """Operands of one type go straight to `op`, and the rest to `general`. With `inexact` they must be floats."""
    kernel = by_position(op) or op.kernel

    def operator(x: Tensor, y: Any) -> Any:
        kind, first = type(y), as_it_lies(x) if IN_USE and x._image else x._torch
        if kind is Tensor or kind is Parameter:
            other, second, dtype = y, as_it_lies(y) if IN_USE and y._image else y._torch, first.dtype
            if second.dtype is not dtype or (inexact and not dtype.is_floating_point):
                return general(x, y)
        elif (kind is float or kind is int) and not (DEPARTED and THREAD.routes[PROCESS.static] == DIVERTED):
            other = kept_number(x, y)  # Programs and interceptors get `scale` instead, as in Paddle.
            if other is None:
                return general(x, y)
            second = other._torch
        else:
            return general(x, y)
        if not DEPARTED and type(first) is type(second) is _PLAIN:
            try:
                result = kernel(second, first) if reflected else kernel(first, second)
            except KERNEL_FAILURES:  # The entry explains them.
                pass
            else:
                if not result.is_contiguous():
                    return seeming_by_rows(result, False)
                tensor = _new(Tensor)
                tensor._torch = result
                return tensor
        return op.entry(other, x) if reflected else op.entry(x, other)

    return operator
