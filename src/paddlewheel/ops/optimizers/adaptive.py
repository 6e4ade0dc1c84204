"""Adagrad, RMSProp and the other updates that scale by past gradients."""

from __future__ import annotations

import torch

from paddlewheel.ops.optimizers.common import Tensors, blend, blend_square, shrink, update_op
from paddlewheel.ops.optimizers.rows import takes_rows
from paddlewheel.schema import Legacy


@update_op("adagrad", "moment")
@takes_rows()
def adagrad_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, moment: Tensors, *, epsilon: float = 1e-6
) -> None:
    rate = learning_rate.item()
    for p, g, total in zip(param, grad, moment, strict=True):
        p.addcdiv_(g, total.addcmul_(g, g).sqrt().add_(epsilon), value=-rate)


@update_op("decayed_adagrad", "moment")
def decayed_adagrad_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment: Tensors,
    *,
    decay: float = 0.95,
    epsilon: float = 1e-6,
) -> None:
    rate = learning_rate.item()
    for p, g, mean in zip(param, grad, moment, strict=True):
        p.addcdiv_(g, blend_square(mean, g, decay).sqrt().add_(epsilon), value=-rate)


@update_op("adadelta", "avg_squared_grad", "avg_squared_update")
def adadelta_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor | None,
    avg_squared_grad: Tensors,
    avg_squared_update: Tensors,
    *,
    rho: float = 0.95,
    epsilon: float = 1e-6,
) -> None:
    """Up to 2.4 there is no learning rate, and the step is scaled by an average that already includes it."""
    for p, g, grads, steps in zip(param, grad, avg_squared_grad, avg_squared_update, strict=True):
        step = ((steps + epsilon) / (blend_square(grads, g, rho) + epsilon)).sqrt_().mul_(g)
        blend_square(steps, step, rho)
        if learning_rate is None:
            p.addcmul_(((steps + epsilon) / (grads + epsilon)).sqrt_(), g, value=-1)
        else:
            p.sub_(step, alpha=learning_rate.item())


@update_op("rmsprop", "moment", "mean_square", "mean_grad")
def rmsprop_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    moment: Tensors,
    mean_square: Tensors,
    mean_grad: Tensors | None,
    *,
    epsilon: float = 1e-10,
    decay: float = 0.9,
    momentum: float = 0.0,
    centered: bool = False,
) -> None:
    rate = learning_rate.item()
    for index, (p, g, speed, squares) in enumerate(zip(param, grad, moment, mean_square, strict=True)):
        spread = blend_square(squares, g, decay) + epsilon
        if centered and mean_grad:
            spread -= blend(mean_grad[index], g, decay).square()
        p.sub_(speed.mul_(momentum).addcdiv_(g, spread.sqrt_(), value=rate))


@update_op(
    Legacy("ftrl", squared="SquaredAccumulator", linear="LinearAccumulator"),
    writes={"squared": "SquaredAccumOut", "linear": "LinearAccumOut"},
)
def ftrl_(
    param: Tensors,
    grad: Tensors,
    learning_rate: torch.Tensor,
    squared: Tensors,
    linear: Tensors,
    *,
    l1: float = 0.0,
    l2: float = 0.0,
    lr_power: float = -0.5,
) -> None:
    rate = learning_rate.item()
    for p, g, squares, pull in zip(param, grad, squared, linear, strict=True):
        before = squares.pow(-lr_power) / rate
        after = squares.addcmul_(g, g).pow(-lr_power) / rate
        pull.add_(g - (after - before) * p)
        p.copy_(torch.where(pull.abs() > l1, (l1 * pull.sign() - pull) / (after + 2 * l2), 0))


@update_op(None, "previous", "rates")
def rprop_(
    param: Tensors,
    grad: Tensors,
    previous: Tensors,
    rates: Tensors,
    *,
    limits: tuple[float, ...],
    etas: tuple[float, ...],
) -> None:
    for p, g, before, rate in zip(param, grad, previous, rates, strict=True):
        agreement = g * before
        rate.copy_(torch.where(agreement > 0, rate * etas[1], torch.where(agreement < 0, rate * etas[0], rate)))
        before.copy_(torch.where(agreement < 0, 0, g))
        p.sub_(before.sign() * rate.clamp_(*limits))


@update_op("proximal_adagrad", "moment")
def proximal_adagrad_(
    param: Tensors, grad: Tensors, learning_rate: torch.Tensor, moment: Tensors, *, l1: float = 0.0, l2: float = 0.0
) -> None:
    rate = learning_rate.item()
    for p, g, total in zip(param, grad, moment, strict=True):
        shrink(p.addcdiv_(g, total.addcmul_(g, g).sqrt(), value=-rate), rate, l1, l2)
