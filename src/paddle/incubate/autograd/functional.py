"""Products with Jacobians, and whole Jacobians and Hessians, of Python functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle
from paddle.autograd import autograd
from paddlewheel.core.nests import as_list
from paddlewheel.dispatch import beside
from paddlewheel.values.tensor import Tensor

__all__ = [
    "Hessian", "Jacobian", "disable_prim", "enable_prim", "forward_grad", "grad", "jvp", "prim2orig", "prim_enabled",
    "vjp",
]  # fmt: skip

_prim = False


def enable_prim() -> None:
    """A hint. Paddle needs it for higher derivatives in programs, which are always available here."""
    global _prim
    _prim = True


def disable_prim() -> None:
    global _prim
    _prim = False


def prim_enabled() -> bool:
    return _prim


def prim2orig(block: Any = None, blacklist: Any = None) -> None:
    """A hint. In Paddle it makes a program of primitives runnable, and here derivatives are runnable from the start."""


def _like(found: list[Tensor], model: Any) -> Any:
    return tuple(found) if isinstance(model, list | tuple) else found[0]


def _separate(xs: Any) -> list[Tensor]:
    """Copies that need gradients, so that an input which is given twice has two derivatives."""
    copies = [x.clone() for x in as_list(xs)]
    for each in copies:
        each.stop_gradient = False
    return copies


def _differentiable(inputs: Any) -> list[Tensor]:
    """A program's variable can be differentiated for even if it was not declared so, as with Paddle's primitives."""
    for each in beside.variables(as_list(inputs)):
        each.stop_gradient = False
    return as_list(inputs)


def grad(outputs: Any, inputs: Any, grad_outputs: Any = None) -> Any:
    """The gradient of the sum of `outputs`, weighted by `grad_outputs`, for each input."""
    return _like(autograd.gradient_or_zeros(outputs, _differentiable(inputs), grad_outputs), inputs)


def forward_grad(outputs: Any, inputs: Any, grad_inputs: Any = None) -> Any:
    """How each output changes when the inputs move along `grad_inputs`, or along ones."""
    weights = _separate([paddle.zeros_like(each) for each in as_list(outputs)])
    pulled = autograd.gradient_or_zeros(outputs, _differentiable(inputs), weights)
    return _like(autograd.gradient_or_zeros(pulled, weights, grad_inputs), outputs)


def vjp(func: Callable[..., Any], xs: Any, v: Any = None) -> tuple[Any, Any]:
    """`func(*xs)`, and the product of `v` with its Jacobian."""
    inputs = _separate(xs)
    ys = func(*inputs)
    return ys, grad(ys, _like(inputs, xs), v)


def jvp(func: Callable[..., Any], xs: Any, v: Any = None) -> tuple[Any, Any]:
    """`func(*xs)`, and the product of its Jacobian with `v`."""
    inputs = _separate(xs)
    ys = func(*inputs)
    return ys, forward_grad(ys, inputs, v)


def _joined(tensors: Any, is_batched: bool) -> Tensor:
    return paddle.concat([each.reshape([0, -1] if is_batched else [-1]) for each in as_list(tensors)], -1)


class Jacobian(autograd.Jacobian):
    """The derivatives of all elements of `func(*xs)` for all elements of `xs`."""

    def __init__(self, func: Callable[..., Any], xs: Any, is_batched: bool = False) -> None:
        inputs = _separate(xs)
        super().__init__(_joined(func(*inputs), is_batched), inputs, is_batched)


class Hessian(Jacobian):
    """The second derivatives of a function with one number as its result, or one for each row."""

    def __init__(self, func: Callable[..., Any], xs: Any, is_batched: bool = False) -> None:
        def slopes(*inputs: Tensor) -> list[Tensor]:
            value = _joined(func(*inputs), is_batched)
            if value.shape[-1] != 1:
                raise RuntimeError(f"The function must return one number, but it returned {value.shape[-1]}.")
            return autograd.gradient_or_zeros(value, inputs)

        super().__init__(slopes, xs, is_batched)
