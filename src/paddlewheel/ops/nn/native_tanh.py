"""`tanh` on our own kernel, with derivatives of any order that each take one pass over memory.

PyTorch's kernel takes ten times as long on AMD's processors. Its second derivative is three products, each with two of
its own in the third, and networks that solve differential equations spend most of their time on those.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from paddlewheel.backend import kernels, recording
from paddlewheel.native import elementwise, functions, team
from paddlewheel.native.language import Vector
from paddlewheel.native.planning import Array, Plan, Planned
from paddlewheel.ops.math.summation import is_recorded

_MOST_FOR_ONE_THREAD = 1 << 15  # As in PyTorch's kernels, which leave such a tensor in one core's cache.
_LEAST_FOR_DERIVATIVES = 1 << 16  # For fewer elements, autograd's calls into Python cost more than they save.


def _planned(function: Callable[..., Vector], arity: int) -> Planned:
    formula = elementwise.Formula((elementwise.Term(function, tuple(range(arity))),))

    def write(plan: Plan, *inputs: Array) -> list[Array]:
        plan.threads = plan.threads if math.prod(inputs[0].shape) > _MOST_FOR_ONE_THREAD else 1
        return elementwise.evaluate(plan, formula, inputs)

    return Planned(write)


_value = _planned(functions.tanh, 1)
_product = _planned(lambda first, second, third: first * second * third * -2.0, 3)


def tanh(x: torch.Tensor) -> torch.Tensor:
    found = _value(x) if team.takes(x) else None
    return x.tanh() if found is None else _record_value(x, found) if is_recorded(x) else found[0]


def _slope(grad: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
    """`grad * (1 - out * out)`."""
    is_ours = out.numel() >= _LEAST_FOR_DERIVATIVES and is_recorded(grad, out)
    return _record_slope(grad, out) if is_ours else kernels.tanh_backward(grad, out)


def _bend(*factors: torch.Tensor) -> torch.Tensor:
    """The product of three tensors and -2."""
    found = _product(*factors) if all(map(team.takes, factors)) else None
    if found is None:
        return factors[0] * factors[1] * factors[2] * -2
    return _record_bend(*factors, found) if is_recorded(*factors) else found[0]


class _Value(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, found: list[torch.Tensor]) -> torch.Tensor:
        context.save_for_backward(found[0])
        return found[0]

    @staticmethod
    def backward(context: Any, grad: torch.Tensor) -> Any:
        return _slope(grad, *context.saved_tensors), None


class _Slope(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, grad: torch.Tensor, out: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(grad, out)
        return kernels.tanh_backward(grad, out)

    @staticmethod
    def backward(context: Any, later: torch.Tensor) -> Any:
        (grad, out), wanted = context.saved_tensors, context.needs_input_grad
        return _slope(later, out) if wanted[0] else None, _bend(out, grad, later) if wanted[1] else None


class _Bend(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, first: Any, second: Any, third: Any, found: list[torch.Tensor]) -> torch.Tensor:
        context.save_for_backward(first, second, third)
        return found[0]

    @staticmethod
    def backward(context: Any, later: torch.Tensor) -> Any:
        factors, wanted = context.saved_tensors, context.needs_input_grad
        return *(_bend(*factors[:n], *factors[n + 1 :], later) if wanted[n] else None for n in range(3)), None


_record_value, _record_slope, _record_bend = map(recording.applier, (_Value, _Slope, _Bend))
