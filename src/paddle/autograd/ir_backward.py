"""The names under which PIR offers the gradients of a program."""

from __future__ import annotations

from typing import Any

from paddle.autograd.backward_mode import grad
from paddle.base.backward import append_backward, gradients

__all__ = ["append_backward", "calc_gradient", "grad"]


def calc_gradient(outputs: Any, inputs: Any, grad_outputs: Any = None, no_grad_set: Any = None) -> list[Any]:
    """`paddle.static.gradients` with other names for its arguments."""
    return gradients(outputs, inputs, grad_outputs or None, no_grad_set)
